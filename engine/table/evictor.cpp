#include "engine/table/evictor.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "engine/table/table_set.h"
#include "optim/random.h"

namespace freshet {
namespace {

constexpr std::size_t kKeysPerReserved = 64;
constexpr std::size_t kMinReserve = 64;
constexpr std::size_t kSampledSlots = std::size_t{1} << 15;

}  // namespace

Evictor::Evictor(TableSet& tables, std::span<const TablePolicy> policies,
                 std::optional<std::uint64_t> key_budget_bytes)
    : tables_(tables), capacity_of_(policies.size()) {
  const auto add = [&](std::optional<TableId> table, std::uint64_t most) {
    Limit& limit = limits_.emplace_back(Limit{.table = table, .most = most});
    const auto covered = table ? policies.subspan(*table, 1) : policies;
    for (const TablePolicy& policy : covered) {
      const bool fades = policy.l2_weight_threshold > 0;
      if (fades) limit.idle_steps = std::min(limit.idle_steps, policy.l2_idle_steps);
      if (fades || policy.steps_to_live != covered.front().steps_to_live) limit.orders = 2;
    }
    return &limit;
  };
  const auto capped = [](const TablePolicy& policy) { return policy.max_capacity != 0; };
  limits_.reserve(std::ranges::count_if(policies, capped) + 1);
  for (std::size_t i = 0; i < policies.size(); ++i) {
    if (capped(policies[i]))
      capacity_of_[i] = add(static_cast<TableId>(i), policies[i].max_capacity);
  }
  if (key_budget_bytes) memory_ = add(std::nullopt, *key_budget_bytes);
}

template <class Visit>
void Evictor::for_limits_of(const Entry& entry, Visit visit) {
  for (Limit* limit : {capacity_of_[stamp::table(entry.stamp)], memory_}) {
    if (limit != nullptr) visit(*limit);
  }
}

void Evictor::note_added(const Entry& entry) {
  for_limits_of(entry, [&](Limit& limit) {
    ++limit.arrivals;
    for (std::size_t order = 0; limit.near && order < limit.orders; ++order) {
      limit.queues[order].offer(rank(entry, order));
    }
  });
}

void Evictor::note_edited(const Entry& entry) {
  for_limits_of(entry,
                [&](Limit& limit) { limit.queues[kByLastStep].offer(rank(entry, kByLastStep)); });
}

void Evictor::enforce() {
  for (Limit& limit : limits_) {
    if (limit.arrivals > 0 || usage(limit) > limit.most) enforce(limit);
  }
}

std::uint64_t Evictor::usage(const Limit& limit) const {
  if (limit.table) return keys(limit);
  std::uint64_t bytes = keys(limit) * key_bytes(tables_.map_.slot_bytes());
  for (const auto& [floats, pool] : tables_.pools_) bytes += pool.live_bytes();
  return bytes;
}

std::size_t Evictor::keys(const Limit& limit) const {
  if (!limit.table) return tables_.live_;
  const KeyCounts counts = tables_.counts(*limit.table);
  return counts.admitted + counts.waiting;
}

// A queue is refilled, to twice this many keys, when it has fewer. A pass covers the whole map, so
// a small table among large ones keeps a greater share of its keys in the queue.
std::size_t Evictor::reserve(const Limit& limit) const {
  return std::max(keys(limit), tables_.live_ / limits_.size()) / kKeysPerReserved + kMinReserve;
}

std::uint64_t Evictor::rank_step(const Entry& entry, std::size_t order) const {
  if (order == kByVersion) return stamp::version(entry.stamp);
  const std::uint64_t last = tables_.last_step(entry, entry.stamp);
  return last < kMaxStep ? last : kUnranked.step;
}

KeyRank Evictor::rank(const Entry& entry, std::size_t order) const {
  const TableId table = stamp::table(entry.stamp);
  return {rank_step(entry, order), entry.count,
          static_cast<std::uint16_t>(Random(entry.key, table)()), table, entry.key};
}

void Evictor::enforce(Limit& limit) {
  watch(limit);
  const std::size_t arrivals = std::exchange(limit.arrivals, 0);
  if (!limit.near) return;
  work_ahead(limit, arrivals);
  // Clears the items of swept keys away a few at a time, before they hold up an eviction.
  for (std::size_t order = 0; order < limit.orders; ++order) {
    const KeyQueue& queue = limit.queues[order];
    for (std::size_t i = 0; i < 2 * arrivals && queue.front() < queue.bound(); ++i) {
      if (check_front(limit, order) != nullptr) break;
    }
  }

  while (usage(limit) > limit.most) {
    const bool maybe_gone =
        limit.orders > 1 && limit.queues[kByLastStep].front().step < tables_.step();
    const Order order = maybe_gone ? kByLastStep : kByVersion;
    KeyQueue& queue = limit.queues[order];
    if (queue.front() == queue.bound()) {
      refill(std::numeric_limits<std::size_t>::max());
    } else if (Entry* victim = check_front(limit, order)) {
      queue.pop();
      tables_.displace(*victim);
    }
  }
}

// Starts to keep the queues as the limit comes near. Drops them when it is far off, or when they
// are mostly the items of swept keys.
void Evictor::watch(Limit& limit) {
  const std::size_t reserved = reserve(limit);
  const std::uint64_t used = usage(limit);
  const std::uint64_t margin = 2 * reserved * (used / std::max<std::size_t>(keys(limit), 1));
  const bool far = used + 2 * margin < limit.most;
  for (KeyQueue& queue : limit.queues) {
    if (limit.near && (far || queue.size() > 16 * reserved)) queue = {};
  }
  limit.near = !far && (limit.near || used + margin >= limit.most);
}

// The entry of the queue's first item, if that is up to date. Otherwise it puts the item right.
Entry* Evictor::check_front(Limit& limit, std::size_t order) {
  KeyQueue& queue = limit.queues[order];
  const KeyRank item = queue.front();
  Entry& entry = tables_.entry_of(item.table, item.key);
  const KeyRank now = entry.count == 0 ? kUnranked : rank(entry, order);
  if (now == item) return &entry;
  queue.pop();
  if (now > item) queue.offer(now);
  work_ahead(limit, 1);
  return nullptr;
}

// Scans at a pace that completes a pass while half the reserve is used up, `keys` being used now.
void Evictor::work_ahead(Limit& limit, std::size_t keys) {
  const std::size_t reserved = reserve(limit);
  const auto low = [&](const KeyQueue& queue) {
    return queue.size() < reserved && queue.bound().step <= tables_.step() + limit.idle_steps / 2;
  };
  if (!scan_.begun() &&
      std::none_of(limit.queues.begin(), limit.queues.begin() + limit.orders, low))
    return;
  const std::size_t slots = tables_.map_.segments()[0].slots * EntryMap::kSegments;
  limit.slots_due += keys * (2 * slots / reserved + 1);
  if (limit.slots_due <= slots_due_) return;
  const std::size_t slots_done = std::exchange(slots_due_, limit.slots_due);
  refill(slots_due_ - slots_done);
}

void Evictor::begin_refill() {
  std::size_t slots = kSampledSlots;
  std::size_t sampled = 0;
  // The map scatters keys at random, so its first slots are a fair sample.
  MapScan().advance(tables_.map_, slots, [&](const Entry& entry) {
    ++sampled;
    for_limits_of(entry, [&](Limit& limit) {
      for (std::size_t order = 0; limit.near && order < limit.orders; ++order) {
        limit.queues[order].sample(rank(entry, order));
      }
    });
  });
  for (Limit& limit : limits_) {
    if (!limit.near) continue;
    const std::size_t share = 2 * reserve(limit) * sampled / (tables_.live_ + 1) + 1;
    const bool fades = limit.idle_steps < kMaxStep;
    limit.queues[kByVersion].begin_refill(share, kUnranked);
    if (limit.orders == 1) continue;
    limit.queues[kByLastStep].begin_refill(
        share, fades ? KeyRank{.step = tables_.step() + limit.idle_steps} : kUnranked);
  }
}

void Evictor::refill(std::size_t slots) {
  if (!scan_.begun()) begin_refill();
  const bool complete = scan_.advance(tables_.map_, slots, [&](const Entry& entry) {
    for_limits_of(entry, [&](Limit& limit) {
      for (std::size_t order = 0; limit.near && order < limit.orders; ++order) {
        KeyQueue& queue = limit.queues[order];
        if (queue.wants(rank_step(entry, order))) queue.meet(rank(entry, order));
      }
    });
  });
  if (!complete) return;
  slots_due_ = 0;
  for (Limit& limit : limits_) {
    limit.slots_due = 0;
    for (KeyQueue& queue : limit.queues) queue.end_refill();
  }
}

}  // namespace freshet
