#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "freshet/config.h"
#include "freshet/error.h"
#include "freshet/export.h"
#include "freshet/http.h"
#include "freshet/log.h"
#include "freshet/metrics.h"
#include "freshet/predictor.h"
#include "freshet/sink.h"
#include "freshet/source.h"

namespace freshet {

struct JobOptions {
  // Threads that decode and learn; 0 is one for each core. It never changes the result.
  int threads = 0;
  // Ends the job at the end that its Kafka topic had on opening.
  bool until_end = false;
  // Never called twice at once. Without one, the job is silent.
  Logger log{};
  // Replaces the config's input.
  std::shared_ptr<Source> source{};
  std::vector<std::shared_ptr<Sink>> sinks{};
  // Called once, from the training thread, if the job fails. wait() and stop() throw it too.
  std::function<void(const Error&)> on_failure{};
  HttpOptions http{};
};

struct PushOptions {
  std::int64_t time_ms = 0;  // Since the Unix epoch. Used where the config has no time_field.
  // The record's place in the host's own log. It must be above every earlier one, those from
  // before a restart included: go on after durable_position().
  std::optional<std::int64_t> position{};
};

class Team;

// Trains one model from one stream. Its methods may be called from any thread, but wait(), stop()
// and checkpoint() not from its own logger, source or sinks.
class FRESHET_API Job {
 public:
  // Locks model_dir, restores its newest undamaged checkpoint and opens the input. Throws
  // ConfigError for a faulty config, and Error for anything else.
  static Job open(const Config& config, JobOptions options = {});

  Job(Job&& other) noexcept;
  Job& operator=(Job&& other) noexcept;
  // Stops the job. A failure can then only be logged, so prefer to call stop().
  ~Job();

  // Begins to learn, in the background. A job runs once.
  void start();

  // Wait for the input to end and the last checkpoint to be durable, and throw if the job failed.
  // wait_for() returns false if the job is still running.
  void wait();
  [[nodiscard]] bool wait_for(std::chrono::milliseconds timeout);

  // Learns what has been read or pushed, writes a checkpoint and releases model_dir. Throws if the
  // job failed.
  void stop();

  // Returns once all that is learned or pushed so far is in a durable checkpoint or delta.
  void checkpoint();

  // For a job with no other input. They copy the record. While the queue is full, push() waits and
  // try_push() returns false. Both throw unless the job is running.
  void push(std::string_view record, const PushOptions& options = {});
  [[nodiscard]] bool try_push(std::string_view record, const PushOptions& options = {});

  // The highest pushed position that a crash cannot lose.
  [[nodiscard]] std::optional<std::int64_t> durable_position() const;

  [[nodiscard]] Predictor predictor() const;
  [[nodiscard]] Metrics metrics() const;
  // "HOST:PORT" of the HTTP endpoint. Empty if it is off.
  [[nodiscard]] std::string http_address() const;

 private:
  friend Job open_team_job(const Config& config, JobOptions options, Team* team);
  class Impl;

  explicit Job(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
