#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/config/kafka_settings.h"
#include "freshet/log.h"

namespace freshet {

namespace kafka {
class Client;
}

// Writes records to topics, in order within each partition. For one thread at a time.
class KafkaProducer {
 public:
  static constexpr std::int32_t kAnyPartition = -1;

  // Throws ConfigError for a property that is unknown, locked or badly written. Connects to
  // nothing.
  static void check(const std::string& servers, const KafkaProperties& properties);

  // Does not wait for a connection. Throws ConfigError. Once `stop` is requested, a call that
  // would wait throws Error.
  explicit KafkaProducer(const std::string& servers, const KafkaProperties& properties = {},
                         Logger log = {}, std::stop_token stop = {});
  KafkaProducer(const KafkaProducer&) = delete;
  KafkaProducer& operator=(const KafkaProducer&) = delete;
  // Drops what has not been delivered; flush() first to keep it.
  ~KafkaProducer();

  // Creates the topic, with one partition and these topic settings, unless it exists. Throws Error.
  void ensure_topic(const std::string& topic, const KafkaProperties& settings);

  // Queues a copy of `value`, and waits while the queue is full. A `time_ms` of 0 means now, and a
  // view without data() makes a tombstone. Throws Error if this record is refused, or if an
  // earlier one has turned out to be undeliverable.
  void produce(const std::string& topic, std::int32_t partition, std::string_view value,
               std::int64_t time_ms = 0);

  // Waits until every record is delivered, or throws Error. A record is given up after the
  // property message.timeout.ms, which is 30 s unless set.
  void flush();

 private:
  struct Failures;

  void throw_if_failed();
  void throw_if_stopped() const;

  std::unique_ptr<Failures> failures_;
  std::unique_ptr<kafka::Client> client_;
  std::stop_token stop_;
  std::uint32_t produced_ = 0;
};

}  // namespace freshet
