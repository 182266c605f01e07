#include "engine/features/field_reader.h"

#include <fmt/compile.h>

#include "engine/support/text.h"
#include "freshet/source.h"

namespace freshet {

FieldReader::FieldReader(const DataSettings& data) : data_(data), last_ids_(data.fields.size()) {
  for (FieldId id = 0; id < data.fields.size(); ++id) ids_.emplace(data.fields[id].name, id);
}

std::optional<FieldId> FieldReader::find(std::string_view name, std::size_t place) {
  FieldId& last = last_ids_[std::min(place, last_ids_.size() - 1)];
  if (data_.fields[last].name == name) return last;
  const auto found = ids_.find(name);
  if (found == ids_.end()) return std::nullopt;
  return last = found->second;
}

void FieldReader::read(Fields fields, Row& row) {
  row.clear();
  row.decimal_comma = false;
  for (const auto& [id, cell] : context_->cells) row.cells[id] = cell;
  request_->cells.clear();
  request_->lists.clear();
  request_->numbers_used = 0;
  for (std::size_t place = 0; place < fields.size(); ++place) {
    const auto& [name, value] = fields[place];
    const std::optional<FieldId> id = find(name, place);
    if (!id) reject("{} is not in input_fields", quote(name));
    request_->cells.emplace_back(*id, row.cells[*id] = request_->make(value));
  }
}

Cell FieldReader::Cells::make(const Value& value) {
  const auto convert = [&]<class Content>(const Content& content) {
    if constexpr (std::is_same_v<Content, std::string_view>) {
      if (content.size() > kMaxRecordBytes) reject("a field is over {} bytes", kMaxRecordBytes);
      return content.empty() ? Cell() : Cell(content);
    } else if constexpr (std::is_same_v<Content, Value::List>) {
      std::vector<Cell>& items = lists.open();
      for (const Value& item : std::span(content.items, content.size)) {
        lists.append(items, make(item));
      }
      return Cell(std::span<const Cell>(items));
    } else {
      if (numbers_used == numbers.size()) numbers.emplace_back();
      char* text = numbers[numbers_used++].data();
      return Cell(std::string_view(text, fmt::format_to(text, FMT_COMPILE("{}"), content)));
    }
  };
  return std::visit(convert, value.content());
}

}  // namespace freshet
