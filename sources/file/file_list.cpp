#include "sources/file/file_list.h"

#include <fmt/format.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <sstream>

#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet {
namespace {

// A name that exists is taken as it is, whatever commas or brackets it has.
bool is_literal(const std::string& path) { return path == "-" || access(path.c_str(), F_OK) == 0; }

std::vector<std::string> expand(const std::string& pattern) {
  if (is_literal(pattern) || pattern.find_first_of("*?[") == std::string::npos) return {pattern};
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): no tilde.
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

void check_readable(const std::string& path) {
  if (path == "-") return;
  if (access(path.c_str(), R_OK) != 0) {
    throw Error(fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
  }
  if (std::filesystem::is_directory(path)) {
    throw Error(
        fmt::format("cannot read {0}: it is a directory; for its files write '{0}/*'", path));
  }
}

}  // namespace

std::vector<std::string> list_files(const std::string& patterns) {
  std::vector<std::string> files;
  std::istringstream list(patterns);
  for (std::string pattern; std::getline(list, pattern, is_literal(patterns) ? '\0' : ',');) {
    if (!is_literal(pattern)) pattern = trim(pattern);
    if (pattern.empty()) continue;
    std::vector<std::string> paths = expand(pattern);
    std::erase_if(paths, [](const std::string& path) { return path.ends_with("_SUCCESS"); });
    if (paths.empty()) throw Error(fmt::format("no file matches {}", pattern));
    std::ranges::for_each(paths, check_readable);
    files.insert(files.end(), paths.begin(), paths.end());
  }
  if (files.empty()) throw Error(fmt::format("{} names no file", quote(patterns)));
  return files;
}

}  // namespace freshet
