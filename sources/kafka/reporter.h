#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "freshet/log.h"
#include "sources/kafka/kafka_options.h"

namespace freshet::kafka {

// Stands between librdkafka and a Logger, and keeps secrets from crossing. Thread-safe.
class Reporter {
 public:
  // `log` may be empty. The secrets are taken from `properties`.
  Reporter(Logger log, const KafkaProperties& properties);

  // Any text from librdkafka must pass through here on its way into a message.
  [[nodiscard]] std::string redact(std::string_view text) const;

  void log(LogLevel level, std::string_view message) noexcept;
  // Whether it is time for another message on a recurring subject: true twice a minute at most.
  [[nodiscard]] bool due(std::string_view subject);
  // The Logger is never called once this has returned.
  void mute();

 private:
  std::vector<std::string> secrets_;
  std::mutex mutex_;
  Logger log_;
  std::map<std::string, std::chrono::steady_clock::time_point, std::less<>> last_due_;
};

}  // namespace freshet::kafka
