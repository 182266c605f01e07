#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "freshet/source.h"
#include "sources/file/framer.h"

namespace freshet {

struct FileOptions {
  std::string patterns;  // As list_files() takes them.
  std::uint64_t passes = 1;
  std::function<std::unique_ptr<Framer>()> make_framer;
};

// Reads files in order, plain or compressed. A file is recognised by the content already read, so
// an appended or renamed one continues and a replaced one starts over. A pipe is read once, and
// has no position.
std::unique_ptr<Source> make_file_source(FileOptions options);

}  // namespace freshet
