#include "engine/table/table_reader.h"

#include "engine/support/prefetch.h"

namespace freshet {
namespace {

constexpr std::size_t kLineFloats = 16;
// The map of pooled rows is so full that a probe often runs on for this many cache lines.
constexpr std::size_t kProbeLines = 4;

}  // namespace

std::span<const TableReader::Found> TableReader::fetch_rows(std::span<const FeatureKey> block,
                                                            std::uint64_t step) {
  for (std::size_t at = 0; at < block.size(); ++at) {
    find_start(tables_.map_, block[at], starts_[at]);
    const auto* home = reinterpret_cast<const float*>(starts_[at].home);
    for (std::size_t line = 0; line < kProbeLines; ++line) {
      __builtin_prefetch(home + line * kLineFloats);
    }
  }
  std::size_t count = 0;
  for (std::uint32_t at = 0; at < block.size(); ++at) {
    const float* row = row_from<true>(starts_[at], block[at], step);
    if (row == nullptr) continue;
    const std::size_t floats = std::min(floats_read_, tables_.row_floats_[block[at].table]);
    found_[count++] = {row, static_cast<std::uint32_t>(floats), at};
  }
  const std::span<const Found> rows(found_.data(), count);
  for (const Found& found : rows) prefetch_floats(found.row, found.floats);
  return rows;
}

}  // namespace freshet
