#include "engine/table/table_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <utility>

#include "freshet/error.h"

namespace freshet {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kRoomySlots = 6'250'000;
// Beside the work on a long row, a roomy map saves little time.
constexpr std::size_t kRoomyPooledSlots = 2'000'000;
constexpr std::int64_t kMaxCount = std::numeric_limits<std::uint32_t>::max();

}  // namespace

TableSet::TableSet(std::span<const TablePolicy> policies, std::size_t row_floats,
                   RowInitializer initializer)
    : TableSet(policies, std::vector(policies.size(), row_floats), std::move(initializer)) {}

TableSet::TableSet(std::span<const TablePolicy> policies, std::vector<std::size_t> row_floats,
                   RowInitializer initializer)
    : row_floats_(std::move(row_floats)),
      initializer_(std::move(initializer)),
      pooled_(longest_entry(row_floats_) > kCacheLine),
      // An entry with its row never straddles two cache lines.
      map_(policies.size(), pooled_ ? sizeof(Entry) : std::bit_ceil(longest_entry(row_floats_)),
           pooled_ ? kRoomyPooledSlots : kRoomySlots, reclaimer_),
      counts_(policies.size()),
      new_row_(kCacheLine / sizeof(float)) {
  assert(policies.size() <= kMaxTables);
  for (const std::size_t floats : row_floats_) {
    if (pooled_) pool_of_.push_back(&pools_.try_emplace(floats, floats, reclaimer_).first->second);
  }
  for (const TablePolicy& policy : policies) {
    const bool expires = policy.steps_to_live != 0;
    thresholds_.push_back(policy.filter_freq);
    lifetimes_.push_back(expires ? std::min(policy.steps_to_live, kMaxStep) : kMaxStep);
    keys_expire_ = keys_expire_ || expires;
  }
}

void TableSet::set_step(std::uint64_t step) {
  assert(step >= this->step());
  if (step > kMaxStep) throw Error(fmt::format("the step has passed its limit of {}", kMaxStep));
  step_.store(step, std::memory_order_relaxed);
}

float* TableSet::touch(const FeatureKey& key) {
  const std::uint64_t hash = map_.hasher()(key.table, key.key);
  Entry* entry = map_.find(key.table, key.key, hash);
  if (entry->stamp == stamp::kEmpty) {
    if (map_.make_room(hash, live_)) entry = map_.find(key.table, key.key, hash);
    entry->key = key.key;
  } else if (entry->count != 0) {
    preserve(*entry);
    if (expired(entry->stamp, step())) evict(*entry);
  }

  bool waiting = stamp::waiting(entry->stamp);
  if (entry->count == 0) {
    waiting = true;
    ++counts_[key.table].waiting;
    ++live_;
    ++keys_added_;
  }
  entry->count =
      static_cast<std::uint32_t>(std::min(std::int64_t{entry->count} + key.occurrences, kMaxCount));
  if (waiting && entry->count >= thresholds_[key.table]) {
    admit(*entry, key.table);
    waiting = false;
  }
  entry->store_stamp(
      stamp::make(step(), mark_ | stamp::kChanged | (waiting ? stamp::kWaiting : 0), key.table));
  return waiting ? nullptr : row_of(*entry);
}

float* TableSet::find(TableId table, std::uint64_t key) const {
  const Entry& entry = *map_.find(table, key, map_.hasher()(table, key));
  return has_live_row(entry) ? row_of(entry) : nullptr;
}

std::uint32_t TableSet::count(TableId table, std::uint64_t key) const {
  const Entry& entry = *map_.find(table, key, map_.hasher()(table, key));
  return entry.count == 0 || expired(entry.stamp, step()) ? 0 : entry.count;
}

float* TableSet::edit(TableId table, std::uint64_t key) {
  Entry& entry = *map_.find(table, key, map_.hasher()(table, key));
  if (!has_live_row(entry)) return nullptr;
  preserve(entry);
  entry.store_stamp(entry.stamp | stamp::kChanged);
  return row_of(entry);
}

void TableSet::restore(TableId table, std::span<const std::int64_t> keys,
                       std::span<const std::int64_t> counts, std::span<const std::int64_t> versions,
                       std::span<const float> rows) {
  constexpr std::size_t kLead = 16;
  const std::size_t floats = row_floats_[table];
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (i + kLead < keys.size()) __builtin_prefetch(map_.home(table, keys[i + kLead]));
    alignas(Entry) std::array<std::byte, kCacheLine> slot{};
    auto& entry = *reinterpret_cast<Entry*>(slot.data());
    entry.key = keys[i];
    entry.count = static_cast<std::uint32_t>(std::clamp<std::int64_t>(counts[i], 1, kMaxCount));
    entry.stamp = stamp::make(std::min<std::uint64_t>(versions[i], step()),
                              mark_ | (rows.empty() ? stamp::kWaiting : 0), table);
    if (!rows.empty()) {
      if (pooled_) entry.row_number = pool_of_[table]->allocate();
      float* row = row_of(entry);
      for (std::size_t j = 0; j < floats; ++j) row[j] = rows[i * floats + j];
    }
    if (!map_.load(entry, live_)) {
      throw Error(fmt::format("key {} is stored twice in one table", keys[i]));
    }
    ++(rows.empty() ? counts_[table].waiting : counts_[table].admitted);
    ++live_;
  }
}

void TableSet::for_each_row(const std::function<void(TableId, std::uint64_t, float*)>& visit) {
  Cursor cursor;
  std::size_t slots = std::numeric_limits<std::size_t>::max();
  scan(cursor, slots, [&](Entry& entry) {
    if (!stamp::waiting(entry.stamp)) visit(stamp::table(entry.stamp), entry.key, row_of(entry));
  });
}

bool TableSet::sweep(std::size_t slots) {
  const std::uint64_t now = step();
  const std::size_t budget = slots;
  while (slots > 0 && keys_expire_ && swept_at_ < now) {
    if (sweep_cursor_.memory == nullptr) sweep_began_ = now;
    const bool finished = scan(sweep_cursor_, slots, [&](Entry& entry) {
      if (!expired(entry.stamp, now)) return;
      preserve(entry);
      evict(entry);
    });
    if (finished) swept_at_ = sweep_began_;
  }
  bool untidy = false;
  for (std::size_t done = 0; done < budget; done += map_.segments()[0].slots) {
    untidy = map_.tidy(live_);
    if (!untidy) break;
  }
  const std::uint64_t safe_epoch = reclaimer_.advance();
  map_.reclaim(safe_epoch);
  for (auto& [floats, pool] : pools_) pool.reclaim(safe_epoch);
  return untidy || (keys_expire_ && swept_at_ < now);
}

void TableSet::begin_snapshot(Capture capture, Extent extent) {
  assert(!capture_);
  capture_ = std::move(capture);
  extent_ = extent;
  mark_ ^= stamp::kMark;
  snapshot_step_ = step();
}

bool TableSet::continue_snapshot(std::size_t slots) {
  if (capture_ && scan(snapshot_cursor_, slots, [&](Entry& entry) { preserve(entry); })) {
    capture_ = nullptr;
  }
  return capture_ != nullptr;
}

std::vector<std::uint32_t> TableSet::filter_state(TableId /*table*/) const { return {}; }

void TableSet::restore_filter_state(TableId /*table*/, std::span<const std::uint32_t> /*state*/) {}

KeyCounts TableSet::total_counts() const {
  KeyCounts total;
  for (const KeyCounts& table : counts_) {
    total.admitted += table.admitted;
    total.waiting += table.waiting;
  }
  return total;
}

void TableSet::admit(Entry& entry, TableId table) {
  if (pooled_) {
    RowPool& pool = *pool_of_[table];
    const std::uint32_t number = pool.allocate();
    initializer_(table, entry.key, pool[number]);
    store_shared(entry.row_number, number, std::memory_order_release);
  } else {
    // A reader may still be looking at the row from before the key was evicted.
    initializer_(table, entry.key, new_row_.data());
    for (std::size_t i = 0; i < row_floats_[table]; ++i)
      store_shared(entry.inline_row()[i], new_row_[i]);
  }
  --counts_[table].waiting;
  ++counts_[table].admitted;
}

void TableSet::evict(Entry& entry) {
  const bool waiting = stamp::waiting(entry.stamp);
  KeyCounts& counts = counts_[stamp::table(entry.stamp)];
  --(waiting ? counts.waiting : counts.admitted);
  --live_;
  entry.count = 0;
  entry.store_stamp(entry.stamp | stamp::kWaiting);
  if (pooled_ && !waiting) pool_of_[stamp::table(entry.stamp)]->retire(entry.row_number);
}

// Settles what the snapshot is owed by an entry, before the entry changes.
void TableSet::capture(Entry& entry) {
  const bool wanted = extent_ == Extent::kAll || (entry.stamp & stamp::kChanged) != 0;
  if (wanted && !expired(entry.stamp, snapshot_step_)) {
    capture_(entry, stamp::waiting(entry.stamp) ? nullptr : row_of(entry));
  }
  entry.store_stamp((entry.stamp ^ stamp::kMark) & ~stamp::kChanged);
}

// Visits the keys that are not evicted, using up `slots`. Returns whether the pass is complete.
template <class Visit>
bool TableSet::scan(Cursor& cursor, std::size_t& slots, Visit visit) {
  constexpr std::size_t kRun = 64;
  while (slots > 0) {
    const EntryMap::Segment segment = map_.segments()[cursor.segment];
    if (std::exchange(cursor.memory, segment.begin) != segment.begin) cursor.slot = 0;
    // Empty slots come at random, so a bit mask passes them faster than a branch.
    const std::size_t run = std::min(kRun, segment.slots - cursor.slot);
    std::uint64_t filled = 0;
    for (std::size_t i = 0; i < run; ++i) {
      filled |= std::uint64_t{map_.slot(segment, cursor.slot + i).count != 0} << i;
    }
    for (; filled != 0; filled &= filled - 1) {
      visit(map_.slot(segment, cursor.slot + std::countr_zero(filled)));
    }
    slots -= std::min(slots, run);
    cursor.slot += run;
    if (cursor.slot == segment.slots && ++cursor.segment == EntryMap::kSegments) {
      cursor = {};
      return true;
    }
  }
  return false;
}

}  // namespace freshet
