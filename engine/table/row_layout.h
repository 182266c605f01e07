#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace freshet {

// An embedding variable, as a stretch of a table's row: `width` values, then those of each slot.
struct ColumnLayout {
  struct Slot {
    std::string name;
    std::size_t width;

    bool operator==(const Slot&) const = default;
  };

  std::string name;  // In checkpoints.
  std::size_t width = 1;
  std::vector<Slot> slots;

  [[nodiscard]] std::size_t floats() const;
  bool operator==(const ColumnLayout&) const = default;
};

// Variables with the same keys share a table, so that one lookup finds them all.
struct RowLayout {
  // The values of a column, or one of its slots.
  struct Variable {
    std::string column;
    std::string suffix;  // "/Adagrad", say. Empty for the values.
    std::size_t offset;
    std::size_t width;
  };

  std::vector<ColumnLayout> columns;

  [[nodiscard]] std::size_t floats() const;
  // In the order of the row.
  [[nodiscard]] std::vector<Variable> variables() const;
  bool operator==(const RowLayout&) const = default;
};

}  // namespace freshet
