#include "sinks/checkpoint/chain.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <numeric>
#include <ranges>

#include "freshet/error.h"

namespace freshet {
namespace {

// Each key has `width` of the values.
template <class T>
void keep_only(const std::vector<bool>& current, std::vector<T>& values, std::size_t width = 1) {
  if (current.empty()) return;
  std::size_t end = 0;
  for (std::size_t i = 0; i < current.size(); ++i) {
    if (!current[i]) continue;
    for (std::size_t j = 0; j < width; ++j) values[end++] = values[i * width + j];
  }
  values.resize(end);
}

void keep_only(const std::vector<bool>& current, EvKeys& keys) {
  if (!current.empty() && current.size() != keys.keys.size())
    throw Error("the variables of a table have different keys");
  for (auto* column : {&keys.keys, &keys.counts, &keys.versions}) keep_only(current, *column);
}

const TensorEntry& entry_of(const BundleReader& bundle, const std::string& name) {
  if (!bundle.contains(name)) fail_tensor(name);
  return bundle.entries().at(name);
}

bool is_of_use(const BundleReader& bundle, const std::string& part, Shard reader) {
  const auto writer = static_cast<std::size_t>(entry_of(bundle, part + "-keys").shard);
  return overlap({writer, bundle.shards()}, reader);
}

}  // namespace

bool overlap(Shard one, Shard other) {
  const std::size_t common = std::gcd(one.ranks, other.ranks);
  return one.rank % common == other.rank % common;
}

LayeredTable::LayeredTable(const std::vector<SavedLayer>& layers, std::size_t table,
                           std::uint64_t step, Shard reader) {
  const StoredTable& newest = layers.back().tables.at(table);
  if (layers.size() == 1) {
    take_whole(layers.front(), newest, reader);
    return;
  }
  const std::uint64_t lifetime = newest.steps_to_live;
  const std::uint64_t oldest_version = lifetime == 0 ? 0 : step - std::min(step, lifetime);
  boost::unordered_flat_set<std::int64_t> superseded;
  for (const SavedLayer& layer : layers | std::views::reverse) {
    const bool is_base = &layer == &layers.front();
    const auto find_current = [&](const EvKeys& stored, std::uint64_t& count) {
      std::vector<bool> current(stored.keys.size());
      for (std::size_t i = 0; i < current.size(); ++i) {
        // A key's older entries have expired no later than this one.
        if (std::cmp_less(stored.versions[i], oldest_version)) continue;
        const std::int64_t key = stored.keys[i];
        if (!reader.owns(key)) continue;
        if (is_base ? superseded.contains(key) : !superseded.insert(key).second) continue;
        if (stored.counts[i] == 0) continue;  // It stands for a key that is gone.
        current[i] = true;
        count += reader.ranks;
      }
      return current;
    };
    for (std::size_t i = 0; i < layer.tables.at(table).parts; ++i) {
      const std::string suffix = ev_part_suffix(i);
      const std::string name = newest.name() + suffix;
      if (!is_of_use(layer.bundle, name, reader)) continue;
      parts_.push_back(
          {&layer.bundle, suffix, find_current(read_ev_keys(layer.bundle, name), counts_.admitted),
           find_current(read_ev_keys(layer.bundle, name, "_filtered"), counts_.waiting)});
    }
    if (const auto removed = layer.removals.find(newest.name()); removed != layer.removals.end()) {
      superseded.insert(removed->second.begin(), removed->second.end());
    }
  }
}

void LayeredTable::take_whole(const SavedLayer& layer, const StoredTable& table, Shard reader) {
  const auto count = [&](const std::string& name) {
    return entry_of(layer.bundle, name).size / sizeof(std::int64_t);
  };
  for (std::size_t i = 0; i < table.parts; ++i) {
    const std::string suffix = ev_part_suffix(i);
    const std::string name = table.name() + suffix;
    counts_.admitted += count(name + "-keys");
    counts_.waiting += count(name + "-keys_filtered");
    if (is_of_use(layer.bundle, name, reader)) parts_.push_back({&layer.bundle, suffix});
  }
}

EvPart LayeredTable::read_part(std::size_t part, const RowLayout& layout) const {
  const Part& stored = parts_.at(part);
  EvPart result = read_ev_part(*stored.bundle, stored.suffix, layout);
  keep_only(stored.admitted, result.admitted);
  keep_only(stored.admitted, result.rows, layout.floats());
  keep_only(stored.waiting, result.waiting);
  return result;
}

}  // namespace freshet
