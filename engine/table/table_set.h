#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "engine/table/entry.h"
#include "engine/table/entry_map.h"
#include "engine/table/reclaimer.h"
#include "engine/table/row_pool.h"

namespace freshet {

struct TablePolicy {
  std::uint32_t filter_freq = 0;    // Occurrences before a key gets a row.
  std::uint64_t steps_to_live = 0;  // A key untouched for longer is gone. 0: never.
};

struct KeyCounts {
  std::uint64_t admitted = 0;
  std::uint64_t waiting = 0;
};

// Embedding-variable tables. They hold exact 64-bit keys in one shared map, so a table costs
// nothing until it has keys. If every row fits its key's cache line, it lies there. Otherwise rows
// lie in pools, and take no memory while their keys wait.
//
// One thread writes. Others read through TableReader, and never wait for it.
class TableSet {
 public:
  // Fills in a new row. It must depend on nothing but its arguments.
  using RowInitializer = std::function<void(TableId table, std::uint64_t key, float* row)>;
  // The row is null for a waiting key.
  using Capture = std::function<void(const Entry&, const float* row)>;
  enum class Extent { kAll, kChanged };
  struct Removal {
    TableId table;
    std::uint64_t key;
  };

  TableSet(std::span<const TablePolicy> policies, std::size_t row_floats,
           RowInitializer initializer);
  // With a row size for each table.
  TableSet(std::span<const TablePolicy> policies, std::vector<std::size_t> row_floats,
           RowInitializer initializer);

  // By table.
  [[nodiscard]] std::span<const std::size_t> row_floats() const { return row_floats_; }

  // Keys expire at the step itself, however much later their memory is swept.
  [[nodiscard]] std::uint64_t step() const { return step_.load(std::memory_order_relaxed); }
  void advance_to(std::uint64_t step) {
    if (step != this->step()) set_step(step);
  }

  // Counts the key's occurrences, admits it if that meets the filter, and renews its lifetime.
  // Returns its row, or null while it waits. A short row moves when any key is added, or on a
  // sweep; TableWalk deals with that, and is faster.
  float* touch(const FeatureKey& key);
  // The row of a live key, or null. It changes nothing.
  [[nodiscard]] float* find(TableId table, std::uint64_t key) const;
  // The occurrences of a live key, whether or not it has a row; else 0.
  [[nodiscard]] std::uint32_t count(TableId table, std::uint64_t key) const;
  // Like find(), for a row that is about to change without being touched.
  float* edit(TableId table, std::uint64_t key);
  void prefetch(TableId table, std::uint64_t key) const {
    __builtin_prefetch(map_.home(table, key), 1);
  }

  // For filling tables that nobody reads yet. `rows` is empty for waiting keys. restore() throws
  // Error if a key is present.
  void reserve(std::size_t keys) { map_.reserve(keys); }
  void restore(TableId table, std::span<const std::int64_t> keys,
               std::span<const std::int64_t> counts, std::span<const std::int64_t> versions,
               std::span<const float> rows);
  // Likewise. It visits every key that has a row.
  void for_each_row(const std::function<void(TableId, std::uint64_t key, float* row)>& visit);

  // Evicts the expired keys among about this many slots, and frees what memory it can. Returns
  // whether there is more to do.
  bool sweep(std::size_t slots);

  // Starts to pass every key that is live now to `capture`, once, as it is now. Training may go
  // on: an entry is passed before its first change, and continue_snapshot() finds the others.
  // kChanged passes only those that were touched or edited since the last snapshot began, or else
  // since they were restored.
  void begin_snapshot(Capture capture, Extent extent = Extent::kAll);
  // Looks at about this many slots. Returns whether the snapshot is still unfinished.
  bool continue_snapshot(std::size_t slots);

  // Once asked to, the tables list the keys that they evict for any cause but steps_to_live. With
  // that list, a snapshot of the changes and the one before it give the whole state.
  void list_removals() { lists_removals_ = true; }
  // Take them as a snapshot begins. A key among them may have come back since.
  std::vector<Removal> take_removals() { return std::exchange(removals_, {}); }

  // What a table keeps besides its entries, to be saved as a snapshot begins. Often empty.
  [[nodiscard]] std::vector<std::uint32_t> filter_state(TableId table) const;
  void restore_filter_state(TableId table, std::span<const std::uint32_t> state);

  // They include expired keys until sweep() has returned false.
  [[nodiscard]] KeyCounts counts(TableId table) const { return counts_[table]; }
  [[nodiscard]] KeyCounts total_counts() const;

  // How many keys have ever been added. Less the live ones, that is the number evicted.
  [[nodiscard]] std::uint64_t keys_added() const { return keys_added_; }
  void set_keys_added(std::uint64_t keys) { keys_added_ = keys; }

 private:
  friend class TableReader;
  friend class TableWalk;

  // A place in a pass over all slots. If its segment is rebuilt, it begins that segment again.
  struct Cursor {
    std::size_t segment = 0;
    std::size_t slot = 0;
    const std::byte* memory = nullptr;
  };

  [[nodiscard]] bool expired(std::uint64_t word, std::uint64_t step) const {
    return stamp::version(word) + lifetimes_[stamp::table(word)] < step;
  }
  [[nodiscard]] bool has_live_row(const Entry& entry) const {
    return entry.count != 0 && !stamp::waiting(entry.stamp) && !expired(entry.stamp, step());
  }
  // Of an entry that has one.
  [[nodiscard]] float* row_of(const Entry& entry) const {
    if (pooled_) {
      const RowPool& pool = *pool_of_[stamp::table(load_shared(entry.stamp))];
      return pool[load_shared(entry.row_number, std::memory_order_acquire)];
    }
    return const_cast<float*>(entry.inline_row());
  }
  void set_step(std::uint64_t step);
  void admit(Entry& entry, TableId table);
  void evict(Entry& entry);
  void preserve(Entry& entry) {
    if ((entry.stamp & stamp::kMark) != mark_) capture(entry);
  }
  void capture(Entry& entry);
  template <class Visit>
  bool scan(Cursor& cursor, std::size_t& slots, Visit visit);

  std::vector<std::size_t> row_floats_;
  RowInitializer initializer_;
  std::vector<std::uint32_t> thresholds_;
  std::vector<std::uint64_t> lifetimes_;
  bool keys_expire_ = false;
  mutable Reclaimer reclaimer_;
  bool pooled_;
  std::map<std::size_t, RowPool> pools_;  // By row size.
  std::vector<RowPool*> pool_of_;         // By table.
  EntryMap map_;

  alignas(64) std::atomic<std::uint64_t> step_{0};
  alignas(64) std::vector<KeyCounts> counts_;
  std::size_t live_ = 0;
  std::uint64_t keys_added_ = 0;
  std::vector<float> new_row_;

  Cursor sweep_cursor_;
  std::uint64_t sweep_began_ = 0;  // The step at which the current pass began.
  std::uint64_t swept_at_ = 0;     // Every key that had expired by this step is evicted.

  // An entry whose mark differs from this one is still owed to the snapshot.
  std::uint64_t mark_ = 0;
  Capture capture_;
  Extent extent_ = Extent::kAll;
  bool lists_removals_ = false;
  std::vector<Removal> removals_;
  Cursor snapshot_cursor_;
  std::uint64_t snapshot_step_ = 0;
};

}  // namespace freshet
