#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "engine/config/feature_settings.h"
#include "engine/formats/bad_record.h"
#include "engine/support/prefetch.h"
#include "engine/table/entry.h"

namespace freshet {

// A value beyond this rejects its record.
inline constexpr float kMaxFeatureValue = 1e15F;

inline bool is_usable_value(float value) { return std::abs(value) <= kMaxFeatureValue; }

[[noreturn]] inline void reject_too_many_keys() {
  reject("the record gives more than {} keys", kMaxKeysPerExample);
}

// The keys of a run of examples, back to back. It keeps its memory.
class KeyBuffer {
 public:
  // Vector code may read or write this many keys past the last.
  static constexpr std::size_t kSpareKeys = 16;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<const FeatureKey> all() const { return {storage_.data(), size_}; }
  [[nodiscard]] std::span<FeatureKey> from(std::size_t begin) {
    return {storage_.data() + begin, size_ - begin};
  }
  void truncate(std::size_t size) { size_ = size; }

  void begin_example() {
    limit_ = size_ + kMaxKeysPerExample;
    set_room();
  }
  // Readies the memory of the next example, taking it to be as long as this one.
  void end_example() const {
    claim_ahead(storage_.data() + size_,
                (size_ + kMaxKeysPerExample - limit_) * sizeof(FeatureKey));
  }

  // How many more keys this example may have.
  [[nodiscard]] std::size_t left() const { return limit_ - size_; }

  // Adds keys for the caller to fill in. Throws BadRecord past the limit for one example.
  FeatureKey* extend(std::size_t count) {
    if (size_ + count > room_) [[unlikely]]
      grow(size_ + count);
    size_ += count;
    return storage_.data() + size_ - count;
  }
  // Whole examples.
  void append(std::span<const FeatureKey> keys) {
    const std::size_t needed = size_ + keys.size() + kSpareKeys;
    if (storage_.size() < needed) storage_.resize(2 * needed);
    std::ranges::copy(keys, storage_.data() + size_);
    size_ += keys.size();
  }
  void add(TableId table, std::uint64_t key, float value = 1) {
    *extend(1) = {key, value, table, 1};
  }

 private:
  [[gnu::noinline]] void grow(std::size_t size) {
    if (size > limit_) reject_too_many_keys();
    storage_.resize(2 * size + kSpareKeys);
    set_room();
  }
  void set_room() { room_ = std::min(limit_, storage_.size() - kSpareKeys); }

  std::vector<FeatureKey> storage_ = std::vector<FeatureKey>(kSpareKeys);
  std::size_t size_ = 0;
  std::size_t limit_ = 0;
  std::size_t room_ = 0;  // Within both the limit and the storage.
};

}  // namespace freshet
