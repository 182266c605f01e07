#pragma once

#include <cstdint>
#include <random>

namespace freshet {

// Which save a state is from. A restarted trainer counts from 1 again, under another run.
struct SaveMark {
  std::uint64_t run = 0;
  std::uint64_t number = 0;
  std::int64_t time_ms = 0;  // By the trainer's clock.

  bool operator==(const SaveMark&) const = default;
};

// Never 0, which stands for none.
inline std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

}  // namespace freshet
