#pragma once

#include <string>
#include <vector>

namespace freshet {

// Expands comma-separated paths and globs, each glob in byte order. Files that end in _SUCCESS are
// left out. Throws Error for a pattern with no match, and for anything that cannot be read.
std::vector<std::string> list_files(const std::string& patterns);

}  // namespace freshet
