// Capacities, the memory limit, fading and the Bloom filter, on the tables alone.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "engine/table/batch_touch.h"
#include "engine/table/bloom_filter.h"
#include "engine/table/key_queue.h"
#include "engine/table/table_reader.h"
#include "freshet/error.h"
#include "optim/random.h"

namespace freshet {
namespace {

constexpr std::size_t kShortRow = 3;
constexpr std::size_t kPooledRow = 16;

using Policies = std::vector<TablePolicy>;
using Name = std::pair<TableId, std::uint64_t>;

struct State {
  std::int64_t count = 0;
  std::int64_t version = 0;
  std::optional<float> value;

  bool operator==(const State&) const = default;
};
using States = std::map<Name, State>;

// A row has one value, which starts as its key.
std::unique_ptr<TableSet> make(const Policies& policies, std::size_t floats,
                               std::uint64_t memory_limit = 0) {
  return std::make_unique<TableSet>(
      policies, std::vector(policies.size(), floats),
      [](TableId, std::uint64_t key, float* row) { row[0] = static_cast<float>(key); },
      SharedPolicy{memory_limit, [](TableId, const float* row) { return sum_of_squares(row, 1); }});
}

std::optional<float> read(const TableSet& tables, const Name& name) {
  std::optional<float> value;
  TableReader(tables).look_up(std::array{FeatureKey{name.second, 1, name.first, 1}},
                              [&](std::size_t, const float* row) { value = row[0]; });
  return value;
}

struct Scenario {
  const char* name;
  Policies policies;
  std::size_t floats;
  std::uint64_t memory_limit;
  std::uint64_t examples_per_step;
};

void PrintTo(const Scenario& scenario, std::ostream* out) { *out << scenario.name; }

// The rules as the manual gives them, with no sweep, queue or snapshot.
class Reference {
 public:
  explicit Reference(const Scenario& scenario) : scenario_(scenario) {}

  [[nodiscard]] bool expired(const States::value_type& item) const {
    const std::uint64_t lifetime = scenario_.policies[item.first.first].steps_to_live;
    return lifetime != 0 && step - item.second.version > lifetime;
  }

  void advance_to(std::uint64_t to) {
    step = to;
    drop_gone();
  }

  void drop_gone() {
    std::erase_if(states, [&](const auto& item) {
      const TablePolicy& policy = scenario_.policies[item.first.first];
      const std::optional<float> value = item.second.value;
      return expired(item) || (value && *value * *value / 2 < policy.l2_weight_threshold &&
                               step - item.second.version > policy.l2_idle_steps);
    });
  }

  State& touch(const Name& name) {
    State& state = states[name];
    state.version = static_cast<std::int64_t>(step);
    if (++state.count >= scenario_.policies[name.first].filter_freq && !state.value) {
      state.value = static_cast<float>(name.second);
    }
    return state;
  }

  void enforce_limits() {
    for (std::size_t table = 0; table < scenario_.policies.size(); ++table) {
      shrink(states.lower_bound({table, 0}), states.lower_bound({table + 1, 0}),
             scenario_.policies[table].max_capacity, 1, 0);
    }
    const bool pooled = scenario_.floats == kPooledRow;
    shrink(states.begin(), states.end(), scenario_.memory_limit / 4 * 3, pooled ? 37 : 48,
           pooled ? sizeof(float) * kPooledRow : 0);
  }

  States states;
  std::uint64_t step = 0;
  std::uint64_t displaced = 0;

 private:
  void shrink(States::iterator begin, States::iterator end, std::uint64_t most,
              std::uint64_t key_cost, std::uint64_t row_cost) {
    if (most == 0) return;
    const auto cost = [&](const State& state) { return key_cost + (state.value ? row_cost : 0); };
    std::uint64_t used = 0;
    for (auto at = begin; at != end; ++at) used += cost(at->second);
    if (used <= most) return;
    std::vector<KeyRank> ranks;
    for (auto at = begin; at != end; ++at) {
      const auto [table, key] = at->first;
      ranks.push_back({static_cast<std::uint64_t>(at->second.version),
                       static_cast<std::uint32_t>(at->second.count),
                       static_cast<std::uint16_t>(Random(key, table)()), table, key});
    }
    std::sort(ranks.begin(), ranks.end());
    for (auto rank = ranks.begin(); used > most; ++rank, ++displaced) {
      used -= cost(states.extract({rank->table, rank->key}).mapped());
    }
  }

  const Scenario& scenario_;
};

// Keeps a chain of checkpoints, as the one state that they add up to.
class BoundedTables : public ::testing::TestWithParam<Scenario> {
 protected:
  void open() {
    tables_ = make(GetParam().policies, GetParam().floats, GetParam().memory_limit);
    tables_->list_removals();
  }

  void learn_example() {
    std::map<Name, State*> touched;
    for (int i = 0; i < 24; ++i) {
      const Name name{random_.below(GetParam().policies.size()),
                      random_.below(random_.below(2) == 0 ? 150 : 3000)};
      if (!touched.contains(name)) touched[name] = &reference_.touch(name);
    }
    std::vector<FeatureKey> keys;
    keys.reserve(touched.size());
    for (const auto& [name, state] : touched) keys.push_back({name.second, 1, name.first, 1});
    BatchTouch touch(*tables_);
    for (const FeatureKey& key : keys) touch.add({key.key, key.occurrences, key.table});
    const std::span<float*> found = touch.finish(nullptr);
    std::vector<float*> rows(found.begin(), found.end());
    auto row = rows.begin();
    for (const auto& [name, state] : touched) {
      ASSERT_EQ(*row != nullptr ? std::optional(**row) : std::nullopt, state->value);
      if (*row != nullptr) state->value = ** row = static_cast<float>(random_.below(4));
      ++row;
    }
    tables_->enforce_limits();
    reference_.enforce_limits();
  }

  // The key may have been idle for long, and so fade at once.
  void shrink_a_row() {
    const Name name{random_.below(GetParam().policies.size()), random_.below(300)};
    const auto found = reference_.states.find(name);
    const auto expected = found != reference_.states.end() ? found->second.value : std::nullopt;
    ASSERT_EQ(read(*tables_, name), expected);
    float* row = tables_->edit(name.first, name.second);
    ASSERT_EQ(row != nullptr, expected.has_value());
    if (row == nullptr) return;
    found->second.value = row[0] = 0;
    tables_->note_shrunk(name.first, name.second);
    reference_.drop_gone();
  }

  void begin_save() {
    const bool whole = random_.below(5) == 0;
    if (whole) saved_.clear();
    for (const auto [table, key] : tables_->take_removals()) saved_.erase({table, key});
    std::erase_if(saved_, [&](const auto& item) { return reference_.expired(item); });
    tables_->begin_snapshot(
        [this](const Entry& entry, const float* row) {
          const Name name{stamp::table(entry.stamp), entry.key};
          saved_[name] = {entry.count, static_cast<std::int64_t>(stamp::version(entry.stamp)),
                          row != nullptr ? std::optional(row[0]) : std::nullopt};
          if (entry.count == 0) saved_.erase(name);
        },
        whole ? TableSet::Extent::kAll : TableSet::Extent::kChanged);
    at_save_ = reference_.states;
  }

  void end_save() {
    tables_->continue_snapshot(SIZE_MAX);
    ASSERT_TRUE(saved_ == at_save_);
  }

  void restart() {
    end_save();
    begin_save();
    end_save();
    const auto before = std::move(tables_);
    open();
    tables_->advance_to(before->step());
    for (const auto& [name, state] : saved_) {
      tables_->restore(name.first, std::array{static_cast<std::int64_t>(name.second)},
                       std::array{state.count}, std::array{state.version},
                       std::vector(state.value ? GetParam().floats : 0, state.value.value_or(0)));
    }
    for (std::size_t table = 0; table < GetParam().policies.size(); ++table) {
      tables_->restore_filter_state(table, before->filter_state(table));
    }
  }

  std::unique_ptr<TableSet> tables_;
  Reference reference_{GetParam()};
  Random random_{1};
  States saved_;
  States at_save_;
};

constexpr TablePolicy kFading{
    .filter_freq = 2, .steps_to_live = 40, .l2_weight_threshold = 1, .l2_idle_steps = 4};
constexpr TablePolicy kFadingCapped{
    .max_capacity = 200, .l2_weight_threshold = 1, .l2_idle_steps = 6};

INSTANTIATE_TEST_SUITE_P(
    Scenarios, BoundedTables,
    ::testing::Values(
        Scenario{
            "Capacities",
            {{.filter_freq = 2, .steps_to_live = 12, .max_capacity = 300}, {.max_capacity = 5}},
            kShortRow,
            0,
            3},
        Scenario{
            "OneStep", {{.init_capacity = 50'000, .max_capacity = 400}}, kShortRow, 0, 1'000'000},
        Scenario{"Lifetimes",
                 {{.steps_to_live = 3}, {.filter_freq = 2, .steps_to_live = 30}, {}},
                 kPooledRow,
                 40'000,
                 3},
        Scenario{"Fading", {kFading, {}}, kShortRow, 0, 3},
        Scenario{"FadingUnderCapacity", {kFadingCapped, {.steps_to_live = 2}}, kShortRow, 0, 2},
        Scenario{
            "Everything", {kFading, kFadingCapped, {.steps_to_live = 5}}, kPooledRow, 50'000, 3}),
    ::testing::PrintToStringParamName());

TEST_P(BoundedTables, AgreeWithAPlainMapThroughSweepsSavesAndRestarts) {
  open();
  for (int example = 0; example < 300 && !HasFatalFailure(); ++example) {
    if (random_.below(GetParam().examples_per_step) == 0)
      reference_.advance_to(reference_.step + 1);
    tables_->advance_to(reference_.step);
    learn_example();
    shrink_a_row();
    ASSERT_EQ(tables_->keys_displaced(), reference_.displaced);
    if (random_.below(20) == 0) tables_->sweep(random_.below(40'000));
    if (random_.below(100) == 0) restart();
    if (tables_->continue_snapshot(random_.below(5000))) continue;
    end_save();
    begin_save();
  }
  restart();
  const KeyCounts counts = tables_->total_counts();
  EXPECT_EQ(counts.admitted + counts.waiting, reference_.states.size());
}

TEST(Capacity, ThatIsLoweredKeepsTheFreshestKeys) {
  const auto tables = make({{.max_capacity = 100}}, kShortRow);
  tables->advance_to(3000);
  for (std::int64_t key = 0; key < 3000; ++key) {
    tables->restore(0, std::array{key}, std::array{1L}, std::array{key},
                    std::vector<float>(kShortRow));
  }
  tables->enforce_limits();
  EXPECT_EQ(tables->keys_displaced(), 2900);
  for (std::uint64_t key = 2900; key < 3000; ++key) EXPECT_NE(tables->find(0, key), nullptr);
}

TEST(MemoryLimit, MustLeaveRoomForKeys) {
  const Policies policies{
      {.filter_freq = 2, .bloom_keys = 1'000'000, .bloom_false_positives = 0.01F}};
  EXPECT_THROW(make(policies, kShortRow, 1 << 20), ConfigError);
  EXPECT_THROW(make({{.init_capacity = 1'000'000}}, kShortRow, 1 << 20), ConfigError);
}

// The system may give the address of a row to another mapping.
bool still_holds(float* address, float value) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  std::byte* start =
      reinterpret_cast<std::byte*>(address) - reinterpret_cast<std::uintptr_t>(address) % page;
  unsigned char resident = 0;
  return mincore(start, page, &resident) == 0 && resident % 2 == 1 && *address == value;
}

TEST(ThreadedPooledRows, LeaveTheirMemoryWhenFewAreLeft) {
  constexpr std::uint64_t kKeys = 200'000;
  const auto tables = make({{.steps_to_live = 1}}, kPooledRow);
  tables->reserve(kKeys);
  for (std::uint64_t key = 0; key < kKeys; ++key) tables->touch({key, 1, 0, 1});
  tables->advance_to(1);
  std::vector<FeatureKey> lasting;
  float* last_row = nullptr;
  for (std::uint64_t key = 0; key < kKeys; key += 1000) {
    last_row = tables->touch(lasting.emplace_back(FeatureKey{key, 1, 0, 1}));
  }
  tables->advance_to(2);
  const auto last_value = static_cast<float>(lasting.back().key);
  EXPECT_TRUE(still_holds(last_row, last_value));
  {
    const std::jthread reading([&](const std::stop_token& stop) {
      TableReader reader(*tables);
      do {
        std::size_t right = 0;
        reader.look_up(lasting, [&](std::size_t i, const float* row) {
          if (load_shared(row[0]) == static_cast<float>(lasting[i].key)) ++right;
        });
        ASSERT_EQ(right, lasting.size());
      } while (!stop.stop_requested());
    });
    while (tables->sweep(50'000)) {
    }
  }
  tables->sweep(SIZE_MAX);
  EXPECT_FALSE(still_holds(last_row, last_value));
  for (const FeatureKey& key : lasting) EXPECT_EQ(read(*tables, {0, key.key}), key.key);
}

TEST(ThreadedEvictions, ShowReadersOnlyTheirOwnRows) {
  for (const std::size_t floats : {kShortRow, kPooledRow}) {
    const auto tables =
        make({{.max_capacity = 500, .l2_weight_threshold = 1e5F, .l2_idle_steps = 1}}, floats);
    const FeatureKey hot{5000, 1, 0, 1};
    tables->touch(hot);
    std::vector<FeatureKey> wanted{hot};
    for (std::uint64_t key = 0; key < 2000; key += 7) wanted.push_back({key, 1, 0, 1});
    const std::jthread reading([&](const std::stop_token& stop) {
      TableReader reader(*tables);
      do {
        bool found_hot = false;
        reader.look_up(wanted, [&](std::size_t i, const float* row) {
          ASSERT_EQ(load_shared(row[0]), wanted[i].key);
          found_hot = found_hot || i == 0;
        });
        ASSERT_TRUE(found_hot);
      } while (!stop.stop_requested());
    });
    for (std::uint64_t i = 0; i < 6000; ++i) {
      tables->advance_to(i / 300);
      tables->touch(hot);
      tables->touch({i % 2000, 1, 0, 1});
      tables->enforce_limits();
      if (i % 100 == 0) tables->sweep(1000);
    }
    EXPECT_GT(tables->keys_displaced(), 3000);
  }
}

constexpr TablePolicy kBloom{
    .filter_freq = 3, .steps_to_live = 10, .bloom_keys = 2000, .bloom_false_positives = 0.01F};

TEST(Bloom, AdmitsOnTimeWithoutWaitingEntries) {
  for (const std::uint32_t threshold : {2, 3, 5, 17, 300}) {
    TablePolicy policy = kBloom;
    policy.filter_freq = threshold;
    const auto tables = make({policy}, kShortRow);
    for (std::uint32_t seen = 1; seen <= threshold + 1; ++seen) {
      tables->advance_to(std::uint64_t{5} * seen);
      for (std::uint64_t key = 0; key < 10; ++key) {
        ASSERT_EQ(tables->touch({key, 1, 0, 1}) != nullptr, seen >= threshold);
      }
      ASSERT_EQ(tables->counts(0).waiting, 0);
    }
    EXPECT_EQ(tables->count(0, 7), threshold + 1);
  }
}

TEST(Bloom, LetsAnExpiredKeyStartClean) {
  for (std::uint64_t start = 0; start < 10; ++start) {
    const auto tables = make({kBloom}, kShortRow);
    tables->advance_to(start);
    EXPECT_EQ(tables->touch({7, 1, 0, 2}), nullptr);
    EXPECT_NE(tables->touch({7, 1, 0, 1}), nullptr);
    tables->advance_to(start + 11);
    EXPECT_EQ(tables->touch({7, 1, 0, 2}), nullptr);
  }
}

TEST(Bloom, KeepsItsErrorRateOnAnEndlessStream) {
  constexpr std::uint64_t kKeys = 60'000;
  BloomFilter filter(kBloom);
  double errors = 0;
  for (std::uint64_t key = 0; key < kKeys; ++key) {
    if (filter.add(key, 1, 0) > 1) ++errors;
  }
  RecordProperty("false_positive_rate", std::to_string(errors / kKeys));
  EXPECT_LT(errors / kKeys, 0.01);
  EXPECT_GT(errors / kKeys, 0.003);  // Or it is larger than it need be.
}

TEST(Bloom, GoesOnAfterARestartUnlessItsSizeChanges) {
  BloomFilter whole(kBloom);
  BloomFilter resumed(kBloom);
  Random random(1);
  for (std::uint64_t i = 0; i < 10'000; ++i) {
    const std::uint64_t key = random.below(20'000);
    ASSERT_EQ(resumed.add(key, 1, i / 700), whole.add(key, 1, i / 700));
    if (random.below(500) != 0) continue;
    std::vector<std::uint32_t> state;
    resumed.save(state);
    resumed = BloomFilter(kBloom);
    resumed.restore(state);
  }

  const auto before = make({kBloom}, kShortRow);
  before->touch({7, 1, 0, 2});
  for (const std::uint64_t keys : {2000, 2001}) {
    TablePolicy policy = kBloom;
    policy.bloom_keys = keys;
    const auto after = make({policy}, kShortRow);
    after->restore_filter_state(0, before->filter_state(0));
    EXPECT_EQ(after->touch({7, 1, 0, 1}) != nullptr, keys == kBloom.bloom_keys);
  }
}

}  // namespace
}  // namespace freshet
