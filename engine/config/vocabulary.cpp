#include "engine/config/vocabulary.h"

#include <fmt/format.h>

#include <sstream>

#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet {

Vocabulary::Vocabulary(std::vector<std::string> entries) : entries_(std::move(entries)) {
  positions_.reserve(entries_.size());
  for (const std::string& entry : entries_) {
    if (!positions_.emplace(entry, positions_.size()).second) {
      throw ConfigError(fmt::format("entry {} repeats {}", positions_.size() + 1, quote(entry)));
    }
  }
}

std::optional<std::uint64_t> Vocabulary::find(std::string_view text) const {
  const auto found = positions_.find(text);
  return found == positions_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> read_vocabulary_file(const std::string& path) {
  std::string text(without_byte_order_mark(read_text_file(path)));
  std::erase(text, '\r');
  text.erase(text.find_last_not_of('\n') + 1);
  if (text.empty()) throw ConfigError(fmt::format("{} is empty", path));
  std::vector<std::string> entries;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) throw ConfigError(fmt::format("{}:{} is blank", path, entries.size() + 1));
    entries.push_back(std::move(line));
  }
  return entries;
}

}  // namespace freshet
