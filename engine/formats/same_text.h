#pragma once

#include <cstring>
#include <string_view>

namespace freshet {

// Equality, without the library call that takes longer than comparing a short name does.
struct SameText {
  [[gnu::always_inline]] bool operator()(std::string_view left, std::string_view right) const {
    const std::size_t size = left.size();
    if (size != right.size()) return false;
    const auto same_ends = [&](std::size_t bytes) __attribute__((always_inline)) {
      return std::memcmp(left.data(), right.data(), bytes) == 0 &&
             std::memcmp(&left[size - bytes], &right[size - bytes], bytes) == 0;
    };
    if (size == 0 || size > 16) return left == right;
    if (size >= 8) return same_ends(8);
    if (size >= 4) return same_ends(4);
    return size >= 2 ? same_ends(2) : left[0] == right[0];
  }
};

}  // namespace freshet
