#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "freshet/source.h"
#include "sources/kafka/kafka_options.h"
#include "tests/support/decoding.h"

namespace freshet::testing {

using Values = std::vector<std::string>;

// An open Kafka source, and what a job would keep of it. A call that takes over 30 s throws
// std::logic_error.
class Reading {
 public:
  explicit Reading(const KafkaOptions& options, Positions positions = {});

  // The next `count` values.
  Values take(std::size_t count);
  // All values up to the end of the input, in batches of at most `batch_size`.
  Values take_all(std::size_t batch_size = 4096);
  // Reads until `done`, and returns the values on the way.
  Values take_until(const std::function<bool()>& done);

  [[nodiscard]] Source& source() { return *source_; }
  [[nodiscard]] const Positions& positions() const { return positions_; }
  [[nodiscard]] std::int64_t offset(std::int32_t partition) const;
  // Of the batch read last.
  [[nodiscard]] const RecordBatch& batch() const { return batch_; }
  [[nodiscard]] std::string log() const;
  void close() { source_.reset(); }

 private:
  void read_while(Values& values, const std::function<std::size_t()>& wanted);

  std::string topic_;
  Positions positions_;
  RecordBatch batch_;
  bool ended_ = false;
  mutable std::mutex log_mutex_;
  std::string log_;
  Logger logger_;
  std::unique_ptr<Source> source_;
};

struct TestRecord {
  std::int32_t partition = 0;
  std::string value;
  std::int64_t time_ms = 0;
};

// Early in 1995.
inline constexpr std::int64_t kTestEpochMs = 790'000'000'000;

// Options that read the topic to its end.
KafkaOptions bounded_options(const std::string& servers, const std::string& topic);
// Options that follow the topic, and notice changes to it quickly.
KafkaOptions live_options(const std::string& servers, const std::string& topic);

// Records "PREFIX0", "PREFIX1", ..., a millisecond apart from kTestEpochMs on, dealt to the
// partitions in uneven runs.
std::vector<TestRecord> numbered_records(int count, int partitions,
                                         const std::string& prefix = "r");
Values values_of(const std::vector<TestRecord>& records);

// Properties for a producer that keeps order without the wait for a producer id.
KafkaProperties quick_producer_properties();
void produce(const std::string& servers, const std::string& topic,
             const std::vector<TestRecord>& records, const KafkaProperties& properties = {});

}  // namespace freshet::testing
