#pragma once

// What a linear learner keeps for the ExampleRows of example_rows_inl.h.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/table/entry.h"

namespace freshet {

// A row outside the tables, which lies as one in an entry does.
template <std::size_t kFloats>
struct alignas(32) LoneRow {
  explicit LoneRow(const std::array<float, kFloats>& start = {}) : values(start) {}

  std::array<std::byte, offsetof(Entry, row_start)> head{};
  std::array<float, kFloats> values;
};

// Lists for the keys of one example.
struct RowLists {
  // Vector code may go this far past the last row.
  static constexpr std::size_t kPadding = 8;

  struct View {
    float** rows;
    float* values;
    std::uint32_t* occurrences;
    std::uint64_t* stamps;
    std::uint64_t* left;
  };

  View view() {
    return {rows.data(), values.data(), occurrences.data(), stamps.data(), left.data()};
  }

  std::vector<float*> rows;
  std::vector<float> values;
  std::vector<std::uint32_t> occurrences;  // That are yet to be counted.
  std::vector<std::uint64_t> stamps;       // That are yet to be set.
  std::vector<std::uint64_t> left;         // A bit for each key that needs more than that.
};

struct ExampleRowsMemory {
  std::vector<const Entry*> homes;  // For each key of the batch.
  std::array<RowLists, 2> lists;

  void make_room(std::size_t keys_in_batch, std::size_t keys_in_example) {
    constexpr std::size_t kSpare = 1 + 2 * RowLists::kPadding;
    if (homes.size() < keys_in_batch + kSpare) homes.resize(keys_in_batch + kSpare);
    if (lists[0].rows.size() >= keys_in_example + kSpare) return;
    for (auto& [rows, values, occurrences, stamps, left] : lists) {
      [&](auto&... list) { (list.resize(keys_in_example + kSpare), ...); }(
          rows, values, occurrences, stamps, left);
    }
  }
};

}  // namespace freshet
