#include "sinks/checkpoint/ev_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "engine/model/model.h"

namespace freshet {
namespace {

// For each key of the table, its row in the slot. Empty if the two have the same order.
std::vector<std::size_t> slot_order(const BundleReader& bundle, const std::string& part,
                                    const std::string& variable,
                                    const std::vector<std::int64_t>& keys) {
  const std::string name = variable + "-keys";
  if (!bundle.contains(name)) fail_tensor(name);
  if (bundle.entries().at(name) == bundle.entries().at(part + "-keys")) return {};
  std::unordered_map<std::int64_t, std::size_t> rows;
  for (const std::int64_t key : bundle.read<std::int64_t>(name)) rows.emplace(key, rows.size());
  std::vector<std::size_t> order;
  for (const std::int64_t key : keys) {
    const auto found = rows.find(key);
    if (found == rows.end()) fail_tensor(name);
    order.push_back(found->second);
  }
  return order;
}

}  // namespace

std::string ev_part_suffix(std::size_t part) { return fmt::format("/part_{}", part); }

EvKeys read_ev_keys(const BundleReader& bundle, const std::string& part, const char* suffix) {
  EvKeys result;
  const std::string keys = part + "-keys" + suffix;
  if (bundle.contains(keys) && bundle.entries().at(keys).type == DataType::kInt32) {
    const std::vector<std::int32_t> narrow = bundle.read<std::int32_t>(keys);
    result.keys.assign(narrow.begin(), narrow.end());
  } else {
    result.keys = bundle.read<std::int64_t>(keys);
  }
  const auto read_column = [&](const char* column, std::int64_t fallback) {
    const std::string name = part + column + suffix;
    std::vector<std::int64_t> values;
    if (bundle.contains(name)) values = bundle.read<std::int64_t>(name);
    if (values.empty()) values.assign(result.keys.size(), fallback);
    if (values.size() != result.keys.size()) fail_tensor(name);
    return values;
  };
  result.counts = read_column("-freqs", 1);
  result.versions = read_column("-versions", -1);
  return result;
}

EvPart read_ev_part(const BundleReader& bundle, const std::string& part, const RowLayout& layout) {
  const std::string first = layout.columns.front().name + part;
  EvPart result{read_ev_keys(bundle, first), read_ev_keys(bundle, first, "_filtered"), {}};
  const std::vector<std::int64_t>& keys = result.admitted.keys;
  const std::size_t row_floats = layout.floats();
  for (const auto& [column, suffix, offset, width] : layout.variables()) {
    const std::string variable = column + part + suffix;
    const std::vector<std::size_t> order = slot_order(bundle, first, variable, keys);
    const std::string name = variable + "-values";
    const std::vector<float> values = bundle.read<float>(name);
    const std::vector<std::int64_t> shape{bundle.entries().at(variable + "-keys").shape.at(0),
                                          static_cast<std::int64_t>(width)};
    if (bundle.entries().at(name).shape != shape) fail_tensor(name);
    result.rows.resize(keys.size() * row_floats);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const float* from = &values[(order.empty() ? i : order[i]) * width];
      float* to = &result.rows[i * row_floats + offset];
      for (std::size_t j = 0; j < width; ++j) to[j] = from[j];
    }
  }
  return result;
}

}  // namespace freshet
