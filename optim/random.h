#pragma once

#include <cstdint>

namespace freshet {

// Steele, Lea and Flood's SplitMix64. Seeding is free, so that a draw can be a pure function of
// where it is made, and no generator has to be checkpointed.
class Random {
 public:
  using result_type = std::uint64_t;

  template <class... More>
  constexpr explicit Random(std::uint64_t seed, More... more) : state_(seed) {
    ((state_ = (*this)() ^ static_cast<std::uint64_t>(more)), ...);
  }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }

  constexpr result_type operator()() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  constexpr std::uint64_t below(std::uint64_t bound) {
    return static_cast<std::uint64_t>(static_cast<unsigned __int128>((*this)()) * bound >> 64);
  }
  // In [0, 1).
  constexpr double fraction() { return static_cast<double>((*this)() >> 11) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

}  // namespace freshet
