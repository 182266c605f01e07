#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "sinks/checkpoint/ev_reader.h"
#include "sinks/checkpoint/manifest.h"

namespace freshet {

// One save of a chain: the full checkpoint at its bottom, or a delta.
struct SavedLayer {
  BundleReader bundle;
  std::vector<StoredTable> tables;
  std::map<std::string, std::vector<std::int64_t>> removals;
};

// Whether any key can belong to both, which may be of teams of different sizes.
bool overlap(Shard one, Shard other);

// A table over all layers of a chain. Each live key comes once, from the newest layer that has it.
class LayeredTable {
 public:
  // `layers` are oldest first, and must outlive it. `step` is the newest one's. It keeps a bit for
  // each stored key; the set of changed keys that it needs for that is gone before a model fills.
  // It may leave out the keys that `reader` does not own; counts() then estimates those.
  LayeredTable(const std::vector<SavedLayer>& layers, std::size_t table, std::uint64_t step,
               Shard reader);

  [[nodiscard]] std::size_t parts() const { return parts_.size(); }
  [[nodiscard]] KeyCounts counts() const { return counts_; }
  // `layout` has all columns of the table, or some.
  [[nodiscard]] EvPart read_part(std::size_t part, const RowLayout& layout) const;

 private:
  struct Part {
    const BundleReader* bundle;
    std::string suffix;
    // Whether each key is live and has no newer entry. Empty if all are so.
    std::vector<bool> admitted{};
    std::vector<bool> waiting{};
  };

  void take_whole(const SavedLayer& layer, const StoredTable& table, Shard reader);

  std::vector<Part> parts_;
  KeyCounts counts_;
};

}  // namespace freshet
