#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace freshet {

// Users' text for a message: quoted, cut short, and with nothing that a terminal would obey.
std::string quote(std::string_view text);

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Takes the first word off the front. It is empty if there is none.
constexpr std::string_view take_word(std::string_view& text) {
  const auto* begin = std::ranges::find_if_not(text, is_blank);
  const auto* end = std::find_if(begin, text.end(), is_blank);
  text = {end, text.end()};
  return {begin, end};
}

// Both are of ASCII letters.
std::string lower_case(std::string_view text);
constexpr bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, to_lower, to_lower);
}

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

// Reads a config or a file that it names. Throws ConfigError with the path and the cause.
std::string read_text_file(const std::string& path);

}  // namespace freshet
