#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace freshet::testing {

// A new directory that is removed with the object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ / name; }
  // Writes a file in the directory and returns its path.
  std::string write(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
// The file may be compressed.
std::vector<std::string> read_lines(const std::string& path);

// The value of an environment variable; empty if it is unset.
std::string environment(const char* name);

// A path under tests/golden.
std::filesystem::path golden_path(std::string_view name);

}  // namespace freshet::testing
