#include "engine/support/numbers.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "engine/support/text.h"

namespace freshet {
namespace {

std::string_view bare(std::string_view text) {
  text = trim(text);
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  return text;
}

template <class Real>
std::optional<Real> parse_hexadecimal(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (text.size() < 3 || !equal_ignoring_case(text.substr(0, 2), "0x") || text[2] == '-') return {};
  Real value = 0;
  const auto [end, error] =
      std::from_chars(text.begin() + 2, text.end(), value, std::chars_format::hex);
  if (error != std::errc() || end != text.end()) return {};
  return negative ? -value : value;
}

}  // namespace

template <class Real>
std::optional<Real> parse_real(std::string_view text, bool decimal_comma) {
  text = bare(text);
  const char point = decimal_comma && text.find(',') != std::string_view::npos ? ',' : '.';
  Real value = 0;
  const auto result = fast_float::from_chars_advanced(
      text.begin(), text.end(), value,
      fast_float::parse_options(fast_float::chars_format::general, point));
  if (result.ec != std::errc::invalid_argument && result.ptr == text.end()) return value;
  return parse_hexadecimal<Real>(text);
}

template std::optional<float> parse_real(std::string_view, bool);
template std::optional<double> parse_real(std::string_view, bool);

std::optional<std::int64_t> parse_integer(std::string_view text, bool decimal_comma) {
  text = bare(text);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc()) return {};
  const std::string_view rest(end, text.end());
  if (rest.empty()) return value;
  if (decimal_comma && rest == ".000") return {};

  const bool point = rest[0] == '.' || (decimal_comma && rest[0] == ',');
  if (point && rest.find_first_not_of('0', 1) == std::string_view::npos) return value;
  if (rest.find_first_of("eE") == std::string_view::npos || to_lower(rest[0]) == 'x') return {};
  // A spreadsheet's 1.23457E+11 has lost digits, so the exponent must leave few to make up.
  constexpr double kMaxRounded = 1e11;
  const std::optional<double> real = parse_real(text, decimal_comma);
  if (!real || std::abs(*real) >= kMaxRounded || *real != std::trunc(*real)) return {};
  return static_cast<std::int64_t>(*real);
}

bool means_missing(std::string_view text) {
  constexpr std::array<std::string_view, 7> kMarks{"na", "n/a", "#n/a", "null", "none", "\\n", "?"};
  text = trim(text);
  return text.empty() || std::ranges::any_of(kMarks, [&](std::string_view mark) {
           return equal_ignoring_case(text, mark);
         });
}

}  // namespace freshet
