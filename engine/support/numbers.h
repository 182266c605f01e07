#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace freshet {

// Both allow a sign and surrounding spaces, and ignore the locale. With `decimal_comma`, a comma
// may stand for the point, and digits that could be grouped thousands (1.000) are no integer.

// A whole number may be written as a real (1.0, 1e3) where that is exact.
std::optional<std::int64_t> parse_integer(std::string_view text, bool decimal_comma = false);

// Decimal, exponent or hexadecimal form, inf or nan. Overflow gives infinity. For float and double.
template <class Real = double>
std::optional<Real> parse_real(std::string_view text, bool decimal_comma = false);

// Whether this is how spreadsheets, R, SQL or pandas write a missing number.
bool means_missing(std::string_view text);

}  // namespace freshet
