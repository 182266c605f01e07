// Highway includes this once for each instruction set.
#if defined(FRESHET_MODEL_EXAMPLE_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_MODEL_EXAMPLE_ROWS_INL_H
#undef FRESHET_MODEL_EXAMPLE_ROWS_INL_H
#else
#define FRESHET_MODEL_EXAMPLE_ROWS_INL_H
#endif

#include <algorithm>
#include <bit>
#include <span>

#include "engine/features/example_batch.h"
#include "engine/model/example_rows.h"
#include "engine/support/gather_inl.h"
#include "engine/support/prefetch.h"
#include "engine/table/table_set.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

// The writer's fastest way to the rows of one example after another, where rows lie in their
// entries. Most keys are in the first slot that their hash names, and need only a count and a
// stamp. Those are found a vector at a time, and the caller writes the two with the row. The others
// are touched in the general way. The tables may not be swept while it is in use.
class ExampleRows {
 public:
  static constexpr std::size_t kPadding = RowLists::kPadding;

  // `no_row` is that of a LoneRow. `bias` is the row to list after the keys', or null.
  HWY_INLINE ExampleRows(TableSet& tables, const ExampleBatch& batch,
                         std::span<const std::uint64_t> steps, ExampleRowsMemory& memory,
                         float* no_row, float* bias)
      : tables_(tables),
        map_(tables.map()),
        keys_(batch.features.keys.all().data()),
        prefetch_end_(batch.features.keys.size() + kPadding),
        examples_(batch.examples.data()),
        steps_(steps),
        no_row_(no_row),
        bias_(bias) {
    memory.make_room(batch.features.keys.size(),
                     std::min(batch.features.keys.size(), kMaxKeysPerExample));
    homes_ = memory.homes.data();
    now_.lists = memory.lists[0].view();
    next_.lists = memory.lists[1].view();
  }

  // Moves on to the next example, and to its step.
  HWY_INLINE void next() {
    tables_.advance_to(steps_[example_]);
    if (!std::exchange(looked_ahead_, false)) check_next();
    std::swap(now_, next_);
    ++example_;
    if (now_.any_left) touch_left();
  }

  // After count() rows come kPadding of `no_row`. That is also the row of a key that waits. Its
  // value is 0.
  [[nodiscard]] RowLists::View lists() const { return now_.lists; }
  [[nodiscard]] std::size_t count() const { return now_.keys + (bias_ != nullptr ? 1 : 0); }

  // For a caller that does not write counts and stamps with its rows.
  HWY_INLINE void renew_entries() const {
    const RowLists::View own = lists();
    for (std::size_t i = 0; i < now_.keys; ++i) {
      Entry& entry = Entry::of_inline_row(own.rows[i]);
      entry.count = std::min(entry.count, ~own.occurrences[i]) + own.occurrences[i];
      entry.store_stamp(own.stamps[i]);
    }
  }

  // Optional. It does work for later examples while the caller waits on arithmetic.
  HWY_INLINE void look_ahead() {
    looked_ahead_ = example_ < steps_.size() && steps_[example_] == steps_[example_ - 1] &&
                    !tables_.has_limits();
    if (looked_ahead_) check_next();
  }

  // Call it after each example's update.
  HWY_INLINE void finish() {
    prefetch_until(checked_ + kLead);
    tables_.enforce_limits();
  }

 private:
  static constexpr std::size_t kBlock = 8;
  static constexpr std::size_t kRun = 64;
  static constexpr std::size_t kLead = 96;
  static constexpr std::size_t kTightProbeLines = 6;

  struct Listed {
    RowLists::View lists{};
    std::size_t first_key = 0;
    std::size_t keys = 0;
    bool any_left = false;
  };

  // Of FeatureKeys: the keys, and the rest as one word.
  HWY_INLINE void load_keys(std::size_t at, WordVector& keys, WordVector& rest) const {
    hn::LoadInterleaved2(Words(), &keys_[at].key, keys, rest);
  }
  HWY_INLINE static WordVector tables_in(WordVector rest) {
    return hn::ShiftRight<32>(rest) & all_words(0xFFFF);
  }

  // Of the low halves of the words.
  template <class V>
  HWY_INLINE static V multiply_halves(V left, V right) {
    if constexpr (kWords == 1) {
      return hn::Set(Words(), (hn::GetLane(left) & 0xFFFFFFFF) * (hn::GetLane(right) & 0xFFFFFFFF));
    } else {
      const hn::Repartition<std::uint32_t, hn::DFromV<V>> halves;
      return hn::MulEven(hn::BitCast(halves, left), hn::BitCast(halves, right));
    }
  }

  // EntryMap::home(), on vectors.
  HWY_INLINE void find_homes(std::size_t at, EntryMap::Segment whole) {
    WordVector keys;
    WordVector rest;
    load_keys(at, keys, rest);
    const EntryMap::Hasher hasher = map_.hasher();
    const WordVector salted = keys ^ all_words(hasher.key_salt) ^
                              multiply_halves(tables_in(rest), all_words(hasher.table_salt));
    const WordVector hash =
        (salted ^ hn::ShiftRight<32>(salted)) * all_words(EntryMap::Hasher::kMultiplier);
    const WordVector slots = all_words(whole.slots);
    const WordVector slot = hn::ShiftRight<32>(multiply_halves(hn::ShiftRight<32>(hash), slots) +
                                               hn::ShiftRight<32>(multiply_halves(hash, slots)));
    hn::StoreU(multiply_halves(slot, all_words(map_.slot_bytes())) +
                   all_words(reinterpret_cast<std::uintptr_t>(whole.begin)),
               Words(), reinterpret_cast<std::uint64_t*>(homes_ + at));
  }

  // In a large table a prefetch also misses the TLB, and those misses overlap only in a burst.
  HWY_INLINE void prefetch_until(std::size_t end) {
    end = std::min(end, prefetch_end_);
    const EntryMap::Segment whole = map_.whole();
    const Entry** const first = homes_ + prefetched_;
    for (; prefetched_ < end; prefetched_ += kBlock) {
      // The keys come from another core, and the processor does not prefetch across pages.
      __builtin_prefetch(keys_ + prefetched_ + 2 * kRun);
      __builtin_prefetch(keys_ + prefetched_ + 2 * kRun + kBlock / 2);
      if (whole.begin != nullptr) [[likely]] {
#pragma GCC unroll kBlock
        for (std::size_t i = 0; i < kBlock; i += kWords) find_homes(prefetched_ + i, whole);
      } else {
        map_.find_homes({keys_ + prefetched_, kBlock}, homes_ + prefetched_);
      }
    }
    for (const Entry** home = first; home < homes_ + prefetched_; home += kBlock) {
#pragma GCC unroll kBlock
      for (std::size_t i = 0; i < kBlock; ++i) __builtin_prefetch(home[i], 1);
    }
  }

  // Lists a vector of keys as if each were at home, and returns a bit for each that needs more.
  HWY_INLINE std::uint64_t check_keys(std::size_t key, std::size_t at, WordVector fresh,
                                      WordVector stale) const {
    const Words tag;
    const hn::Rebind<std::uint32_t, Words> halves;
    WordVector keys;
    WordVector rest;
    load_keys(key, keys, rest);
    WordVector found;
    WordVector stamps;
    load_pairs(
        tag, [homes = homes_ + key](std::size_t i) { return &homes[i]->key; }, found, stamps);
    const WordVector renewed = fresh + tables_in(rest);

    const RowLists::View lists = next_.lists;
    hn::StoreU(hn::LoadU(tag, reinterpret_cast<const std::uint64_t*>(homes_ + key)) +
                   all_words(offsetof(Entry, row_start)),
               tag, reinterpret_cast<std::uint64_t*>(&lists.rows[at]));
    hn::StoreU(hn::TruncateTo(halves, rest), halves,
               reinterpret_cast<std::uint32_t*>(&lists.values[at]));
    hn::StoreU(hn::TruncateTo(halves, hn::ShiftRight<48>(rest)), halves, &lists.occurrences[at]);
    hn::StoreU(renewed, tag, &lists.stamps[at]);
    // Equal low bits mean the right table, a row, and nothing owed to a snapshot.
    const WordVector differences = (found ^ keys) | ((stamps ^ renewed) & all_words(0xFFFF));
    return bits_of_mask(tag, hn::Or(differences != all_words(0), stamps < stale));
  }

  // A key that is not at home lies a little further on, and in a tight map much further. Most
  // examples have few of them, and no branch could predict how many.
  HWY_INLINE void prefetch_beyond(const Entry* const* homes, std::uint64_t left) const {
    const auto take = [&](std::size_t lines) HWY_ATTR {
      const void* home =
          left != 0 ? homes[std::countr_zero(left)] : static_cast<const void*>(homes);
#pragma GCC unroll 8
      for (std::size_t line = 1; line <= lines; ++line) prefetch_line(home, line);
      left &= left - 1;
    };
    if (map_.tight()) {
      while (left != 0) take(kTightProbeLines);
      return;
    }
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) take(2);
    while (left != 0) take(2);
  }

  // It changes nothing in the tables.
  HWY_INLINE void check_next() {
    constexpr std::size_t kExamplesAhead = 4;
    __builtin_prefetch(examples_ + std::min(example_ + kExamplesAhead, steps_.size()));
    next_.first_key = std::exchange(checked_, examples_[example_].keys_end);
    const std::size_t keys = next_.keys = checked_ - next_.first_key;
    const WordVector fresh = all_words(tables_.fresh_stamp());
    const WordVector stale = all_words(tables_.oldest_safe_stamp(tables_.step()));
    const RowLists::View lists = next_.lists;
    std::uint64_t any_left = 0;
    for (std::size_t run = 0; run < keys; run += kRun) {
      const std::size_t first = next_.first_key + run;
      const std::size_t count = std::min(keys - run, kRun);
      if (prefetched_ < first + count + kBlock) prefetch_until(first + count + kLead);
      std::uint64_t left = 0;
      for (std::size_t i = 0; i < count; i += kWords)
        left |= check_keys(first + i, run + i, fresh, stale) << i;
      left &= ~std::uint64_t{0} >> (kRun - count);
      any_left |= lists.left[run / kRun] = left;
      prefetch_beyond(homes_ + first, left);
    }
    next_.any_left = any_left != 0;
#pragma GCC unroll 16
    for (std::size_t i = 0; i <= kPadding; ++i) lists.rows[keys + i] = no_row_;
    std::fill_n(&lists.values[keys], kPadding + 1, 0.0F);
    if (bias_ == nullptr) return;
    lists.rows[keys] = bias_;
    lists.values[keys] = 1;
  }

  HWY_INLINE void touch_left() {
    const RowLists::View own = lists();
    const FeatureKey* keys = keys_ + now_.first_key;
    const std::uint64_t moves = map_.moves();
    for (std::size_t run = 0; run < now_.keys; run += kRun) {
      for (std::uint64_t left = own.left[run / kRun]; left != 0; left &= left - 1) {
        const std::size_t i = run + std::countr_zero(left);
        float* row = tables_.touch(keys[i]);
        own.rows[i] = row != nullptr ? row : no_row_;
        own.occurrences[i] = 0;
        if (row == nullptr) own.values[i] = 0;
      }
    }
    if (map_.moves() == moves) [[likely]]
      return;
    prefetched_ = checked_;
    for (std::size_t i = 0; i < now_.keys; ++i) {
      if (own.rows[i] != no_row_) own.rows[i] = tables_.find(keys[i].table, keys[i].key);
    }
  }

  TableSet& tables_;
  const EntryMap& map_;
  const FeatureKey* keys_;
  std::size_t prefetch_end_;
  const Example* examples_;
  std::span<const std::uint64_t> steps_;
  float* no_row_;
  float* bias_;
  const Entry** homes_ = nullptr;

  std::size_t example_ = 0;  // The next.
  std::size_t checked_ = 0;  // Keys, like the next.
  std::size_t prefetched_ = 0;
  bool looked_ahead_ = false;
  Listed now_;
  Listed next_;
};

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
