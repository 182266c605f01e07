#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace freshet {

// One field of a record: text or, in formats that have them, a list of cells. Numbers are text
// too, so that every format gives the same keys. It owns nothing.
class Cell {
 public:
  Cell() = default;
  explicit Cell(std::string_view text) : data_(text.data()), size_(text.size()) {}
  explicit Cell(std::span<const Cell> items)
      : data_(items.data()), size_(items.empty() ? 0 : items.size() | kList) {}

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool is_list() const { return size_ >= kList; }
  // Of a list, only the size may be used. It is longer than any text.
  [[nodiscard]] std::string_view text() const { return {static_cast<const char*>(data_), size_}; }
  [[nodiscard]] std::span<const Cell> items() const {
    return {static_cast<const Cell*>(data_), size_ - kList};
  }

 private:
  static constexpr std::size_t kList = std::size_t{1} << 32;

  const void* data_ = "";
  std::size_t size_ = 0;
};

static_assert(sizeof(Cell) == 16, "vector code reads a cell as an address and a size");

// A record after its format is gone. It is valid until the format reads another.
struct Row {
  static constexpr std::size_t kSpareCells = 80;

  explicit Row(std::size_t fields) : cells(fields + kSpareCells), fields(fields) {}

  void clear() { std::fill_n(cells.begin(), fields, Cell()); }

  std::vector<Cell> cells;  // By FieldId, with spare ones at the end for vector code to overrun.
  std::size_t fields;
  bool decimal_comma = false;
};

}  // namespace freshet
