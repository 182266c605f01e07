#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace freshet {

// Unpacks a stream of one or more gzip members or zstd frames.
class Decompressor {
 public:
  static constexpr std::size_t kMagicBytes = 4;

  // Null if a stream that starts this way is not compressed.
  static std::unique_ptr<Decompressor> for_stream(std::string_view start);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Takes from the front of `input`, and returns the bytes written. Throws Error for damage.
  virtual std::size_t unpack(std::span<char>& input, std::span<char> output) = 0;
  // Whether the stream may end here.
  [[nodiscard]] virtual bool complete() const = 0;
};

}  // namespace freshet
