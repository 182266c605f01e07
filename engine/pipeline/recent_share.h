#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>

namespace freshet {

// Counts the faults among the last 1,000 events.
struct RecentShare {
  static constexpr std::size_t kWindow = 1000;

  std::bitset<kWindow> faults;  // A ring, at `events` modulo its size.
  std::uint64_t events = 0;
  std::size_t count = 0;

  void add(bool fault) {
    auto oldest = faults[events++ % kWindow];
    count = count - (oldest ? 1 : 0) + (fault ? 1 : 0);
    oldest = fault;
  }

  void add_sound(std::size_t more) {
    for (; more > 0 && count > 0; --more) add(false);
    events += more;
  }

  [[nodiscard]] std::size_t size() const { return std::min<std::uint64_t>(events, kWindow); }

  // Until the input has ended, a short history is judged as if the window were full.
  [[nodiscard]] bool exceeds(double share, bool ended = false) const {
    return static_cast<double>(count) > share * static_cast<double>(ended ? size() : kWindow);
  }
};

}  // namespace freshet
