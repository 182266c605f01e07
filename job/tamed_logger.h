#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "freshet/log.h"

namespace freshet {

// One call at a time, and never an exception.
inline Logger tamed(Logger log) {
  if (!log) return [](LogLevel, std::string_view) {};
  return [log = std::move(log), mutex = std::make_shared<std::mutex>()](LogLevel level,
                                                                        std::string_view message) {
    const std::scoped_lock lock(*mutex);
    try {
      log(level, message);
    } catch (...) {  // There is nowhere left to report it.
    }
  };
}

}  // namespace freshet
