#include "tests/sources/kafka/reading.h"

#include <chrono>
#include <random>
#include <stdexcept>
#include <utility>

#include "freshet/error.h"
#include "sources/kafka/bookmark.h"
#include "sources/kafka/kafka_producer.h"
#include "sources/kafka/kafka_source.h"

namespace freshet::testing {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

Reading::Reading(const KafkaOptions& options, Positions positions)
    : topic_(options.topic),
      positions_(std::move(positions)),
      logger_([this](LogLevel /*level*/, std::string_view message) {
        const std::lock_guard lock(log_mutex_);
        log_.append(message).push_back('\n');
      }),
      source_(make_kafka_source(options)) {
  source_->open(positions_, logger_);
}

Values Reading::take(std::size_t count) {
  Values values;
  read_while(values, [&] { return count - values.size(); });
  return values;
}

Values Reading::take_all(std::size_t batch_size) {
  Values values;
  read_while(values, [&] { return batch_size; });
  return values;
}

Values Reading::take_until(const std::function<bool()>& done) {
  Values values;
  read_while(values, [&]() -> std::size_t { return done() ? 0 : 4096; });
  return values;
}

std::int64_t Reading::offset(std::int32_t partition) const {
  return positions_.at(kafka::stream_name(topic_, partition)).offset;
}

std::string Reading::log() const {
  const std::lock_guard lock(log_mutex_);
  return log_;
}

void Reading::read_while(Values& values, const std::function<std::size_t()>& wanted) {
  const auto deadline = steady_clock::now() + std::chrono::seconds(30);
  for (std::size_t size = wanted(); size > 0 && !ended_; size = wanted()) {
    if (steady_clock::now() > deadline) {
      throw std::logic_error("stuck after " + std::to_string(values.size()) + " values\n" + log());
    }
    batch_.reset(size);
    ended_ = !source_->read(batch_, milliseconds(50));
    for (std::size_t i = 0; i < batch_.size(); ++i) values.emplace_back(batch_.bytes(i));
    for (const auto& [stream, position] : batch_.advances()) positions_[stream] = position;
  }
}

KafkaOptions bounded_options(const std::string& servers, const std::string& topic) {
  KafkaOptions options = live_options(servers, topic);
  options.until_end = true;
  return options;
}

KafkaOptions live_options(const std::string& servers, const std::string& topic) {
  KafkaOptions options;
  options.servers = servers;
  options.topic = topic;
  options.properties = {{"fetch.wait.max.ms", "10"}};
  options.watch_interval = milliseconds(100);
  return options;
}

std::vector<TestRecord> numbered_records(int count, int partitions, const std::string& prefix) {
  std::minstd_rand random(count);
  std::vector<TestRecord> records;
  std::int32_t partition = 0;
  for (int i = 0; i < count; ++i) {
    if (random() % 3 == 0) partition = static_cast<std::int32_t>(random() % partitions);
    records.push_back({partition, prefix + std::to_string(i), kTestEpochMs + i});
  }
  return records;
}

Values values_of(const std::vector<TestRecord>& records) {
  Values values;
  for (const TestRecord& record : records) values.push_back(record.value);
  return values;
}

KafkaProperties quick_producer_properties() {
  return {{"enable.idempotence", "false"}, {"max.in.flight", "1"}};
}

void produce(const std::string& servers, const std::string& topic,
             const std::vector<TestRecord>& records, const KafkaProperties& properties) {
  KafkaProperties all = quick_producer_properties();
  all.insert(all.end(), properties.begin(), properties.end());
  KafkaProducer producer(servers, all);
  for (const TestRecord& record : records) {
    producer.produce(topic, record.partition, record.value, record.time_ms);
  }
  producer.flush();
}

}  // namespace freshet::testing
