#include "engine/team/linear_exchange.h"

#include <algorithm>
#include <cmath>

namespace freshet {
namespace {

constexpr std::size_t kPaddingRows = 16;
constexpr std::uint32_t kWaiting = ~std::uint32_t{0};

}  // namespace

// The largest value travels behind the gradients.
LinearExchange::LinearExchange(Team& team, TableSet& tables, float* no_row,
                               std::size_t value_floats, std::size_t gradient_floats)
    : team_(team),
      tables_(tables),
      no_row_(no_row),
      value_floats_(value_floats),
      gradient_floats_(gradient_floats),
      exchange_(team, std::vector(tables.row_floats().size(), value_floats),
                std::vector(tables.row_floats().size(), gradient_floats + 1)),
      touch_(tables) {}

void LinearExchange::fetch(const ExampleBatch& batch, std::uint64_t step) {
  batch_ = &batch;
  const std::span<const FeatureKey> keys = batch.features.keys.all();
  distinct_.assign(keys, numbers_);
  const std::size_t count = distinct_.keys().size();
  values_.resize(count * value_floats_);
  gradients_.assign(count * gradient_floats_, 0);
  largest_.assign(count, 0);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    largest_[numbers_[i]] = std::max(largest_[numbers_[i]], std::abs(keys[i].value));
  }

  tables_.advance_to(step);
  for (const CountedKey& key : exchange_.ask(distinct_.keys())) touch_.add(key);
  const std::span<float* const> rows = touch_.finish(no_row_);
  exchange_.fetch(
      [&](std::size_t owned, float* values) { copy_floats(rows[owned], value_floats_, values); },
      [&](std::size_t wanted, const float* values) {
        copy_floats(values, value_floats_, &values_[wanted * value_floats_]);
      });

  updates_.rows.clear();
  update_of_.clear();
  for (float* row : rows) {
    update_of_.push_back(row == no_row_ ? kWaiting : updates_.rows.size());
    if (row != no_row_) updates_.rows.push_back(row);
  }
}

const LinearExchange::Updates& LinearExchange::push() {
  updates_.count = updates_.rows.size();
  updates_.rows.resize(updates_.count + kPaddingRows, no_row_);
  updates_.gradients.assign(updates_.rows.size() * gradient_floats_, 0);
  updates_.largest.assign(updates_.count, 0);
  exchange_.push(
      [&](std::size_t wanted, float* gradients) {
        copy_floats(&gradients_[wanted * gradient_floats_], gradient_floats_, gradients);
        gradients[gradient_floats_] = largest_[wanted];
      },
      [&](std::size_t owned, const float* gradients) {
        const std::uint32_t at = update_of_[owned];
        if (at == kWaiting) return;
        for (std::size_t i = 0; i < gradient_floats_; ++i) {
          updates_.gradients[at * gradient_floats_ + i] += gradients[i];
        }
        updates_.largest[at] = std::max(updates_.largest[at], gradients[gradient_floats_]);
      });
  return updates_;
}

}  // namespace freshet
