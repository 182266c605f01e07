#include "engine/team/whole_batch.h"

namespace freshet {

WholeBatch::WholeBatch(Team& team, TableSet& tables, std::size_t row_floats)
    : team_(team), row_floats_(row_floats), touch_(tables) {}

void WholeBatch::gather(const ExampleBatch& own) {
  join(own);
  distinct_.assign(all_.features.keys.all(), numbers_);
  const std::span<const CountedKey> keys = distinct_.keys();
  const Shard shard = team_.shard();
  owned_numbers_.clear();
  for (std::uint32_t number = 0; number < keys.size(); ++number) {
    if (!shard.owns(keys[number].key)) continue;
    touch_.add(keys[number]);
    owned_numbers_.push_back(number);
  }
  owned_rows_ = touch_.finish(nullptr);

  copies_.assign(keys.size() * (row_floats_ + 1), 0);
  for (std::size_t i = 0; i < owned_rows_.size(); ++i) {
    if (owned_rows_[i] == nullptr) continue;
    *std::copy_n(owned_rows_[i], row_floats_, copy_of(owned_numbers_[i])) = 1;
  }
  team_.sum(copies_);  // Exact, as all terms but the owner's are 0.
}

float* WholeBatch::row(const FeatureKey& key) {
  float* copy = copy_of(numbers_[&key - all_.features.keys.all().data()]);
  return copy[row_floats_] != 0 ? copy : nullptr;
}

void WholeBatch::store() {
  for (std::size_t i = 0; i < owned_rows_.size(); ++i) {
    if (owned_rows_[i] != nullptr)
      std::copy_n(copy_of(owned_numbers_[i]), row_floats_, owned_rows_[i]);
  }
}

void WholeBatch::join(const ExampleBatch& own) {
  ParcelWriter parcel;
  parcel.put_all(own.examples);
  parcel.put_all(own.ids);
  parcel.put_all(own.features.keys.all());
  all_.reset(0);
  const std::vector<std::string> parts = team_.gather_all(parcel.bytes());
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    if (rank == team_.shard().rank) first_own_ = all_.examples.size();
    ParcelReader reader(parts[rank]);
    ExampleBatch part;
    reader.append_to(part.examples);
    reader.append_to(part.ids);
    part.features.keys.append(reader.take_all<std::vector<FeatureKey>>());
    all_.append(part, 0, part.examples.size());
  }
}

}  // namespace freshet
