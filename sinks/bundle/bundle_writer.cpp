#include "sinks/bundle/bundle_writer.h"

#include <fmt/core.h>

#include "engine/support/crc32c.h"
#include "freshet/error.h"

namespace freshet {
namespace {

// Writes that are aligned to this let the kernel use large pages, at a fraction of the cost. A
// piece is also still in the cache when the kernel copies it.
constexpr std::size_t kPieceBytes = std::size_t{256} << 10;
// The disk works on each full stretch while the next is written, so the last sync is short. The
// stretch then leaves the page cache, which a large save would otherwise take from the host.
constexpr std::uint64_t kSyncBytes = std::uint64_t{4} << 20;

void name_shard(const std::filesystem::path& path, std::int32_t shard) {
  try {
    rename_file(std::filesystem::path(path) += kTemporarySuffix, path);
  } catch (const Error& error) {
    throw Error(fmt::format("{} (rank {} wrote it, and all ranks must share that directory)",
                            error.what(), shard));
  }
}

}  // namespace

BundleWriter::BundleWriter(std::filesystem::path prefix, Shard shard)
    : prefix_(std::move(prefix)),
      shard_(static_cast<std::int32_t>(shard.rank)),
      index_{static_cast<std::int32_t>(shard.ranks), {}},
      data_(data_path(prefix_, shard_, index_.shards)) {}

TensorEntry BundleWriter::add_bytes(std::string name, DataType type, std::string_view bytes,
                                    std::vector<std::int64_t> shape) {
  TensorEntry entry{.type = type,
                    .shape = std::move(shape),
                    .shard = shard_,
                    .offset = data_size(),
                    .size = bytes.size()};
  check_new_entry(name, entry);
  std::uint32_t crc = 0;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kPieceBytes - buffer_.size());
    crc = crc32c(part, crc);
    buffer_.append(part);
    bytes.remove_prefix(part.size());
    if (buffer_.size() == kPieceBytes) flush();
  }
  entry.masked_crc = mask_crc(crc);
  index_.entries.emplace(std::move(name), entry);
  return entry;
}

void BundleWriter::alias(std::string name, const TensorEntry& entry) {
  check_new_entry(name, entry);
  const bool is_written = entry.offset <= data_size() && entry.size <= data_size() - entry.offset;
  if (entry.shard == shard_ ? !is_written : entry.shard < 0 || entry.shard >= index_.shards) {
    throw Error(fmt::format("cannot add tensor {} to {}: its bytes are not in this bundle", name,
                            prefix_.string()));
  }
  index_.entries.emplace(std::move(name), entry);
}

const BundleIndex& BundleWriter::seal() {
  check_open();
  flush();
  open_ = false;
  if (sync_.valid()) sync_.get();
  data_.file().sync();
  return index_;
}

void BundleWriter::finish() {
  check_open();
  flush();
  open_ = false;
  PendingFile index(index_path(prefix_));
  index.file().append(encode_index(index_));
  if (sync_.valid()) sync_.get();  // The system reports a failed sync only once.
  data_.commit();
  try {
    for (std::int32_t shard = 1; shard < index_.shards; ++shard) {
      name_shard(data_path(prefix_, shard, index_.shards), shard);
    }
    sync_parent_directory(prefix_);  // Or a power cut could leave an index without its data.
    index.commit();
  } catch (const Error&) {
    std::error_code ignored;
    for (std::int32_t shard = 0; shard < index_.shards; ++shard) {
      std::filesystem::remove(data_path(prefix_, shard, index_.shards), ignored);
    }
    throw;
  }
  sync_parent_directory(prefix_);
}

void BundleWriter::check_open() const {
  if (!open_) {
    throw Error(fmt::format("cannot write {}: it is finished or has failed", prefix_.string()));
  }
}

void BundleWriter::check_new_entry(const std::string& name, const TensorEntry& entry) const {
  check_open();
  const auto refuse = [&](std::string_view cause) {
    throw Error(fmt::format("cannot add tensor {} to {}: {}", name, prefix_.string(), cause));
  };
  if (name.empty()) refuse("its name is empty");
  if (index_.entries.contains(name)) refuse("the name is taken");
  if (!shape_matches_size(entry)) refuse("its shape does not match its values");
}

void BundleWriter::flush() {
  open_ = false;  // Stays so if the write throws, since the file's length is then unknown.
  data_.file().append(buffer_);
  written_ += buffer_.size();
  buffer_.clear();
  if (written_ - synced_ >= kSyncBytes &&
      (!sync_.valid() || sync_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)) {
    if (sync_.valid()) sync_.get();
    synced_ = written_;
    sync_ = std::async(std::launch::async, [this] {
      data_.file().sync();
      data_.file().uncache();
    });
  }
  open_ = true;
}

}  // namespace freshet
