#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "freshet/log.h"
#include "sinks/deltas/channel.h"
#include "sinks/deltas/delta_body.h"

namespace freshet {

// Publishes what each save has changed, once that save is durable, and heartbeats in between. It
// sends from a thread of its own, and drops what the channel does not take: followers then find a
// gap, and load the checkpoint.
class DeltaOutput {
 public:
  DeltaOutput(std::unique_ptr<DeltaWriter> writer, const Settings& settings, Logger log);
  DeltaOutput(const DeltaOutput&) = delete;
  DeltaOutput& operator=(const DeltaOutput&) = delete;
  // Gives a channel that works a few seconds to take what waits.
  ~DeltaOutput();

  [[nodiscard]] std::uint64_t run() const { return run_; }
  // Empty while all is well.
  [[nodiscard]] std::string health() const;

  // One thread calls these for each save, full or not. They neither throw nor wait for the channel.
  // `served` must last until end().
  void begin(const ServedParts& served, const Manifest& manifest);
  void add(const SnapshotPiece& entries);
  void end(bool durable);

 private:
  struct Message {
    std::uint64_t number = 0;
    std::unique_ptr<Spool> body{};  // Null for a heartbeat.
  };

  template <class Write>
  void write_body(Write write);
  void send_until_closed();
  void send(const Message& message);
  void set_failure(const std::string& cause);

  const std::unique_ptr<DeltaWriter> writer_;
  const std::filesystem::path model_dir_;
  const std::chrono::duration<double> heartbeat_interval_;
  const Logger log_;
  const std::uint64_t run_ = random_id();

  // Of the thread that saves.
  const ServedParts* served_ = nullptr;
  Message current_;
  bool has_base_ = false;  // Whether the last save was durable.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Message> queue_;
  bool sending_ = false;
  bool saves_fail_ = false;
  bool closed_ = false;
  std::string failure_;

  std::thread thread_;
};

}  // namespace freshet
