#include "sinks/bundle/bundle_reader.h"

#include <fmt/core.h>

#include <utility>

#include "engine/support/crc32c.h"
#include "freshet/error.h"
#include "sinks/bundle/bundle_index.h"

namespace freshet {
namespace {

BundleIndex read_index(const std::filesystem::path& path) {
  const std::string bytes = File::open_for_reading(path).read_all();
  try {
    return decode_index(bytes);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

}  // namespace

BundleReader::BundleReader(std::filesystem::path prefix) : prefix_(std::move(prefix)) {
  BundleIndex index = read_index(index_path(prefix_));
  std::vector<std::uint64_t> sizes;
  for (int shard = 0; shard < index.shards; ++shard) {
    shards_.push_back(File::open_for_reading(data_path(prefix_, shard, index.shards)));
    sizes.push_back(shards_.back().size());
  }
  for (const auto& [name, entry] : index.entries) {
    const std::uint64_t size = sizes[entry.shard];
    if (entry.offset > size || entry.size > size - entry.offset) {
      throw Error(fmt::format("cannot read {}: it is too short to hold tensor {}",
                              shards_[entry.shard].path().string(), name));
    }
  }
  entries_ = std::move(index.entries);
}

const TensorEntry& BundleReader::find(std::string_view name, DataType type) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    throw Error(fmt::format("{} has no tensor {}", prefix_.string(), name));
  }
  const TensorEntry& entry = found->second;
  if (entry.type != type) {
    throw Error(fmt::format("tensor {} in {} is {}, not {}", name, prefix_.string(),
                            type_name(entry.type), type_name(type)));
  }
  return entry;
}

void BundleReader::read_bytes(std::string_view name, const TensorEntry& entry,
                              std::span<char> bytes) const {
  const File& shard = shards_[entry.shard];
  shard.read_at(entry.offset, bytes);
  if (mask_crc(crc32c({bytes.data(), bytes.size()})) != entry.masked_crc) {
    throw Error(
        fmt::format("cannot read {}: tensor {} fails its checksum", shard.path().string(), name));
  }
}

}  // namespace freshet
