#include <cmath>

#include "sources/kafka/embedded_cluster.h"
#include "tests/sinks/checkpoint/every_kind.h"

namespace freshet::testing {
namespace {

using ::testing::AllOf;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

using Training = JobFixture;
using ThreadedTraining = JobFixture;

std::string repeated(const std::string& line, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += line + "\n";
  return text;
}

TEST_F(Training, AgreesWithATextbookReference) {
  const std::vector<Click> clicks = make_clicks(8000);
  for (const bool squared : {false, true}) {
    model_ = squared ? "squared" : "logistic";
    sink_->predictions.clear();
    const Metrics metrics =
        train(to_csv(clicks), squared ? "model_config { loss_type: L2_LOSS }" : "");
    const Reference reference = reference_run(clicks, squared);
    EXPECT_THAT(sink_->predictions, Pointwise(FloatNear(1e-4), reference.predictions));
    EXPECT_NEAR(metrics.loss, reference.loss, 1e-6);
    EXPECT_EQ(metrics.keys, reference.keys);
    EXPECT_EQ(metrics.waiting_keys, reference.waiting_keys);
    EXPECT_GT(metrics.evicted_keys, 1000);
    EXPECT_EQ(std::isnan(metrics.auc), squared);
  }
}

TEST_F(ThreadedTraining, GivesTheSameBitsWithAnyThreadsCheckpointsAndRestarts) {
  const std::vector<Click> clicks = make_clicks(30'000);
  const std::string whole = to_csv(clicks);
  const std::string expected = bits_after(whole, "", 1);
  EXPECT_TRUE(bits_after(whole, "", 2) == expected);
  EXPECT_TRUE(bits_after(whole, "train_config { save_checkpoints_steps: 1 }", 4) == expected);
  train(to_csv(clicks, 0, 1001));
  EXPECT_EQ(train(whole, "train_config { num_steps: 300 }").examples, 300 * 32);
  train(to_csv(clicks, 0, 20'000));
  train(to_csv(clicks, 20'000));
  EXPECT_TRUE(bits() == expected);
}

TEST_F(Training, RepeatsFilesForEpochsOrSteps) {
  const std::string rows = to_csv(make_clicks(50)) + "bad\n";
  EXPECT_EQ(train(rows, "data_config { num_epochs: 3 }").examples, 150);
  EXPECT_EQ(train(rows, "train_config { num_steps: 10 }").examples, 320);
  EXPECT_EQ(train(rows, "train_config { num_steps: 10 }").examples, 320);
}

TEST_F(Training, SurvivesWildTimesAndSilence) {
  std::vector<Click> clicks = make_clicks(3000);
  const Metrics before = train(to_csv(clicks));
  Click wild = clicks.back();
  std::string more;
  for (const std::int64_t time : {4'070'908'800L, -1L}) {
    wild.time = time;
    more += wild.csv() + "\n";
  }
  const Metrics after_wild = train(more);
  EXPECT_EQ(after_wild.examples, 3002);
  EXPECT_EQ(after_wild.step, before.step);
  EXPECT_GE(after_wild.keys, before.keys);

  constexpr std::int64_t kLifetimeSecs = 20 * 60;
  wild.time = clicks.back().time + 10 * kLifetimeSecs;
  const Metrics after_silence = train(repeated(wild.csv(), 150));
  EXPECT_EQ(after_silence.step, before.step + 5);
  EXPECT_GT(after_silence.keys, before.keys / 2);
  EXPECT_THAT(log_, HasSubstr("stream time jumped"));
}

TEST_F(Training, StopsWhenMostTimesAreUnusable) {
  std::vector<Click> clicks = make_clicks(1000);
  for (Click& click : clicks) click.time *= 1000;
  EXPECT_THAT(error_of([&] { train(to_csv(clicks)); }), HasSubstr("time_unit: MILLISECONDS"));
  EXPECT_EQ(train(to_csv(clicks), "stream_config { time_unit: MILLISECONDS }").step, 16);
}

TEST_F(Training, StopsOnAmbiguousDates) {
  const std::string rows = "1,01/02/2024,u,,1,1\n1,13/02/2024,u,,1,1\n";
  EXPECT_THAT(error_of([&] { train(rows); }),
              AllOf(HasSubstr("data.csv:1"), HasSubstr("01/02/2024"), HasSubstr("date_order")));
  EXPECT_EQ(train(rows, "stream_config { date_order: DAY_FIRST }").stream_time_ms,
            1'706'745'600'000);
}

TEST_F(Training, QuestionsTimesThatLookLikeSpreadsheetDays) {
  train("1,45352,u,,1,1\n");
  EXPECT_THAT(log_, HasSubstr("count of days"));
}

TEST_F(Training, ABadRecordCostsOnlyItself) {
  const std::vector<Click> clicks = make_clicks(400);
  const std::vector<std::string> bad{
      "too,few",        "2,1,u,,1,1",  ",1,u,,1,1",     "1,1,u,,nan,1", "1,1,u,,5e19,1",
      "1,1,u,,cheap,1", "1,1,u,,1,-1", "1,1,u,,1,1e30", "1,1,\"u,,1,1", "1,1,u,,\x1B[2J,1"};
  std::string dirty;
  for (std::size_t i = 0; i < bad.size(); ++i)
    dirty += to_csv(clicks, i * 40, i * 40 + 40) + bad[i] + "\n";
  const Metrics metrics = train(dirty);
  EXPECT_EQ(sink_->rejected, bad);
  EXPECT_EQ(metrics.rejected, bad.size());
  EXPECT_NEAR(metrics.loss, reference_run(clicks).loss, 1e-6);
  EXPECT_THAT(log_, HasSubstr("data.csv:41: expected 6 cells, found 2"));
  EXPECT_THAT(log_, ::testing::Not(HasSubstr("\x1B")));
}

TEST_F(Training, StopsWithoutACheckpointWhenMostRecordsAreRejected) {
  const std::string good = to_csv(make_clicks(2000));
  train(good);
  const std::string saved = bits();
  for (const std::string& input : {good + repeated("bad", 501), std::string("bad\n")}) {
    EXPECT_THAT(error_of([&] { train(input); }),
                AllOf(HasSubstr("max_rejected_share"), HasSubstr("expected 6 cells")));
    EXPECT_TRUE(bits() == saved);
  }
  EXPECT_EQ(train("bad\n", "data_config { max_rejected_share: 1 }").rejected, 1);
}

TEST_F(Training, WritesOutTheRejectedRecordsThatStopIt) {
  // The network has examples that wait for their batch, and rejected records behind those.
  for (const Kind& kind : {kFtrl, kNetwork}) {
    config_text_ = kind.config();
    for (const int bad : {501, 40}) {
      model_ = kind.name + std::to_string(bad);
      const std::string path = dir_ / (model_ + ".rejected");
      const int good = bad > 500 ? 1000 : 10;
      const std::string input = to_csv(make_clicks(good)) + repeated("bad", bad);
      EXPECT_THAT(error_of([&] { train(input, "rejected_output_path: '" + path + "'"); }),
                  HasSubstr("max_rejected_share"));
      const std::vector<std::string> lines = read_lines(path);
      ASSERT_EQ(lines.size(), bad) << model_;
      EXPECT_THAT(lines.back(), HasSubstr(fmt::format(R"("offset":{},)", good + bad)));
    }
  }
}

TEST_F(Training, RefusesTheBadPropertiesOfAnOutputBeforeItStarts) {
  const EmbeddedCluster cluster;
  const auto topic = [&](const std::string& property) {
    return "{ server: '" + cluster.servers() + "' topic: 'out' config_global: '" + property + "' }";
  };
  const auto deltas = [&](const std::string& property) {
    return config("train_config { incr_save_config { sparse_save_secs: 1 kafka " + topic(property) +
                  " } }");
  };
  for (const Config& faulty :
       {deltas("ackz=1"), config("kafka_rejected_output " + topic("ackz=1"))}) {
    EXPECT_THAT(error_of([&] { (void)faulty.describe(); }), HasSubstr("no property 'ackz'"));
    EXPECT_THROW(Job::open(faulty), ConfigError);
  }
  // This is wrong only for an idempotent producer.
  EXPECT_THAT(error_of([&] { Job::open(deltas("acks=0")); }), HasSubstr("acks"));
}

TEST_F(Training, KeepsTheNewestCheckpoints) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    train(to_csv(make_clicks(3, seed)), "train_config { keep_checkpoint_max: 2 }");
  }
  std::vector<bool> kept;
  for (const CheckpointInfo& save : sink_->saves) {
    kept.push_back(std::filesystem::exists(save.prefix + ".index"));
  }
  EXPECT_THAT(kept, ::testing::ElementsAre(false, false, true, true));
}

TEST_F(Training, AppliesSafeChangesAndRefusesTheRest) {
  const std::string rows = to_csv(make_clicks(100));
  const std::string added = "feature_config { features { input_names: 'tags' feature_name: 'all' ";
  train(rows);
  train(rows, added + "} } model_config { ev_params { steps_to_live: 50 } }");
  EXPECT_THAT(log_, AllOf(HasSubstr("feature \"all\" is new"), HasSubstr("from 20 to 50")));
  EXPECT_THAT(error_of([&] { train(rows); }),
              AllOf(HasSubstr("\"all\""), HasSubstr("is now gone")));
  EXPECT_THAT(
      error_of([&] { train(rows, added + "vocab_list: 'a' } }"); }),
      AllOf(HasSubstr("exact hashes"), HasSubstr("vocabulary"), HasSubstr("new model_dir")));
  EXPECT_THAT(error_of([&] { train(rows, added + "} } model_config { loss_type: L2_LOSS }"); }),
              HasSubstr("was logistic and is now squared"));
}

TEST_F(Training, NeverStartsEmptyOverADamagedModel) {
  train(to_csv(make_clicks(100)));
  std::filesystem::resize_file(sink_->saves.back().prefix + ".data-00000-of-00001", 100);
  EXPECT_THAT(error_of([&] { train(""); }), HasSubstr("cannot load the checkpoint"));
}

}  // namespace
}  // namespace freshet::testing
