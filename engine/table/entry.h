#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace freshet {

using TableId = std::uint16_t;

// One key of one example.
struct FeatureKey {
  std::uint64_t key;
  float value;
  TableId table;
  std::uint16_t occurrences;  // Repeats within the example, whose values `value` adds up.
};

// Mixes a key into the high bits of a word, for a scratch index of one example or batch.
constexpr std::uint64_t spread(std::uint64_t table, std::uint64_t key) {
  return (key ^ key >> 32 ^ table << 40) * 0x9E3779B97F4A7C15;
}

// For what readers share with the writer: an entry's stamp, and the values of its row.
template <class T>
T load_shared(const T& place, std::memory_order order = std::memory_order_relaxed) {
  return std::atomic_ref<T>(const_cast<T&>(place)).load(order);
}

template <class T>
void store_shared(T& place, T value, std::memory_order order = std::memory_order_relaxed) {
  std::atomic_ref<T>(place).store(value, order);
}

// For the writer. Rows are short, and a library call copies them slowly.
[[gnu::always_inline]] inline void copy_floats(const float* from, std::size_t count, float* to) {
  constexpr std::size_t kChunk = 4;
  std::size_t i = 0;
  for (; i + kChunk <= count; i += kChunk) std::memcpy(to + i, from + i, kChunk * sizeof(float));
  for (; i < count; ++i) to[i] = load_shared(from[i]);
}

// An entry's version, table and flags in one word, so that a reader sees them from one instant
// and the writer checks them with one comparison. The table is stored plus one, so that zeroed
// memory is empty slots.
namespace stamp {

inline constexpr std::uint64_t kEmpty = 0;
inline constexpr std::uint64_t kTableMask = (1U << 14) - 1;
inline constexpr std::uint64_t kWaiting = 1U << 14;  // Without a row.
inline constexpr std::uint64_t kMark = 1U << 15;     // Flips with each snapshot.
inline constexpr std::uint64_t kChanged = 1U << 16;  // Since the last snapshot began.
inline constexpr int kVersionShift = 17;

constexpr std::uint64_t make(std::uint64_t version, std::uint64_t flags, TableId table) {
  return (version << kVersionShift | flags) + 1 + table;
}
constexpr TableId table(std::uint64_t word) {
  return static_cast<TableId>((word & kTableMask) - 1);
}
constexpr std::uint64_t version(std::uint64_t word) { return word >> kVersionShift; }
constexpr bool waiting(std::uint64_t word) { return (word & kWaiting) != 0; }

}  // namespace stamp

inline constexpr std::size_t kMaxTables = stamp::kTableMask;
inline constexpr std::uint64_t kMaxStep = stamp::version(~std::uint64_t{0});

// A key with its statistics. A row (its values, then each optimizer slot) follows in the same
// memory if it is short, which makes 32 bytes for one FTRL weight.
struct Entry {
  std::uint64_t key;
  std::uint64_t stamp;
  std::uint32_t count;  // Saturates. 0 marks a key that was evicted and awaits the next rebuild.
  union {
    float row_start;
    std::uint32_t row_number;  // In the RowPool, for a long row.
  };

  // A thread that sees a stamp also sees the key and the row that were written before it.
  [[nodiscard]] std::uint64_t load_stamp() const {
    return load_shared(stamp, std::memory_order_acquire);
  }
  void store_stamp(std::uint64_t word) { store_shared(stamp, word, std::memory_order_release); }

  static Entry& of_inline_row(float* row) {
    return *reinterpret_cast<Entry*>(reinterpret_cast<std::byte*>(row) -
                                     offsetof(Entry, row_start));
  }
  [[nodiscard]] float* inline_row() { return &row_start; }
  [[nodiscard]] const float* inline_row() const { return &row_start; }
};

// Of an entry with a row inline.
constexpr std::size_t entry_bytes(std::size_t row_floats) {
  const std::size_t bytes = offsetof(Entry, row_start) + row_floats * sizeof(float);
  return (bytes + alignof(Entry) - 1) / alignof(Entry) * alignof(Entry);
}

constexpr std::size_t longest_entry(std::span<const std::size_t> row_floats) {
  return entry_bytes(row_floats.empty() ? 0 : std::ranges::max(row_floats));
}

}  // namespace freshet
