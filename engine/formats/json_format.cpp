#include <simdjson.h>

#include <algorithm>
#include <string>

#include "engine/formats/cell_lists.h"
#include "engine/formats/field_index.h"
#include "engine/formats/formats.h"
#include "engine/formats/json_name.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"
#include "freshet/source.h"

namespace freshet {
namespace {

namespace json = simdjson::ondemand;

static_assert(RecordBatch::kPadding >= simdjson::SIMDJSON_PADDING);

constexpr int kMaxDepth = 64;

template <class T>
[[gnu::always_inline]] inline T checked(simdjson::simdjson_result<T> result) {
  if (result.error() != simdjson::SUCCESS) {
    reject("it is not valid JSON: {}", simdjson::error_message(result.error()));
  }
  return std::move(result).value_unsafe();
}

// Scalars are taken as the text that was written, so a number gives the keys that it would in CSV.
class JsonFormat final : public Format {
 public:
  JsonFormat(const DataSettings& data, Purpose purpose) : data_(data), index_(data, purpose) {}

  void read(std::string_view record, Row& row) override {
    record = trim(record);
    if (!record.starts_with('{') || !record.ends_with('}')) {
      reject("{} is not one JSON object{}", quote(record),
             record.starts_with('[') || record.ends_with(',') || record.starts_with('{')
                 ? "; write one whole object a line, with no array or commas around them"
                 : "");
    }
    row.clear();
    lists_.clear();
    path_.clear();
    has_escapes_ = record.find('\\') != std::string_view::npos;
    json::document document = checked(
        parser_.iterate(record.data(), record.size(), record.size() + RecordBatch::kPadding));
    read_object(checked(document.get_object()), &row, 1);
    if (document.current_location().error() == simdjson::SUCCESS) {
      reject("there is more after the JSON object");
    }
  }

 private:
  // Without a row, it only checks the syntax.
  void read_object(json::object object, Row* row, int depth) {
    for (auto member : object) {
      json::field field = checked(member);
      std::string_view name = has_escapes_ ? checked(field.unescaped_key()) : plain_name(field);
      json::value& value = field.value();
      const std::size_t parent_length = path_.size();
      if (parent_length > 0 && row != nullptr) name = path_.append(name);
      const FieldId id = row == nullptr ? FieldIndex::kUnused : index_.find(name);
      if (id == FieldIndex::kParent) {
        if (parent_length == 0) path_ = name;
        read_parent(value, *row, depth);
      } else if (const Cell cell = read_value(value, id, depth); id != FieldIndex::kUnused) {
        row->cells[id] = cell;
      }
      if (path_.size() != parent_length) path_.resize(parent_length);
    }
  }

  void read_parent(json::value& value, Row& row, int depth) {
    if (value.raw_json_token().starts_with('{')) {
      check_depth(depth);
      path_ += '.';
      read_object(checked(value.get_object()), &row, depth + 1);
    } else if (!value.raw_json_token().starts_with("null")) {
      reject("{} is not an object, so the fields in it cannot be found", quote(path_));
    }
  }

  [[gnu::always_inline]] Cell read_value(json::value& value, FieldId id, int depth) {
    std::string_view token = value.raw_json_token();
    if (token.starts_with('[') || token.starts_with('{')) return read_container(value, id, depth);
    // A string that is skipped rather than read must not turn out to be a key.
    if (token.starts_with('"') && has_escapes_) return Cell(checked(value.get_string()));
    if (token.starts_with('"')) checked(value.get_raw_json_string());
    token = trim(token);
    if (token.starts_with('"')) return Cell(std::string_view(token.data() + 1, token.size() - 2));
    if (token == "null") return {};
    // NaN and Infinity are no JSON, but Python writes them.
    if (token.empty() || (!std::ranges::all_of(token, is_digit) && !parse_real(token) &&
                          token != "true" && token != "false")) {
      reject("it is not valid JSON: {} is no value", quote(token));
    }
    return Cell(token);
  }

  Cell read_container(json::value& value, FieldId id, int depth) {
    check_depth(depth);
    const bool wanted = id != FieldIndex::kUnused;
    if (value.raw_json_token().starts_with('{')) {
      if (wanted) {
        reject("{}: found an object; name a field inside it with a dotted path",
               data_.fields[id].name);
      }
      read_object(checked(value.get_object()), nullptr, depth + 1);
      return {};
    }
    std::vector<Cell>* items = wanted ? &lists_.open() : nullptr;
    for (auto element : checked(value.get_array())) {
      json::value item = checked(element);
      const Cell cell = read_value(item, id, depth + 1);
      if (wanted) lists_.append(*items, cell);
    }
    return wanted ? Cell(std::span<const Cell>(*items)) : Cell();
  }

  static void check_depth(int depth) {
    if (depth >= kMaxDepth) reject("the JSON is nested more than {} deep", kMaxDepth);
  }

  const DataSettings& data_;
  FieldIndex index_;
  json::parser parser_;
  CellLists lists_;
  std::string path_;  // Of the object being read, with a closing dot.
  bool has_escapes_ = false;
};

}  // namespace

std::unique_ptr<Format> make_json_format(const DataSettings& data, Purpose purpose) {
  return std::make_unique<JsonFormat>(data, purpose);
}

}  // namespace freshet
