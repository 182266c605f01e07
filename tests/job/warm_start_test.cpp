#include <fmt/format.h>

#include <cmath>
#include <map>

#include "sinks/checkpoint/checkpoint.h"
#include "sinks/checkpoint/stored_variable.h"
#include "tests/job/job_fixture.h"
#include "tests/support/config_parts.h"
#include "tests/support/golden.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using Floats = std::vector<float>;
using Keys = std::vector<std::int64_t>;

constexpr const char* kWide = "input_layer/id_embedding/embedding_weights";
constexpr const char* kDeep = "input_layer_1/id_embedding/embedding_weights";

constexpr const char* kData = R"(data_config {
  label_fields: "label" sample_weight: "weight" batch_size: 2
  input_fields { input_name: "label" input_type: INT32 }
  input_fields { input_name: "id" input_type: INT64 }
  input_fields { input_name: "weight" input_type: FLOAT } })";
constexpr const char* kLinear = " model_config { model_class: 'Linear' } ";
constexpr const char* kFm = R"( model_config { model_class: "FM" fm {}
  feature_groups { group_name: "wide" feature_names: "id" wide_deep: WIDE }
  feature_groups { group_name: "deep" feature_names: "id" } } )";

class WarmStart : public JobFixture {
 protected:
  void configure(const std::string& model, const std::string& feature = "") {
    config_text_ =
        kData + model + "feature_configs { input_names: 'id' embedding_dim: 2 " +
        (model.starts_with(kFm) ? "initializer { constant_initializer { consts: 9 } } " : "") +
        feature + "}";
  }

  // Only the tensors that DeepRec insists on.
  template <class Key = std::int64_t>
  void add_ev(const std::string& name, const std::vector<Key>& keys, const Floats& values) {
    const std::int64_t rows = std::ssize(keys);
    source_.add<Key>(name + "-keys", keys, {rows});
    source_.add<float>(name + "-values", values, {rows, std::ssize(values) / rows});
    source_.add<std::int64_t>(name + "-versions", {}, {0});
  }

  Metrics start(const std::string& records = "", const std::string& from = "source") {
    if (from == "source" && !std::exchange(finished_, true)) source_.finish();
    return train(records,
                 fmt::format("train_config {{ fine_tune_checkpoint: '{}' }}", dir_ / from));
  }

  std::string failure(const std::string& from = "source") {
    return error_of([&] { start("", from); });
  }

  // Of the only table.
  [[nodiscard]] std::map<std::int64_t, Floats> rows() const {
    const Checkpoint checkpoint = Checkpoint::require_latest(dir_ / model_);
    const StoredTable& table = checkpoint.manifest().tables.at(0);
    std::map<std::int64_t, Floats> rows;
    for (std::size_t i = 0; i < table.parts; ++i) {
      const EvPart part = checkpoint.read_part(table, i);
      const float* row = part.rows.data();
      for (const std::int64_t key : part.admitted.keys) {
        rows[key].assign(row, row + table.layout.floats());
        row += table.layout.floats();
      }
    }
    return rows;
  }

  [[nodiscard]] Floats tensor(const std::string& name) const {
    return tensor_of<float>(Checkpoint::require_latest(dir_ / model_).manifest().tensors, name);
  }

  std::vector<float> predictions(const std::vector<Click>& clicks, const std::string& more) {
    const Job job = Job::open(config(more));
    Predictor predictor = job.predictor();
    std::vector<float> all;
    all.reserve(clicks.size());
    for (const Click& click : clicks) all.push_back(predictor.predict(click.csv()));
    return all;
  }

  BundleWriter source_{dir_ / "source"};
  bool finished_ = false;
};

TEST_F(WarmStart, JoinsPartsColumnsAndSlotsByKey) {
  configure(kFm + optimizer("adagrad", 0.5));
  const std::string wide = kWide;
  add_ev(wide + "/part_0", {1, -2}, {0.5, 1.5});
  add_ev(wide + "/part_0/Adagrad", {-2, 77, 4}, {3, 4, 5});
  add_ev(wide + "/part_1", {3}, {2.5});
  add_ev(wide + "/part_1/Adagrad", {3}, {6});
  add_ev<std::int32_t>(kDeep, {4, 1}, {1, 2, 3, 4});
  source_.add<float>("fm_bias", Floats{0.25}, {1});
  source_.add<float>("fm_bias/Adagrad", Floats{7}, {1});
  source_.add<float>("tower/kernel", Floats{1}, {1, 1});
  EXPECT_EQ(start().keys, 4);

  const std::map<std::int64_t, Floats> expected{{-2, {1.5, 3, 9, 9, 0.1F, 0.1F}},
                                                {1, {0.5, 0.1F, 3, 4, 0.1F, 0.1F}},
                                                {3, {2.5, 6, 9, 9, 0.1F, 0.1F}},
                                                {4, {9, 0.1F, 1, 2, 0.1F, 0.1F}}};
  EXPECT_EQ(rows(), expected);
  EXPECT_THAT(tensor("fm_bias"), ElementsAre(0.25));
  EXPECT_THAT(tensor("fm_bias/Adagrad"), ElementsAre(7));
  EXPECT_THAT(log_, HasSubstr("took 3 of 3 variables, with 4 keys"));
  EXPECT_THAT(log_, HasSubstr(fmt::format("afresh for: {}\n", kDeep)));
  EXPECT_THAT(log_, HasSubstr("no use for: \"tower/kernel\"\n"));
}

TEST_F(WarmStart, KeysKeepTheirCountsAndLiveAWholeLife) {
  configure(kLinear + optimizer("ftrl", 0.5), "ev_params { filter_freq: 3 steps_to_live: 2 }");
  const std::string wide = kWide;
  add_ev(wide, {1}, {0.5});
  source_.add<std::int64_t>(wide + "-keys_filtered", Keys{1, 5, 6}, {3});
  source_.add<std::int64_t>(wide + "-freqs_filtered", Keys{1, 2, 1}, {3});
  source_.add<std::int64_t>(wide + "-versions_filtered", Keys{900, 900, 900}, {3});
  const std::string records = "1,5,1\n1,6,1\n1,5,1\n1,5,1\n";
  const Metrics early = start(records);
  EXPECT_EQ(std::tuple(early.keys, early.waiting_keys, early.evicted_keys), std::tuple(2, 1, 0));
  const Metrics late = start(records + records.substr(12) + records.substr(12));
  EXPECT_EQ(std::tuple(late.examples, late.keys, late.evicted_keys), std::tuple(8, 1, 2));
}

TEST_F(WarmStart, NewFtrlStatePreservesTheWeights) {
  add_ev(kWide, {1, 2}, {0.5, -1.5});
  add_ev(kWide + std::string("/Ftrl"), {1, 2}, {50, 50});
  add_ev(kWide + std::string("/Ftrl_1"), {3}, {50});
  for (const char* name : {"fm_bias", "linear_bias"}) source_.add<float>(name, Floats{0.25}, {1});
  for (const auto& [model, bias] : {std::pair(kLinear, "linear_bias"), {kFm, "fm_bias"}}) {
    model_ = bias;
    configure(model + optimizer("ftrl", 0.5, "l1_reg: 0.3 l2_reg: 0.2"));
    start("1,1,1e-9\n1,2,1e-9\n");
    EXPECT_NEAR(rows()[1].at(0), 0.5, 1e-6);
    EXPECT_NEAR(rows()[2].at(0), -1.5, 1e-6);
    EXPECT_THAT(tensor(bias), ElementsAre(FloatNear(0.25, 1e-6)));
  }
}

TEST_F(WarmStart, AFixedTableNeedsItsOwnKeys) {
  constexpr std::int64_t kRows = 70'000;  // Read in more than one piece.
  Floats values(kRows);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  source_.add<float>(kWide, values, {kRows, 1});
  for (const char* keys :
       {"hash_bucket_size: 70001", "num_buckets: 5", "hash_bucket_size: 70000 ev_params {}"}) {
    configure(kLinear + optimizer("ftrl", 0.5), keys);
    EXPECT_THAT(failure(), HasSubstr("a table of 70000 rows, which is not for")) << keys;
  }
  configure(kLinear + optimizer("ftrl", 0.5), "hash_bucket_size: 70000");
  EXPECT_EQ(start().keys, kRows);
  for (const auto& [key, row] : rows()) ASSERT_EQ(row[0], key);
}

TEST_F(WarmStart, LeavesWhatDoesNotFit) {
  add_ev(kWide, {1, 10}, {1, 2});
  add_ev(kDeep, {1}, {1, 2, 3});
  source_.add<float>("fm_bias", Floats{1, 2}, {2});
  configure(kFm + optimizer("adagrad", 0.5), "hash_bucket_size: 10");
  const std::string message = failure();
  EXPECT_THAT(message, HasSubstr("none of the model's variables"));
  EXPECT_THAT(message, HasSubstr("other keys than hashes in 10 buckets"));
  configure(kFm + optimizer("adagrad", 0.5));
  start();
  EXPECT_THAT(log_, HasSubstr("(of width 3, not 2), fm_bias (of shape [2], not [1])"));
  EXPECT_THAT(tensor("fm_bias"), ElementsAre(0));
}

TEST_F(WarmStart, RefusesUnsoundValues) {
  add_ev(kWide, {1}, {1});
  add_ev(kWide + std::string("/Adagrad"), {1}, {-1});
  add_ev(kWide + std::string("/Momentum"), {1}, {NAN});
  source_.add<float>("linear_bias", Floats{INFINITY}, {1});
  for (const auto& [model, message] :
       {std::pair(kFm + optimizer("adagrad", 0.5), "Adagrad holds the value -1"),
        {kFm + optimizer("momentum", 0.5), "Momentum holds the value nan"},
        {kLinear + optimizer("ftrl", 0.5), "linear_bias holds the value inf"}}) {
    configure(model);
    EXPECT_THAT(failure(), HasSubstr(message));
  }
  EXPECT_FALSE(Checkpoint::open_latest(dir_ / model_));
  EXPECT_THAT(failure("nowhere"), HasSubstr("fine_tune_checkpoint"));
  EXPECT_THAT(failure(model_), HasSubstr("holds no checkpoint"));
}

TEST_F(WarmStart, FromFreshetPredictsTheSameAndGoesOnLearning) {
  const std::string all = kClickConfig;
  const std::string base = all.substr(0, all.find("train_config"));
  const std::string sdca = "train_config { optimizer_config { sdca_optimizer { l1_reg: 0.1 } } }";
  const std::vector<Click> clicks = make_clicks(600);
  const std::vector<std::pair<std::string, std::string>> changes{
      {"", ""},
      {optimizer("ftrl", 0.5), optimizer("adam", 0.5)},
      {optimizer("ftrl", 0.5), sdca},
      {sdca, sdca},
      {sdca, optimizer("ftrl", 0.5)}};
  for (std::size_t i = 0; i < changes.size(); ++i) {
    SCOPED_TRACE(i);
    const std::string old = model_ = fmt::format("old{}", i);
    config_text_ = base + changes[i].first;
    train(to_csv(clicks));
    const Floats before = predictions(clicks, "");
    model_ = fmt::format("new{}", i);
    config_text_ = base + changes[i].second;
    const Metrics started = start("", old);
    EXPECT_EQ(std::pair(started.step, started.examples), std::pair(0UL, 0UL));
    EXPECT_THAT(predictions(clicks, ""), ::testing::Pointwise(FloatNear(1e-6), before));
    // Now that model_dir has a checkpoint, the source is not looked at.
    EXPECT_EQ(start(to_csv(clicks), "nowhere").examples, 600);
  }
}

TEST_F(WarmStart, FromFreshetKeepsTheOptimizerState) {
  const std::string records = "1,1,1\n0,2,1\n1,2,1\n1,3,1\n";
  configure(kFm + optimizer("adagrad", 0.5));
  train(records + records);
  const auto in_one_go = std::pair(rows(), tensor("fm_bias"));
  model_ = "old";
  train(records);
  model_ = "new";
  start(records, "old");
  // Rounding depends on the step, which a warm start resets.
  EXPECT_THAT(tensor("fm_bias"), ::testing::Pointwise(FloatNear(1e-5), in_one_go.second));
  for (const auto& [key, row] : in_one_go.first) {
    EXPECT_THAT(rows().at(key), ::testing::Pointwise(FloatNear(1e-5), row));
  }

  model_ = "hashed";
  configure(kFm + optimizer("adagrad", 0.5), "hash_bucket_size: 10");
  EXPECT_EQ(start("", "old").keys, 0);
  EXPECT_THAT(log_, HasSubstr("its keys are any integer, not hashes in 10 buckets"));
}

TEST_F(WarmStart, RefusesModelsThatCannotHoldIt) {
  add_ev(kWide, {1}, {1, 2, 3, 4});
  configure(kLinear);
  EXPECT_THAT(failure(), HasSubstr("starts only from its own checkpoints"));
  train("1,1,1\n");
  model_ = "new";
  configure(kLinear + optimizer("ftrl", 0.5));
  EXPECT_THAT(failure("model"), HasSubstr("pin its rate first"));
  configure(
      kLinear +
      std::string("train_config { optimizer_config { sdca_optimizer { on_expiry: FORGET } } }"));
  EXPECT_THAT(failure(), HasSubstr("FORGET"));
}

TEST(StoredVariable, ReadsTheBundleThatTensorFlowWrote) {
  const BundleReader bundle(golden_path("ev-bundle/model.ckpt-100"));
  const Json expected = read_golden("ev-bundle/expected.json")["tables"]["emb"];
  std::size_t keys = 0;
  for (const auto& slot : {std::pair("", "value"), {"/Adagrad", "Adagrad"}}) {
    StoredVariable::find(bundle, "emb", slot.first)
        .value()
        .read_rows([&](const StoredVariable::Rows& rows) {
          for (std::size_t i = 0; i < rows.keys.size(); ++i, ++keys) {
            const Json& key = expected["admitted"].at(std::to_string(rows.keys[i]));
            EXPECT_EQ(rows.counts[i], as_signed(key["freq"]));
            EXPECT_EQ(Floats(&rows.values[4 * i], &rows.values[4 * i] + 4),
                      key[slot.second].get<Floats>());
          }
        });
  }
  StoredVariable::find(bundle, "emb").value().read_waiting([&](const EvKeys& waiting) {
    for (const std::int64_t key : waiting.keys)
      keys += expected["filtered"].count(std::to_string(key));
  });
  EXPECT_EQ(keys, 2 * 11 + 5);
  EXPECT_EQ(StoredVariable::find(bundle, "var").value().rows(), 0);
  EXPECT_FALSE(StoredVariable::find(bundle, "emb", "/Ftrl"));
}

}  // namespace
}  // namespace freshet::testing
