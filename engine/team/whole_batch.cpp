#include "engine/team/whole_batch.h"

#include <algorithm>

#include "engine/team/parcel.h"

namespace freshet {

WholeBatch::WholeBatch(Team& team, TableSet& tables, const Settings& settings)
    : team_(team),
      tables_(tables),
      row_floats_(tables.row_floats().front()),
      filtered_(std::ranges::any_of(
          settings.tables, [](const TableSettings& table) { return table.filter_freq > 1; })),
      steps_matter_(settings.stream.step_ms != 0 || settings.model.sdca.window_steps != 0 ||
                    tables.keys_expire()),
      touch_(tables) {
  if (settings.model.kind != ModelKind::kNetwork) return;
  for (const FeatureSettings& feature : settings.features)
    table_of_feature_.push_back(feature.table);
}

void WholeBatch::learn(const ExampleBatch& own, std::span<const std::uint64_t> steps,
                       std::span<Score> scores, const LearnPart& learn_part) {
  const std::size_t first_own = join(own);
  scores_.resize(steps.size());
  for (std::size_t begin = 0, end = 0; begin < steps.size(); begin = end) {
    end = steps_matter_ ? std::ranges::upper_bound(steps, steps[begin]) - steps.begin()
                        : std::ssize(steps);
    part_.reset(0);
    part_.append(all_, begin, end);
    tables_.advance_to(steps[end - 1]);
    fetch_part();
    learn_part(part_, std::span(scores_).subspan(begin, end - begin));
    tables_.enforce_limits();
  }
  std::ranges::copy(std::span(scores_).subspan(first_own, scores.size()), scores.begin());
}

void WholeBatch::fetch_part() {
  number_keys();
  const std::span<const CountedKey> keys = distinct_.keys();
  const Shard shard = team_.shard();
  copies_.assign(keys.size() * (row_floats_ + kTrailerFloats), 0);
  owned_numbers_.clear();
  for (std::uint32_t number = 0; number < keys.size(); ++number) {
    const auto [key, count, table] = keys[number];
    if (!shard.owns(key)) continue;
    touch_.add(keys[number]);
    owned_numbers_.push_back(number);
    if (!filtered_ || tables_.find(table, key) != nullptr) {
      trailer(number, kHadRow) = 1;  // Or gets one at once.
    } else {
      trailer(number, kEarlierCount) = static_cast<float>(tables_.count(table, key));
    }
  }
  owned_rows_ = touch_.finish(nullptr);
  for (std::size_t i = 0; i < owned_rows_.size(); ++i) {
    if (owned_rows_[i] == nullptr) continue;
    copy_floats(owned_rows_[i], row_floats_, copy_of(owned_numbers_[i]));
    trailer(owned_numbers_[i], kHasRow) = 1;
  }
  team_.sum(copies_);  // Exact, as all terms but the owner's are 0.
}

float* WholeBatch::row(const FeatureKey& key) {
  const std::size_t number = numbers_[&key - part_.features.keys.all().data()];
  return trailer(number, kHasRow) != 0 ? copy_of(number) : nullptr;
}

void WholeBatch::store() {
  for (std::size_t i = 0; i < owned_rows_.size(); ++i) {
    if (owned_rows_[i] != nullptr)
      copy_floats(copy_of(owned_numbers_[i]), row_floats_, owned_rows_[i]);
  }
}

void WholeBatch::lend(TableSet& borrower) {
  borrower.clear();
  for (std::size_t number = 0; number < distinct_.keys().size(); ++number) {
    const auto [key, occurrences, table] = distinct_.keys()[number];
    if (trailer(number, kHadRow) != 0) {
      borrower.restore(table, key, 1, 0, copy_of(number));
    } else if (const auto count = static_cast<std::int64_t>(trailer(number, kEarlierCount));
               count > 0) {
      borrower.restore(table, key, count, 0, nullptr);
    }
  }
}

void WholeBatch::take_back(const TableSet& borrower) {
  for (std::size_t i = 0; i < owned_rows_.size(); ++i) {
    const CountedKey& key = distinct_.keys()[owned_numbers_[i]];
    const float* row = borrower.find(key.table, key.key);
    if (row != nullptr && owned_rows_[i] != nullptr) copy_floats(row, row_floats_, owned_rows_[i]);
  }
}

void WholeBatch::number_keys() {
  const std::span<const FeatureKey> keys = part_.features.keys.all();
  distinct_.begin(keys.size());
  numbers_.clear();
  for (const FeatureKey& key : keys) {
    numbers_.push_back(distinct_.add(
        table_of_feature_.empty() ? CountedKey{key.key, key.occurrences, key.table}
                                  : CountedKey{key.key, 1, table_of_feature_[feature_of(key)]}));
  }
}

std::size_t WholeBatch::join(const ExampleBatch& own) {
  ParcelWriter parcel;
  parcel.put_all(own.examples);
  parcel.put_all(own.ids);
  parcel.put_all(own.features.keys.all());
  all_.reset(0);
  std::size_t first_own = 0;
  const std::vector<std::string> parts = team_.gather_all(parcel.bytes());
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    if (rank == team_.shard().rank) first_own = all_.examples.size();
    ParcelReader reader(parts[rank]);
    ExampleBatch part;
    reader.append_to(part.examples);
    reader.append_to(part.ids);
    part.features.keys.append(reader.take_all<std::vector<FeatureKey>>());
    all_.append(part, 0, part.examples.size());
  }
  return first_own;
}

}  // namespace freshet
