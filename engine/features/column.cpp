#include "engine/features/column.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/formats/bad_record.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"

namespace freshet {

std::int64_t Column::general_integer(const Row& row) const {
  const std::string_view text = single(row);
  const auto value = parse_integer(text, row.decimal_comma);
  return value ? within_type(*value, text) : integer(stand_in(text), row);
}

template <class Real>
Real Column::general_real(const Row& row) const {
  if (is_integer(type())) return static_cast<Real>(integer(row));
  const std::string_view text = single(row);
  const auto read = [&]<class Stored>(Stored /*type*/) {
    const auto value = parse_real<Stored>(text, row.decimal_comma);
    return static_cast<Real>(value ? *value : real<Stored>(stand_in(text), row));
  };
  if (type() == FieldType::kString) return read(Real{});
  return type() == FieldType::kFloat ? read(float{}) : read(double{});
}

template float Column::general_real(const Row&) const;
template double Column::general_real(const Row&) const;

std::int64_t Column::general_integer(std::string_view token, const Row& row) const {
  const auto value = parse_integer(token, row.decimal_comma);
  if (!value) reject(token, "is not a 64-bit integer");
  return within_type(*value, token);
}

template <class Real>
Real Column::general_real(std::string_view token, const Row& row) const {
  const auto value = parse_real<Real>(token, row.decimal_comma);
  if (!value) reject(token, "is not a number");
  return *value;
}

template float Column::general_real(std::string_view, const Row&) const;
template double Column::general_real(std::string_view, const Row&) const;

std::string_view Column::number_text(const Row& row, int precision) {
  const std::string_view text = single(row);
  if (is_integer(type())) {
    const std::size_t safe_digits = type() == FieldType::kInt32 ? 9 : 18;
    const bool plain = !text.empty() && text.size() <= safe_digits && text[0] != '0' &&
                       std::ranges::all_of(text, is_digit);
    if (plain) return text;
  }
  number_text_.clear();
  if (is_integer(type())) {
    const fmt::format_int digits(integer(row));
    number_text_.append(digits.data(), digits.data() + digits.size());
  } else {
    fmt::format_to(std::back_inserter(number_text_), "{:.{}f}", real<double>(row), precision);
  }
  return {number_text_.data(), number_text_.size()};
}

void Column::reject(std::string_view text, std::string_view problem) const {
  freshet::reject("{}: {} {}", settings_->name, quote(text), problem);
}

std::string_view Column::only_item(const Cell& cell) const {
  if (cell.items().size() != 1) {
    freshet::reject("{}: found a list of {} where one value belongs", settings_->name,
                    cell.items().size());
  }
  return single(cell.items().front());
}

// What to read in place of text that is no number.
std::string_view Column::stand_in(std::string_view text) const {
  if (equal_ignoring_case(text, "true")) return "1";
  if (equal_ignoring_case(text, "false")) return "0";
  if (!means_missing(text)) return text;
  if (!settings_->default_value.empty()) return settings_->default_value;
  if (type() == FieldType::kString) {
    reject(text, "is not a number; give the column a default_val or a numeric input_type");
  }
  return "0";
}

std::int64_t Column::within_type(std::int64_t value, std::string_view text) const {
  if (type() == FieldType::kInt32 && !std::in_range<std::int32_t>(value)) {
    reject(text, "does not fit INT32; declare the column as INT64");
  }
  return value;
}

}  // namespace freshet
