// The saves of a team, one at a time, on tables that are changed by hand.

#include <map>
#include <random>
#include <set>

#include "engine/table/bloom_filter.h"
#include "sinks/bundle/bundle_index.h"
#include "sinks/checkpoint/checkpoint.h"
#include "sinks/checkpoint/checkpoint_sink.h"
#include "tests/sinks/checkpoint/every_kind.h"
#include "tests/support/thread_team.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::uint64_t kKeys = 3000;
using Counts = std::map<std::uint64_t, std::uint32_t>;

// Every rank draws the same changes, and makes those of its own keys.
struct Rank {
  Rank(const Settings& settings, Team& team)
      : shard(team.shard()),
        dir(shard.leads() ? std::make_unique<ModelDir>(settings.model_dir) : nullptr),
        model(make_model(settings, &team)),
        sink(
            dir.get(), settings, *model, progress, [] {}, nullptr, &team) {}

  void change(std::size_t keys) {
    for (std::size_t i = 0; i < keys; ++i) {
      const std::uint64_t key = random() % kKeys;
      if (random() % 4 == 0) {
        counts.erase(key);
        if (shard.owns(key)) model->tables().erase(0, key);
      } else {
        ++counts[key];
        if (shard.owns(key)) model->tables().touch({key, 1, 0, 1});
      }
    }
  }

  SaveResult save() {
    sink.begin(/*full=*/false);
    return sink.finish();
  }

  Shard shard;
  std::unique_ptr<ModelDir> dir;
  std::unique_ptr<Model> model;
  Progress progress;
  CheckpointSink sink;
  std::mt19937_64 random{1};  // NOLINT(cert-msc51-cpp)
  Counts counts;              // Of all ranks.
};

class ShardsThreaded : public PushFixture {
 protected:
  void on_three_ranks(const std::function<void(Rank&, Team&)>& work) const {
    run_team(3, [&](Team& team) {
      Rank rank(settings_, team);
      work(rank, team);
    });
  }

  [[nodiscard]] Counts restored(const fs::path& prefix, std::size_t ranks) const {
    Counts counts;
    std::mutex mutex;
    run_team(ranks, [&](Team& team) {
      const auto model = make_model(settings_, &team);
      Checkpoint::open(prefix, team.shard()).restore(settings_, *model);
      const std::scoped_lock lock(mutex);
      for (std::uint64_t key = 0; key < kKeys; ++key) {
        if (const std::uint32_t count = model->tables().count(0, key)) counts[key] += count;
      }
    });
    return counts;
  }

  [[nodiscard]] std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& file : fs::directory_iterator(dir_ / model_)) {
      names.insert(file.path().filename());
    }
    return names;
  }

  Settings settings_ =
      load_settings(config(kDeltas).merge("train_config { keep_checkpoint_max: 1 }").layers());
};

TEST_F(ShardsThreaded, DeltasHoldTheChangesAndRemovalsOfAllRanks) {
  std::map<fs::path, Counts> saves;
  on_three_ranks([&](Rank& rank, Team& team) {
    rank.change(2 * kKeys);
    for (std::int64_t save = 0; save < 3; ++save) {
      const Counts counts = rank.counts;
      const Positions positions{{"own", {save + 10 * std::int64_t(rank.shard.rank), ""}}};
      rank.progress.positions = positions;
      rank.sink.begin(/*full=*/false);
      rank.change(100);  // These belong to the next save.
      std::optional<SaveResult> result;
      while (!result) {
        rank.sink.pump(64);
        result = rank.sink.take_result();
        ASSERT_EQ(team.any(result.has_value()), result.has_value());
      }
      EXPECT_EQ(result->failure, "");
      EXPECT_EQ(result->checkpoint.is_delta, save > 0);
      EXPECT_EQ(result->checkpoint.positions, positions);
      if (rank.shard.leads()) saves[result->checkpoint.prefix] = counts;
    }
  });
  ASSERT_EQ(saves.size(), 3);
  for (const auto& [prefix, counts] : saves) {
    for (const std::size_t ranks : {1, 2, 3, 6}) {
      EXPECT_EQ(restored(prefix, ranks), counts) << prefix << " on " << ranks;
    }
  }

  fs::remove(data_path(saves.rbegin()->first, 1, 3));
  EXPECT_EQ(Checkpoint::require_latest(dir_ / model_).deltas(), 1);
}

TEST_F(ShardsThreaded, PartsAreNumberedOnFromShardToShard) {
  constexpr std::uint64_t kMany = 200'000;
  on_three_ranks([&](Rank& rank, Team&) {
    for (std::uint64_t key = 0; key < kMany; ++key) {
      if (rank.shard.owns(key)) rank.model->tables().touch({key, 1, 0, 2});
    }
    rank.save();
  });
  const Checkpoint checkpoint = Checkpoint::require_latest(dir_ / model_);
  EXPECT_GT(checkpoint.manifest().tables.front().parts, 10);
  const auto model = make_model(settings_);
  checkpoint.restore(settings_, *model);
  EXPECT_EQ(model->tables().counts(0).admitted, kMany);
}

TEST_F(ShardsThreaded, AFullDiskOnOneRankFailsTheSaveOnAllAndLeavesNoFile) {
  for (const int failing : {0, 2}) {
    fs::remove_all(dir_ / model_);
    on_three_ranks([&](Rank& rank, Team&) {
      rank.change(kKeys);
      const fs::path delta = delta_prefix(rank.save().checkpoint.prefix, 1);
      if (std::cmp_equal(rank.shard.rank, failing)) {
        fs::create_symlink("/dev/full", data_path(delta, failing, 3) += kTemporarySuffix);
      }
      rank.change(100);
      EXPECT_THAT(rank.save().failure, AllOf(StartsWith(fmt::format("rank {} cannot", failing)),
                                             HasSubstr("No space left")));
    });
    EXPECT_THAT(files(), ElementsAre(".lock", "checkpoint", "model.ckpt-0.data-00000-of-00003",
                                     "model.ckpt-0.data-00001-of-00003",
                                     "model.ckpt-0.data-00002-of-00003", "model.ckpt-0.index"));
  }
}

TEST_F(ShardsThreaded, ARetryIsFullAndPrunesEveryShard) {
  Counts counts;
  on_three_ranks([&](Rank& rank, Team&) {
    rank.change(kKeys);
    const fs::path delta = delta_prefix(rank.save().checkpoint.prefix, 2);
    EXPECT_TRUE(rank.save().checkpoint.is_delta);
    if (rank.shard.rank == 1) {
      fs::create_symlink("/dev/full", data_path(delta, 1, 3) += kTemporarySuffix);
    }
    rank.change(100);
    EXPECT_NE(rank.save().failure, "");
    EXPECT_EQ(rank.save().failure, "");
    if (rank.shard.leads()) counts = rank.counts;
  });
  EXPECT_THAT(files(), ElementsAre(".lock", "checkpoint", "model.ckpt-1.data-00000-of-00003",
                                   "model.ckpt-1.data-00001-of-00003",
                                   "model.ckpt-1.data-00002-of-00003", "model.ckpt-1.index"));
  EXPECT_EQ(restored(dir_ / "model/model.ckpt-1", 2), counts);
}

TEST_F(ShardsThreaded, RanksThatDoNotShareTheDirectoryAreToldSo) {
  fs::create_directory(dir_ / "elsewhere");
  run_team(3, [&](Team& team) {
    Settings settings = settings_;
    if (team.shard().rank == 2) settings.model_dir = dir_ / "elsewhere";
    EXPECT_THAT(Rank(settings, team).save().failure,
                HasSubstr("rank 2 wrote it, and all ranks must share"));
  });
  EXPECT_THAT(files(), ElementsAre(".lock"));
  EXPECT_TRUE(fs::is_empty(dir_ / "elsewhere"));
}

TEST(MergedBloomFilters, AgeToTheLaterStep) {
  const TablePolicy policy{
      .filter_freq = 9, .steps_to_live = 19, .bloom_keys = 100, .bloom_false_positives = 1e-6F};
  BloomFilter merged(policy);
  // A generation is 10 steps. Each key is the step at which a rank saw it.
  for (const std::uint64_t key : {15, 25, 5}) {
    BloomFilter own(policy, 3);
    own.add(key, 4, key);
    std::vector<std::uint32_t> state;
    own.save(state);
    merged.restore(state);
  }
  EXPECT_EQ(merged.add(5, 0, 25), 0);
  EXPECT_EQ(BloomFilter(merged).add(15, 0, 25), 4);
  EXPECT_EQ(merged.add(15, 0, 30), 0);
  EXPECT_EQ(merged.add(25, 0, 30), 4);
}

}  // namespace
}  // namespace freshet::testing
