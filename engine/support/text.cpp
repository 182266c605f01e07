#include "engine/support/text.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "freshet/error.h"

namespace freshet {

std::string quote(std::string_view text) {
  constexpr std::size_t kMaxShown = 80;
  return fmt::format("{:?}{}", text.substr(0, kMaxShown), text.size() > kMaxShown ? "..." : "");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), to_lower);
  return lower;
}

std::string read_text_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  std::string text;
  std::array<char, 1 << 14> piece{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw ConfigError(
        fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
  }
  // As in a file of records, lines may end in CR throughout.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace freshet
