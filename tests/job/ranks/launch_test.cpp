// How a launch speaks, stops and fails.

#include <gmock/gmock.h>

#include <csignal>

#include "tests/job/http/client.h"
#include "tests/job/ranks/ranks.h"
#include "tests/support/clicks.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Launching : public ::testing::Test {
 protected:
  [[nodiscard]] Words training(const Words& more = {}) const {
    Words words{"train", config_, "--model-dir", model_};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  // Three ranks, of which the last has these arguments too.
  [[nodiscard]] Exit run_with_odd_rank(const Words& odd) const {
    Words words = training({":", "-n", "1", environment("FRESHET_RANK")});
    for (const std::string& word : training(odd)) words.push_back(word);
    return run_on(2, words);
  }

  static void expect_one_error(const Exit& exit, int status, const std::string& cause) {
    EXPECT_EQ(exit.status, status) << exit.err;
    EXPECT_THAT(exit.err, HasSubstr(cause));
    EXPECT_EQ(occurrences(exit.err, "freshet: error: "), 1) << exit.err;
    EXPECT_EQ(exit.out, "");
  }

  TempDir dir_;
  const std::string model_ = dir_ / "model";
  const std::string data_ = dir_.write("data", to_csv(make_clicks(2000)));
  const std::string config_ =
      dir_.write("config", kClickConfig + ("train_input_path: '" + data_ + "'"));
};

TEST_F(Launching, TheFirstRankSpeaksForAllAndEvaluates) {
  ASSERT_EQ(run_on(2, training()).status, 0);
  const Exit exit = run_on(3, training({"--eval-input", data_, "--listen", "127.0.0.1:0"}));
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_EQ(occurrences(exit.out, "\n"), 1);
  EXPECT_EQ(exit.number("examples"), 2000);
  EXPECT_THAT(exit.out, HasSubstr(R"("eval":{"examples":2000,)"));
  EXPECT_EQ(occurrences(exit.err, "resuming from"), 1) << exit.err;
  EXPECT_EQ(occurrences(exit.err, "listening on"), 1) << exit.err;
}

TEST_F(Launching, ASignalToARankOrToTheLauncherSavesAndEndsAll) {
  const Words endless = training({"--eval-input", data_, "--set",
                                  "data_config { num_epochs: 1000000000 } "
                                  "train_config { save_checkpoints_secs: 0.2 }"});
  std::int64_t before = 0;
  for (const int rank : {2, 0, -1}) {
    Ranks ranks("3", endless);
    ASSERT_TRUE(eventually([&] { return saved_examples(model_) > before; }));
    rank < 0 ? ranks.signal_launcher(SIGUSR1) : ranks.signal_rank(rank, SIGTERM);
    const Exit exit = ranks.wait();
    ASSERT_EQ(exit.status, 0) << exit.err;
    before = saved_examples(model_);
    EXPECT_EQ(exit.number("examples"), before);
    EXPECT_THAT(exit.out, Not(HasSubstr("eval")));
  }
}

TEST_F(Launching, TheFirstRankShowsTheJobButSendsPredictionsElsewhere) {
  const ReservedPort port;
  Ranks ranks("2", training({"--listen", port.address(), "--set",
                             "data_config { num_epochs: 1000000000 }"}));
  ASSERT_TRUE(eventually([&] { return port.is_served(); }));
  HttpClient client(port.address());
  EXPECT_TRUE(eventually([&] { return client.get("/readyz").status == 200; }));
  const Reply reply = client.predict("{}");
  EXPECT_EQ(reply.status, 503);
  EXPECT_THAT(reply.body, HasSubstr("use freshet serve"));
  ranks.signal_launcher(SIGUSR1);
  EXPECT_EQ(ranks.wait().status, 0);
}

TEST_F(Launching, AFaultOfEveryRankIsReportedOnce) {
  expect_one_error(run_on(4, training({"--set", "no_such_field: 1"})), 2, "no_such_field");
  expect_one_error(run_on(3, training({"--no-such-option"})), 2, "--no-such-option");
  expect_one_error(run_on(2, training({"--input", "-"})), 2, "cannot share the pipe");
}

TEST_F(Launching, AFaultOfOneRankEndsAll) {
  expect_one_error(run_with_odd_rank({"--set", "no_such_field: 1"}), 2, "error: rank 2: ");
  const std::string bad = dir_.write("bad", std::string(3000, 'x').replace(1000, 1, "\n"));
  expect_one_error(run_on(3, training({"--input", bad})), 1, "max_rejected_share");
}

TEST_F(Launching, TheRejectedRecordsThatStopTheRanksAreWrittenOut) {
  std::string input = to_csv(make_clicks(1000));
  for (int i = 0; i < 501; ++i) input += "bad\n";
  const std::string to_file = "rejected_output_path: '" + dir_ / "rejected" + "'";
  expect_one_error(run_on(3, training({"--input", dir_.write("bad", input), "--set", to_file})), 1,
                   "max_rejected_share");
  EXPECT_EQ(read_lines(dir_ / "rejected").size(), 501);
}

TEST_F(Launching, RanksMustHaveTheSameConfigAndFiles) {
  expect_one_error(run_with_odd_rank({"--set", "train_config { seed: 7 }"}), 2,
                   "different configs");
  const std::string shorter = dir_.write("shorter", to_csv(make_clicks(1000)));
  const Exit exit = run_with_odd_rank({"--input", shorter});
  EXPECT_EQ(exit.status, 1);
  EXPECT_THAT(exit.err, HasSubstr("must see the same files"));
}

TEST_F(Launching, ASecondJobCannotTakeTheDirectory) {
  Ranks first(
      "2",
      training(
          {"--set",
           "data_config { num_epochs: 1000000000 } train_config { save_checkpoints_secs: 0.2 }"}));
  ASSERT_TRUE(eventually([&] { return saved_examples(model_) > 0; }));
  expect_one_error(run_on(2, training()), 1, model_);
  first.signal_launcher(SIGUSR1);
  EXPECT_EQ(first.wait().status, 0);
}

}  // namespace
}  // namespace freshet::testing
