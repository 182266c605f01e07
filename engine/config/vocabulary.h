#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/support/hashing.h"

namespace freshet {

// Numbers texts by their position in a list.
class Vocabulary {
 public:
  // Throws ConfigError for an entry that repeats.
  explicit Vocabulary(std::vector<std::string> entries);
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;

  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }
  [[nodiscard]] std::optional<std::uint64_t> find(std::string_view text) const;

 private:
  std::vector<std::string> entries_;
  boost::unordered_flat_map<std::string_view, std::uint64_t, TextHash> positions_;
};

// One entry a line. Throws ConfigError for a file that cannot be read or has a blank line.
std::vector<std::string> read_vocabulary_file(const std::string& path);

}  // namespace freshet
