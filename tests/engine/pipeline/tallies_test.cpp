#include <gtest/gtest.h>

#include <array>
#include <random>

#include "engine/pipeline/quality.h"
#include "engine/pipeline/recent_share.h"

namespace freshet {
namespace {

TEST(Quality, AucMatchesCountingEveryPair) {
  for (const double scale : {0.01, 1.0, 8.0}) {
    std::mt19937 random(1);
    std::normal_distribution<double> noise;
    std::array<std::vector<double>, 2> margins;
    Quality quality;
    for (int i = 0; i < 2000; ++i) {
      const int label = random() % 4 == 0 ? 1 : 0;
      margins[label].push_back(scale * (noise(random) + label - 1));
      quality.add(score(LossType::kLogistic, margins[label].back(), label), label, 1);
    }
    double ordered = 0;
    for (const double positive : margins[1]) {
      ordered += std::ranges::count_if(margins[0], [&](double other) { return other < positive; });
    }
    Metrics metrics;
    quality.report(LossType::kLogistic, metrics);
    EXPECT_NEAR(metrics.auc, ordered / (margins[0].size() * margins[1].size()), 1e-4);
  }
}

TEST(RecentShare, CountsTheFaultsInItsWindowWhenSoundEventsComeInRuns) {
  std::mt19937 random(1);
  std::vector<bool> events;
  RecentShare share;
  for (int round = 0; round < 300; ++round) {
    const std::size_t sound = random() % (round % 10 == 0 ? 2500 : 200);
    share.add_sound(sound);
    events.resize(events.size() + sound, false);
    for (auto faults = random() % 3; faults > 0; --faults) {
      share.add(true);
      events.push_back(true);
    }
    ASSERT_EQ(share.events, events.size());
    ASSERT_EQ(share.count, std::count(events.end() - static_cast<std::ptrdiff_t>(share.size()),
                                      events.end(), true));
  }
}

}  // namespace
}  // namespace freshet
