#include "sources/file/input_buffer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "engine/support/crc32c.h"
#include "freshet/error.h"
#include "freshet/source.h"

namespace freshet {
namespace {

// A little under a batch, so that one read usually makes one batch.
constexpr std::size_t kReadBytes = std::size_t{248} << 10;
constexpr std::size_t kLineBytes = 4096;  // Room for a usual part line, without growing again.

}  // namespace

std::string display_name(const std::string& path) { return path == "-" ? "stdin" : path; }

InputBuffer::InputBuffer(const std::string& path)
    : name_(display_name(path)),
      // Without O_NONBLOCK, opening a named pipe waits for its writer, and no stop could end that.
      descriptor_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!descriptor_.is_open()) fail(last_system_error().message());
  struct stat status {};
  replayable_ = path != "-" && fstat(descriptor_.get(), &status) == 0 && S_ISREG(status.st_mode);
}

void InputBuffer::fill(std::chrono::milliseconds max_wait) {
  if (at_end_) return;
  if (!recognised_) return recognise_compression(max_wait);
  const std::span<char> room = make_room(kReadBytes);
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

// Moves what is pending to the front of a block that nobody else holds.
std::span<char> InputBuffer::make_room(std::size_t bytes) {
  const std::string_view kept = pending();
  if (data_.use_count() > 1) {
    lent_.push_back(std::move(data_));
    const bool returned = lent_.front().use_count() == 1;
    data_ = returned ? std::move(lent_.front()) : std::make_shared<std::vector<char>>();
    if (returned) lent_.pop_front();
    if (data_->size() < kept.size()) data_->resize(kept.size());
  }
  if (!kept.empty()) std::memmove(data_->data(), kept.data(), kept.size());
  begin_ = 0;
  end_ = kept.size();
  const std::size_t needed = end_ + bytes + RecordBatch::kPadding;
  if (data_->size() < needed) data_->resize(needed + end_ + kLineBytes);
  return {data_->data() + end_, bytes};
}

// Nothing if a pipe has no bytes yet, and 0 at the end.
std::optional<std::size_t> InputBuffer::read_file(std::span<char> into,
                                                  std::chrono::milliseconds max_wait) {
  pollfd readable{descriptor_.get(), POLLIN, 0};
  if (!replayable_ && poll(&readable, 1, static_cast<int>(max_wait.count())) <= 0) return {};
  const ssize_t bytes = read(descriptor_.get(), into.data(), into.size());
  if (bytes >= 0) return static_cast<std::size_t>(bytes);
  if (errno != EINTR && errno != EAGAIN) fail(last_system_error().message());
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
  std::ranges::copy(start, make_room(start.size()).begin());
  end_ = start.size();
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
