#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "sinks/bundle/slices.h"
#include "sinks/bundle/tensor.h"

namespace freshet {

// The content of a bundle's index file: a LevelDB table from tensor name to BundleEntryProto,
// with a BundleHeaderProto under the empty name.
struct BundleIndex {
  std::int32_t shards = 1;
  TensorEntries entries;
  SlicedTensors sliced{};  // Only read.
};

// The bytes that TensorFlow would write for the same index.
std::string encode_index(const BundleIndex& index);

// Verifies every block's checksum and every entry's shard and shape. Throws an Error that gives
// the cause but no path.
BundleIndex decode_index(std::string_view bytes);

std::filesystem::path index_path(const std::filesystem::path& prefix);
std::filesystem::path data_path(const std::filesystem::path& prefix, int shard, int shards);

}  // namespace freshet
