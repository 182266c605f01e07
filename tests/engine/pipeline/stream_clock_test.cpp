#include "engine/pipeline/stream_clock.h"

#include <gtest/gtest.h>

namespace freshet {
namespace {

using Tick = StreamClock::Tick;

constexpr std::int64_t kStart = 1'000'000'000;
constexpr std::int64_t kMachine = 2'000'000'000;

// Steps of 10 ms, and gaps of at most 100.
class Clock : public ::testing::Test {
 protected:
  static Settings settings() {
    Settings settings;
    settings.stream.step_ms = 10;
    settings.stream.max_gap_ms = 100;
    return settings;
  }
  Tick see(std::int64_t time) { return clock_.observe(time, kMachine); }

  ClockState state_;
  StreamClock clock_{settings(), state_};
};

TEST_F(Clock, CountsStepsFromTheFirstTime) {
  for (const std::int64_t after : {3, 12, 5, 28}) see(kStart + after);
  EXPECT_EQ(state_.elapsed_ms, 25);
  EXPECT_EQ(state_.step, 2);
  EXPECT_EQ(state_.late, 1);
}

TEST_F(Clock, IgnoresUnusableTimes) {
  EXPECT_EQ(see(-1), Tick::kMissing);
  EXPECT_EQ(see(0), Tick::kMissing);
  EXPECT_EQ(see(kMachine + 3'600'001), Tick::kFuture);
  EXPECT_EQ(state_.now_ms, 0);
  EXPECT_EQ(see(kMachine + 3'600'000), Tick::kUsable);
  EXPECT_EQ(state_.unusable, 3);
}

TEST_F(Clock, ReplacesAWildFirstTime) {
  see(kStart + 101);
  see(kStart);
  see(kStart + 50);
  EXPECT_EQ(state_.step, 5);
  see(kStart - 500);
  EXPECT_EQ(state_.now_ms, kStart + 50);
}

TEST_F(Clock, JumpsOnlyAfterAHundredFarTimesInARow) {
  see(kStart);
  for (int i = 0; i < 99; ++i) see(kStart + 9000);
  see(kStart);
  for (int i = 0; i < 99; ++i) {
    EXPECT_EQ(see(kStart + 5000 + i), Tick::kUsable);
    see(-1);
  }
  EXPECT_EQ(state_.step, 0);
  EXPECT_EQ(see(kStart + 7000), Tick::kJumped);
  EXPECT_EQ(state_.now_ms, kStart + 5000);
  EXPECT_EQ(state_.step, 10);
}

}  // namespace
}  // namespace freshet
