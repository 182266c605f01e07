#include "engine/table/bloom_filter.h"

#include <algorithm>
#include <bit>
#include <boost/container/small_vector.hpp>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "optim/random.h"

namespace freshet {
namespace {

constexpr std::uint32_t kWordBits = 32;
constexpr std::size_t kHeaderWords = 10;
constexpr std::size_t kUsualHashes = 16;

// Each of the two generations may err half as often as the whole.
double bits_of_certainty(const TablePolicy& policy) {
  return -std::log2(policy.bloom_false_positives / 2.0);
}

}  // namespace

BloomFilter::BloomFilter(const TablePolicy& policy, std::size_t ranks)
    : ranks_(ranks),
      threshold_(policy.filter_freq),
      generation_keys_(policy.bloom_keys),
      generation_steps_(policy.steps_to_live == 0
                            ? kMaxStep
                            : (std::min(policy.steps_to_live, kMaxStep) + 1) / 2),
      hashes_(static_cast<std::uint32_t>(std::ceil(bits_of_certainty(policy)))),
      counter_bits_(std::bit_ceil<std::uint32_t>(std::bit_width(threshold_ - 1))),
      counters_(static_cast<std::uint64_t>(std::ceil(
          static_cast<double>(generation_keys_) * bits_of_certainty(policy) / std::numbers::ln2))),
      newer_(counters_ * counter_bits_ / kWordBits + 1),
      older_(newer_.size()) {}

std::uint32_t BloomFilter::counter_mask() const {
  return ~std::uint32_t{0} >> (kWordBits - counter_bits_);
}

void BloomFilter::advance_to(std::uint64_t step) {
  const std::uint64_t generations = step / generation_steps_ - step_ / generation_steps_;
  if (generations > 0) age();
  if (generations > 1) age();
  step_ = step;
}

std::uint64_t BloomFilter::add(std::uint64_t key, std::uint32_t occurrences, std::uint64_t step) {
  if (step != step_) advance_to(step);

  const std::uint32_t mask = counter_mask();
  const auto counter = [mask](const std::vector<std::uint32_t>& words, std::uint64_t bit) {
    return (words[bit / kWordBits] >> (bit % kWordBits)) & mask;
  };
  boost::container::small_vector<std::uint64_t, kUsualHashes> bits(hashes_);
  Random random(key, 0);
  std::uint32_t in_newer = mask;
  std::uint32_t in_older = mask;
  for (std::uint64_t& bit : bits) {
    bit = random.below(counters_) * counter_bits_;
    in_newer = std::min(in_newer, counter(newer_, bit));
    in_older = std::min(in_older, counter(older_, bit));
  }
  const std::uint64_t count = std::uint64_t{std::max(in_newer, in_older)} + occurrences;
  if (count >= threshold_) return count;

  // Raising counters only as far as this key needs keeps the errors of the others low.
  for (const std::uint64_t bit : bits) {
    const std::uint64_t rise = count - std::min<std::uint64_t>(count, counter(newer_, bit));
    newer_[bit / kWordBits] += static_cast<std::uint32_t>(rise << (bit % kWordBits));
  }
  if (in_newer == 0) newer_keys_ += ranks_;
  if (newer_keys_ >= generation_keys_) age();
  return count;
}

void BloomFilter::save(std::vector<std::uint32_t>& state) const {
  state.reserve(state.size() + kHeaderWords + 2 * newer_.size());
  for (const std::uint64_t number :
       {counters_, std::uint64_t{hashes_}, std::uint64_t{counter_bits_}, newer_keys_, step_}) {
    append_wide(state, number);
  }
  state.insert(state.end(), newer_.begin(), newer_.end());
  state.insert(state.end(), older_.begin(), older_.end());
}

void BloomFilter::restore(std::span<const std::uint32_t> state) {
  if (state.size() != kHeaderWords + 2 * newer_.size() || take_wide(state) != counters_ ||
      take_wide(state) != hashes_ || take_wide(state) != counter_bits_) {
    return;
  }
  std::optional<BloomFilter> before;
  if (std::exchange(restored_, true)) before = *this;
  newer_keys_ = take_wide(state);
  step_ = take_wide(state);
  std::ranges::copy(state.first(newer_.size()), newer_.begin());
  std::ranges::copy(state.last(older_.size()), older_.begin());
  if (before) merge(*before);
}

void BloomFilter::merge(BloomFilter& other) {
  const std::uint64_t step = std::max(step_, other.step_);
  advance_to(step);
  other.advance_to(step);
  const auto larger_counters = [this](std::uint32_t one, std::uint32_t another) {
    std::uint32_t word = 0;
    for (std::uint32_t bit = 0; bit < kWordBits; bit += counter_bits_) {
      const std::uint32_t mask = counter_mask() << bit;
      word |= std::max(one & mask, another & mask);
    }
    return word;
  };
  std::ranges::transform(newer_, other.newer_, newer_.begin(), larger_counters);
  std::ranges::transform(older_, other.older_, older_.begin(), larger_counters);
  newer_keys_ = std::min(newer_keys_, other.newer_keys_);  // So that no count is dropped early.
}

void BloomFilter::age() {
  newer_.swap(older_);
  std::ranges::fill(newer_, 0);
  newer_keys_ = 0;
}

}  // namespace freshet
