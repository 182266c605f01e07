#include "sinks/checkpoint/stored_variable.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "engine/model/model.h"
#include "freshet/error.h"
#include "sinks/checkpoint/checkpoint.h"

namespace freshet {

std::optional<StoredVariable> StoredVariable::find(const BundleReader& bundle,
                                                   const std::string& name,
                                                   const std::string& suffix) {
  StoredVariable variable(bundle, name + suffix);
  for (std::size_t i = 0;; ++i) {
    const std::string part = fmt::format("{}{}{}", name, ev_part_suffix(i), suffix);
    if (!bundle.contains(part + "-keys")) break;
    variable.add_part(part);
  }
  if (variable.parts_.empty() && bundle.contains(variable.name_ + "-keys")) {
    variable.add_part(variable.name_);
  }
  if (!variable.parts_.empty()) return variable;

  const auto shape = bundle.float_shape(variable.name_);
  if (!shape || shape->size() != 2) return std::nullopt;
  variable.rows_ = shape->front();
  variable.width_ = shape->back();
  return variable;
}

std::optional<StoredVariable> StoredVariable::find(const Checkpoint& chain, const std::string& name,
                                                   const std::string& suffix) {
  for (const StoredTable& table : chain.manifest().tables) {
    for (const RowLayout::Variable& stored : table.layout.variables()) {
      if (stored.column != name || stored.suffix != suffix) continue;
      StoredVariable variable(chain.bundle(), name + suffix);
      variable.rows_ = chain.count_keys(table).admitted;
      variable.width_ = stored.width;
      variable.chain_ = &chain;
      variable.table_ = &table;
      variable.offset_ = stored.offset;
      return variable;
    }
  }
  return std::nullopt;
}

void StoredVariable::read_chain(const std::function<void(const EvPart&)>& visit) const {
  if (chain_ == nullptr) return;
  for (std::size_t i = 0; i < table_->parts; ++i) visit(chain_->read_part(*table_, i));
}

void StoredVariable::add_part(const std::string& part) {
  const auto shape = bundle_->float_shape(part + "-values");
  if (!shape || shape->size() != 2 ||
      bundle_->entries().at(part + "-keys").shape != std::vector{shape->front()} ||
      (!parts_.empty() && std::cmp_not_equal(shape->back(), width_))) {
    fail_tensor(part + "-values");
  }
  rows_ += shape->front();
  width_ = shape->back();
  parts_.push_back(part);
}

bool StoredVariable::has_keys_below(std::uint64_t bound) const {
  if (is_fixed()) return rows_ <= bound;
  bool below = true;
  const auto check = [&](const EvKeys& stored) {
    below =
        below && std::ranges::all_of(stored.keys, [&](std::uint64_t key) { return key < bound; });
  };
  for (const std::string& part : parts_) check(read_ev_keys(*bundle_, part));
  read_chain([&](const EvPart& part) { check(part.admitted); });
  return below;
}

void StoredVariable::read_rows(const std::function<void(const Rows&)>& visit) const {
  if (is_fixed()) {
    std::int64_t next = 0;
    bundle_->read_rows(name_, [&](std::span<const float> values) {
      check_values(name_, values);
      std::vector<std::int64_t> keys(values.size() / width_);
      std::iota(keys.begin(), keys.end(), next);
      next += std::ssize(keys);
      visit({keys, std::vector<std::int64_t>(keys.size(), 1), values});
    });
  }
  for (const std::string& part : parts_) {
    const EvKeys stored = read_ev_keys(*bundle_, part);
    std::size_t next = 0;
    bundle_->read_rows(part + "-values", [&](std::span<const float> values) {
      check_values(name_, values);
      const std::size_t rows = values.size() / width_;
      visit({std::span(stored.keys).subspan(next, rows),
             std::span(stored.counts).subspan(next, rows), values});
      next += rows;
    });
  }
  read_chain([&](const EvPart& part) {
    const std::size_t row_floats = table_->layout.floats();
    std::vector<float> values;
    for (std::size_t at = offset_; at < part.rows.size(); at += row_floats) {
      std::copy_n(&part.rows[at], width_, std::back_inserter(values));
    }
    check_values(name_, values);
    visit({part.admitted.keys, part.admitted.counts, values});
  });
}

void StoredVariable::read_waiting(const std::function<void(const EvKeys&)>& visit) const {
  for (const std::string& part : parts_) {
    if (bundle_->contains(part + "-keys_filtered"))
      visit(read_ev_keys(*bundle_, part, "_filtered"));
  }
  read_chain([&](const EvPart& part) { visit(part.waiting); });
}

void check_values(const std::string& variable, std::span<const float> values) {
  constexpr std::array kSquares{"/Adagrad", "/Ftrl",  "/Adam_1",         "/AdamW_1",
                                "/RMSProp", "/Scale", "/moving_variance"};
  const bool squares =
      std::ranges::any_of(kSquares, [&](const char* slot) { return variable.ends_with(slot); });
  for (const float value : values) {
    if (!std::isfinite(value) || (squares && value < 0)) {
      throw Error(fmt::format("{} holds the value {}", variable, value));
    }
  }
}

std::optional<std::string> variable_of(std::string tensor) {
  constexpr std::string_view kValues = "-values";
  constexpr std::array kBookkeeping{"-keys", "-versions", "-freqs", "_filtered", "_offset"};
  if (tensor.starts_with('\0') ||
      std::ranges::any_of(kBookkeeping, [&](const char* end) { return tensor.ends_with(end); })) {
    return std::nullopt;
  }
  if (!tensor.ends_with(kValues)) return tensor;
  tensor.resize(tensor.size() - kValues.size());
  if (const std::size_t part = tensor.rfind("/part_"); part != std::string::npos) {
    tensor.erase(part, tensor.find('/', part + 1) - part);
  }
  return tensor;
}

}  // namespace freshet
