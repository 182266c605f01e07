#include "sinks/checkpoint/ev_writer.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "sinks/checkpoint/ev_reader.h"

namespace freshet {
namespace {

constexpr std::size_t kBlockRows = 512;
constexpr std::size_t kMaxBlockBytes = std::size_t{32} << 10;
constexpr std::size_t kMaxPartBlocks = 24;  // A part this small is sorted within the cache.
constexpr std::size_t kMaxBlocks = 1024;    // Besides one for each table.

}  // namespace

EvWriter::EvWriter(BundleWriter& bundle, const std::vector<StoredTable>& tables)
    : bundle_(bundle), tables_(tables), pending_(tables.size()) {
  for (const StoredTable& table : tables) row_floats_.push_back(table.layout.floats());
  block_bytes_ = std::min(kBlockRows * longest_entry(row_floats_), kMaxBlockBytes);
}

void EvWriter::add(const SnapshotPiece& piece, bool with_faded) {
  piece.for_each([&](const Entry& entry) {
    if (entry.count == 0 && !with_faded) return;
    const TableId table = stamp::table(entry.stamp);
    std::vector<SnapshotPiece>& blocks = pending_[table].blocks;
    if (blocks.empty() || blocks.back().full()) add_block(table);
    blocks.back().add(entry, entry.inline_row());
  });
}

std::vector<StoredTable> EvWriter::finish() {
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (tables_[table].parts == 0 || !pending_[table].blocks.empty()) write_part(table);
  }
  return tables_;
}

void EvWriter::add_block(std::size_t table) {
  if (pending_[table].blocks.size() == kMaxPartBlocks) {
    write_part(table);
  } else if (blocks_in_use_ >= kMaxBlocks + tables_.size()) {
    const auto largest = std::ranges::max_element(
        pending_, {}, [](const Pending& pending) { return pending.blocks.size(); });
    write_part(static_cast<std::size_t>(largest - pending_.begin()));
  }
  if (spare_blocks_.empty()) spare_blocks_.emplace_back(row_floats_, block_bytes_);
  pending_[table].blocks.push_back(std::move(spare_blocks_.back()));
  spare_blocks_.pop_back();
  ++blocks_in_use_;
}

void EvWriter::write_part(std::size_t table) {
  sort_by_bucket(pending_[table]);
  const std::string part = ev_part_suffix(tables_[table].parts++);
  std::vector<std::string> names;
  for (const RowLayout::Variable& variable : tables_[table].layout.variables()) {
    gather_values(variable);
    bundle_.add(names.emplace_back(variable.column + part + variable.suffix) + "-values",
                std::span<const float>(values_),
                {std::ssize(admitted_.keys), static_cast<std::int64_t>(variable.width)});
  }
  for (SnapshotPiece& block : pending_[table].blocks) {
    block.clear();
    spare_blocks_.push_back(std::move(block));
    --blocks_in_use_;
  }
  pending_[table].blocks.clear();

  // All variables have the keys of their table, so their index entries point at the same bytes.
  const auto add_shared = [&]<class T>(const char* suffix, const std::vector<T>& values) {
    const TensorEntry entry =
        bundle_.add(names[0] + suffix, std::span(values), {std::ssize(values)});
    for (const std::string& name : std::span(names).subspan(1)) bundle_.alias(name + suffix, entry);
  };
  add_shared("-keys", admitted_.keys);
  add_shared("-versions", admitted_.versions);
  add_shared("-freqs", admitted_.counts);
  add_shared("-partition_offset", admitted_.offsets);
  add_shared("-keys_filtered", waiting_.keys);
  add_shared("-versions_filtered", waiting_.versions);
  add_shared("-freqs_filtered", waiting_.counts);
  add_shared("-partition_filter_offset", waiting_.offsets);
}

// A counting sort, with the buckets of the waiting keys after those of the admitted ones. Each
// offset starts as the end of its bucket, and falls to the beginning.
void EvWriter::sort_by_bucket(const Pending& pending) {
  std::size_t most = 0;
  for (const SnapshotPiece& block : pending.blocks) most += block.most_entries();
  buckets_.resize(std::max(most, buckets_.size()));
  std::array<std::int32_t, 2 * kKeyBuckets + 1> offsets{};
  std::uint16_t* bucket = buckets_.data();
  for (const SnapshotPiece& block : pending.blocks) {
    block.for_each([&](const Entry& entry) {
      const std::size_t own =
          bucket_of(entry.key) + (stamp::waiting(entry.stamp) ? kKeyBuckets : 0);
      ++offsets[own];
      *bucket++ = static_cast<std::uint16_t>(own);
    });
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  sorted_.resize(offsets.back());
  const std::span sorted(sorted_);
  bucket = buckets_.data();
  for (const SnapshotPiece& block : pending.blocks) {
    block.for_each([&](const Entry& entry) { sorted[--offsets[*bucket++]] = &entry; });
  }
  admitted_.fill(sorted, std::span(offsets).first(kKeyBuckets + 1));
  waiting_.fill(sorted, std::span(offsets).last(kKeyBuckets + 1));
  sorted_.resize(admitted_.keys.size());
}

void EvWriter::Columns::fill(std::span<const Entry* const> sorted,
                             std::span<const std::int32_t> starts) {
  const std::int32_t first = starts.front();
  offsets.resize(starts.size());
  std::ranges::transform(starts, offsets.begin(),
                         [first](std::int32_t start) { return start - first; });
  for (auto* column : {&keys, &versions, &counts}) column->resize(offsets.back());
  std::int64_t* key = keys.data();
  std::int64_t* version = versions.data();
  std::int64_t* count = counts.data();
  for (const Entry* entry : sorted.subspan(first, keys.size())) {
    *key++ = static_cast<std::int64_t>(entry->key);
    *version++ = static_cast<std::int64_t>(stamp::version(entry->stamp));
    *count++ = entry->count;
  }
}

void EvWriter::gather_values(const RowLayout::Variable& variable) {
  const std::size_t offset = variable.offset;
  values_.resize(sorted_.size() * variable.width);
  float* to = values_.data();
  if (variable.width == 1) {
    for (const Entry* entry : sorted_) *to++ = entry->inline_row()[offset];
    return;
  }
  for (const Entry* entry : sorted_) {
    copy_floats(entry->inline_row() + offset, variable.width,
                std::exchange(to, to + variable.width));
  }
}

}  // namespace freshet
