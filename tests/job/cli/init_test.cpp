#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Init : public ::testing::Test {
 protected:
  // Trains on the file under the config that init prints for it, and returns that config.
  std::string init_and_train(const std::string& path, const std::string& label) {
    const Exit config = run({"init", path, "--label", label});
    EXPECT_EQ(config.status, 0) << config.err;
    const TempDir dir;
    trained_ = run({"train", dir.write("config", config.out), "--model-dir", dir / "model"});
    EXPECT_EQ(trained_.number("rejected"), 0) << path << trained_.err;
    return config.out;
  }

  // `pattern` takes, in order: the row's number, yes or no, a day, a city, a price and a score that
  // gives the label away.
  std::string write_rows(const std::string& start, const std::string& pattern) {
    std::mt19937 random(1);
    std::string text = start;
    for (int row = 0; row < 600; ++row) {
      const auto city = random() % 4;
      const bool sold = random() % 5 <= city / 2 * 3;
      text += fmt::format(fmt::runtime(pattern), row, sold ? "Yes" : "No", 1 + row / 25, city,
                          random() % 900, (sold ? 3 : 0) + random() % 3);
    }
    return dir_.write("sample", text);
  }

  TempDir dir_;
  Exit trained_{};
};

TEST_F(Init, FindsTheRolesOfASpreadsheetsColumns) {
  const std::string config =
      init_and_train(write_rows("\xEF\xBB\xBFSales\r\n\r\nrow;Sold;day;city;price;stars;tags\r\n",
                                "{0};{1};{2:02}/03/2024;c{3};{4},5;{5};t{3}|u{2}\r\n"),
                     "sold");
  EXPECT_THAT(config, AllOf(HasSubstr("separator: \";\""), HasSubstr("positive_label: \"Yes\""),
                            HasSubstr("\"row\" is a row id"),
                            HasSubstr("time_field: \"day\" date_order: DAY_FIRST"),
                            HasSubstr("\"price\" feature_type: RawFeature boundaries"),
                            HasSubstr("# features { input_names: \"stars\""),
                            HasSubstr("\"tags\" feature_type: TagFeature")));
  EXPECT_GT(trained_.number("auc"), 0.7);
  EXPECT_EQ(trained_.number("step"), 23);
}

TEST_F(Init, FlattensJson) {
  const std::string config =
      init_and_train(write_rows("",
                                "{{\"y\":\"{1}\",\"at\":{{\"city\":{3}}},\"seen\":[\"a{3}\",\"b\"],"
                                "\"v\":[0.{4},1.5]}}\n"),
                     "y");
  EXPECT_THAT(config,
              AllOf(HasSubstr("format: JSON"), HasSubstr("\"at.city\" feature_type: IdFeature"),
                    HasSubstr("\"seen\" feature_type: TagFeature"), HasSubstr("raw_input_dim: 2")));
}

TEST_F(Init, TakesAColumnNumberAndANumericLabel) {
  const std::string config = init_and_train(write_rows("", "c{3}\t{2}\t{4}\n"), "3");
  EXPECT_THAT(config, AllOf(HasSubstr("L2_LOSS"), Not(HasSubstr("with_header"))));
  EXPECT_EQ(trained_.number("examples"), 600);
}

TEST_F(Init, NamesALabelThatIsNotThere) {
  const Exit exit = run({"init", "-", "--label", "clik"}, "click,user\n1,ann\n");
  EXPECT_EQ(exit.status, 2);
  EXPECT_THAT(exit.err, AllOf(HasSubstr("\"clik\""), HasSubstr("click,user")));
}

TEST_F(Init, WorksUneditedOnAllPublicData) {
  // The last figure is the loss of always predicting the file's own rate of positives.
  for (const auto& [file, label, rows, constant] :
       {std::tuple("criteo_10k.tsv", "1", 10'000, 0.5246),
        {"criteo_46k_7cat.csv", "label", 45'840, 0.5695},
        {"avazu_25k.csv", "click", 24'999, 0.4632},
        {"movielens_small.csv", "label", 100'004, 0.6927},
        {"adult_train.csv", "income", 32'561, 0.5520},
        {"adult_test.csv", "income", 16'281, 0.5467},
        {"a9a.libsvm", "1", 32'561, 0.5520},
        {"a9a_test.libsvm", "1", 16'281, 0.5467},
        {"rcv1_1k.vw", "1", 1000, 0.6898}}) {
    const auto path = shared_file(fmt::format("data/{}.gz", file));
    if (!path) return;
    init_and_train(*path, label);
    EXPECT_EQ(trained_.number("examples"), rows);
    EXPECT_LT(trained_.number("loss"), constant - 0.02) << file;
    EXPECT_GT(trained_.number("loss"), 0.25) << file << " leaks its label";
  }
}

TEST(EasyRecConfigs, ShowTheirFeatures) {
  const auto folder = shared_file("easyrec-configs");
  if (!folder) return;
  int configs = 0;
  for (const auto& file : std::filesystem::directory_iterator(*folder)) {
    if (file.path().extension() != ".config") continue;
    const Exit exit = run({"features", file.path(), "--input", "-"});
    EXPECT_EQ(exit.status, 0) << exit.err;
    ++configs;
  }
  EXPECT_EQ(configs, 12);
  EXPECT_EQ(
      run({"features", *folder + "/deepfm_lookup.config", "--input", "-", "--set",
           "model_config { ev_params {} }"},
          "1,k,k:abc|j:x\n")
          .out,
      R"({"label": 1, "features": {"field1": {"keys": ["2640714258260161385"], "weights": [1]}}})"
      "\n");
}

}  // namespace
}  // namespace freshet::testing
