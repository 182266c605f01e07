#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/network/lookup.h"
#include "engine/team/row_exchange.h"

namespace freshet {

// Stands between a network's lookups and the rows, where those lie on several ranks. To the rows it
// looks like one batch that has only this rank's keys. All calls are collective, in this order.
class ShardedRows {
 public:
  // The first lookups are of tables, and the rest of scattered variables, which every rank has
  // whole.
  ShardedRows(Team& team, std::span<Lookup> lookups, std::size_t tables);

  // Returns the lookups for this rank's rows to fill in, and later to be updated from.
  std::span<Lookup> ask();
  // Fills in the network's lookups of tables.
  void answer();
  // Adds up the gradients where their rows are.
  void push();
  // Of the gradients on all ranks.
  double squared_gradient_norm();

 private:
  // A row of a lookup.
  struct Place {
    std::uint32_t table;
    std::uint32_t row;
  };

  void push_scattered(Lookup& own, Lookup& all);

  Team& team_;
  std::span<Lookup> wanted_;
  std::size_t tables_;
  RowExchange exchange_;
  std::vector<Lookup> owned_;
  std::vector<CountedKey> keys_;
  std::vector<Place> wanted_places_;
  std::vector<Place> owned_places_;
};

}  // namespace freshet
