#include "engine/table/row_layout.h"

namespace freshet {

std::size_t ColumnLayout::floats() const {
  std::size_t total = width;
  for (const Slot& slot : slots) total += slot.width;
  return total;
}

std::size_t RowLayout::floats() const {
  std::size_t total = 0;
  for (const ColumnLayout& column : columns) total += column.floats();
  return total;
}

std::vector<RowLayout::Variable> RowLayout::variables() const {
  std::vector<Variable> all;
  const auto add = [&](const ColumnLayout& column, std::string suffix, std::size_t width) {
    const std::size_t offset = all.empty() ? 0 : all.back().offset + all.back().width;
    all.push_back({column.name, std::move(suffix), offset, width});
  };
  for (const ColumnLayout& column : columns) {
    add(column, "", column.width);
    for (const ColumnLayout::Slot& slot : column.slots) add(column, "/" + slot.name, slot.width);
  }
  return all;
}

}  // namespace freshet
