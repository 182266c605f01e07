#pragma once

// TensorFlow's hashes. Keys in checkpoints depend on them, so they never change.

#include <farmhash.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>

namespace freshet {

// The modulus of hashes that are not folded into buckets.
inline constexpr std::uint64_t kExactModulus = std::numeric_limits<std::int64_t>::max();

inline constexpr std::uint64_t kCrossHashKey = 0xDECAFCAFFE;

constexpr std::uint64_t mix_high_bits(std::uint64_t value) { return value ^ (value >> 47); }

// FarmHash's.
inline constexpr std::uint64_t kFirstPrime = 0xC3A5C85C97CB3127;
inline constexpr std::uint64_t kThirdPrime = 0x9AE16A3B2F90404F;

// FarmHash's Fingerprint64 of 1 to 16 bytes. Nearly every id is that short, and a library call
// would take as long as the hash itself. Returns false for any other size.
[[gnu::always_inline]] inline bool short_fingerprint(std::string_view text, std::uint64_t& hash) {
  const std::size_t size = text.size();
  const auto load = [&]<class Word>(Word word, std::size_t at) {
    std::memcpy(&word, text.data() + at, sizeof(word));
    return std::uint64_t{word};
  };
  const std::uint64_t factor = kThirdPrime + 2 * size;
  const auto fold = [&](std::uint64_t left, std::uint64_t right) {
    return mix_high_bits((right ^ mix_high_bits((left ^ right) * factor)) * factor) * factor;
  };
  if (size - 8 <= 8) {
    const std::uint64_t head = load(std::uint64_t{}, 0) + kThirdPrime;
    const std::uint64_t tail = load(std::uint64_t{}, size - 8);
    hash = fold(std::rotr(tail, 37) * factor + head, (std::rotr(head, 25) + tail) * factor);
  } else if (size - 1 < 3) {
    const auto byte = [&](std::size_t at) { return load(std::uint8_t{}, at); };
    hash = mix_high_bits(((byte(0) + 256 * byte(size / 2)) * kThirdPrime) ^
                         ((size + 4 * byte(size - 1)) * kFirstPrime)) *
           kThirdPrime;
  } else if (size - 4 < 4) {
    hash = fold(size + 8 * load(std::uint32_t{}, 0), load(std::uint32_t{}, size - 4));
  } else {
    return false;
  }
  return true;
}

[[gnu::always_inline]] inline std::uint64_t fingerprint(std::string_view text) {
  std::uint64_t hash = 0;
  return short_fingerprint(text, hash) ? hash : util::Fingerprint64(text.data(), text.size());
}

// FingerprintCat64.
constexpr std::uint64_t combine_fingerprints(std::uint64_t left, std::uint64_t right) {
  constexpr std::uint64_t kMultiplier = 0xC6A4A7935BD1E995;
  const std::uint64_t both =
      left ^ kMultiplier ^ (mix_high_bits(right * kMultiplier) * kMultiplier);
  return mix_high_bits(mix_high_bits(both * kMultiplier) * kMultiplier);
}

// What tf.contrib combined with when it was given no hash key. It mixes badly, and serves only to
// match the keys of such models.
constexpr std::uint64_t combine_as_tf_contrib(std::uint64_t left, std::uint64_t right) {
  const auto shifted = static_cast<std::uint64_t>(static_cast<std::int64_t>(left) >> 4);
  return left ^ (right + 0x9E3779B97F4A7800 + (left << 10) + shifted);
}

// hash mod (2^63 - 1), without a division.
constexpr std::uint64_t exact_key(std::uint64_t hash) {
  const std::uint64_t sum = (hash & kExactModulus) + (hash >> 63);
  return __builtin_expect_with_probability(sum < kExactModulus, true, 1.0) ? sum
                                                                           : sum - kExactModulus;
}

constexpr std::uint64_t hash_bucket(std::uint64_t hash, std::uint64_t modulus) {
  return modulus == kExactModulus ? exact_key(hash) : hash % modulus;
}

// For hash maps of names.
struct TextHash {
  using is_avalanching = void;
  std::size_t operator()(std::string_view text) const { return fingerprint(text); }
};

}  // namespace freshet
