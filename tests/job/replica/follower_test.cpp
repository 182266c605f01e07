#include <atomic>
#include <cmath>
#include <thread>

#include "sinks/checkpoint/checkpoint.h"
#include "sinks/deltas/piece.h"
#include "sources/kafka/embedded_cluster.h"
#include "tests/job/replica/following.h"
#include "tests/sinks/checkpoint/every_kind.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

constexpr const char* kToDirectory = "train_config { incr_save_config { fs {} } }";
constexpr Kind kScattered{"scattered", R"(model_class: "WideAndDeep"
    wide_and_deep { wide_output_dim: 1 dnn { hidden_units: 4 } }
    feature_groups { group_name: "wide" wide_deep: WIDE feature_names: "user" }
    feature_groups { group_name: "deep" feature_names: ["user", "spread"] } }
    feature_config { features { input_names: "tags" feature_name: "spread"
      feature_type: TagFeature embedding_dim: 4 scattered { size: 64 } })",
                          kNetwork.optimizer};

class FollowerTest : public PushFixture {
 protected:
  using PushFixture::PushFixture;

  Follower follow(FollowerOptions options = {}) {
    return Follower::open(dir_ / model_, std::move(options));
  }

  // Saves at `end`, and checks that the follower comes to predict what the job does.
  void expect_in_step(Job& job, const Follower& follower, std::int64_t end) {
    save_at(job, {end});
    ASSERT_TRUE(reaches(follower, end));
    ASSERT_EQ(predictions(follower.predictor(), clicks_), predictions(job.predictor(), clicks_))
        << "after " << end;
  }

  [[nodiscard]] fs::path published() const { return dir_.path() / model_ / "incr_save"; }

  // Waits for the file that leads to the newest save.
  [[nodiscard]] fs::path newest_delta() const {
    const SaveMark save = Checkpoint::require_latest(dir_ / model_).manifest().mark;
    fs::path path = published() / fmt::format("{:016x}-{}.freshet-delta", save.run, save.number);
    EXPECT_TRUE(eventually([&] { return fs::exists(path); }));
    return path;
  }

  // For a follower that gets only what the test passes on.
  FollowerOptions through_relay() {
    fs::create_directory(dir_ / "relay");
    return {
        .overrides = {incr_save("fs { relative: false incr_save_dir: '" + dir_ / "relay" + "' }")}};
  }
  void relay(const fs::path& delta, const std::string& content) {
    fs::rename(dir_.write("passing", content), dir_.path() / "relay" / delta.filename());
  }
  void relay(const fs::path& delta) { relay(delta, read_file(delta)); }

  void relay_heartbeat_of(std::uint64_t number) {
    const fs::path path = published() / "heartbeat";
    ASSERT_TRUE(eventually([&] { return decode_piece(read_file(path)).save.number == number; }));
    relay(path);
  }
};

class FollowerKinds : public FollowerTest, public ::testing::WithParamInterface<Kind> {
 protected:
  FollowerKinds() : FollowerTest(GetParam()) {}

  void expect_exact_in_place(const std::string& more) {
    Job job = start(kToDirectory + more);
    save_at(job, {100});
    const Follower follower = follow();
    for (const std::int64_t end : {150, 400, 401, 900, 1500, 1700, 1750, 3300, 3400, 3600}) {
      ASSERT_NO_FATAL_FAILURE(expect_in_step(job, follower, end));
    }
    const std::vector<float> before = predictions(follower.predictor(), clicks_);
    push_until(job, 4000);
    job.stop();
    ASSERT_TRUE(reaches(follower, 4000));
    EXPECT_EQ(predictions(follower.predictor(), clicks_), predictions(job.predictor(), clicks_));
    EXPECT_NE(predictions(follower.predictor(), clicks_), before);

    EXPECT_GT(job.metrics().evicted_keys, 0);
    EXPECT_GT(std::ranges::count(sink_->saves, false, &CheckpointInfo::is_delta), 2);
    EXPECT_GT(std::ranges::count(sink_->saves, true, &CheckpointInfo::is_delta), 2);
    const Metrics metrics = follower.metrics();
    EXPECT_EQ(metrics.checkpoints, 1) << "a full save must not make it load again";
    EXPECT_EQ(metrics.step, job.metrics().step);
    EXPECT_GT(metrics.evicted_keys, 0);
    EXPECT_EQ(metrics.health, "");
    EXPECT_TRUE(metrics.ready);
  }
};

TEST_P(FollowerKinds, PredictsExactlyAsKeysExpire) { expect_exact_in_place(""); }

TEST_P(FollowerKinds, PredictsExactlyAsKeysAreDisplaced) {
  expect_exact_in_place(
      "model_config { ev_params { max_capacity: 40 bloom_filter { max_element_size: 2000 } } }");
}

TEST_P(FollowerKinds, PredictsExactlyAsKeysFade) {
  expect_exact_in_place(
      "model_config { ev_params { steps_to_live: 0 l2_weight_threshold: 0.05 l2_idle_steps: 1 } }");
}

TEST_P(FollowerKinds, PredictsExactlyWithLargeValuesAndCounts) {
  for (std::size_t i = 0; i < clicks_.size(); ++i) clicks_[i].price *= static_cast<double>(i) / 99;
  expect_exact_in_place("model_config { loss_type: POISSON_LOSS }");
}

class FollowerThreaded : public FollowerKinds {};

TEST_P(FollowerThreaded, PredictorsGoOnThroughDeltasAndLoads) {
  const Follower follower = follow();
  std::atomic<std::uint64_t> asked = 0;
  std::atomic<std::uint64_t> faults = 0;
  const auto predict = [&](const std::stop_token& stop) {
    Predictor predictor = follower.predictor();
    while (!stop.stop_requested()) {
      const bool has_model = follower.metrics().checkpoints > 0;
      const float prediction = predictor.predict(clicks_[asked++ % clicks_.size()].csv());
      if (has_model && (std::isnan(prediction) || prediction < 0 || prediction > 1)) ++faults;
    }
  };
  const std::array threads{std::jthread(predict), std::jthread(predict)};
  for (int run = 0; run < 3; ++run) {
    Job job = start(std::string(kToDirectory) + "model_config { ev_params { max_capacity: 90 } }");
    for (int save = 0; save < 4; ++save) {
      save_at(job, {pushed_ + 300});
      ASSERT_TRUE(reaches(follower, pushed_));
    }
    EXPECT_EQ(predictions(follower.predictor(), clicks_), predictions(job.predictor(), clicks_));
  }
  EXPECT_GE(follower.metrics().checkpoints, 3);
  EXPECT_GT(asked, 0);
  EXPECT_EQ(faults, 0);
}

INSTANTIATE_TEST_SUITE_P(, FollowerKinds,
                         ::testing::Values(kLanes, kFtrl, kSdca, kNetwork, kScattered),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, FollowerThreaded,
                         ::testing::Values(kLanes, kFtrl, kSdca, kNetwork, kScattered),
                         ::testing::PrintToStringParamName());

TEST_F(FollowerTest, ADeltaHoldsOneWeightForEachChangedKeyAndNothingElse) {
  Job job = start(kToDirectory);
  save_at(job, {500});
  const auto size_after = [&](const std::string& record) {
    job.push(record);
    job.push(record);
    job.checkpoint();
    return fs::file_size(newest_delta());
  };
  const std::uintmax_t with_one = size_after("1,1600000500,,a,0,1");
  EXPECT_LT(with_one, 200);
  EXPECT_EQ(size_after("1,1600000500,,a|b|c,0,1") - with_one, 2 * 20);
}

TEST_F(FollowerTest, WaitsForTheFirstCheckpointAndWritesNothing) {
  const Follower follower = follow();
  Predictor predictor = follower.predictor();
  EXPECT_TRUE(std::isnan(predictor.predict(clicks_[0].csv())));
  EXPECT_THAT(std::string(predictor.rejection()), HasSubstr("no model yet"));
  EXPECT_FALSE(follower.metrics().ready);
  EXPECT_THAT(follower.metrics().health, HasSubstr("no checkpoint"));
  EXPECT_FALSE(fs::exists(dir_ / model_));

  Job job = start(kToDirectory);
  expect_in_step(job, follower, 300);
  EXPECT_EQ(predictor.predict(clicks_[0].csv()), job.predictor().predict(clicks_[0].csv()));
  EXPECT_TRUE(follower.metrics().ready);
}

TEST_F(FollowerTest, FollowsCheckpointsWhereNothingIsPublished) {
  Job job = start();
  save_at(job, {1000});
  const Follower follower = follow();
  for (const std::int64_t end : {1100, 3000, 3100}) expect_in_step(job, follower, end);
  EXPECT_EQ(follower.metrics().checkpoints, 4);
  EXPECT_EQ(follower.metrics().health, "");
}

TEST_F(FollowerTest, TakesANewHeaderFromADelta) {
  const std::string more = std::string(kToDirectory) +
                           "data_config { with_header: true batch_size: 1 } train_config { "
                           "incr_save_config { sparse_save_steps: 1 } }";
  dir_.write("1.csv", "label,time,user,tags,price,weight\n" + to_csv(clicks_, 0, 200));
  class Gate : public Sink {
   public:
    std::function<void()> on_save;
    void on_checkpoint(const CheckpointInfo& /*checkpoint*/) override { on_save(); }
  };
  std::optional<Follower> follower;
  const auto gate = std::make_shared<Gate>();
  gate->on_save = [&] {
    if (!follower) follower = follow();
  };
  std::string swapped = "user,time,label,tags,price,weight\n";
  for (int i = 0; i < 20; ++i) swapped += "u1,1600000200,1,t1,1,1\n";
  dir_.write("2.csv", swapped);
  Job job = Job::open(config(kDeltas).merge(more).set_input(dir_ / "?.csv"), {.sinks = {gate}});
  job.start();
  job.wait();
  ASSERT_TRUE(follower && reaches(*follower, 220));
  const std::string record = "u1,1600000200,,t1,1,1";
  EXPECT_EQ(follower->predictor().predict(record), job.predictor().predict(record));
  EXPECT_EQ(follower->metrics().checkpoints, 1);
}

TEST_F(FollowerTest, LoadsTheCheckpointAfterAGap) {
  Job job = start(kToDirectory);
  save_at(job, {500});
  const Follower follower = follow(through_relay());
  save_at(job, {600, 700});
  relay(newest_delta());
  relay_heartbeat_of(3);
  expect_in_step(job, follower, 700);

  save_at(job, {800});
  relay(newest_delta());
  expect_in_step(job, follower, 800);
  EXPECT_EQ(follower.metrics().checkpoints, 2);
  EXPECT_EQ(follower.metrics().health, "");
}

TEST_F(FollowerTest, LoadsTheCheckpointAfterADamagedDelta) {
  Job job = start(kToDirectory);
  save_at(job, {500});
  const Follower follower = follow(through_relay());
  save_at(job, {600});
  std::string bytes = read_file(newest_delta());
  bytes.back() ^= 1;
  relay(newest_delta(), bytes);
  expect_in_step(job, follower, 600);
  EXPECT_EQ(follower.metrics().checkpoints, 2);
}

TEST_F(FollowerTest, ReportsAGapThatItsCopyOfModelDirCannotMendYet) {
  Job job = start(kToDirectory);
  save_at(job, {500});
  copy_model("copy");
  const Follower follower = Follower::open(dir_ / "copy", through_relay());
  save_at(job, {600});
  relay_heartbeat_of(2);
  EXPECT_TRUE(comes_to_report(follower, "a delta is missing"));

  copy_model("later");
  save_at(job, {700});
  relay(newest_delta());
  fs::rename(dir_ / "copy", dir_ / "earlier");
  fs::rename(dir_ / "later", dir_ / "copy");
  expect_in_step(job, follower, 700);
  EXPECT_TRUE(comes_to_report(follower, ""));
}

TEST_F(FollowerTest, FollowsARestartWithAnotherFeatureAndAnotherChannel) {
  const Follower follower = follow();
  {
    Job job = start(incr_save("sparse_save_secs: 0.25 fs {}"));
    expect_in_step(job, follower, 500);
  }
  Job job = start(incr_save("fs { incr_save_dir: 'elsewhere' }") + R"(feature_config {
      features { input_names: "user" feature_name: "bucket" hash_bucket_size: 7 } })");
  expect_in_step(job, follower, 900);
  const std::uint64_t loads = follower.metrics().checkpoints;
  expect_in_step(job, follower, 1000);
  EXPECT_EQ(follower.metrics().checkpoints, loads);
}

TEST_F(FollowerTest, GoesBackWithATrainerThatHasLostSaves) {
  std::optional<Follower> opened;
  {
    Job job = start(kToDirectory);
    save_at(job, {500});
    const Follower& follower = opened.emplace(follow());
    // With links, not even the files' times will tell that anything has happened.
    fs::create_directory(dir_ / "kept");
    for (const auto& file : fs::directory_iterator(dir_ / model_)) {
      if (file.is_regular_file()) {
        fs::create_hard_link(file, dir_.path() / "kept" / file.path().filename());
      }
    }
    expect_in_step(job, follower, 900);
  }
  fs::remove_all(dir_ / model_);
  fs::rename(dir_ / "kept", dir_ / model_);
  Job job = start(kToDirectory);
  const Follower& follower = *opened;
  ASSERT_TRUE(reaches(follower, 500));
  EXPECT_EQ(predictions(follower.predictor(), clicks_), predictions(job.predictor(), clicks_));
  expect_in_step(job, follower, 600);
}

TEST_F(FollowerTest, ASaveThatFailsIsNotPublished) {
  Job job = start(kToDirectory);
  save_at(job, {500});
  const Follower follower = follow();
  const fs::path obstacle = sink_->saves.back().prefix + ".delta-1.index";
  fs::create_directories(obstacle / "full");
  push_until(job, 600);
  EXPECT_THROW(job.checkpoint(), Error);
  fs::remove_all(obstacle);
  expect_in_step(job, follower, 700);
  job.stop();
  for (const auto& entry : fs::directory_iterator(published())) {
    EXPECT_THAT(entry.path().string(), Not(::testing::EndsWith("-2.freshet-delta")));
  }
  EXPECT_EQ(follower.metrics().checkpoints, 2);
}

TEST_F(FollowerTest, TellsAnIdleTrainerFromADeadOne) {
  const std::string beating = incr_save("sparse_save_secs: 0.25 fs {}");
  Job job = start(beating);
  save_at(job, {100});
  const Follower follower = follow({.max_staleness = 1s});
  std::this_thread::sleep_for(1200ms);
  EXPECT_TRUE(eventually([&] { return follower.metrics().ready; }));

  job.stop();
  EXPECT_TRUE(comes_to_report(follower, "stale"));
  EXPECT_FALSE(follower.metrics().ready);
  EXPECT_GT(follower.metrics().checkpoint_age_secs, 1);
  EXPECT_FALSE(follow({.max_staleness = 1s}).metrics().ready);

  job = start(beating);
  EXPECT_TRUE(comes_to_report(follower, ""));
  EXPECT_TRUE(follower.metrics().ready);
}

TEST_F(FollowerTest, TheDirectoryKeepsAHundredDeltasAndOtherFiles) {
  fs::create_directories(published());
  dir_.write("model/incr_save/notes", "");
  dir_.write("model/incr_save/0000000000000001-7.freshet-delta", "");
  Job job = start(kToDirectory);
  save_at(job, {1});
  while (pushed_ < 105) {
    save_at(job, {pushed_ + 1});
    if (pushed_ % 8 == 0) std::ignore = newest_delta();
  }
  job.stop();
  EXPECT_EQ(std::distance(fs::directory_iterator(published()), {}), 100 + 2);
  EXPECT_TRUE(fs::exists(published() / "notes"));
}

TEST_F(FollowerTest, ADirectoryThatCannotBeWrittenStopsNeitherTrainerNorFollower) {
  const std::string file = dir_.write("file", "");
  Job job = start(
      incr_save("sparse_save_secs: 0.25 fs { relative: false incr_save_dir: '" + file + "/d' }"));
  const Follower follower = follow();
  for (const std::int64_t end : {100, 200}) expect_in_step(job, follower, end);
  job.stop();
  EXPECT_THAT(log_, HasSubstr("cannot publish deltas: cannot create " + file));
}

TEST_F(FollowerTest, ADeadBrokerShowsOnBothSidesAndItsSecretsOnNeither) {
  EmbeddedCluster cluster;
  cluster.set_broker_down();
  const std::string servers = cluster.servers();
  Job job = start(incr_save("sparse_save_secs: 0.25 kafka { topic: 'deltas' server: '" + servers +
                            R"(' config_global: ["sasl.password=hunter2", "message.timeout.ms=1000"]
                            consumer { config_global: "sasl.password=hunter2" } })"));
  save_at(job, {100});
  const Follower follower = follow();
  EXPECT_TRUE(comes_to_report(follower, "cannot read Kafka topic 'deltas'"));
  expect_in_step(job, follower, 200);
  cluster.set_broker_up();
  EXPECT_TRUE(comes_to_report(follower, ""));
  expect_in_step(job, follower, 300);
  cluster.set_broker_down();
  EXPECT_TRUE(comes_to_report(follower, "cannot read Kafka topic 'deltas'"));
  save_at(job, {400});
  job.stop();
  EXPECT_THAT(log_, HasSubstr("cannot publish deltas: "));
  const std::string stored = Checkpoint::require_latest(dir_ / model_).manifest().config;
  EXPECT_THAT(stored, HasSubstr(servers));
  EXPECT_THAT(stored + log_, Not(HasSubstr("hunter2")));
}

TEST_F(FollowerTest, RefusesWhatCannotWork) {
  bits_at(model_, 100);
  const auto refuses = [](const std::string& cause) {
    return ThrowsMessage<ConfigError>(HasSubstr(cause));
  };
  EXPECT_THAT([&] { follow({.max_staleness = 0s}); }, refuses("max_staleness"));
  EXPECT_THAT([&] { follow({.overrides = {incr_save("kafka { topic: 't' }")}}); },
              refuses("kafka.server: is missing"));
  const std::string added = "feature_config { features { input_names: 'user' feature_name: 'u' } }";
  EXPECT_THAT([&] { follow({.overrides = {added}}); }, refuses("cannot change"));
  const std::string topic = "{ server: 's' topic: 't' }";
  EXPECT_THAT([&] { start("kafka_train_input " + topic + incr_save("kafka " + topic)); },
              refuses("deltas need their own"));
}

}  // namespace
}  // namespace freshet::testing
