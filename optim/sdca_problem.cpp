#include "optim/sdca_problem.h"

#include <fmt/format.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <limits>
#include <numeric>

#include "optim/parallel.h"

namespace freshet {
namespace {

constexpr std::size_t kBlockExamples = 256;  // Their features fit the nearest cache.
constexpr std::size_t kMaxPlaces = std::numeric_limits<std::uint32_t>::max();

template <class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> problem, Arguments... arguments) {
  if (!condition) [[unlikely]]
    throw ConfigError("SDCA: " + fmt::format(problem, std::move(arguments)...));
}

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace

SdcaProblem::SdcaProblem(const SdcaInputs& inputs, LossType loss)
    : examples(inputs.labels.size()), inputs_(inputs) {
  require(!inputs.sparse.empty() || !inputs.dense.empty(), "there is no feature group");
  check_examples(loss);
  join_dense_groups();

  std::vector<std::size_t> firsts;
  std::size_t entries = 0;
  bool valued = false;
  for (const SdcaSparseGroup& group : inputs.sparse) {
    firsts.push_back(v.size());
    add_weights(group.weights, "sparse", firsts.size() - 1);
    entries += group.feature_ids.size();
    valued = valued || !group.feature_values.empty();
  }
  require(v.size() <= kMaxPlaces, "there are over {} weights", kMaxPlaces);
  std::vector<std::vector<std::uint32_t>> found(firsts.size());
  parallel_for(found.size(),
               [&](std::size_t group) { found[group] = find_places(group, firsts[group]); });

  places_.resize(entries);
  values_.resize(valued ? entries : 0, 1);
  parallel_shares(
      examples.size(), kBlockExamples,
      [&](std::size_t, std::size_t begin, std::size_t end) { gather(begin, end, found); });
}

void SdcaProblem::check_examples(LossType loss) const {
  const std::size_t count = examples.size();
  require(inputs_.example_weights.size() == count && inputs_.states.size() == count,
          "there are {} labels, {} example weights and {} states", count,
          inputs_.example_weights.size(), inputs_.states.size());
  for (std::size_t i = 0; i < count; ++i) {
    const float label = inputs_.labels[i];
    const float weight = inputs_.example_weights[i];
    const bool fits = is_classification(loss)
                          ? label == 0 || label == 1
                          : std::isfinite(label) && (label >= 0 || loss != LossType::kPoisson);
    require(fits, "example {} has the label {}, which this loss does not take", i, label);
    require(std::isfinite(weight) && weight >= 0, "example {} has the weight {}", i, weight);
    require(std::isfinite(inputs_.states[i].dual), "example {} has the dual {}", i,
            inputs_.states[i].dual);
  }
}

void SdcaProblem::add_weights(std::span<const float> weights, const char* kind, std::size_t group) {
  require(all_finite(weights), "{} group {} has a weight that is not finite", kind, group);
  v.insert(v.end(), weights.begin(), weights.end());
}

void SdcaProblem::join_dense_groups() {
  for (std::size_t number = 0; const auto& [features, weights] : inputs_.dense) {
    require(features.size() == examples.size() * weights.size(),
            "dense group {} has {} features, for {} examples and {} weights", number,
            features.size(), examples.size(), weights.size());
    require(all_finite(features), "dense group {} has a feature that is not finite", number);
    add_weights(weights, "dense", number++);
    dense_ = features;
  }
  dense_width_ = v.size();
  if (inputs_.dense.size() < 2) return;
  joined_dense_.reserve(examples.size() * dense_width_);
  for (std::size_t i = 0; i < examples.size(); ++i) {
    for (const auto& [features, weights] : inputs_.dense) {
      const auto row = features.subspan(i * weights.size(), weights.size());
      joined_dense_.insert(joined_dense_.end(), row.begin(), row.end());
    }
  }
  dense_ = joined_dense_;
}

// The place in v of each entry of a group, whose weights begin at `first`.
std::vector<std::uint32_t> SdcaProblem::find_places(std::size_t group, std::size_t first) const {
  const auto& [indices, ids, values, weight_ids, weights] = inputs_.sparse[group];
  require(indices.size() == ids.size() && (values.empty() || values.size() == ids.size()),
          "sparse group {} has {} example indices, {} ids and {} values", group, indices.size(),
          ids.size(), values.size());
  require(weight_ids.size() == weights.size(), "sparse group {} has {} weight ids and {} weights",
          group, weight_ids.size(), weights.size());
  require(all_finite(values), "sparse group {} has a value that is not finite", group);

  struct Weight {
    std::uint32_t place;
    std::int64_t last_example;
  };
  boost::unordered_flat_map<std::int64_t, Weight> by_id(2 * weight_ids.size());
  for (const std::int64_t id : weight_ids) {
    require(by_id.emplace(id, Weight{static_cast<std::uint32_t>(first++), -1}).second,
            "sparse group {} has two weights for id {}", group, id);
  }
  std::vector<std::uint32_t> places(ids.size());
  std::int64_t previous = 0;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::int64_t example = indices[i];
    require(example >= previous && example < std::ssize(examples),
            "sparse group {} has the example index {} out of order or range", group, example);
    previous = example;
    const auto found = by_id.find(ids[i]);
    require(found != by_id.end(), "sparse group {} has no weight for id {}", group, ids[i]);
    require(std::exchange(found->second.last_example, example) != example,
            "sparse group {} has id {} twice in example {}", group, ids[i], example);
    places[i] = found->second.place;
  }
  return places;
}

// Builds the examples from `begin` to `end`, by a counting sort of their entries.
void SdcaProblem::gather(std::size_t begin, std::size_t end,
                         std::span<const std::vector<std::uint32_t>> found) {
  std::vector<std::pair<std::size_t, std::size_t>> ranges;
  std::array<std::size_t, kBlockExamples + 1> starts{};
  for (const SdcaSparseGroup& group : inputs_.sparse) {
    const auto indices = group.example_indices;
    const auto entry_of = [&](std::size_t example) -> std::size_t {
      return std::ranges::lower_bound(indices, static_cast<std::int64_t>(example)) -
             indices.begin();
    };
    const auto [first, last] = ranges.emplace_back(entry_of(begin), entry_of(end));
    starts[0] += first;
    for (std::size_t i = first; i < last; ++i) ++starts[indices[i] - begin + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  auto next = starts;
  for (std::size_t group = 0; group < ranges.size(); ++group) {
    const auto indices = inputs_.sparse[group].example_indices;
    const auto values = inputs_.sparse[group].feature_values;
    const std::span<const std::uint32_t> places = found[group];
    for (auto [i, last] = ranges[group]; i < last; ++i) {
      const std::size_t to = next[indices[i] - begin]++;
      places_[to] = places[i];
      if (!values.empty()) values_[to] = values[i];
    }
  }
  for (std::size_t i = begin; i < end; ++i) {
    const std::size_t start = starts[i - begin];
    examples[i] = {.places = {places_.data() + start, next[i - begin] - start},
                   .values = values_.empty() ? nullptr : values_.data() + start,
                   .dense = dense_.subspan(i * dense_width_, dense_width_),
                   .dual = inputs_.states[i].dual,
                   .label = inputs_.labels[i],
                   .weight = inputs_.example_weights[i]};
    examples[i].compute_norm();
  }
}

}  // namespace freshet
