#pragma once

#include <string>
#include <string_view>

namespace freshet {

// Valid UTF-8 that shows as it is written. Bytes that are no UTF-8, control characters (but for
// those in `kept`) and characters that turn the direction of text become \xNN.
std::string printable(std::string_view text, std::string_view kept = "");

}  // namespace freshet
