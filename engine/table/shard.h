#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace freshet {

// DeepRec's bucket of a key: its floor modulus, as a signed number.
inline constexpr std::size_t kKeyBuckets = 1000;

constexpr std::size_t bucket_of(std::uint64_t key) {
  constexpr auto kBuckets = static_cast<std::int64_t>(kKeyBuckets);
  const std::int64_t rest = static_cast<std::int64_t>(key) % kBuckets;
  return static_cast<std::size_t>(rest < 0 ? rest + kBuckets : rest);
}

// The part of a job that one of its processes has.
struct Shard {
  std::size_t rank = 0;
  std::size_t ranks = 1;

  [[nodiscard]] bool leads() const { return rank == 0; }
  [[nodiscard]] std::size_t owner_of(std::uint64_t key) const {
    return static_cast<std::uint32_t>(bucket_of(key)) % static_cast<std::uint32_t>(ranks);
  }
  [[nodiscard]] bool owns(std::uint64_t key) const { return ranks == 1 || owner_of(key) == rank; }

  // Of so many things in a row, this rank has those from first_of() on, and share_of() of them.
  [[nodiscard]] std::uint64_t first_of(std::uint64_t count) const {
    return count / ranks * rank + std::min<std::uint64_t>(count % ranks, rank);
  }
  [[nodiscard]] std::uint64_t share_of(std::uint64_t count) const {
    return count / ranks + (rank < count % ranks ? 1 : 0);
  }
};

}  // namespace freshet
