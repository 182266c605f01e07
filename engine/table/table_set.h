#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "engine/support/prefetch.h"
#include "engine/table/entry.h"
#include "engine/table/entry_map.h"
#include "engine/table/map_scan.h"
#include "engine/table/reclaimer.h"
#include "engine/table/row_pool.h"
#include "engine/table/shared_policy.h"
#include "engine/table/table_policy.h"

namespace freshet {

class BloomFilter;
class Evictor;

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
  enum class Extent { kAll, kChanged, kAllAndFaded };
  struct Removal {
    TableId table;
    std::uint64_t key;
  };

  TableSet(std::span<const TablePolicy> policies, std::size_t row_floats,
           RowInitializer initializer);
  // With a row size for each table. Throws ConfigError if the memory limit leaves no room for keys.
  TableSet(std::span<const TablePolicy> policies, std::vector<std::size_t> row_floats,
           RowInitializer initializer, SharedPolicy shared = {});
  TableSet(const TableSet&) = delete;
  TableSet& operator=(const TableSet&) = delete;
  ~TableSet();

  // By table.
  [[nodiscard]] std::span<const std::size_t> row_floats() const { return row_floats_; }

  // Keys expire or fade at the step itself, however much later their memory is swept.
  [[nodiscard]] std::uint64_t step() const { return step_.load(std::memory_order_relaxed); }
  void advance_to(std::uint64_t step) {
    if (step != this->step()) set_step(step);
  }

  // Counts the key's occurrences, admits it if that meets the filter, and renews its lifetime.
  // Returns its row, or null while it waits. Any row may move on a sweep, and a short one when
  // any key is added; BatchTouch and ExampleRows deal with that, and are faster.
  float* touch(const FeatureKey& key);
  // The row of a live key, or null. It changes nothing.
  [[nodiscard]] float* find(TableId table, std::uint64_t key) const;
  // The occurrences of a live key, whether or not it has a row; else 0.
  [[nodiscard]] std::uint32_t count(TableId table, std::uint64_t key) const;
  // Like find(), for a row that is about to change without being touched.
  float* edit(TableId table, std::uint64_t key);
  // Call it after an edit that may have taken the row below `l2_weight_threshold`.
  void note_shrunk(TableId table, std::uint64_t key);
  // Evicts the stalest keys until every limit is met. Call it after each update, with no row held.
  void enforce_limits() {
    if (evictor_) [[unlikely]]
      run_evictor();
  }
  [[gnu::always_inline]] void prefetch(TableId table, std::uint64_t key) const {
    const Entry* home = map_.home(table, key);
    prefetch_line(home, 0);
    prefetch_line(home, 1);  // A probe often runs on.
  }

  // For a writer that renews entries itself. One whose stamp has the low 16 bits of fresh_stamp()
  // plus its table, and is no older than the oldest safe one, needs only that stamp and its count.
  [[nodiscard]] const EntryMap& map() const { return map_; }
  [[nodiscard]] bool rows_are_inline() const { return !pooled_; }
  [[nodiscard]] bool keys_expire() const { return keys_expire_; }
  [[nodiscard]] bool has_limits() const { return evictor_ != nullptr; }
  [[nodiscard]] std::uint64_t fresh_stamp() const {
    return stamp::make(step(), mark_ | stamp::kChanged, 0);
  }
  [[nodiscard]] std::uint64_t oldest_safe_stamp(std::uint64_t step) const {
    return (step - std::min(step, least_safe_steps_)) << stamp::kVersionShift;
  }

  // For filling tables that nobody reads yet. `rows` is empty for waiting keys. restore() throws
  // Error if a key is present. Both are given the keys of all shards, and take their own.
  void reserve(std::size_t keys) { map_.reserve(shard_.share_of(keys)); }
  void restore(TableId table, std::span<const std::int64_t> keys,
               std::span<const std::int64_t> counts, std::span<const std::int64_t> versions,
               std::span<const float> rows);
  // One key of this shard. `row` is null if it waits.
  void restore(TableId table, std::uint64_t key, std::int64_t count, std::uint64_t version,
               const float* row);
  // Forgets all keys, of tables that also have inline rows and no bounds.
  void clear();
  // Likewise. It visits every key that has a row.
  void for_each_row(const std::function<void(TableId, std::uint64_t key, float* row)>& visit);

  // For tables that copy those of a trainer, and are never trained, limited or saved themselves.
  // Readers may go on meanwhile. assign() gives the key a row, and sets the floats at these places.
  void assign(TableId table, std::uint64_t key, std::uint64_t version,
              std::span<const std::size_t> places, const float* values);
  void erase(TableId table, std::uint64_t key);

  // Evicts the keys that are gone among about this many slots, and frees what memory it can.
  // Returns whether there is more to do.
  bool sweep(std::size_t slots);

  // Starts to pass every key that is live now to `capture`, once, as it is now. Training may go
  // on: an entry is passed before its first change, and continue_snapshot() finds the others.
  // kChanged passes only those that were touched or edited since the last snapshot began, or else
  // since they were restored. It also passes each key that has faded but is not yet evicted, and
  // so not yet among the removals, as a waiting entry with a count of 0. kAllAndFaded adds those
  // to kAll. In each extent, the stamp of an entry that is passed tells whether it has changed.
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

  // They include keys that are gone until sweep() has returned false.
  [[nodiscard]] KeyCounts counts(TableId table) const { return counts_[table]; }
  [[nodiscard]] KeyCounts total_counts() const;

  // How many keys have ever been added. Less the live ones, that is the number evicted.
  [[nodiscard]] std::uint64_t keys_added() const { return keys_added_; }
  void set_keys_added(std::uint64_t keys) { keys_added_ = keys; }
  // How many of those evicted were live keys that made way under a limit.
  [[nodiscard]] std::uint64_t keys_displaced() const;
  // Since these tables were made; a checkpoint does not carry it.
  [[nodiscard]] std::uint64_t keys_evicted(TableId table) const { return evicted_[table]; }
  // The memory of the map, the rows and the Bloom filters.
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  friend class Evictor;
  friend class TableReader;

  [[nodiscard]] Entry& entry_of(TableId table, std::uint64_t key) const {
    return *map_.find(table, key, map_.hasher()(table, key));
  }
  // The last step at which the entry is live, unless it changes. `word` is its stamp.
  [[nodiscard]] std::uint64_t last_step(const Entry& entry, std::uint64_t word) const;
  // Whether it has expired or faded.
  [[nodiscard]] bool gone(const Entry& entry, std::uint64_t word, std::uint64_t step) const {
    if (stamp::version(word) + safe_steps_[stamp::table(word)] >= step) [[likely]]
      return false;
    return !keys_fade_ || last_step(entry, word) < step;
  }
  [[nodiscard]] bool expired(std::uint64_t word, std::uint64_t step) const {
    return stamp::version(word) + policies_[stamp::table(word)].steps_to_live < step;
  }
  [[nodiscard]] bool has_live_row(const Entry& entry) const {
    return entry.count != 0 && !stamp::waiting(entry.stamp) && !gone(entry, entry.stamp, step());
  }
  [[nodiscard]] std::size_t planned_keys() const { return std::max(live_, presized_keys_); }
  // Of an entry that has one.
  [[nodiscard]] float* row_of(const Entry& entry) const {
    if (pooled_) {
      const RowPool& pool = *pool_of_[stamp::table(load_shared(entry.stamp))];
      return pool[load_shared(entry.row_number, std::memory_order_acquire)];
    }
    return const_cast<float*>(entry.inline_row());
  }
  void set_limits(std::uint64_t memory_limit_bytes);
  void set_step(std::uint64_t step);
  Entry& add_waiting(Entry* slot, TableId table, std::uint64_t key, std::uint64_t hash);
  void admit(Entry& entry, TableId table);
  void run_evictor();
  void displace(Entry& entry);
  void evict(Entry& entry);
  void compact_rows(std::size_t slots);
  void preserve(Entry& entry) {
    if ((entry.stamp & stamp::kMark) != mark_) capture(entry);
  }
  void capture(Entry& entry);

  std::vector<std::size_t> row_floats_;
  RowInitializer initializer_;
  SquaredNorm squared_norm_;
  Shard shard_;
  std::vector<TablePolicy> policies_;      // With kMaxStep for a lifetime that has no end.
  std::vector<std::uint64_t> safe_steps_;  // By table: how long any key may be idle and stay live.
  std::uint64_t least_safe_steps_ = kMaxStep;
  bool keys_expire_ = false;  // Or fade.
  bool keys_fade_ = false;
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
  std::size_t presized_keys_ = 0;
  std::vector<std::unique_ptr<BloomFilter>> filters_;  // By table; null if it has none.
  std::unique_ptr<Evictor> evictor_;                   // Null without a limit.
  std::vector<std::uint64_t> displaced_;               // By table.
  std::vector<std::uint64_t> evicted_;                 // Likewise.

  MapScan compaction_scan_;
  MapScan sweep_scan_;
  std::size_t sweep_debt_ = 0;     // Slots that were swept before they were asked for.
  std::uint64_t sweep_began_ = 0;  // The step at which the current pass began.
  std::uint64_t swept_at_ = 0;     // Every key that was gone by this step is evicted.

  // An entry whose mark differs from this one is still owed to the snapshot.
  std::uint64_t mark_ = 0;
  Capture capture_;
  Extent extent_ = Extent::kAll;
  bool lists_removals_ = false;
  std::vector<Removal> removals_;
  MapScan snapshot_scan_;
  std::uint64_t snapshot_step_ = 0;
};

}  // namespace freshet
