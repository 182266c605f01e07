#include <fmt/format.h>

#include <cstring>

#include "engine/support/crc32c.h"
#include "freshet/error.h"
#include "sources/file/framer.h"

namespace freshet {
namespace {

// A frame is the length, its checksum, the record, and its checksum.
constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kCrcBytes = 4;
constexpr std::size_t kHeadBytes = kLengthBytes + kCrcBytes;

// The checksum follows the bytes.
bool is_intact(std::string_view bytes) {
  std::uint32_t stored = 0;
  std::memcpy(&stored, bytes.data() + bytes.size(), kCrcBytes);
  return stored == mask_crc(crc32c(bytes));
}

class TfRecordFramer final : public Framer {
 public:
  std::optional<std::size_t> start(std::string_view /*bytes*/, bool /*at_end*/) override {
    return 0;
  }

  std::size_t take(std::string_view bytes, bool at_end, std::int64_t& number,
                   RecordBatch& batch) override {
    std::string_view rest = bytes;
    while (!batch.full() && take_one(rest, number, batch)) {
    }
    // The records before a fault are handed over first.
    if (batch.size() == 0 && at_end && (!rest.empty() || to_drop_ > 0)) {
      throw Error(fmt::format("record {} is cut short", number + 1));
    }
    return bytes.size() - rest.size();
  }

 private:
  bool take_one(std::string_view& rest, std::int64_t& number, RecordBatch& batch) {
    if (to_drop_ > 0) {
      const std::size_t dropped = std::min<std::uint64_t>(to_drop_, rest.size());
      rest.remove_prefix(dropped);
      to_drop_ -= dropped;
      if (to_drop_ == 0) batch.add_oversized({.offset = ++number});
      return to_drop_ == 0;
    }
    if (rest.size() < kHeadBytes) return false;
    std::uint64_t length = 0;
    std::memcpy(&length, rest.data(), kLengthBytes);
    const bool intact = is_intact(rest.substr(0, kLengthBytes));
    if (!intact || length > kMaxRecordBytes) {
      if (batch.size() > 0) return false;
      if (!intact) {
        throw Error(fmt::format("the frame of record {} is damaged{}", number + 1,
                                number == 0 ? ", or this is no TFRecord file" : ""));
      }
      to_drop_ = std::max(length, kHeadBytes + length + kCrcBytes);
      return true;
    }
    if (rest.size() < kHeadBytes + length + kCrcBytes) return false;

    const std::string_view record = rest.substr(kHeadBytes, length);
    if (is_intact(record)) {
      batch.add_view(record, {.offset = ++number});
    } else {
      batch.add_unreadable("the record fails its checksum", {.offset = ++number});
    }
    rest.remove_prefix(kHeadBytes + length + kCrcBytes);
    return true;
  }

  std::uint64_t to_drop_ = 0;  // What is left of a frame that is past the limit.
};

}  // namespace

std::unique_ptr<Framer> make_tfrecord_framer() { return std::make_unique<TfRecordFramer>(); }

}  // namespace freshet
