#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/table/batch_touch.h"

namespace freshet {

// Numbers the keys of all tables in the order in which they first occur, and adds up their counts.
class DistinctKeys {
 public:
  // Empties it, for at most this many keys.
  void begin(std::size_t most) {
    const auto bits = static_cast<int>(std::bit_width(2 * most + 1));
    slots_.assign(std::size_t{1} << bits, kFree);
    shift_ = 64 - bits;
    keys_.clear();
  }

  std::uint32_t add(const CountedKey& key) {
    std::size_t slot = spread(key.table, key.key) >> shift_;
    for (; slots_[slot] != kFree; slot = (slot + 1) & (slots_.size() - 1)) {
      CountedKey& earlier = keys_[slots_[slot]];
      if (earlier.key != key.key || earlier.table != key.table) continue;
      earlier.count += key.count;
      return slots_[slot];
    }
    keys_.push_back(key);
    return slots_[slot] = static_cast<std::uint32_t>(keys_.size() - 1);
  }

  [[nodiscard]] std::span<const CountedKey> keys() const { return keys_; }

 private:
  static constexpr std::uint32_t kFree = ~std::uint32_t{0};

  std::vector<std::uint32_t> slots_;
  int shift_ = 0;
  std::vector<CountedKey> keys_;
};

}  // namespace freshet
