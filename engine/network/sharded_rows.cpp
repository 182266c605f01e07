#include "engine/network/sharded_rows.h"

#include <algorithm>

#include "engine/network/arrays.h"
#include "engine/team/parcel.h"

namespace freshet {
namespace {

std::vector<std::size_t> widths_of(std::span<const Lookup> lookups) {
  std::vector<std::size_t> widths;
  for (const Lookup& lookup : lookups) {
    std::size_t& width = widths.emplace_back();
    for (const Signal& column : lookup.columns) width += column.width();
  }
  return widths;
}

// Calls visit(in_column, in_message, width) for each column of a row.
template <class Float, class Visit>
void for_columns(Lookup& lookup, Matrix Signal::*part, std::size_t row, Float* message,
                 Visit visit) {
  for (Signal& column : lookup.columns) {
    visit((column.*part)[row], message, column.width());
    message += column.width();
  }
}

constexpr auto kPack = [](const float* row, float* message, std::size_t width) {
  copy_floats(row, width, message);
};

}  // namespace

ShardedRows::ShardedRows(Team& team, std::span<Lookup> lookups, std::size_t tables)
    : team_(team),
      wanted_(lookups),
      tables_(tables),
      exchange_(team, widths_of(lookups)),
      owned_(lookups.begin(), lookups.end()) {}

std::span<Lookup> ShardedRows::ask() {
  keys_.clear();
  wanted_places_.clear();
  for (std::uint32_t table = 0; table < tables_; ++table) {
    const Lookup& lookup = wanted_[table];
    for (std::uint32_t row = 0; row < lookup.keys.size(); ++row) {
      keys_.push_back({lookup.keys[row], lookup.counts[row], table});
      wanted_places_.push_back({table, row});
    }
  }
  for (Lookup& lookup : owned_) {
    lookup.keys.clear();
    lookup.counts.clear();
  }
  owned_places_.clear();
  for (const auto& [key, count, table] : exchange_.ask(keys_)) {
    owned_places_.push_back({table, static_cast<std::uint32_t>(owned_[table].keys.size())});
    owned_[table].keys.push_back(key);
    owned_[table].counts.push_back(count);
  }
  for (Lookup& lookup : owned_) {
    for (Signal& column : lookup.columns) column.set_height(lookup.keys.size(), true);
  }
  return owned_;
}

void ShardedRows::answer() {
  exchange_.fetch(
      [&](std::size_t owned, float* values) {
        const auto [table, row] = owned_places_[owned];
        for_columns(owned_[table], &Signal::value, row, values, kPack);
      },
      [&](std::size_t wanted, const float* values) {
        const auto [table, row] = wanted_places_[wanted];
        for_columns(
            wanted_[table], &Signal::value, row, values,
            [](float* to, const float* from, std::size_t width) { copy_floats(from, width, to); });
      });
}

void ShardedRows::push() {
  for (Lookup& lookup : owned_) {
    for (Signal& column : lookup.columns) std::ranges::fill(column.gradient.all(), 0.0F);
  }
  exchange_.push(
      [&](std::size_t wanted, float* gradients) {
        const auto [table, row] = wanted_places_[wanted];
        for_columns(wanted_[table], &Signal::gradient, row, gradients, kPack);
      },
      [&](std::size_t owned, const float* gradients) {
        const auto [table, row] = owned_places_[owned];
        for_columns(owned_[table], &Signal::gradient, row, gradients,
                    [](float* sum, const float* more, std::size_t width) {
                      as_array(sum, width) += as_array(more, width);
                    });
      });
  for (std::size_t i = tables_; i < owned_.size(); ++i) push_scattered(wanted_[i], owned_[i]);
}

// Of the scattered variables, each rank counts what it gave.
double ShardedRows::squared_gradient_norm() {
  double sum = 0;
  for (std::size_t i = 0; i < owned_.size(); ++i) {
    for (Signal& column : (i < tables_ ? owned_[i] : wanted_[i]).columns) {
      sum += as_array(column.gradient.all()).cast<double>().square().sum();
    }
  }
  team_.sum(std::span(&sum, 1));
  return sum;
}

void ShardedRows::push_scattered(Lookup& own, Lookup& all) {
  ParcelWriter parcel;
  parcel.put_all(own.keys);
  parcel.put_all(own.columns.front().gradient.all());
  std::vector<float> gradients;
  for (const std::string& part : team_.gather_all(parcel.bytes())) {
    ParcelReader reader(part);
    reader.append_to(all.keys);
    reader.append_to(gradients);
  }
  all.columns.front().set_height(all.keys.size(), true);
  std::ranges::copy(gradients, all.columns.front().gradient[0]);
}

}  // namespace freshet
