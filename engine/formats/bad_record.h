#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace freshet {

// Unwinds the decoding of one record. It never leaves ExampleDecoder.
class BadRecord : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void reject(fmt::format_string<Args...> cause,
                                                   Args&&... args) {
  throw BadRecord(fmt::format(cause, std::forward<Args>(args)...));
}

}  // namespace freshet
