#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "freshet/log.h"

namespace freshet {

// Keeps a flood of like warnings from slowing a job: after a burst, it logs one a second.
class LogLimiter {
 public:
  LogLimiter(const Logger& log, std::uint64_t burst) : log_(log), burst_(burst) {}

  template <class MakeMessage>
  void warn(MakeMessage make_message) {
    const auto now = std::chrono::steady_clock::now();
    if (burst_ == 0 && now - last_ < std::chrono::seconds(1)) {
      ++skipped_;
      return;
    }
    std::string message = make_message();
    if (skipped_ > 0) message += " (and " + std::to_string(skipped_) + " more since the last)";
    log_(LogLevel::kWarning, message);
    if (burst_ > 0) --burst_;
    skipped_ = 0;
    last_ = now;
  }

 private:
  const Logger& log_;
  std::uint64_t burst_;
  std::uint64_t skipped_ = 0;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace freshet
