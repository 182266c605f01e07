#include "job/http/printable.h"

#include <fmt/format.h>

#include <boost/nowide/utf/utf.hpp>
#include <iterator>

namespace freshet {
namespace {

namespace utf = boost::nowide::utf;

bool shows_as_written(utf::code_point point) {
  const auto within = [&](utf::code_point first, utf::code_point last) {
    return point >= first && point <= last;
  };
  return utf::is_valid_codepoint(point) && !within(0, 0x1F) && !within(0x7F, 0x9F) &&
         !within(0x2028, 0x202E) && !within(0x2066, 0x2069);
}

}  // namespace

std::string printable(std::string_view text, std::string_view kept) {
  std::string shown;
  while (!text.empty()) {
    const char* end = text.begin();
    if (shows_as_written(utf::utf_traits<char>::decode(end, text.end())) ||
        kept.find(text.front()) != std::string_view::npos) {
      shown.append(text.begin(), end);
      text = {end, text.end()};
    } else {
      fmt::format_to(std::back_inserter(shown), "\\x{:02x}", static_cast<unsigned char>(text[0]));
      text.remove_prefix(1);
    }
  }
  return shown;
}

}  // namespace freshet
