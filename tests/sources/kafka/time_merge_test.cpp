#include "sources/kafka/time_merge.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <vector>

namespace freshet::kafka {
namespace {

constexpr std::int64_t kNow = 1'000'000;
constexpr std::int64_t kHourMs = 3'600'000;

using Times = std::vector<std::vector<std::int64_t>>;  // By partition.
using Order = std::vector<std::int32_t>;

// Merges what follows `offsets`. `delayed` says how often a record is late in arriving.
Order merge_from(const Times& times, std::vector<std::size_t> offsets,
                 std::vector<bool> delayed = {}) {
  TimeMerge merge(times.size());
  merge.set_now(kNow);
  Order order;
  while (true) {
    bool all_known = true;
    for (std::int32_t partition = 0; partition < std::ssize(times); ++partition) {
      if (merge.offered(partition)) continue;
      const bool late = !delayed.empty() && delayed.back();
      if (!delayed.empty()) delayed.pop_back();
      if (late) {
        all_known = false;
      } else if (offsets[partition] < times[partition].size()) {
        merge.offer(partition, times[partition][offsets[partition]]);
      } else {
        merge.set_idle(partition);
      }
    }
    if (const auto partition = merge.take()) {
      order.push_back(*partition);
      ++offsets[*partition];
    } else if (all_known) {
      return order;
    }
  }
}

Order merge_all(const Times& times) {
  return merge_from(times, std::vector<std::size_t>(times.size()));
}

// Few distinct times, so that ties are common, and unusable ones of each kind.
rc::Gen<Times> any_times() {
  const auto time = rc::gen::element<std::int64_t>(-1, 0, 1, 2, 3, 4, 5, kNow, kNow + 2 * kHourMs);
  return rc::gen::resize(12,
                         rc::gen::container<Times>(rc::gen::container<Times::value_type>(time)));
}

TEST(TimeMerge, TakesTheEarliestAndBreaksTiesByPartition) {
  EXPECT_EQ(merge_all({{20, 30}, {10, 20}, {20}}), (Order{1, 0, 1, 2, 0}));
}

TEST(TimeMerge, WaitsForAPartitionUntilItIsIdle) {
  TimeMerge merge(2);
  merge.set_now(kNow);
  merge.offer(0, 10);
  EXPECT_EQ(merge.take(), std::nullopt);
  merge.set_idle(1);
  EXPECT_EQ(merge.take(), 0);
}

TEST(TimeMerge, AnUnusableTimeDoesNotHoldItsPartitionBack) {
  for (const std::int64_t unusable : {std::int64_t{-1}, std::int64_t{0}, kNow + kHourMs + 1}) {
    EXPECT_EQ(merge_all({{10, 30}, {unusable, 20}}), (Order{1, 0, 1, 0})) << unusable;
  }
  EXPECT_EQ(merge_all({{10, 30}, {kNow + kHourMs, 20}}), (Order{0, 0, 1, 1}));
}

TEST(TimeMerge, SortedPartitionsMergeLikeASort) {
  EXPECT_TRUE(rc::check([] {
    Times times = *any_times();
    std::vector<std::pair<std::int64_t, std::int32_t>> all;
    for (std::int32_t partition = 0; partition < std::ssize(times); ++partition) {
      std::erase_if(times[partition], [](std::int64_t time) { return time <= 0 || time > kNow; });
      std::sort(times[partition].begin(), times[partition].end());
      for (const std::int64_t time : times[partition]) all.emplace_back(time, partition);
    }
    std::sort(all.begin(), all.end());
    Order expected;
    for (const auto& [time, partition] : all) expected.push_back(partition);
    RC_ASSERT(merge_all(times) == expected);
  }));
}

TEST(TimeMerge, NeitherResumingNorLateArrivalsChangeTheOrder) {
  EXPECT_TRUE(rc::check([] {
    const Times times = *any_times();
    const auto delayed = *rc::gen::arbitrary<std::vector<bool>>();
    Order rest = merge_all(times);
    std::vector<std::size_t> offsets(times.size());
    for (; !rest.empty(); rest.erase(rest.begin())) {
      RC_ASSERT(merge_from(times, offsets, delayed) == rest);
      ++offsets[rest.front()];
    }
    for (std::size_t i = 0; i < times.size(); ++i) RC_ASSERT(offsets[i] == times[i].size());
  }));
}

}  // namespace
}  // namespace freshet::kafka
