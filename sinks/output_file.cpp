#include "sinks/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "freshet/error.h"

namespace freshet {

OutputFile::OutputFile(std::string path, Mode mode) : path_(std::move(path)) {
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::kAppend ? O_APPEND : O_TRUNC);
  descriptor_ =
      path_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path_.c_str(), flags, 0666);
  if (descriptor_ < 0) fail();
}

OutputFile::~OutputFile() { close(descriptor_); }

void OutputFile::flush() {
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
  }
  buffer_.clear();
}

void OutputFile::fail() const {
  throw Error(fmt::format("cannot write to {}: {}", path_ == "-" ? "standard output" : path_,
                          std::generic_category().message(errno)));
}

}  // namespace freshet
