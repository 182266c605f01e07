#include "engine/table/table_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <numeric>
#include <utility>

#include "engine/table/bloom_filter.h"
#include "engine/table/evictor.h"
#include "freshet/error.h"
#include "optim/parallel.h"

namespace freshet {
namespace {

constexpr std::size_t kRoomySlots = 6'250'000;
// Beside the work on a long row, a roomy map saves little time.
constexpr std::size_t kRoomyPooledSlots = 2'000'000;
constexpr std::int64_t kMaxCount = std::numeric_limits<std::uint32_t>::max();
// Under a memory limit, the map is tight from its smallest size on.
constexpr std::size_t kRoomyLimitedSlots = 32'768;

// Memory comes and goes in huge pages, and a rebuild holds a few of them twice.
constexpr std::uint64_t kSlackBytes = 8 << 20;

std::size_t roomy_slots(bool pooled, const SharedPolicy& shared) {
  if (shared.memory_limit_bytes != 0) return kRoomyLimitedSlots;
  // The ranks of a job share the allowance, so that memory divides among them.
  return std::max<std::size_t>(shared.shard.share_of(pooled ? kRoomyPooledSlots : kRoomySlots),
                               kRoomyLimitedSlots);
}

// Whether another thread should ready memory that is likely to be needed soon. Ranks have no core
// to spare.
bool readies_memory(const SharedPolicy& shared) {
  return shared.memory_limit_bytes == 0 && shared.shard.ranks == 1 && usable_threads(2) > 1;
}

}  // namespace

TableSet::TableSet(std::span<const TablePolicy> policies, std::size_t row_floats,
                   RowInitializer initializer)
    : TableSet(policies, std::vector(policies.size(), row_floats), std::move(initializer)) {}

TableSet::TableSet(std::span<const TablePolicy> policies, std::vector<std::size_t> row_floats,
                   RowInitializer initializer, SharedPolicy shared)
    : row_floats_(std::move(row_floats)),
      initializer_(std::move(initializer)),
      squared_norm_(std::move(shared.squared_norm)),
      shard_(shared.shard),
      policies_(policies.begin(), policies.end()),
      pooled_(longest_entry(row_floats_) > kCacheLine),
      // An entry with its row never straddles two cache lines.
      map_(pooled_ ? sizeof(Entry) : std::bit_ceil(longest_entry(row_floats_)),
           roomy_slots(pooled_, shared), readies_memory(shared), reclaimer_),
      counts_(policies.size()),
      new_row_(kCacheLine / sizeof(float)),
      displaced_(policies.size()),
      evicted_(policies.size()) {
  assert(policies.size() <= kMaxTables);
  for (const std::size_t floats : row_floats_) {
    if (pooled_)
      pool_of_.push_back(
          &pools_.try_emplace(floats, floats, readies_memory(shared), reclaimer_).first->second);
  }
  for (TablePolicy& policy : policies_) {
    filters_.push_back(policy.bloom_keys != 0 ? std::make_unique<BloomFilter>(policy, shard_.ranks)
                                              : nullptr);
    if (policy.steps_to_live == 0 || policy.steps_to_live > kMaxStep)
      policy.steps_to_live = kMaxStep;
    const bool fades = policy.l2_weight_threshold > 0;
    assert(!fades || (policy.l2_idle_steps > 0 && squared_norm_));
    safe_steps_.push_back(std::min(policy.steps_to_live, fades ? policy.l2_idle_steps : kMaxStep));
    least_safe_steps_ = std::min(least_safe_steps_, safe_steps_.back());
    keys_expire_ = keys_expire_ || safe_steps_.back() < kMaxStep;
    keys_fade_ = keys_fade_ || fades;
  }
  set_limits(shared.memory_limit_bytes);
}

TableSet::~TableSet() = default;

void TableSet::set_limits(std::uint64_t memory_limit_bytes) {
  std::uint64_t filter_bytes = 0;
  std::uint64_t presized_bytes = 0;
  bool capped = false;
  for (std::size_t table = 0; table < policies_.size(); ++table) {
    const TablePolicy& policy = policies_[table];
    if (filters_[table]) filter_bytes += filters_[table]->bytes();
    capped = capped || policy.max_capacity != 0;
    const std::uint64_t keys = policy.max_capacity == 0
                                   ? policy.init_capacity
                                   : std::min(policy.init_capacity, policy.max_capacity);
    presized_keys_ += keys;
    presized_bytes += keys * (Evictor::key_bytes(map_.slot_bytes()) +
                              (pooled_ ? row_floats_[table] * sizeof(float) : 0));
  }
  std::optional<std::uint64_t> key_budget;
  if (memory_limit_bytes != 0) {
    const std::uint64_t fixed_bytes = filter_bytes + std::min(kSlackBytes, memory_limit_bytes / 4);
    if (fixed_bytes + presized_bytes >= memory_limit_bytes) {
      throw ConfigError(
          fmt::format("memory_limit_mb leaves no room for keys beside the {} MB that bloom_filter "
                      "and init_capacity take",
                      (filter_bytes + presized_bytes) >> 20));
    }
    key_budget = memory_limit_bytes - fixed_bytes;
  }
  if (capped || key_budget) evictor_ = std::make_unique<Evictor>(*this, policies_, key_budget);
  map_.reserve(presized_keys_);
}

void TableSet::set_step(std::uint64_t step) {
  assert(step >= this->step());
  if (step > kMaxStep) throw Error(fmt::format("the step has passed its limit of {}", kMaxStep));
  step_.store(step, std::memory_order_relaxed);
}

// `slot` is empty, or holds the key from before its eviction. The caller sets count and stamp.
[[gnu::always_inline]] inline Entry& TableSet::add_waiting(Entry* slot, TableId table,
                                                           std::uint64_t key, std::uint64_t hash) {
  if (slot->stamp == stamp::kEmpty) {
    if (map_.make_room(hash, planned_keys())) slot = map_.find(table, key, hash);
    store_shared(slot->key, key);
  }
  ++counts_[table].waiting;
  ++live_;
  ++keys_added_;
  return *slot;
}

[[gnu::always_inline]] inline void TableSet::admit(Entry& entry, TableId table) {
  if (pooled_) {
    RowPool& pool = *pool_of_[table];
    const std::uint32_t number = pool.allocate();
    initializer_(table, entry.key, pool[number]);
    store_shared(entry.row_number, number, std::memory_order_release);
  } else if (entry.stamp == stamp::kEmpty) {
    initializer_(table, entry.key, entry.inline_row());
  } else {
    // A reader may still be looking at the row from before the key was evicted.
    initializer_(table, entry.key, new_row_.data());
    for (std::size_t i = 0; i < row_floats_[table]; ++i)
      store_shared(entry.inline_row()[i], new_row_[i]);
  }
  --counts_[table].waiting;
  ++counts_[table].admitted;
}

float* TableSet::touch(const FeatureKey& key) {
  const std::uint64_t hash = map_.hasher()(key.table, key.key);
  Entry* entry = map_.find(key.table, key.key, hash);
  if (entry->count != 0) {
    preserve(*entry);
    if (gone(*entry, entry->stamp, step())) evict(*entry);
  }

  const std::uint32_t threshold = policies_[key.table].filter_freq;
  const bool added = entry->count == 0;
  std::uint64_t count = std::uint64_t{entry->count} + key.occurrences;
  if (added) {
    if (BloomFilter* filter = filters_[key.table].get()) {
      count = filter->add(key.key, key.occurrences, step());
      if (count < threshold) return nullptr;
    }
    entry = &add_waiting(entry, key.table, key.key, hash);
  }
  entry->count = static_cast<std::uint32_t>(std::min<std::uint64_t>(count, kMaxCount));
  bool waiting = added || stamp::waiting(entry->stamp);
  if (waiting && count >= threshold) {
    admit(*entry, key.table);
    waiting = false;
  }
  entry->store_stamp(
      stamp::make(step(), mark_ | stamp::kChanged | (waiting ? stamp::kWaiting : 0), key.table));
  if (added && evictor_) evictor_->note_added(*entry);
  return waiting ? nullptr : row_of(*entry);
}

float* TableSet::find(TableId table, std::uint64_t key) const {
  const Entry& entry = entry_of(table, key);
  return has_live_row(entry) ? row_of(entry) : nullptr;
}

std::uint32_t TableSet::count(TableId table, std::uint64_t key) const {
  const Entry& entry = entry_of(table, key);
  return entry.count == 0 || gone(entry, entry.stamp, step()) ? 0 : entry.count;
}

float* TableSet::edit(TableId table, std::uint64_t key) {
  Entry& entry = entry_of(table, key);
  if (!has_live_row(entry)) return nullptr;
  preserve(entry);
  entry.store_stamp(entry.stamp | stamp::kChanged);
  return row_of(entry);
}

void TableSet::note_shrunk(TableId table, std::uint64_t key) {
  if (policies_[table].l2_weight_threshold <= 0) return;
  Entry& entry = entry_of(table, key);
  if (gone(entry, entry.stamp, step())) return evict(entry);
  if (evictor_) evictor_->note_edited(entry);
}

void TableSet::restore(TableId table, std::span<const std::int64_t> keys,
                       std::span<const std::int64_t> counts, std::span<const std::int64_t> versions,
                       std::span<const float> rows) {
  constexpr std::size_t kBlock = 64;
  const std::size_t floats = row_floats_[table];
  for (std::size_t i = 0; i < keys.size(); ++i) {
    // Misses of the TLB overlap only if the prefetches come close together.
    for (std::size_t at = i; i % kBlock == 0 && at < std::min(i + kBlock, keys.size()); ++at) {
      if (shard_.owns(keys[at])) prefetch(table, keys[at]);
    }
    if (!shard_.owns(keys[i])) continue;
    restore(table, keys[i], counts[i], versions[i], rows.empty() ? nullptr : &rows[i * floats]);
  }
}

void TableSet::restore(TableId table, std::uint64_t key, std::int64_t count, std::uint64_t version,
                       const float* row) {
  alignas(Entry) std::array<std::byte, kCacheLine> slot{};
  auto& entry = *reinterpret_cast<Entry*>(slot.data());
  entry.key = key;
  entry.count = static_cast<std::uint32_t>(std::clamp<std::int64_t>(count, 1, kMaxCount));
  entry.stamp =
      stamp::make(std::min(version, step()), mark_ | (row == nullptr ? stamp::kWaiting : 0), table);
  if (row != nullptr) {
    if (pooled_) entry.row_number = pool_of_[table]->allocate();
    copy_floats(row, row_floats_[table], row_of(entry));
  }
  if (!map_.load(entry, planned_keys())) {
    throw Error(fmt::format("key {} is stored twice in one table", static_cast<std::int64_t>(key)));
  }
  ++(row == nullptr ? counts_[table].waiting : counts_[table].admitted);
  ++live_;
}

void TableSet::clear() {
  assert(!pooled_ && !evictor_);
  map_.clear();
  std::ranges::fill(counts_, KeyCounts());
  live_ = 0;
}

void TableSet::for_each_row(const std::function<void(TableId, std::uint64_t, float*)>& visit) {
  std::size_t slots = std::numeric_limits<std::size_t>::max();
  MapScan().advance(map_, slots, [&](Entry& entry) {
    if (!stamp::waiting(entry.stamp)) visit(stamp::table(entry.stamp), entry.key, row_of(entry));
  });
}

void TableSet::assign(TableId table, std::uint64_t key, std::uint64_t version,
                      std::span<const std::size_t> places, const float* values) {
  const std::uint64_t hash = map_.hasher()(table, key);
  Entry* entry = map_.find(table, key, hash);
  if (entry->count == 0) {
    entry = &add_waiting(entry, table, key, hash);
    entry->store_stamp(stamp::make(version, mark_ | stamp::kWaiting, table));
  }
  if (entry->count < kMaxCount) ++entry->count;  // A rebuild favours the frequent keys.
  if (stamp::waiting(entry->stamp)) admit(*entry, table);
  float* row = row_of(*entry);
  for (const std::size_t place : places) store_shared(row[place], *values++);
  entry->store_stamp(stamp::make(version, mark_, table));
}

void TableSet::erase(TableId table, std::uint64_t key) {
  if (Entry& entry = entry_of(table, key); entry.count != 0) evict(entry);
}

bool TableSet::sweep(std::size_t slots) {
  const std::uint64_t now = step();
  const std::size_t budget = slots;
  // Only whole segments: the keys of a half-swept one would crowd one end of its rebuilt copy.
  while (slots > sweep_debt_ && keys_expire_ && swept_at_ < now) {
    slots -= sweep_debt_;
    if (!sweep_scan_.begun()) sweep_began_ = now;
    const std::size_t live_before = live_;
    std::size_t segment = sweep_debt_ = map_.segments()[sweep_scan_.segment()].slots;
    const bool finished = sweep_scan_.advance(map_, segment, [&](Entry& entry) {
      if (gone(entry, entry.stamp, now)) evict(entry);
    });
    if (finished) swept_at_ = sweep_began_;
    // While there is much to evict, the next segment need not wait, so memory soon follows.
    constexpr std::size_t kSweptPerEviction = 3;
    const std::size_t earned = (live_before - live_) * kSweptPerEviction;
    sweep_debt_ =
        std::max(sweep_debt_ - std::min(sweep_debt_, earned), std::min(budget, sweep_debt_));
  }
  sweep_debt_ -= std::min(sweep_debt_, slots);
  bool untidy = false;
  for (std::size_t done = 0; done < budget;) {
    const std::size_t tidied = map_.tidy(planned_keys());
    untidy = tidied > 0;
    if (!untidy) break;
    done += tidied;
  }
  compact_rows(budget);
  const std::uint64_t safe_epoch = reclaimer_.advance();
  map_.reclaim(safe_epoch);
  for (auto& [floats, pool] : pools_) pool.reclaim(safe_epoch);
  return untidy || compaction_scan_.begun() || (keys_expire_ && swept_at_ < now);
}

void TableSet::begin_snapshot(Capture capture, Extent extent) {
  assert(!capture_);
  capture_ = std::move(capture);
  extent_ = extent;
  mark_ ^= stamp::kMark;
  snapshot_step_ = step();
}

bool TableSet::continue_snapshot(std::size_t slots) {
  const std::uint64_t needed = extent_ == Extent::kChanged ? stamp::kChanged : 0;
  const auto take_run = [&](auto for_each) {
    if (pooled_) {
      for_each([&](const Entry& entry) __attribute__((always_inline)) {
        if ((entry.stamp & (needed | stamp::kWaiting)) == needed)
          prefetch_floats(row_of(entry), row_floats_[stamp::table(entry.stamp)]);
      });
    }
    for_each([&](Entry& entry) { preserve(entry); });
  };
  if (capture_ && snapshot_scan_.advance_in_runs(map_, slots, take_run)) capture_ = nullptr;
  return capture_ != nullptr;
}

// The number of keys displaced, then the Bloom filter.
std::vector<std::uint32_t> TableSet::filter_state(TableId table) const {
  std::vector<std::uint32_t> state;
  if (displaced_[table] != 0 || filters_[table]) append_wide(state, displaced_[table]);
  if (filters_[table]) filters_[table]->save(state);
  return state;
}

// The states of several shards add up.
void TableSet::restore_filter_state(TableId table, std::span<const std::uint32_t> state) {
  if (state.size() < kWideWords) return;
  displaced_[table] += take_wide(state);
  if (filters_[table]) filters_[table]->restore(state);
}

std::uint64_t TableSet::keys_displaced() const {
  return std::reduce(displaced_.begin(), displaced_.end());
}

std::uint64_t TableSet::bytes() const {
  std::uint64_t total = 0;
  for (const EntryMap::Segment& segment : std::span(map_.segments(), EntryMap::kSegments)) {
    total += segment.slots * map_.slot_bytes();
  }
  for (const auto& [floats, pool] : pools_) total += pool.live_bytes();
  for (const auto& filter : filters_) total += filter ? filter->bytes() : 0;
  return total;
}

KeyCounts TableSet::total_counts() const {
  KeyCounts total;
  for (const KeyCounts& table : counts_) {
    total.admitted += table.admitted;
    total.waiting += table.waiting;
  }
  return total;
}

std::uint64_t TableSet::last_step(const Entry& entry, std::uint64_t word) const {
  const TableId table = stamp::table(word);
  const TablePolicy& policy = policies_[table];
  const bool small = policy.l2_weight_threshold > 0 && !stamp::waiting(word) &&
                     squared_norm_(table, row_of(entry)) / 2 < policy.l2_weight_threshold;
  return stamp::version(word) + (small ? safe_steps_[table] : policy.steps_to_live);
}

void TableSet::run_evictor() { evictor_->enforce(); }

void TableSet::displace(Entry& entry) {
  if (!gone(entry, entry.stamp, step())) ++displaced_[stamp::table(entry.stamp)];
  evict(entry);
}

void TableSet::evict(Entry& entry) {
  preserve(entry);
  if (lists_removals_ && !expired(entry.stamp, step())) {
    removals_.push_back({stamp::table(entry.stamp), entry.key});
  }
  const bool waiting = stamp::waiting(entry.stamp);
  KeyCounts& counts = counts_[stamp::table(entry.stamp)];
  --(waiting ? counts.waiting : counts.admitted);
  --live_;
  ++evicted_[stamp::table(entry.stamp)];
  entry.count = 0;
  entry.store_stamp(entry.stamp | stamp::kWaiting);
  if (pooled_ && !waiting) pool_of_[stamp::table(entry.stamp)]->retire(entry.row_number);
}

// Empties the last chunks of the pools, once rows are few enough to leave them.
void TableSet::compact_rows(std::size_t slots) {
  const auto sparse = [](const auto& item) { return item.second.sparse(); };
  if (!compaction_scan_.begun() && std::ranges::none_of(pools_, sparse)) return;
  compaction_scan_.advance(map_, slots, [&](Entry& entry) {
    if (!stamp::waiting(entry.stamp))
      pool_of_[stamp::table(entry.stamp)]->compact(entry.row_number);
  });
}

// Settles what the snapshot is owed by an entry, before the entry changes.
void TableSet::capture(Entry& entry) {
  if (!gone(entry, entry.stamp, snapshot_step_)) {
    if (extent_ != Extent::kChanged || (entry.stamp & stamp::kChanged) != 0) {
      capture_(entry, stamp::waiting(entry.stamp) ? nullptr : row_of(entry));
    }
  } else if (extent_ != Extent::kAll && !expired(entry.stamp, snapshot_step_)) {
    capture_({entry.key, entry.stamp | stamp::kWaiting, 0, {}}, nullptr);
  }
  entry.store_stamp((entry.stamp ^ stamp::kMark) & ~stamp::kChanged);
}

}  // namespace freshet
