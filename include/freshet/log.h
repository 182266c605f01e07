#pragma once

#include <functional>
#include <string_view>

namespace freshet {

enum class LogLevel { kInfo, kWarning, kError };

// Receives everything that a job has to say; the library itself never prints. It is called from
// the job's threads.
using Logger = std::function<void(LogLevel, std::string_view message)>;

}  // namespace freshet
