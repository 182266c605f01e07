#include "engine/pipeline/evaluator.h"

#include <algorithm>
#include <cmath>

namespace freshet {
namespace {

// Counts a group's pairs of a negative and a positive, in ascending order of margin.
struct RankedPairs {
  double negatives = 0;
  double positives = 0;
  double ordered = 0;  // A tie counts half.

  void add_ties(std::ptrdiff_t tied_negatives, std::ptrdiff_t tied_positives) {
    ordered +=
        static_cast<double>(tied_positives) * (negatives + static_cast<double>(tied_negatives) / 2);
    negatives += static_cast<double>(tied_negatives);
    positives += static_cast<double>(tied_positives);
  }
};

double auc(const Quality& ranking) {
  Metrics metrics;
  ranking.report(LossType::kLogistic, metrics);
  return metrics.auc;
}

// Over the thresholds between the histogram's bins.
double max_f1(const Quality& ranking) {
  const std::vector<std::int64_t>& histogram = ranking.histogram;
  std::int64_t positives = 0;
  for (std::size_t i = 1; i < histogram.size(); i += 2) positives += histogram[i];
  std::int64_t hits = 0;
  std::int64_t chosen = 0;
  double best = 0;
  for (std::size_t end = histogram.size(); end > 0; end -= 2) {
    hits += histogram[end - 1];
    chosen += histogram[end - 1] + histogram[end - 2];
    if (hits == 0) continue;
    best = std::max(best, 2 * static_cast<double>(hits) / static_cast<double>(chosen + positives));
  }
  return best;
}

double weight_of(const RankedPairs& group, MetricSettings::Reduction reduction) {
  if (reduction == MetricSettings::Reduction::kOne) return 1;
  return group.positives +
         (reduction == MetricSettings::Reduction::kExamples ? group.negatives : 0);
}

}  // namespace

Evaluator::Evaluator(const Settings& settings)
    : settings_(settings), groupings_(settings.data.metric_groups.size()) {}

void Evaluator::add(const ExampleBatch& batch, std::span<const Score> scores) {
  auto group = batch.groups.begin();
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const float label = batch.examples[i].label;
    const bool positive = label >= 1;
    ranking_.add(scores[i], positive ? 1 : 0, 1);
    const double error = double{scores[i].prediction} - label;
    absolute_errors_ += std::abs(error);
    squared_errors_ += error * error;
    for (auto& members : groupings_) members.push_back({*group++, scores[i].margin, positive});
  }
}

NamedMetrics Evaluator::report() {
  for (auto& members : groupings_) {
    std::ranges::sort(members, {},
                      [](const Member& member) { return std::pair(member.group, member.margin); });
  }
  NamedMetrics metrics;
  for (const MetricSettings& metric : settings_.eval.metrics) {
    metrics.emplace_back(metric.name, value_of(metric));
  }
  return metrics;
}

double Evaluator::value_of(const MetricSettings& metric) const {
  if (ranking_.examples == 0) return Metrics::kNone;
  const auto examples = static_cast<double>(ranking_.examples);
  switch (metric.kind) {
    case MetricSettings::Kind::kAuc:
      return auc(ranking_);
    case MetricSettings::Kind::kGroupedAuc:
      return grouped_auc(metric);
    case MetricSettings::Kind::kMaxF1:
      return max_f1(ranking_);
    case MetricSettings::Kind::kMeanAbsoluteError:
      return absolute_errors_ / examples;
    case MetricSettings::Kind::kMeanSquaredError:
      return squared_errors_ / examples;
    case MetricSettings::Kind::kRootMeanSquaredError:
      break;
  }
  return std::sqrt(squared_errors_ / examples);
}

// The members are sorted. Groups with one class are left out, and without any other it is 0.
double Evaluator::grouped_auc(const MetricSettings& metric) const {
  const std::vector<Member>& members = groupings_[metric.grouping];
  double sum = 0;
  double weights = 0;
  for (auto next = members.begin(); next != members.end();) {
    const std::uint64_t group = next->group;
    RankedPairs pairs;
    while (next != members.end() && next->group == group) {
      const auto ties_end = std::find_if(next + 1, members.end(), [&](const Member& member) {
        return member.group != group || member.margin != next->margin;
      });
      const auto positives = std::ranges::count(next, ties_end, true, &Member::positive);
      pairs.add_ties(ties_end - next - positives, positives);
      next = ties_end;
    }
    if (pairs.negatives == 0 || pairs.positives == 0) continue;
    const double weight = weight_of(pairs, metric.reduction);
    sum += weight * pairs.ordered / (pairs.negatives * pairs.positives);
    weights += weight;
  }
  return weights > 0 ? sum / weights : 0;
}

}  // namespace freshet
