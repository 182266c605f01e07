#include "freshet/embedding_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/support/hashing.h"
#include "engine/table/distinct_keys.h"
#include "engine/table/table_reader.h"
#include "job/table_checkpoint.h"
#include "optim/bag_terms.h"
#include "optim/checks.h"
#include "optim/initializer.h"
#include "optim/update_rule.h"

namespace freshet {
namespace {

using Keys = std::span<const std::int64_t>;

constexpr TableId kTable = 0;

FeatureKey one_occurrence(std::int64_t key) {
  return {.key = static_cast<std::uint64_t>(key), .value = 1, .table = kTable, .occurrences = 1};
}

const EmbeddingTableOptions& checked(const EmbeddingTableOptions& options) {
  if (options.name.empty()) throw ConfigError("name is empty");
  check_within("width", static_cast<double>(options.width), 1, kMaxEmbeddingWidth);
  check_optimizer(options.optimizer);
  check_initializer(options.initializer);
  return options;
}

ColumnLayout layout_of(const EmbeddingTableOptions& options) {
  ColumnLayout layout{options.name, options.width, {}};
  for (const std::string& slot : slot_names(options.optimizer)) {
    layout.slots.push_back({slot, options.width});
  }
  return layout;
}

// What a table shares with its readers.
struct SharedRows {
  explicit SharedRows(const EmbeddingTableOptions& given)
      : options(checked(given)),
        seed(combine_fingerprints(options.seed, fingerprint(options.name))),
        part{0, options.width, options.width},
        tables(std::array{TablePolicy{options.filter_freq, options.steps_to_live}},
               layout_of(options).floats(), [this](TableId, std::uint64_t key, float* row) {
                 write_initial_values(key, row);
                 initialize_slots(options.optimizer, row, part);
               }) {}

  void write_initial_values(std::uint64_t key, float* row) const {
    initial_values(options.initializer, seed, key, {row, part.width});
  }

  EmbeddingTableOptions options;  // Only for the thread that trains.
  std::uint64_t seed;
  RowPart part;
  TableSet tables;
};

// One thread's lookups.
class RowCopier {
 public:
  explicit RowCopier(std::shared_ptr<const SharedRows> shared)
      : shared_(std::move(shared)), reader_(shared_->tables, shared_->part.width) {}

  void look_up(Keys keys, std::span<float> output) {
    const std::size_t width = shared_->part.width;
    check_shape("output", output.size(), keys.size(), width);
    keys_.resize(keys.size());
    std::ranges::transform(keys, keys_.begin(), one_occurrence);
    missing_.clear();
    std::size_t next = 0;
    const auto miss_until = [&](std::size_t end) {
      for (; next < end; ++next) {
        missing_.push_back(next);
        std::fill_n(&output[next * width], width, 0.0F);
      }
    };
    reader_.look_up(keys_, [&](std::size_t at, const float* row) {
      miss_until(at);
      copy_shared(row, width, &output[next++ * width]);
    });
    miss_until(keys.size());
  }

  // The places of the keys that the last lookup found no row for.
  [[nodiscard]] std::span<const std::size_t> missing() const { return missing_; }

  void combine(const KeyBags& bags, std::span<float> output) {
    const BagTerms terms(bags, shared_->part.width);
    rows_.resize(terms.keys().size() * shared_->part.width);
    look_up(terms.keys(), rows_);
    terms.combine(rows_, output);
  }

 private:
  std::shared_ptr<const SharedRows> shared_;
  TableReader reader_;
  std::vector<FeatureKey> keys_;
  std::vector<std::size_t> missing_;
  std::vector<float> rows_;
};

}  // namespace

class EmbeddingReader::Impl : public RowCopier {
 public:
  using RowCopier::RowCopier;
};

class EmbeddingTable::Impl {
 public:
  explicit Impl(const EmbeddingTableOptions& options)
      : shared(std::make_shared<SharedRows>(options)) {}

  void look_up_for_training(Keys keys, std::span<float> output) {
    copier.look_up(keys, output);
    const std::uint32_t filter_freq = shared->options.filter_freq;
    const std::span<const std::size_t> missing = copier.missing();
    if (filter_freq > 1) {
      number(missing | std::views::transform([&](std::size_t at) { return keys[at]; }));
    }
    for (std::size_t i = 0; i < missing.size(); ++i) {
      const std::int64_t key = keys[missing[i]];
      if (filter_freq <= 1 ||
          std::uint64_t{tables.count(kTable, key)} + distinct_.keys()[numbers_[i]].count >=
              filter_freq) {
        shared->write_initial_values(key, &output[missing[i] * width]);
      }
    }
  }

  std::vector<float> rows_for_training(Keys keys) {
    std::vector<float> rows(keys.size() * width);
    look_up_for_training(keys, rows);
    return rows;
  }

  void apply_gradients(Keys keys, std::span<const float> gradients) {
    check_shape("gradients", gradients.size(), keys.size(), width);
    check_finite("gradients", gradients);
    number(keys);
    for (const CountedKey& key : distinct_.keys()) touch_.add(key);
    sum_by_row(touch_.finish(nullptr), gradients);
    const Optimizer& optimizer = shared->options.optimizer;
    UpdateRule(optimizer, ++updates, optimizer.learning_rate)
        .apply(rows_, shared->part, sums_.data(), 1);
    // Faster than keys can arrive, so that evicted ones never pile up.
    constexpr std::size_t kSweptSlotsPerKey = 4;
    tables.sweep(kSweptSlotsPerKey * keys.size());
  }

  const std::shared_ptr<SharedRows> shared;
  TableSet& tables = shared->tables;
  const std::size_t width = shared->part.width;
  RowCopier copier{shared};
  std::uint64_t updates = 0;

 private:
  template <class Range>
  void number(const Range& keys) {
    distinct_.begin(keys.size());
    numbers_.clear();
    for (const std::int64_t key : keys) {
      numbers_.push_back(distinct_.add({static_cast<std::uint64_t>(key), 1, kTable}));
    }
  }

  // `rows` are those of the distinct keys, and null for one that waits.
  void sum_by_row(std::span<float* const> rows, std::span<const float> gradients) {
    rows_.clear();
    sums_.clear();
    starts_.clear();
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      const std::uint32_t number = numbers_[i];
      const bool first = number == starts_.size();
      if (first) starts_.push_back(sums_.size());
      if (rows[number] == nullptr) continue;
      const auto gradient = gradients.subspan(i * width, width);
      if (first) {
        rows_.push_back(rows[number]);
        sums_.insert(sums_.end(), gradient.begin(), gradient.end());
      } else {
        for (std::size_t j = 0; j < width; ++j) sums_[starts_[number] + j] += gradient[j];
      }
    }
  }

  DistinctKeys distinct_;
  std::vector<std::uint32_t> numbers_;  // Of each key, among the distinct ones.
  BatchTouch touch_{tables};
  std::vector<std::size_t> starts_;  // Of each distinct key, in sums_.
  std::vector<float*> rows_;         // Those of the batch, each once.
  std::vector<float> sums_;          // Of their gradients.
};

EmbeddingReader::EmbeddingReader(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
EmbeddingReader::EmbeddingReader(EmbeddingReader&& other) noexcept = default;
EmbeddingReader& EmbeddingReader::operator=(EmbeddingReader&& other) noexcept = default;
EmbeddingReader::~EmbeddingReader() = default;

void EmbeddingReader::look_up(Keys keys, std::span<float> output) { impl_->look_up(keys, output); }

void EmbeddingReader::combine(const KeyBags& bags, std::span<float> output) {
  impl_->combine(bags, output);
}

EmbeddingTable::EmbeddingTable(const EmbeddingTableOptions& options)
    : impl_(std::make_unique<Impl>(options)) {}
EmbeddingTable::EmbeddingTable(EmbeddingTable&& other) noexcept = default;
EmbeddingTable& EmbeddingTable::operator=(EmbeddingTable&& other) noexcept = default;
EmbeddingTable::~EmbeddingTable() = default;

EmbeddingTable EmbeddingTable::restore(const EmbeddingTableOptions& options,
                                       const std::filesystem::path& dir) {
  EmbeddingTable table(options);
  table.impl_->updates = restore_table(table.impl_->tables, layout_of(options), dir);
  return table;
}

EmbeddingReader EmbeddingTable::reader() const {
  return EmbeddingReader(std::make_unique<EmbeddingReader::Impl>(impl_->shared));
}

void EmbeddingTable::look_up(Keys keys, std::span<float> output) {
  impl_->copier.look_up(keys, output);
}

void EmbeddingTable::combine(const KeyBags& bags, std::span<float> output) {
  impl_->copier.combine(bags, output);
}

void EmbeddingTable::look_up_for_training(Keys keys, std::span<float> output) {
  impl_->look_up_for_training(keys, output);
}

void EmbeddingTable::combine_for_training(const KeyBags& bags, std::span<float> output) {
  const BagTerms terms(bags, impl_->width);
  terms.combine(impl_->rows_for_training(terms.keys()), output);
}

KeyGradients EmbeddingTable::combine_gradients(const KeyBags& bags,
                                               std::span<const float> output_gradients) {
  const BagTerms terms(bags, impl_->width);
  return {{terms.keys().begin(), terms.keys().end()},
          terms.gradients(impl_->rows_for_training(terms.keys()), output_gradients)};
}

void EmbeddingTable::apply_gradients(Keys keys, std::span<const float> gradients) {
  impl_->apply_gradients(keys, gradients);
}

void EmbeddingTable::set_learning_rate(float rate) {
  Optimizer changed = impl_->shared->options.optimizer;
  changed.learning_rate = rate;
  check_optimizer(changed);
  impl_->shared->options.optimizer = changed;
}

void EmbeddingTable::advance_step(std::uint64_t steps) {
  if (steps > kMaxStep - step()) {
    throw ConfigError(fmt::format("{} more steps would pass the limit of {}", steps, kMaxStep));
  }
  impl_->tables.advance_to(step() + steps);
}

std::uint64_t EmbeddingTable::step() const { return impl_->tables.step(); }

EmbeddingTable::Size EmbeddingTable::size() {
  constexpr std::size_t kSlice = std::size_t{1} << 20;
  while (impl_->tables.sweep(kSlice)) {
  }
  const KeyCounts counts = impl_->tables.counts(kTable);
  return {counts.admitted, counts.waiting};
}

void EmbeddingTable::save(const std::filesystem::path& dir, std::size_t keep) {
  save_table(impl_->tables, layout_of(impl_->shared->options), impl_->updates, dir, keep);
}

}  // namespace freshet
