#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace freshet {

// TensorFlow's file `checkpoint`, which names the published bundles of a directory.
struct StateFile {
  std::string latest;
  std::vector<std::string> all;  // Oldest first.

  static std::filesystem::path path_in(const std::filesystem::path& dir);
  // Nothing if there is none. Throws DamageError if it names no bundle as the latest.
  static std::optional<StateFile> read(const std::filesystem::path& dir);
  // Replaces it atomically and durably.
  void write(const std::filesystem::path& dir) const;
};

}  // namespace freshet
