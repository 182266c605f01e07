#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/support/descriptor.h"
#include "sources/file/decompressor.h"

namespace freshet {

// "-" is standard input.
std::string display_name(const std::string& path);

// A window on the content of a file, after any compression is undone. Failures are Errors with
// the path.
class InputBuffer {
 public:
  explicit InputBuffer(const std::string& path);

  // Whether a second reading gives the same content, as from a regular file and not a pipe.
  [[nodiscard]] bool replayable() const { return replayable_; }

  // Read, and not yet consumed. Valid until fill(), or as long as memory() is held.
  [[nodiscard]] std::string_view pending() const { return {data_->data() + begin_, end_ - begin_}; }
  [[nodiscard]] std::shared_ptr<const void> memory() const { return data_; }
  // Whether nothing follows pending().
  [[nodiscard]] bool at_end() const { return at_end_; }
  // Adds to pending(), waiting at most this long on a pipe.
  void fill(std::chrono::milliseconds max_wait = {});

  void consume(std::size_t bytes);
  // Consumes towards `offset`, with at most one fill(). Returns whether it got there.
  bool skip_towards(std::int64_t offset);
  [[nodiscard]] bool exhausted() const { return at_end_ && begin_ == end_; }

  // The size and the CRC-32C of all that is consumed.
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  [[nodiscard]] std::uint32_t crc() const { return crc_; }

 private:
  std::optional<std::size_t> read_file(std::span<char> into, std::chrono::milliseconds max_wait);
  std::span<char> make_room(std::size_t bytes);
  void recognise_compression(std::chrono::milliseconds max_wait);
  void unpack(std::span<char> room, std::chrono::milliseconds max_wait);
  [[noreturn]] void fail(std::string_view cause) const;

  std::string name_;
  Descriptor descriptor_;
  bool replayable_ = false;

  bool recognised_ = false;
  std::unique_ptr<Decompressor> decompressor_;
  std::string packed_storage_;
  std::span<char> packed_;

  using Block = std::shared_ptr<std::vector<char>>;
  Block data_ = std::make_shared<std::vector<char>>();
  std::deque<Block> lent_;  // Oldest first.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool at_end_ = false;
  std::int64_t offset_ = 0;
  std::uint32_t crc_ = 0;
};

}  // namespace freshet
