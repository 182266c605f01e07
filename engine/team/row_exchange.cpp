#include "engine/team/row_exchange.h"

#include <algorithm>
#include <numeric>

namespace freshet {

RowExchange::RowExchange(Team& team, std::vector<std::size_t> widths)
    : team_(team), shard_(team.shard()), widths_(std::move(widths)) {
  for (const std::size_t width : widths_) own_row_.resize(std::max(own_row_.size(), width));
  for (Route* route : {&wanted_, &asked_})
    route->counts = route->bytes = std::vector<std::size_t>(shard_.ranks);
}

std::span<const CountedKey> RowExchange::ask(std::span<const CountedKey> wanted) {
  sort_by_owner(wanted);
  std::ranges::fill(wanted_.bytes, sizeof(std::size_t));
  team_.exchange(wanted_.counts.data(), wanted_.bytes, asked_.counts.data(), wanted_.bytes);

  asked_.keys.resize(std::reduce(asked_.counts.begin(), asked_.counts.end()));
  for (Route* route : {&wanted_, &asked_}) {
    std::ranges::transform(route->counts, route->bytes.begin(),
                           [](std::size_t count) { return count * sizeof(CountedKey); });
  }
  team_.exchange(wanted_.keys.data(), wanted_.bytes, asked_.keys.data(), asked_.bytes);

  for (Route* route : {&wanted_, &asked_}) route->make_room(widths_, shard_.rank);
  owned_.begin(asked_.keys.size());
  asked_.places.clear();
  for (const CountedKey& key : asked_.keys) asked_.places.push_back(owned_.add(key));
  return owned_.keys();
}

void RowExchange::sort_by_owner(std::span<const CountedKey> wanted) {
  std::ranges::fill(wanted_.counts, 0);
  for (const CountedKey& key : wanted) ++wanted_.counts[shard_.owner_of(key.key)];
  std::vector<std::size_t> next(shard_.ranks);
  std::exclusive_scan(wanted_.counts.begin(), wanted_.counts.end(), next.begin(), std::size_t{0});
  wanted_.keys.resize(wanted.size());
  wanted_.places.resize(wanted.size());
  for (std::uint32_t place = 0; place < wanted.size(); ++place) {
    const std::size_t at = next[shard_.owner_of(wanted[place].key)]++;
    wanted_.keys[at] = wanted[place];
    wanted_.places[at] = place;
  }
}

void RowExchange::Route::make_room(std::span<const std::size_t> widths, std::size_t own_rank) {
  const CountedKey* key = keys.data();
  std::size_t total = 0;
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    std::size_t part = 0;
    if (rank == own_rank) {
      first_own = static_cast<std::size_t>(key - keys.data());
      key += own = counts[rank];
    } else {
      for (const CountedKey* end = key + counts[rank]; key != end; ++key)
        part += widths[key->table];
    }
    bytes[rank] = part * sizeof(float);
    total += part;
  }
  if (floats.size() < total) floats.resize(total);
}

}  // namespace freshet
