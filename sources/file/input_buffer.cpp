#include "sources/file/input_buffer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "engine/support/crc32c.h"
#include "freshet/error.h"

namespace freshet {
namespace {

// A little under a batch, so that one read usually makes one batch.
constexpr std::size_t kReadBytes = std::size_t{248} << 10;

}  // namespace

std::string display_name(const std::string& path) { return path == "-" ? "stdin" : path; }

InputBuffer::InputBuffer(const std::string& path)
    : name_(display_name(path)),
      // Without O_NONBLOCK, opening a named pipe waits for its writer, and no stop could end that.
      descriptor_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail(std::generic_category().message(errno));
  struct stat status {};
  replayable_ = path != "-" && fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
}

InputBuffer::~InputBuffer() { close(descriptor_); }

void InputBuffer::fill(std::chrono::milliseconds max_wait) {
  if (at_end_) return;
  if (!recognised_) return recognise_compression(max_wait);
  if (begin_ > 0) std::copy(data_.data() + begin_, data_.data() + end_, data_.data());
  end_ -= std::exchange(begin_, 0);
  if (data_.size() < end_ + kReadBytes) data_.resize(2 * end_ + kReadBytes);
  const std::span<char> room(data_.data() + end_, kReadBytes);
  if (decompressor_) return unpack(room, max_wait);
  if (const auto bytes = read_file(room, max_wait)) {
    end_ += *bytes;
    at_end_ = *bytes == 0;
  }
}

void InputBuffer::consume(std::size_t bytes) {
  crc_ = crc32c(pending().substr(0, bytes), crc_);
  begin_ += bytes;
  offset_ += static_cast<std::int64_t>(bytes);
}

bool InputBuffer::skip_towards(std::int64_t offset) {
  if (offset_ >= offset) return true;
  if (begin_ == end_) fill();
  consume(std::min(end_ - begin_, static_cast<std::size_t>(offset - offset_)));
  return offset_ == offset;
}

// Nothing if a pipe has no bytes yet, and 0 at the end.
std::optional<std::size_t> InputBuffer::read_file(std::span<char> into,
                                                  std::chrono::milliseconds max_wait) {
  pollfd readable{descriptor_, POLLIN, 0};
  if (!replayable_ && poll(&readable, 1, static_cast<int>(max_wait.count())) <= 0) return {};
  const ssize_t bytes = read(descriptor_, into.data(), into.size());
  if (bytes >= 0) return static_cast<std::size_t>(bytes);
  if (errno != EINTR && errno != EAGAIN) fail(std::generic_category().message(errno));
  return {};
}

void InputBuffer::recognise_compression(std::chrono::milliseconds max_wait) {
  std::string& start = packed_storage_;
  const std::size_t had = start.size();
  start.resize(kReadBytes);
  const auto bytes = read_file(std::span(start).subspan(had), max_wait);
  start.resize(had + bytes.value_or(0));
  if (bytes != 0 && start.size() < Decompressor::kMagicBytes) return;

  recognised_ = true;
  decompressor_ = Decompressor::for_stream(start);
  if (decompressor_) {
    packed_ = start;
    return fill(max_wait);
  }
  data_.assign(start.begin(), start.end());
  end_ = data_.size();
  at_end_ = bytes == 0;
}

void InputBuffer::unpack(std::span<char> room, std::chrono::milliseconds max_wait) {
  std::size_t written = 0;
  try {
    written = decompressor_->unpack(packed_, room);
  } catch (const Error& error) {
    fail(error.what());
  }
  end_ += written;
  if (written > 0 || !packed_.empty()) return;

  packed_storage_.resize(kReadBytes);
  const auto bytes = read_file(packed_storage_, max_wait);
  packed_ = std::span(packed_storage_).first(bytes.value_or(0));
  if (bytes != 0) return;
  if (!decompressor_->complete()) fail("the compressed data is cut short");
  at_end_ = true;
}

void InputBuffer::fail(std::string_view cause) const {
  throw Error(fmt::format("cannot read {}: {}", name_, cause));
}

}  // namespace freshet
