#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "sinks/bundle/model_dir.h"
#include "tests/support/clicks.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

Words lines_of(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

class Cli : public ::testing::Test {
 protected:
  [[nodiscard]] Words training(const std::string& input, const Words& more = {}) const {
    Words words{"train", config_, "--input", input, "--model-dir", model_};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  TempDir dir_;
  std::string config_ = dir_.write("click.config", kClickConfig);
  std::string model_ = dir_ / "model";
  std::vector<Click> clicks_ = make_clicks(3000);
  std::string data_ = dir_.write("data.csv", to_csv(clicks_));
};

TEST_F(Cli, TrainsEvaluatesAndPredicts) {
  const Reference reference = reference_run(clicks_);
  const Exit trained = run(training(data_, {"--predictions", dir_ / "p", "--eval-input", data_}));
  EXPECT_NEAR(trained.number("loss"), reference.loss, 1e-6);
  EXPECT_NEAR(std::stod(lines_of(read_file(dir_ / "p")).at(2999)), reference.predictions[2999],
              1e-5);

  const std::string bits = model_bits(model_);
  const Words predictions = lines_of(run({"predict", model_, "--input", data_}).out);
  ASSERT_EQ(predictions.size(), clicks_.size());
  double loss = 0;
  for (std::size_t i = 0; i < clicks_.size(); ++i) {
    loss -= std::log(1 - std::abs(std::stod(predictions[i]) - clicks_[i].label)) / 3000;
  }
  EXPECT_NEAR(run({"eval", model_, "--input", data_}).number("loss"), loss, 1e-6);
  EXPECT_NEAR(Json::parse(trained.out)["eval"]["loss"].get<double>(), loss, 1e-6);
  EXPECT_TRUE(model_bits(model_) == bits);
}

TEST_F(Cli, AMisspeltCommandIsNamed) {
  const Exit exit = run({"trian"});
  EXPECT_EQ(exit.status, 2);
  EXPECT_THAT(exit.err, HasSubstr("trian"));
  EXPECT_THAT(run({"train", "--help"}).out, HasSubstr("--until-end"));
}

TEST_F(Cli, NoOutputCanControlATerminal) {
  const std::string name =
      "a\x1B[2J\xC2\x9B\x7F\xE2\x80\xAE"
      "b";
  data_ = dir_.write("odd.csv", "y," + name + "\n1,p\n0,q\n1,p\n0,q\n" + name + ",p\n");
  const std::string clean = dir_.write("clean.csv", "y," + name + "\n1,p\n0,q\n1,p\n0,q\n");
  config_ = dir_.write("odd.config", run({"init", clean, "--label", "y"}).out);
  for (const Words& words : {Words{"init", clean, "--label", "y"},
                             {"check", config_},
                             {"features", config_, "--input", data_},
                             training(data_),
                             {"inspect", model_},
                             {"inspect", model_, "--rows"},
                             {name}}) {
    const Exit exit = run(words);
    EXPECT_EQ(exit.status, words.front() == name ? 2 : 0) << exit.err;
    EXPECT_TRUE(std::ranges::all_of(exit.out + exit.err, [](char c) {
      return c == '\n' || (c >= ' ' && c <= '~');
    })) << words.front();
  }
  const std::string shown = lines_of(run({"features", config_, "--input", clean}).out).at(0);
  EXPECT_TRUE(Json::parse(shown)["features"].contains(name));
}

TEST_F(Cli, PredictKeepsLinesAligned) {
  run(training(data_));
  const Exit exit = run({"predict", model_, "--input", "-"}, ",,u700,t1,1,\nbad\n,,,,,\n");
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(lines_of(exit.out), ::testing::ElementsAre(HasSubstr("0."), "nan", HasSubstr("0.")));
  EXPECT_THAT(exit.err, HasSubstr("stdin:2"));
}

TEST_F(Cli, InspectListsEveryLiveKeyInOrder) {
  run(training(data_));
  const Reference reference = reference_run(clicks_);
  const Json overview = Json::parse(run({"inspect", model_}).out);
  EXPECT_EQ(overview["keys"], reference.keys);
  EXPECT_EQ(overview["positions"]["file:0"]["offset"], std::filesystem::file_size(data_));

  std::vector<std::pair<std::string, std::int64_t>> names;
  std::size_t admitted = 0;
  for (const std::string& line : lines_of(run({"inspect", model_, "--rows"}).out)) {
    const Json row = Json::parse(line);
    names.emplace_back(row["table"], as_signed(row["key"]));
    admitted += row["values"].size();
    EXPECT_EQ(row["admitted"], row["freq"] >= 2);
    EXPECT_EQ(row["admitted"], row["slots"].contains("Ftrl_1"));
  }
  EXPECT_TRUE(std::ranges::is_sorted(names));
  EXPECT_EQ(admitted, reference.keys);
  EXPECT_EQ(names.size(), reference.keys + reference.waiting_keys);
}

TEST_F(Cli, FeaturesShowsKeysAndRejections) {
  const Exit exit = run({"features", config_, "--input", "-"}, "1,5,abc,a|a,0.5,1\nbad\n");
  const Words lines = lines_of(exit.out);
  EXPECT_EQ(Json::parse(lines.at(0)), Json::parse(R"({"label": 1, "features": {
      "user": {"keys": ["2640714258260161385"], "weights": [1]},
      "tags": {"keys": ["3694432073954588132", "3694432073954588132"], "weights": [1, 1]},
      "price": {"keys": ["0"], "weights": [0.5]}}})"));
  EXPECT_EQ(Json::parse(lines.at(1))["rejected"], "expected 6 cells, found 1");
}

TEST_F(Cli, WritesRejectedRecordsWithPlaceAndCause) {
  const std::string dirty = dir_.write("dirty.csv", "bad \"one\"\n\xFF\n" + to_csv(clicks_));
  run(training(dirty, {"--rejected", dir_ / "rejected"}));
  const Words lines = lines_of(read_file(dir_ / "rejected"));
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(Json::parse(lines[0]), (Json{{"origin", dirty},
                                         {"offset", 1},
                                         {"cause", "expected 6 cells, found 1"},
                                         {"record", "bad \"one\""}}));
  EXPECT_EQ(Json::parse(lines[1])["record_hex"], "ff");
}

TEST_F(Cli, FindsTheHeaderBelowATitle) {
  run(training(data_));
  const std::string expected = model_bits(model_);
  model_ = dir_ / "titled";
  dir_.write("data.csv",
             "\xEF\xBB\xBFReport, \"draft\r\n\r\nLABEL ,Time,user,tags,price,weight\r\n" +
                 to_csv(clicks_) + ",,,,,\n");
  EXPECT_THAT(run(training(data_, {"--set", "data_config { with_header: true }"})).err,
              HasSubstr("header is on line 3"));
  EXPECT_TRUE(model_bits(model_) == expected);
}

TEST_F(Cli, NamesTheCauseAndExitsByKind) {
  const auto expect = [](const Words& words, int status, const std::string& cause) {
    const Exit exit = run(words);
    EXPECT_EQ(exit.status, status) << cause;
    EXPECT_THAT(exit.err, HasSubstr(cause));
    EXPECT_EQ(exit.out, "");
  };
  expect({}, 2, "a command is required");
  expect({"check", dir_ / "none"}, 2, "none: No such file");
  expect({"check", config_, "--set", "typo: 1"}, 2, "--set:1");
  expect({"train", config_, "--model-dir", model_}, 2, "there is no input");
  expect(training(data_, {"--predictions", data_}), 2, "would overwrite");
  expect(training(dir_ / "none.csv"), 1, "none.csv: No such file");
  expect({"predict", model_, "--input", data_}, 1, "does not exist");
  expect(training(data_, {"--set", "data_config { with_header: true }"}), 1, "no column \"label\"");
  expect({"inspect", model_}, 1, "holds no checkpoint");
  const ModelDir lock(model_);
  expect(training(data_), 1, "locked");
}

TEST_F(Cli, CheckExplainsWithoutOpeningAnything) {
  const Exit exit = run({"check", config_, "--set", "train_input_path: 'none.csv'"});
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.out, HasSubstr("admitted at 2 occurrences; kept for 20 steps"));
}

TEST_F(Cli, ASignalCheckpointsAndExitsCleanly) {
  int examples = 0;
  for (const int signal : {SIGINT, SIGTERM}) {
    const std::string predictions = dir_ / std::to_string(signal);
    Program program(training("-", {"--predictions", predictions}));
    program.write_input(to_csv(clicks_, examples, examples + 10));
    examples += 10;
    ASSERT_TRUE(eventually([&] {
      return std::filesystem::exists(predictions) && lines_of(read_file(predictions)).size() == 10;
    }));
    program.signal(signal);
    EXPECT_EQ(program.wait(false).status, 0);
    EXPECT_EQ(Json::parse(run({"inspect", model_}).out)["examples"], examples);
  }
}

TEST_F(Cli, KillsAndThreadsChangeNoBit) {
  dir_.write("data.csv", to_csv(make_clicks(1'500'000)));
  run(training(data_, {"--threads", "1"}));
  const std::string expected = model_bits(model_);
  for (const char* threads : {"2", "4"}) {
    model_ = dir_ / threads;
    run(training(data_, {"--threads", threads}));
    EXPECT_TRUE(model_bits(model_) == expected) << threads;
  }
  model_ = dir_ / "killed";
  const Words often{"--set", "train_config { save_checkpoints_steps: 200 }"};
  EXPECT_EQ(train_with_kills(training(data_, often), model_, 20), 20);
  EXPECT_TRUE(model_bits(model_) == expected);
}

TEST_F(Cli, TheDemoLearnsAdmitsAndEvicts) {
  const Exit exit = run({"demo", "--seconds", "3"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_GT(exit.number("auc"), 0.6);
  EXPECT_GT(exit.number("waiting_keys"), 0);
  EXPECT_GT(exit.number("evicted_keys"), 0);
  EXPECT_THAT(exit.err, HasSubstr("lag"));
  EXPECT_THAT(exit.err, ::testing::Not(HasSubstr("allow.auto.create.topics")));
}

}  // namespace
}  // namespace freshet::testing
