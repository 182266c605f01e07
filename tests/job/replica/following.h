#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "freshet/follower.h"
#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {

inline std::vector<float> predictions(Predictor predictor, const std::vector<Click>& clicks) {
  std::vector<float> all;
  all.reserve(clicks.size());
  for (const Click& click : clicks) all.push_back(predictor.predict(click.csv()));
  return all;
}

inline ::testing::AssertionResult reaches(const Follower& follower, std::uint64_t examples) {
  const auto there = [&] {
    const Metrics metrics = follower.metrics();
    return metrics.examples == examples && metrics.checkpoints > 0;
  };
  if (eventually(there)) return ::testing::AssertionSuccess();
  const Metrics metrics = follower.metrics();
  return ::testing::AssertionFailure() << "it is at " << metrics.examples << "; " << metrics.health;
}

// An empty `part` stands for good health.
inline ::testing::AssertionResult comes_to_report(const Follower& follower, std::string_view part) {
  const auto reports = [&] {
    const std::string health = follower.metrics().health;
    return part.empty() ? health.empty() : health.find(part) != std::string::npos;
  };
  if (eventually(reports)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "its health is '" << follower.metrics().health << "'";
}

inline std::string incr_save(const std::string& fields) {
  return "train_config { incr_save_config { " + fields + " } }";
}

}  // namespace freshet::testing
