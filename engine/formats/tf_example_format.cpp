#include <algorithm>
#include <charconv>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "engine/formats/cell_lists.h"
#include "engine/formats/field_index.h"
#include "engine/formats/formats.h"

namespace freshet {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr std::uint32_t delimited(std::uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}

// Example holds Features, which maps names to a Feature, which holds one kind of list. Each has
// its content in field 1.
constexpr std::uint32_t kContent = delimited(1);
constexpr std::uint32_t kEntryName = delimited(1);
constexpr std::uint32_t kEntryValue = delimited(2);
constexpr std::uint32_t kBytesList = delimited(1);
constexpr std::uint32_t kFloatList = delimited(2);
constexpr std::uint32_t kInt64List = delimited(3);

// No number takes more characters than this for each byte of its encoding.
constexpr std::size_t kTextPerByte = 4;

std::string_view text_of(protozero::data_view view) { return {view.data(), view.size()}; }

// Takes a field of under 128 bytes off the front of a message, if it is the one asked for.
[[gnu::always_inline]] inline bool take_short(std::string_view& message, std::uint32_t field,
                                              std::string_view& content) {
  if (message.size() < 2 || static_cast<unsigned char>(message[0]) != field) return false;
  const std::size_t size = static_cast<unsigned char>(message[1]);
  if (size >= 128 || size + 2 > message.size()) return false;
  content = {message.data() + 2, size};
  message.remove_prefix(size + 2);
  return true;
}

// Calls visit(view) for each occurrence of one field, and skips the others.
template <class Visit>
[[gnu::always_inline]] inline void for_each_field(protozero::data_view message, std::uint32_t field,
                                                  Visit visit) {
  for (pbf_reader reader(message); reader.next();) {
    if (reader.tag_and_type() == field) {
      visit(reader.get_view());
    } else {
      reader.skip();
    }
  }
}

class TfExampleFormat final : public Format {
 public:
  TfExampleFormat(const DataSettings& data, Purpose purpose) : index_(data, purpose) {}

  void read(std::string_view record, Row& row) override {
    row.clear();
    lists_.clear();
    if (numbers_.size() < record.size() * kTextPerByte)
      numbers_.resize(record.size() * kTextPerByte);
    next_number_ = numbers_.data();
    try {
      for_each_field({record.data(), record.size()}, kContent, [&](protozero::data_view features) {
        for_each_field(features, kContent,
                       [&](protozero::data_view entry) { read_entry(entry, row); });
      });
    } catch (const protozero::exception& error) {
      reject("it is not a tf.Example: {}", error.what());
    }
  }

 private:
  // One value is a plain cell, so text can still be split into tags. More are a list.
  struct Values {
    std::uint32_t kind = 0;
    std::size_t count = 0;
    Cell first;
    std::vector<Cell>* list = nullptr;

    [[nodiscard]] Cell cell() const {
      return list != nullptr ? Cell(std::span<const Cell>(*list)) : first;
    }
  };

  // Most entries are a name and one short value, in that order. Returns false for any other.
  bool read_plain_entry(std::string_view entry, Row& row) {
    std::string_view name;
    std::string_view feature;
    if (!take_short(entry, kEntryName, name) || !take_short(entry, kEntryValue, feature) ||
        !entry.empty()) {
      return false;
    }
    const FieldId field = index_.find(name);
    if (field >= FieldIndex::kParent) return true;
    std::string_view rest = feature;
    std::string_view list;
    std::string_view value;
    if (take_short(rest, kBytesList, list) && take_short(list, kContent, value) && list.empty() &&
        rest.empty()) {
      row.cells[field] = Cell(value);
    } else {
      Values values;
      read_feature({feature.data(), feature.size()}, values);
      row.cells[field] = values.cell();
    }
    return true;
  }

  void read_entry(protozero::data_view entry, Row& row) {
    if (read_plain_entry(text_of(entry), row)) return;
    std::string_view name;
    protozero::data_view feature;
    int features = 0;
    for (pbf_reader reader(entry); reader.next();) {
      if (reader.tag_and_type() == kEntryName) {
        name = text_of(reader.get_view());
      } else if (reader.tag_and_type() == kEntryValue) {
        feature = reader.get_view();
        ++features;
      } else {
        reader.skip();
      }
    }
    const FieldId field = index_.find(name);
    if (field >= FieldIndex::kParent) return;

    Values values;
    const auto read = [&](protozero::data_view one) { read_feature(one, values); };
    if (features == 1) {
      read(feature);
    } else {
      for_each_field(entry, kEntryValue, read);
    }
    row.cells[field] = values.cell();
  }

  void read_feature(protozero::data_view feature, Values& values) {
    for (pbf_reader reader(feature); reader.next();) {
      const std::uint32_t kind = reader.tag_and_type();
      if (kind != kBytesList && kind != kFloatList && kind != kInt64List) {
        reader.skip();
        continue;
      }
      if (kind != values.kind) values = {.kind = kind, .first = {}};
      for (pbf_reader list = reader.get_message(); list.next();) read_values(list, values);
    }
  }

  // Numbers may be packed or not.
  void read_values(pbf_reader& list, Values& values) {
    const std::uint32_t found = list.tag_and_type();
    if (values.kind == kBytesList && found == kContent) {
      add(values, text_of(list.get_view()));
    } else if (values.kind == kInt64List && found == kContent) {
      for (const std::int64_t number : list.get_packed_int64()) add_number(values, number);
    } else if (values.kind == kFloatList && found == kContent) {
      for (const float number : list.get_packed_float()) add_number(values, number);
    } else if (values.kind == kInt64List && found == tag_and_type(1, pbf_wire_type::varint)) {
      add_number(values, list.get_int64());
    } else if (values.kind == kFloatList && found == tag_and_type(1, pbf_wire_type::fixed32)) {
      add_number(values, list.get_float());
    } else {
      list.skip();
    }
  }

  template <class Number>
  void add_number(Values& values, Number number) {
    char* const begin = next_number_;
    next_number_ = std::to_chars(begin, numbers_.data() + numbers_.size(), number).ptr;
    add(values, {begin, next_number_});
  }

  void add(Values& values, std::string_view text) {
    if (++values.count == 1) {
      values.first = Cell(text);
      return;
    }
    if (values.list == nullptr) {
      values.list = &lists_.open();
      lists_.append(*values.list, values.first);
    }
    lists_.append(*values.list, Cell(text));
  }

  FieldIndex index_;
  CellLists lists_;
  std::vector<char> numbers_;  // As text.
  char* next_number_ = nullptr;
};

}  // namespace

std::unique_ptr<Format> make_tf_example_format(const DataSettings& data, Purpose purpose) {
  return std::make_unique<TfExampleFormat>(data, purpose);
}

}  // namespace freshet
