#include "sinks/bundle/slices.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "freshet/error.h"

namespace freshet {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t kMaxExtent = std::int64_t{1} << 55;  // What 8 bytes of the code below hold.

// TensorFlow's OrderedCode for a signed number: n bytes, big-endian, with the first n bits flipped.
void append_signed(std::string& name, std::int64_t value) {
  const auto magnitude = static_cast<std::uint64_t>(value < 0 ? ~value : value);
  const int bytes = std::min(static_cast<int>(std::bit_width(magnitude)) / 7 + 1, 8);
  const std::uint64_t flips = ((std::uint64_t{1} << bytes) - 1) << (7 * bytes);
  const std::uint64_t code = static_cast<std::uint64_t>(value) ^ flips;
  for (int i = bytes - 1; i >= 0; --i) name += static_cast<char>(code >> (8 * i));
}

// The number 0, the name, the rank and the extents, all in OrderedCode. That escapes only the bytes
// 0 and 255, which no variable's name has.
std::string slice_name(std::string_view tensor, const Slice& slice) {
  std::string name(1, '\0');
  name.append(tensor).append("\0\1\1"sv) += static_cast<char>(slice.size());
  for (const Extent& extent : slice) {
    append_signed(name, extent.start);
    append_signed(name, extent.length);
  }
  return name;
}

}  // namespace

std::vector<TensorEntry> row_slices(std::string_view name, const SlicedTensor& tensor,
                                    const TensorEntries& entries) {
  const auto require = [&](bool condition) {
    if (condition) return;
    throw Error(fmt::format("the slices of tensor {} are not runs of rows that make it up", name));
  };
  require(!tensor.shape.empty() && tensor.shape[0] < kMaxExtent);
  std::vector<Slice> slices = tensor.slices;
  for (const Slice& slice : slices) require(slice.size() == tensor.shape.size());
  std::ranges::sort(slices, {}, [](const Slice& slice) { return slice[0].start; });

  std::vector<TensorEntry> pieces;
  std::int64_t rows = 0;
  for (const Slice& slice : slices) {
    const auto found = entries.find(slice_name(name, slice));
    require(found != entries.end() && slice[0].start == rows);
    const TensorEntry& piece = pieces.emplace_back(found->second);
    require(piece.type == tensor.type && piece.shape.size() == tensor.shape.size() &&
            std::equal(piece.shape.begin() + 1, piece.shape.end(), tensor.shape.begin() + 1) &&
            piece.shape[0] <= tensor.shape[0] - rows);
    rows += piece.shape[0];
  }
  require(rows == tensor.shape[0]);
  return pieces;
}

}  // namespace freshet
