#include "engine/pipeline/minibatcher.h"

#include <map>

namespace freshet {

Minibatcher::Minibatcher(const Settings& settings, Model& model, Progress& progress, Tally& tally)
    : model_(model),
      progress_(progress),
      held_(progress.held),
      tally_(tally),
      told_(held_.examples.size()) {
  renumber_features(settings);
}

// A restart may have added features, or put them in another order.
void Minibatcher::renumber_features(const Settings& settings) {
  const std::vector<std::string> before = std::exchange(progress_.held_features, {});
  std::map<std::string_view, TableId> numbers;
  for (const FeatureSettings& feature : settings.features) {
    numbers.emplace(feature.name, numbers.size());
    progress_.held_features.push_back(feature.name);
  }
  for (FeatureKey& key : held_.features.keys.from(0))
    key.table = numbers.at(before.at(feature_of(key)));
}

void Minibatcher::add(const RecordBatch& records, const ExampleBatch& batch,
                      std::span<const std::uint64_t> steps) {
  progress_.unknown_ids += batch.features.unknown_ids;
  if (!tally_.sinks().empty()) {
    for (const Outcome& outcome : tally_.outcomes_of(records, batch)) {
      untold_.push_back({std::string(outcome.record), std::string(outcome.origin),
                         std::string(outcome.rejection), outcome.info, outcome.label});
    }
  }
  const std::size_t size = model_.batch_size();
  if (held_.examples.size() >= size) flush();  // A restart has made batches smaller.
  for (std::size_t begin = 0; begin < steps.size();) {
    const std::size_t end = std::min(steps.size(), begin + size - held_.examples.size());
    if (held_.examples.empty()) began_ = Clock::now();
    held_.append(batch, std::exchange(begin, end), end);
    if (held_.examples.size() == size) learn(steps[end - 1]);
  }
  tell({});
}

bool Minibatcher::flush() {
  if (held_.examples.empty()) return false;
  learn_held();
  return true;
}

void Minibatcher::report_waiting() {
  if (untold_.empty()) return;
  scores_.resize(held_.examples.size());
  model_.scorer()->score(held_, scores_);
  tell(std::span(scores_).subspan(std::exchange(told_, scores_.size())));
}

std::optional<Minibatcher::Clock::duration> Minibatcher::time_waited() const {
  return held_.examples.empty() ? std::nullopt : std::optional(Clock::now() - began_);
}

void Minibatcher::learn(std::uint64_t step) {
  scores_.resize(held_.examples.size());
  model_.learn(held_, {&step, 1}, scores_);
  tally_.count_quality(held_, scores_);
  held_.reset(0);
  tell(std::span(scores_).subspan(std::exchange(told_, 0)));
}

// Passes on the next examples with these scores, and the rejected records among and after them.
void Minibatcher::tell(std::span<const Score> scores) {
  outcomes_.clear();
  auto score = scores.begin();
  for (const auto& [record, origin, rejection, info, label] : untold_) {
    if (rejection.empty() && score == scores.end()) break;
    const float prediction =
        rejection.empty() ? score++->prediction : std::numeric_limits<float>::quiet_NaN();
    outcomes_.push_back({record, origin, info, label, prediction, rejection});
  }
  tally_.write(outcomes_);
  untold_.erase(untold_.begin(), untold_.begin() + std::ssize(outcomes_));
}

}  // namespace freshet
