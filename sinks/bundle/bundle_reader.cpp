#include "sinks/bundle/bundle_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "engine/support/crc32c.h"
#include "sinks/bundle/bundle_index.h"
#include "sinks/bundle/damage_error.h"

namespace freshet {
namespace {

constexpr std::uint64_t kPieceBytes = std::uint64_t{256} << 10;

BundleIndex read_index(const std::filesystem::path& path) {
  const std::string bytes = File::open_for_reading(path).read_all();
  try {
    return decode_index(bytes);
  } catch (const Error& error) {
    throw DamageError(fmt::format("cannot read {}: {}", path.string(), error.what()));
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
      throw DamageError(fmt::format("cannot read {}: it is too short to hold tensor {}",
                                    shards_[entry.shard].path().string(), name));
    }
  }
  entries_ = std::move(index.entries);
  sliced_ = std::move(index.sliced);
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
  shards_[entry.shard].read_at(entry.offset, bytes);
  check_crc(name, entry, crc32c({bytes.data(), bytes.size()}));
}

void BundleReader::check_crc(std::string_view name, const TensorEntry& entry,
                             std::uint32_t crc) const {
  if (mask_crc(crc) == entry.masked_crc) return;
  throw DamageError(fmt::format("cannot read {}: tensor {} fails its checksum",
                                shards_[entry.shard].path().string(), name));
}

void BundleReader::verify() const {
  // In the order of the files, and shared bytes once.
  std::map<std::tuple<std::int32_t, std::uint64_t, std::uint64_t>, std::string_view> names;
  for (const auto& [name, entry] : entries_) {
    names.try_emplace({entry.shard, entry.offset, entry.size}, name);
  }
  std::vector<char> buffer(kPieceBytes);
  for (const auto& [place, name] : names) {
    const TensorEntry& entry = entries_.find(name)->second;
    std::uint32_t crc = 0;
    for (std::uint64_t done = 0; done < entry.size; done += kPieceBytes) {
      const std::span bytes(buffer.data(), std::min(kPieceBytes, entry.size - done));
      shards_[entry.shard].read_at(entry.offset + done, bytes);
      crc = crc32c({bytes.data(), bytes.size()}, crc);
    }
    check_crc(name, entry, crc);
  }
}

std::optional<std::vector<std::int64_t>> BundleReader::float_shape(std::string_view name) const {
  const auto shape_in = [&](const auto& tensors) {
    const auto found = tensors.find(name);
    const bool fits = found != tensors.end() && found->second.type == DataType::kFloat;
    return fits ? std::optional(found->second.shape) : std::nullopt;
  };
  return contains(name) ? shape_in(entries_) : shape_in(sliced_);
}

void BundleReader::read_rows(std::string_view name,
                             const std::function<void(std::span<const float>)>& visit) const {
  const auto sliced = sliced_.find(name);
  const bool in_slices = sliced != sliced_.end() && sliced->second.type == DataType::kFloat;
  std::vector<float> values;
  for (const TensorEntry& entry : in_slices ? row_slices(name, sliced->second, entries_)
                                            : std::vector{find(name, DataType::kFloat)}) {
    if (entry.size == 0) continue;
    const std::uint64_t row_bytes = entry.size / (entry.shape.empty() ? 1 : entry.shape.front());
    const std::uint64_t piece_bytes = std::max(kPieceBytes / row_bytes * row_bytes, row_bytes);
    std::uint32_t crc = 0;
    for (std::uint64_t done = 0; done < entry.size; done += piece_bytes) {
      values.resize(std::min(piece_bytes, entry.size - done) / sizeof(float));
      const std::span bytes(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float));
      shards_[entry.shard].read_at(entry.offset + done, bytes);
      crc = crc32c({bytes.data(), bytes.size()}, crc);
      visit(values);
    }
    check_crc(name, entry, crc);
  }
}

}  // namespace freshet
