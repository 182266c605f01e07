#include "sources/file/decompressor.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <string>

#include "freshet/error.h"

namespace freshet {
namespace {

class Gzip final : public Decompressor {
 public:
  Gzip() { start_member(); }

  std::size_t unpack(std::span<char>& input, std::span<char> output) override {
    if (complete()) {
      // Archivers pad with zeros.
      while (!input.empty() && input.front() == 0) input = input.subspan(1);
      if (input.empty()) return 0;
      start_member();
    }
    state_.next_in = reinterpret_cast<std::uint8_t*>(input.data());
    state_.avail_in = static_cast<std::uint32_t>(input.size());
    state_.next_out = reinterpret_cast<std::uint8_t*>(output.data());
    state_.avail_out = static_cast<std::uint32_t>(output.size());
    if (isal_inflate(&state_) != ISAL_DECOMP_OK) throw Error("the gzip data is damaged");
    input = input.last(state_.avail_in);
    return output.size() - state_.avail_out;
  }

  [[nodiscard]] bool complete() const override { return state_.block_state == ISAL_BLOCK_FINISH; }

 private:
  void start_member() {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  inflate_state state_{};
};

class Zstd final : public Decompressor {
 public:
  std::size_t unpack(std::span<char>& input, std::span<char> output) override {
    if (complete_ && input.empty()) return 0;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(result) != 0) {
      throw Error(std::string("the zstd data is damaged: ") + ZSTD_getErrorName(result));
    }
    complete_ = result == 0;
    input = input.subspan(in.pos);
    return out.pos;
  }

  [[nodiscard]] bool complete() const override { return complete_; }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx};
  bool complete_ = false;
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::for_stream(std::string_view start) {
  if (start.starts_with("\x1F\x8B\x08")) return std::make_unique<Gzip>();
  if (start.starts_with("\x28\xB5\x2F\xFD")) return std::make_unique<Zstd>();
  return nullptr;
}

}  // namespace freshet
