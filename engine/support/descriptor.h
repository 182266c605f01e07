#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace freshet {

// The cause of the system call that has just failed.
inline std::error_code last_system_error() { return {errno, std::generic_category()}; }

// Owns what open() returned, which is negative after a failure.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

}  // namespace freshet
