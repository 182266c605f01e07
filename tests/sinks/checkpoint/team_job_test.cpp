// Whole jobs that save on some ranks and resume on others.

#include "job/team_job.h"

#include <map>

#include "sinks/bundle/bundle_index.h"
#include "tests/sinks/checkpoint/every_kind.h"
#include "tests/support/thread_team.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

class TeamJobThreaded : public PushFixture {
 protected:
  using PushFixture::PushFixture;

  // Trains on to that row. Each run has a config of its own, so it saves even with nothing to read.
  Metrics train_on(std::size_t ranks, std::size_t end, const std::string& more = "") {
    const Config run =
        config(more)
            .merge(fmt::format("train_config {{ keep_checkpoint_max: {} }}", 10 + ++others_))
            .set_input(dir_.write("data.csv", to_csv(clicks_, 0, end)));
    Metrics metrics;
    run_team(ranks, [&](Team& team) {
      const bool leads = team.shard().leads();
      Job job = open_team_job(run, leads ? options(1) : JobOptions{.threads = 1},
                              ranks > 1 ? &team : nullptr);
      job.start();
      job.wait();
      if (leads) metrics = job.metrics();
    });
    return metrics;
  }

  [[nodiscard]] Checkpoint latest() const { return Checkpoint::require_latest(dir_ / model_); }

  // Of the keys that have rows.
  [[nodiscard]] std::map<std::pair<std::string, std::int64_t>, std::int64_t> counts() const {
    std::map<std::pair<std::string, std::int64_t>, std::int64_t> counts;
    const Checkpoint checkpoint = latest();
    for (const StoredTable& table : checkpoint.manifest().tables) {
      for (std::size_t part = 0; part < table.parts; ++part) {
        const EvKeys keys = checkpoint.read_part(table, part).admitted;
        for (std::size_t i = 0; i < keys.keys.size(); ++i) {
          counts[{table.name(), keys.keys[i]}] = keys.counts[i];
        }
      }
    }
    return counts;
  }

  void change(std::string_view from, std::string_view to) {
    config_text_.replace(config_text_.find(from), from.size(), to);
  }
  void set_bounds(std::string_view bounds) { change("filter_freq: 2 steps_to_live: 20", bounds); }

  static auto key_figures(const Metrics& metrics) {
    return std::tuple(metrics.keys, metrics.waiting_keys, metrics.evicted_keys,
                      metrics.displaced_keys);
  }
};

class TeamKindThreaded : public TeamJobThreaded, public ::testing::WithParamInterface<Kind> {
 protected:
  TeamKindThreaded() : TeamJobThreaded(GetParam()) {}
};

TEST_P(TeamKindThreaded, AnyNumberOfRanksRestoresTheSameModel) {
  const Metrics trained =
      train_on(3, 2000, "train_config { incr_save_config { sparse_save_steps: 1 } }");
  ASSERT_GT(trained.keys, 0);
  ASSERT_GT(trained.evicted_keys, 0);
  EXPECT_EQ(counts().size(), trained.keys);
  EXPECT_EQ(latest().bundle().shards(), 3);
  const std::string saved = bits();

  for (const std::size_t ranks : {2, 4, 1, 3}) {
    EXPECT_EQ(key_figures(train_on(ranks, 2000)), key_figures(trained)) << ranks;
    EXPECT_EQ(latest().bundle().shards(), ranks);
    EXPECT_TRUE(bits() == saved) << ranks;
  }
  EXPECT_EQ(train_on(2, 2500).examples, 2500);
}

INSTANTIATE_TEST_SUITE_P(, TeamKindThreaded, ::testing::ValuesIn(kKinds),
                         ::testing::PrintToStringParamName());

TEST_F(TeamJobThreaded, CountsDisplacedKeysOnce) {
  set_bounds("max_capacity: 30");
  const Metrics trained = train_on(3, 2000);
  ASSERT_GT(trained.displaced_keys, 0);
  EXPECT_LE(trained.tables.front().keys, 30);
  for (const std::size_t ranks : {2, 4, 1}) {
    EXPECT_EQ(key_figures(train_on(ranks, 2000)), key_figures(trained)) << ranks;
  }
  EXPECT_LE(train_on(2, 3000).tables.front().keys, 30);
}

TEST_F(TeamJobThreaded, LosesNoCountOfABloomFilter) {
  const std::string bloom = config_text_;
  set_bounds("filter_freq: 5");
  model_ = "exact";
  train_on(1, 1500);
  const auto expected = counts();

  config_text_ = bloom;
  set_bounds(
      "filter_freq: 5 bloom_filter { max_element_size: 5000 false_positive_probability: 1e-6 }");
  model_ = "bloom";
  for (std::size_t end = 0; const std::size_t ranks : {3, 2, 4, 4, 1, 3}) {
    train_on(ranks, end += 250);
  }
  EXPECT_EQ(counts(), expected);
}

TEST_F(TeamJobThreaded, EachRankTakesItsKeysFromAWarmStart) {
  const Metrics trained = train_on(3, 1000);
  const auto expected = counts();
  const std::string source = dir_ / std::exchange(model_, "warm");
  const Metrics warm = train_on(2, 0, "train_config { fine_tune_checkpoint: '" + source + "' }");
  EXPECT_EQ(counts(), expected);
  EXPECT_EQ(key_figures(warm), std::tuple(trained.keys, trained.waiting_keys, 0U, 0U));
}

TEST_F(TeamJobThreaded, PinsALaneOnEveryRank) {
  for (const std::size_t ranks : {1, 2}) {
    model_ = std::to_string(ranks);
    config_text_ = kLanes.config();
    train_on(3, 1000);
    config_text_ = kFtrl.config();
    change("l1_reg: 0.0625", "");
    change("0.125", "0.2");
    train_on(ranks, 1000);
  }
  EXPECT_THAT(log_, HasSubstr("is pinned"));
  EXPECT_TRUE(bits() == model_bits(dir_ / "1"));
}

TEST_F(TeamJobThreaded, GoesBackFromAMissingOrDamagedShard) {
  train_on(3, 1024);
  train_on(3, 2048);
  const std::string whole = bits();
  for (const bool missing : {true, false}) {
    const fs::path prefix = latest().prefix();
    const fs::path shard = data_path(prefix, 2, 3);
    if (missing) {
      fs::remove(shard);
    } else {
      std::string bytes = read_file(shard);
      bytes[bytes.size() / 2] ^= 1;
      dir_.write(model_ + "/" + shard.filename().string(), bytes);
    }
    log_.clear();
    train_on(3, 2048);
    EXPECT_THAT(log_, AllOf(HasSubstr(shard.string()), HasSubstr("after 1024 examples")));
    EXPECT_TRUE(fs::exists(data_path(prefix, 1, 3) += ".damaged"));
    EXPECT_TRUE(bits() == whole);
  }
}

}  // namespace
}  // namespace freshet::testing
