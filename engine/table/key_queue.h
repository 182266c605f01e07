#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <deque>
#include <functional>
#include <queue>
#include <vector>

#include "engine/table/entry.h"

namespace freshet {

// A key's place in a total order.
struct KeyRank {
  std::uint64_t step = 0;
  std::uint32_t count = 0;
  std::uint16_t hash = 0;
  TableId table = 0;
  std::uint64_t key = 0;

  auto operator<=>(const KeyRank&) const = default;
};

inline constexpr KeyRank kUnranked{.step = ~std::uint64_t{0}};

// The first few of very many keys. Every key that ranks below bound() has an item here, at its rank
// or an earlier one. So a rank may rise unannounced; offer() a key that is new or has fallen.
//
// A refill raises the bound. It picks the new one from a sample, and must then meet every key.
class KeyQueue {
 public:
  [[nodiscard]] const KeyRank& bound() const { return bound_; }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  // No key ranks before it. It is an item if it is below bound().
  [[nodiscard]] KeyRank front() const {
    return items_.empty() ? bound_ : std::min(items_.top(), bound_);
  }
  void pop() { items_.pop(); }
  void offer(const KeyRank& rank) {
    if (rank < next_bound_) items_.push(rank);
  }

  void sample(const KeyRank& rank) { sample_.push_back(rank); }
  // Aims to hold this many of the sampled keys, but none from `ceiling` on.
  void begin_refill(std::size_t sampled_keys, const KeyRank& ceiling) {
    KeyRank aim = ceiling;
    if (sampled_keys < sample_.size()) {
      const auto cut = sample_.begin() + static_cast<std::ptrdiff_t>(sampled_keys);
      std::ranges::nth_element(sample_, cut);
      aim = std::min(aim, *cut);
    }
    sample_ = std::vector<KeyRank>();
    next_bound_ = std::max(bound_, aim);
  }
  // Whether the refill could want a key that ranks at this step.
  [[nodiscard]] bool wants(std::uint64_t step) const { return step <= next_bound_.step; }
  void meet(const KeyRank& rank) {
    if (rank >= bound_) offer(rank);
  }
  void end_refill() { bound_ = next_bound_; }

 private:
  // In a deque, because a vector would stop to copy itself.
  std::priority_queue<KeyRank, std::deque<KeyRank>, std::greater<>> items_;
  KeyRank bound_;
  KeyRank next_bound_;
  std::vector<KeyRank> sample_;
};

}  // namespace freshet
