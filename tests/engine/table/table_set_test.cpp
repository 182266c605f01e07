#include "engine/table/table_set.h"

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "engine/table/batch_touch.h"
#include "engine/table/table_reader.h"

namespace freshet {
namespace {

using Name = std::pair<TableId, std::uint64_t>;

struct State {
  std::uint32_t count = 0;
  std::uint64_t version = 0;
  std::optional<float> last_value;  // The last float of its row, if it has one.

  bool operator==(const State&) const = default;
};
using States = std::map<Name, State>;

float initial_value(TableId table, std::uint64_t key) {
  return static_cast<float>(key % 1000 * 4 + table);
}

// Rows that lie in half a cache line, in a whole one, and in the pool.
class Tables : public ::testing::TestWithParam<std::size_t> {
 protected:
  std::unique_ptr<TableSet> make(const std::vector<TablePolicy>& policies) {
    return std::make_unique<TableSet>(policies, GetParam(),
                                      [](TableId table, std::uint64_t key, float* row) {
                                        std::fill_n(row, GetParam(), initial_value(table, key));
                                      });
  }

  static void begin_snapshot(TableSet& tables, States& states) {
    tables.begin_snapshot([&states](const Entry& entry, const float* row) {
      const State state{entry.count, stamp::version(entry.stamp),
                        row == nullptr ? std::nullopt : std::optional(row[GetParam() - 1])};
      EXPECT_TRUE(states.emplace(Name{stamp::table(entry.stamp), entry.key}, state).second);
    });
  }

  static std::optional<float> read(const TableSet& tables, TableId table, std::uint64_t key) {
    std::optional<float> value;
    TableReader(tables).look_up(
        std::array{FeatureKey{key, 1, table, 1}},
        [&](std::size_t, const float* row) { value = row[GetParam() - 1]; });
    return value;
  }
};
using ThreadedTables = Tables;

INSTANTIATE_TEST_SUITE_P(RowFloats, Tables, ::testing::Values(3, 11, 32));
INSTANTIATE_TEST_SUITE_P(RowFloats, ThreadedTables, ::testing::Values(3, 32));

TEST_P(Tables, AdmitTheOccurrenceThatMeetsTheFilter) {
  const auto tables = make({{.filter_freq = 3}});
  EXPECT_EQ(tables->touch({7, 1, 0, 2}), nullptr);
  EXPECT_EQ(read(*tables, 0, 7), std::nullopt);
  EXPECT_EQ(tables->counts(0).waiting, 1);
  EXPECT_NE(tables->touch({7, 1, 0, 1}), nullptr);
  EXPECT_EQ(read(*tables, 0, 7), initial_value(0, 7));
  EXPECT_EQ(tables->counts(0).waiting, 0);
}

TEST_P(Tables, ForgetAKeyAtTheStepThatItExpires) {
  const auto tables = make({{.filter_freq = 2, .steps_to_live = 5}});
  tables->touch({7, 1, 0, 2})[GetParam() - 1] = -1;
  tables->advance_to(5);
  EXPECT_EQ(read(*tables, 0, 7), -1);
  tables->advance_to(6);
  EXPECT_EQ(read(*tables, 0, 7), std::nullopt);
  EXPECT_EQ(tables->touch({7, 1, 0, 1}), nullptr);
  EXPECT_EQ(tables->touch({7, 1, 0, 1})[GetParam() - 1], initial_value(0, 7));
}

TEST_P(Tables, HoldEveryKeyValueApartInEachTable) {
  const auto tables = make({{}, {}});
  const std::array<std::uint64_t, 5> keys{0, 1, ~0ULL, ~0ULL - 1, 1ULL << 63};
  for (const std::uint64_t key : keys) tables->touch({key, 1, 1, 1});
  for (const std::uint64_t key : keys) {
    EXPECT_EQ(read(*tables, 0, key), std::nullopt);
    EXPECT_EQ(read(*tables, 1, key), initial_value(1, key));
  }
}

TEST_P(Tables, SaturateTheCount) {
  const auto tables = make({{}});
  tables->restore(0, std::array{7L}, std::array{5'000'000'000L}, std::array{0L},
                  std::vector<float>(GetParam()));
  tables->touch({7, 1, 0, 9});
  States states;
  begin_snapshot(*tables, states);
  tables->continue_snapshot(SIZE_MAX);
  EXPECT_EQ(states.at({0, 7}).count, UINT32_MAX);
}

// Through growth, shrinking, eviction and return, with snapshots under way.
TEST_P(Tables, AgreeWithAPlainMap) {
  const std::vector<TablePolicy> policies{{0, 0}, {3, 40}, {0, 25}, {2, 0}};
  const auto tables = make(policies);
  States expected;
  const auto live = [&] {
    States states = expected;
    std::erase_if(states, [&](const auto& item) {
      const std::uint64_t lifetime = policies[item.first.first].steps_to_live;
      return lifetime != 0 && tables->step() - item.second.version > lifetime;
    });
    return states;
  };

  std::mt19937_64 random(GetParam());
  States at_snapshot;
  States captured;
  int snapshots = 0;
  bool saving = false;
  for (std::uint64_t step = 0; step < 150; ++step) {
    tables->advance_to(step);
    std::map<Name, std::uint16_t> distinct;
    for (std::size_t i = step < 50 ? 3000 : 200; i > 0; --i) {
      const auto table = static_cast<TableId>(random() % 4);
      const std::uint64_t range = table == 1 || table == 2 ? 1 << 22 : 500;
      ++distinct[{table, (random() % 4 == 0 ? random() % 300 : random() % range) << 20}];
    }
    std::vector<FeatureKey> keys;
    std::vector<State*> admitted;
    for (const auto& [name, occurrences] : distinct) {
      keys.push_back({name.second, 1, name.first, occurrences});
      State& state = expected[name];
      const TablePolicy& policy = policies[name.first];
      if (policy.steps_to_live != 0 && step - state.version > policy.steps_to_live) state = {};
      state.count += occurrences;
      state.version = step;
      if (state.count < policy.filter_freq) continue;
      if (!state.last_value) state.last_value = initial_value(name.first, name.second);
      admitted.push_back(&state);
    }

    BatchTouch touch(*tables);
    for (const FeatureKey& key : keys) touch.add({key.key, key.occurrences, key.table});
    const std::span<float*> found = touch.finish(nullptr);
    std::vector<float*> rows(found.begin(), found.end());
    std::erase(rows, nullptr);
    ASSERT_EQ(rows.size(), admitted.size());
    for (std::size_t i = 0; i < admitted.size(); ++i) {
      ASSERT_EQ(rows[i][GetParam() - 1], admitted[i]->last_value);
      admitted[i]->last_value = rows[i][GetParam() - 1] = static_cast<float>(random() % 1000);
    }

    tables->sweep(random() % 20'000);
    if (!saving) {
      captured.clear();
      at_snapshot = live();
      begin_snapshot(*tables, captured);
    }
    saving = tables->continue_snapshot(random() % 15'000);
    if (saving) continue;
    ASSERT_TRUE(captured == at_snapshot);
    ++snapshots;
  }
  EXPECT_GE(snapshots, 4);
  EXPECT_FALSE(tables->sweep(SIZE_MAX));
  const KeyCounts counts = tables->total_counts();
  EXPECT_EQ(counts.admitted + counts.waiting, live().size());
}

TEST_P(ThreadedTables, ReadersSeeOnlyTheirOwnRowsAndNeverMissALiveKey) {
  constexpr std::uint64_t kLasting = 100;
  const auto tables = make({{}, {.filter_freq = 2, .steps_to_live = 30}});
  std::vector<FeatureKey> wanted;
  for (std::uint64_t key = 0; key < kLasting; ++key) {
    tables->touch(wanted.emplace_back(FeatureKey{key, 1, 0, 1}));
  }
  for (std::uint64_t key = 0; key < 150'000; key += 499) wanted.push_back({key, 1, 1, 1});

  std::atomic<int> faults = 0;
  const auto keep_reading = [&](const std::stop_token& stop) {
    TableReader reader(*tables);
    do {
      std::uint64_t lasting = 0;
      reader.look_up(wanted, [&](std::size_t i, const float* row) {
        if (load_shared(row[0]) != initial_value(wanted[i].table, wanted[i].key)) ++faults;
        if (i < kLasting) ++lasting;
      });
      if (lasting != kLasting) ++faults;
    } while (!stop.stop_requested());
  };
  {
    const std::jthread first(keep_reading);
    const std::jthread second(keep_reading);
    for (std::uint64_t i = 0; i < 250'000; ++i) {
      tables->touch({i % 150'000, 1, 1, 2});
      if (i % 2000 != 0) continue;
      tables->advance_to(i / 2000);
      tables->sweep(10'000);
    }
  }
  EXPECT_EQ(faults, 0);
}

}  // namespace
}  // namespace freshet
