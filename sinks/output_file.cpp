#include "sinks/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "freshet/error.h"

namespace freshet {
namespace {

// A pipe whose reader has gone gives EPIPE, and the host gets no SIGPIPE.
ssize_t write_without_signal(int descriptor, std::string_view bytes) {
  sigset_t broken_pipe;
  sigset_t earlier;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &earlier);
  const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
  const int error = errno;
  // A write that is cut short raises it too.
  const timespec at_once{};
  if (written < std::ssize(bytes)) sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
  errno = error;
  return written;
}

int open_output(const std::string& path, OutputFile::Mode mode) {
  if (path == "-") return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  const int placing = mode == OutputFile::Mode::kAppend ? O_APPEND : O_TRUNC;
  return open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | placing, 0666);
}

}  // namespace

OutputFile::OutputFile(std::string path, Mode mode)
    : path_(std::move(path)), descriptor_(open_output(path_, mode)) {
  if (!descriptor_.is_open()) fail();
}

void OutputFile::flush() {
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t written = write_without_signal(descriptor_.get(), rest);
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
  }
  buffer_.clear();
}

void OutputFile::fail() const {
  throw Error(fmt::format("cannot write to {}: {}", path_ == "-" ? "standard output" : path_,
                          last_system_error().message()));
}

}  // namespace freshet
