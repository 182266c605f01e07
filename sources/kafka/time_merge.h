#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

namespace freshet::kafka {

// Chooses the partition whose first record comes next: the earliest, and of equals the one with
// the lowest number. The choice depends on those first records alone, never on what was taken
// before, so a merge that is resumed from any point goes on in the same order.
class TimeMerge {
 public:
  // Every partition starts out awaited.
  explicit TimeMerge(std::size_t partitions)
      : states_(partitions, State::kAwaited), awaited_(partitions) {}

  // Sets the machine's time, against which later offers are judged.
  void set_now(std::int64_t now_ms) { latest_usable_ms_ = now_ms + kMaxAheadMs; }

  [[nodiscard]] bool offered(std::int32_t partition) const {
    return states_[partition] == State::kOffered;
  }

  // The next three are for a partition that is not offered().

  // Its first record has this time. An unusable time goes ahead of all others: sorted by its
  // value, one record from the far future would shut its partition in.
  void offer(std::int32_t partition, std::int64_t time_ms) {
    const bool usable = time_ms > 0 && time_ms <= latest_usable_ms_;
    heads_.emplace(usable ? time_ms : 0, partition);
    set_state(partition, State::kOffered);
  }
  // It has been read to its end, so the others may pass it.
  void set_idle(std::int32_t partition) { set_state(partition, State::kIdle); }
  // It may hold a record that has not arrived, so the others must wait.
  void set_awaited(std::int32_t partition) { set_state(partition, State::kAwaited); }

  // The partition to take a record from, which then is awaited. Nothing while another is awaited
  // or all are idle.
  std::optional<std::int32_t> take() {
    if (awaited_ > 0 || heads_.empty()) return std::nullopt;
    const std::int32_t partition = heads_.top().second;
    heads_.pop();
    set_awaited(partition);
    return partition;
  }

 private:
  static constexpr std::int64_t kMaxAheadMs = 3'600'000;

  enum class State : std::uint8_t { kAwaited, kIdle, kOffered };
  using Head = std::pair<std::int64_t, std::int32_t>;

  void set_state(std::int32_t partition, State state) {
    if (states_[partition] == State::kAwaited) --awaited_;
    if (state == State::kAwaited) ++awaited_;
    states_[partition] = state;
  }

  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
  std::vector<State> states_;
  std::size_t awaited_;
  std::int64_t latest_usable_ms_ = 0;
};

}  // namespace freshet::kafka
