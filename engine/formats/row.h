#pragma once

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
  explicit Cell(std::string_view text)
      : data_(text.data()), size_(static_cast<std::uint32_t>(text.size())) {}
  explicit Cell(std::span<const Cell> items)
      : data_(items.data()),
        size_(static_cast<std::uint32_t>(items.size())),
        is_list_(!items.empty()) {}

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool is_list() const { return is_list_; }
  [[nodiscard]] std::string_view text() const { return {static_cast<const char*>(data_), size_}; }
  [[nodiscard]] std::span<const Cell> items() const {
    return {static_cast<const Cell*>(data_), size_};
  }

 private:
  const void* data_ = "";
  std::uint32_t size_ = 0;
  bool is_list_ = false;
};

// A record after its format is gone. It is valid until the format reads another.
struct Row {
  std::vector<Cell> cells;  // By FieldId.
  bool decimal_comma = false;
};

}  // namespace freshet
