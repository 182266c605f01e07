#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace freshet {

// Most numbers in records are a few digits, perhaps with a point. Reading them as one word takes
// no branch for each digit, which makes it several times faster than a general parser.
struct ShortDecimal {
  std::uint32_t digits;  // Without the point.
  int decimals;          // -1 if there is no point.

  // Reads up to eight characters with no sign, space or exponent.
  [[gnu::always_inline]] static std::optional<ShortDecimal> read(std::string_view text) {
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    const std::size_t size = text.size();
    if (size - 1 >= 8) return {};
    // The text ends in the top byte, and zeros fill in from below.
    std::uint64_t word = (load(text) ^ ('0' * kOnes)) << (8 * (8 - size));
    const std::uint64_t others = ((word + 0x76 * kOnes) | word) & (0x80 * kOnes);
    int decimals = -1;
    if (others != 0) {
      const int shift = std::countr_zero(others) - 7;
      if (!std::has_single_bit(others) || (word >> shift & 0xFF) != ('.' ^ '0') || size == 1)
        return {};
      const std::uint64_t before = (std::uint64_t{1} << shift) - 1;
      word = (word & before) << 8 | (word & ~(before << 8 | 0xFF));
      decimals = 7 - shift / 8;
    }
    word = (word * (10 << 8 | 1) >> 8) & 0x00FF00FF00FF00FF;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000FFFF0000FFFF;
    return ShortDecimal{static_cast<std::uint32_t>(word * (10'000ULL << 32 | 1) >> 32), decimals};
  }

  // Correctly rounded: with a point there are at most seven digits, so both operands are exact.
  template <class Real>
  [[nodiscard]] Real value() const {
    static constexpr std::array<Real, 9> kScales{1, 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
    return static_cast<Real>(digits) / kScales[decimals + 1];
  }

 private:
  static std::uint64_t load(std::string_view text) {
    const std::size_t size = text.size();
    const auto part = [&]<class Part>(Part bytes, std::size_t at) {
      std::memcpy(&bytes, text.data() + at, sizeof(bytes));
      return std::uint64_t{bytes} << (8 * at);
    };
    if (size >= 4) return part(std::uint32_t{}, 0) | part(std::uint32_t{}, size - 4);
    return part(std::uint8_t{}, 0) | part(std::uint8_t{}, size / 2) |
           part(std::uint8_t{}, size - 1);
  }
};

}  // namespace freshet
