#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "engine/config/settings.h"
#include "engine/formats/row.h"
#include "engine/support/short_decimal.h"

namespace freshet {

// Reads one field's cells, and the tokens in them, as its type demands. Whatever does not fit
// throws BadRecord with the field's name.
class Column {
 public:
  Column(const DataSettings& data, FieldId field)
      : settings_(&data.fields[field]), field_(field), type_(settings_->type) {}

  [[nodiscard]] FieldType type() const { return type_; }
  [[nodiscard]] const Cell& cell(const Row& row) const { return row.cells[field_]; }

  // The text of a cell, or of the only item of a list.
  [[nodiscard]] std::string_view single(const Cell& cell) const {
    return cell.is_list() ? only_item(cell) : cell.text();
  }
  [[nodiscard]] std::string_view single(const Row& row) const { return single(cell(row)); }

  // The whole cell as a number. A missing one is the default, or else 0 in a numeric column.
  [[nodiscard]] std::int64_t integer(const Row& row) const {
    const auto plain = ShortDecimal::read(cell(row).text());
    return plain && plain->decimals < 0 ? plain->digits : general_integer(row);
  }
  template <class Real>
  [[nodiscard]] Real real(const Row& row) const {
    const auto plain = ShortDecimal::read(cell(row).text());
    if (!plain || (is_integer(type_) && plain->decimals >= 0)) return general_real<Real>(row);
    return type_ == FieldType::kFloat    ? plain->template value<float>()
           : type_ == FieldType::kDouble ? static_cast<Real>(plain->template value<double>())
                                         : plain->template value<Real>();
  }

  // A token as a number. It may not be missing.
  [[nodiscard]] std::int64_t integer(std::string_view token, const Row& row) const {
    const auto plain = ShortDecimal::read(token);
    return plain && plain->decimals < 0 ? plain->digits : general_integer(token, row);
  }
  template <class Real>
  [[nodiscard]] Real real(std::string_view token, const Row& row) const {
    const auto plain = ShortDecimal::read(token);
    return plain ? plain->template value<Real>() : general_real<Real>(token, row);
  }

  // The text that is hashed: a string as it is, a number in one spelling. It is valid until the
  // next call.
  std::string_view hashed_text(const Row& row, int precision) {
    return type_ == FieldType::kString ? single(row) : number_text(row, precision);
  }

  [[noreturn]] void reject(std::string_view text, std::string_view problem) const;

 private:
  [[nodiscard]] std::int64_t general_integer(const Row& row) const;
  [[nodiscard]] std::int64_t general_integer(std::string_view token, const Row& row) const;
  template <class Real>
  [[nodiscard]] Real general_real(const Row& row) const;
  template <class Real>
  [[nodiscard]] Real general_real(std::string_view token, const Row& row) const;
  std::string_view number_text(const Row& row, int precision);
  [[nodiscard]] std::string_view only_item(const Cell& cell) const;
  [[nodiscard]] std::string_view stand_in(std::string_view text) const;
  [[nodiscard]] std::int64_t within_type(std::int64_t value, std::string_view text) const;

  const FieldSettings* settings_;
  FieldId field_;
  FieldType type_;
  fmt::basic_memory_buffer<char, 32> number_text_;
};

}  // namespace freshet
