#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/table/key_queue.h"
#include "engine/table/map_scan.h"
#include "engine/table/table_policy.h"

namespace freshet {

class TableSet;

// Holds tables to their capacities and their memory limit.
//
// A live key is evicted only when no key that is gone still takes up room under the limit, and it
// is exactly the least by version, count and a fixed hash. So when keys are swept, where they lie
// and what the queues happen to hold change no result.
class Evictor {
 public:
  // `key_budget_bytes` is for the keys of all tables together.
  Evictor(TableSet& tables, std::span<const TablePolicy> policies,
          std::optional<std::uint64_t> key_budget_bytes);

  // What a key counts for, apart from a pooled row: its share of a map that has just grown, and
  // of the queues.
  static constexpr std::size_t key_bytes(std::size_t slot_bytes) { return slot_bytes * 7 / 5 + 4; }

  void note_added(const Entry& entry);
  // Of a key that may now fade sooner.
  void note_edited(const Entry& entry);
  void enforce();

 private:
  enum Order {
    kByVersion,
    kByLastStep,  // Finds the keys that are gone, where they need not be the stalest.
  };
  struct Limit {
    std::optional<TableId> table;  // None for the memory limit.
    std::uint64_t most = 0;        // Keys, or bytes.
    std::size_t orders = 1;        // How many of them it needs.
    // A key that is touched cannot fade for this long, so its fall in rank may go unannounced.
    std::uint64_t idle_steps = kMaxStep;

    std::array<KeyQueue, 2> queues{};  // By order.
    bool near = false;                 // Only then are the queues kept.
    std::size_t arrivals = 1;          // Since it was last enforced.
    std::size_t slots_due = 0;         // How far it needs the pass to have come.
  };

  template <class Visit>
  void for_limits_of(const Entry& entry, Visit visit);
  [[nodiscard]] std::uint64_t usage(const Limit& limit) const;
  [[nodiscard]] std::size_t keys(const Limit& limit) const;
  [[nodiscard]] std::size_t reserve(const Limit& limit) const;
  [[nodiscard]] std::uint64_t rank_step(const Entry& entry, std::size_t order) const;
  [[nodiscard]] KeyRank rank(const Entry& entry, std::size_t order) const;

  void enforce(Limit& limit);
  void watch(Limit& limit);
  Entry* check_front(Limit& limit, std::size_t order);
  void work_ahead(Limit& limit, std::size_t keys);
  void begin_refill();
  void refill(std::size_t slots);

  TableSet& tables_;
  std::vector<Limit> limits_;        // The memory limit is the last.
  std::vector<Limit*> capacity_of_;  // By table; null if it has none.
  Limit* memory_ = nullptr;
  MapScan scan_;               // One pass refills every queue.
  std::size_t slots_due_ = 0;  // The most of any limit.
};

}  // namespace freshet
