#pragma once

#include <string>
#include <string_view>

#include "engine/support/descriptor.h"

namespace freshet {

// Buffered output to a file or, for "-", to standard output. Failures are Errors with the path.
// Destruction drops what was not flushed.
class OutputFile {
 public:
  enum class Mode { kReplace, kAppend };

  OutputFile(std::string path, Mode mode);

  void write(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= kBufferBytes) flush();
  }
  void flush();

 private:
  static constexpr std::size_t kBufferBytes = std::size_t{256} << 10;

  [[noreturn]] void fail() const;

  std::string path_;
  Descriptor descriptor_;
  std::string buffer_;
};

}  // namespace freshet
