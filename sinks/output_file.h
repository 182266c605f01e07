#pragma once

#include <string>
#include <string_view>

namespace freshet {

// Buffered output to a file or, for "-", to standard output. Failures are Errors with the path.
class OutputFile {
 public:
  enum class Mode { kReplace, kAppend };

  OutputFile(std::string path, Mode mode);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Drops what was not flushed.
  ~OutputFile();

  void write(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= kBufferBytes) flush();
  }
  void flush();

 private:
  static constexpr std::size_t kBufferBytes = std::size_t{256} << 10;

  [[noreturn]] void fail() const;

  std::string path_;
  int descriptor_;
  std::string buffer_;
};

}  // namespace freshet
