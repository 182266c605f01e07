#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "sources/file/input_buffer.h"

namespace freshet::testing {

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "freshet-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(std::string_view name, std::string_view content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

std::vector<std::string> read_lines(const std::string& path) {
  InputBuffer input(path);
  while (!input.at_end()) input.fill();
  std::vector<std::string> lines;
  std::istringstream text{std::string(input.pending())};
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

std::filesystem::path golden_path(std::string_view name) {
  return std::filesystem::path(FRESHET_SOURCE_DIR) / "tests/golden" / name;
}

}  // namespace freshet::testing
