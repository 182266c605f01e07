#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/table/scattered_slots.h"
#include "freshet/scattered.h"
#include "optim/checks.h"
#include "optim/combiner.h"

namespace freshet {
namespace {

std::uint64_t code_of(std::int64_t value) { return value; }
std::uint64_t code_of(std::string_view value) { return fingerprint(value); }

std::vector<std::uint64_t> codes_of(ScatteredValues values) {
  std::vector<std::uint64_t> codes;
  std::visit(
      [&](auto list) {
        for (const auto value : list) codes.push_back(code_of(value));
      },
      values);
  return codes;
}

std::uint64_t default_code(ScatteredValues values, std::optional<ScatteredValue> given) {
  const ScatteredValue usual = std::holds_alternative<std::span<const std::int64_t>>(values)
                                   ? ScatteredValue(1288896567)
                                   : ScatteredValue("6ZxWzWOHxZ");
  const ScatteredValue value = given.value_or(usual);
  if (value.index() != usual.index()) {
    throw ConfigError("default_value must have the type of the values");
  }
  return std::visit([](auto typed) { return code_of(typed); }, value);
}

}  // namespace

ScatteredLookup::ScatteredLookup(const ScatteredOptions& options, std::size_t rows)
    : size_(options.size), rows_(rows), dimension_(options.dimension) {
  if (size_ == 0) throw ConfigError("size must be positive");
  check_within("dimension", static_cast<double>(dimension_), 1, kMaxEmbeddingWidth);
  if (!options.sampled_candidates.empty()) {
    check_shape("sampled_candidates", options.sampled_candidates.size(), rows, dimension_);
  }
}

ScatteredLookup ScatteredLookup::each(const ScatteredOptions& options, ScatteredValues values) {
  const std::vector<std::uint64_t> codes = codes_of(values);
  ScatteredLookup lookup(options, codes.size());
  for (std::size_t row = 0; row < codes.size(); ++row) lookup.add(options, row, codes[row], 1);
  return lookup;
}

ScatteredLookup ScatteredLookup::combined(const ScatteredOptions& options, ScatteredValues values,
                                          std::span<const std::size_t> splits, BagCombiner combiner,
                                          std::optional<ScatteredValue> default_value) {
  const std::vector<std::uint64_t> codes = codes_of(values);
  check_splits(splits, codes.size());
  const std::uint64_t stand_in = default_code(values, default_value);
  ScatteredLookup lookup(options, splits.size() - 1);
  for (std::size_t row = 0; row < lookup.rows_; ++row) {
    auto bag = std::span(codes).subspan(splits[row], splits[row + 1] - splits[row]);
    if (bag.empty()) bag = {&stand_in, 1};
    const auto scale = static_cast<float>(combiner_scale(combiner, bag, [](auto) { return 1; }));
    for (const std::uint64_t code : bag) lookup.add(options, row, code, scale);
  }
  return lookup;
}

ScatteredLookup ScatteredLookup::summed(const ScatteredOptions& options, ScatteredValues values,
                                        std::span<const std::size_t> splits) {
  const std::vector<std::uint64_t> codes = codes_of(values);
  check_splits(splits, codes.size());
  ScatteredLookup lookup(options, splits.size() - 1);
  for (std::size_t row = 0; row < lookup.rows_; ++row) {
    for (std::size_t i = splits[row]; i < splits[row + 1]; ++i) {
      lookup.add(options, row, codes[i], 1);
    }
  }
  return lookup;
}

void ScatteredLookup::add(const ScatteredOptions& options, std::size_t row, std::uint64_t code,
                          float coefficient) {
  const bool legacy = options.legacy_tf_contrib_hash;
  const std::uint64_t hash_key = legacy ? kCrossHashKey : options.hash_key;
  row_of_value_.push_back(row);
  for (std::size_t j = 0; j < dimension_; ++j) {
    const std::uint64_t component =
        options.sampled_candidates.empty() ? j : options.sampled_candidates[row * dimension_ + j];
    const auto [index, sign] = scattered_slot(hash_key, component, code, size_, legacy);
    indices_.push_back(index);
    coefficients_.push_back(options.with_sign_hash ? sign * coefficient : coefficient);
  }
}

// Calls visit(place in the output, place in the array, coefficient).
template <class Visit>
void ScatteredLookup::for_each_term(Visit visit) const {
  std::size_t term = 0;
  for (const std::size_t row : row_of_value_) {
    for (std::size_t j = 0; j < dimension_; ++j, ++term) {
      visit(row * dimension_ + j, indices_[term], coefficients_[term]);
    }
  }
}

std::vector<float> ScatteredLookup::read(std::span<const float> params) const {
  return read(std::span(&params, 1));
}

std::vector<float> ScatteredLookup::read(std::span<const std::span<const float>> pieces) const {
  if (pieces.empty()) throw ConfigError("params has no pieces");
  const std::uint64_t shorter = size_ / pieces.size();
  const std::uint64_t longer_pieces = size_ % pieces.size();
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const std::uint64_t wanted = i < longer_pieces ? shorter + 1 : shorter;
    if (pieces[i].size() == wanted) continue;
    throw ConfigError(fmt::format("piece {} of params has {} floats, and a size of {} gives it {}",
                                  i, pieces[i].size(), size_, wanted));
  }
  const auto at = [&](std::uint64_t index) {
    if (index < pieces[0].size()) return pieces[0][index];
    // Without the last float of each longer piece, all pieces would be alike.
    const bool in_longer = index < longer_pieces * (shorter + 1);
    const std::uint64_t place = in_longer ? index : index - longer_pieces;
    const std::uint64_t length = in_longer ? shorter + 1 : shorter;
    return pieces[place / length][place % length];
  };
  std::vector<float> output(rows_ * dimension_);
  for_each_term([&](std::size_t place, std::uint64_t index, float coefficient) {
    output[place] += coefficient * at(index);
  });
  return output;
}

ScatteredGradient ScatteredLookup::gradient(std::span<const float> output_gradients) const {
  check_shape("output_gradients", output_gradients.size(), rows_, dimension_);
  std::vector<std::pair<std::uint64_t, float>> terms;
  terms.reserve(indices_.size());
  for_each_term([&](std::size_t place, std::uint64_t index, float coefficient) {
    terms.emplace_back(index, coefficient * output_gradients[place]);
  });
  std::ranges::stable_sort(terms, {}, &std::pair<std::uint64_t, float>::first);
  ScatteredGradient sums;
  for (const auto& [index, value] : terms) {
    if (sums.indices.empty() || sums.indices.back() != index) {
      sums.indices.push_back(index);
      sums.values.push_back(0);
    }
    sums.values.back() += value;
  }
  return sums;
}

}  // namespace freshet
