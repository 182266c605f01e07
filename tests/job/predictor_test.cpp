#include <rapidcheck.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>

#include "engine/config/load_settings.h"
#include "job/model_slot.h"
#include "tests/sinks/checkpoint/every_kind.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using Request = std::vector<freshet::Field>;

constexpr Kind kAdagrad{"adagrad", kLinear, R"(optimizer_config { adagrad_optimizer {
    learning_rate { constant_learning_rate { learning_rate: 0.125 } } } })"};
constexpr Kind kPoissonLanes{"poisson", "model_class: 'Linear' loss_type: POISSON_LOSS", ""};

std::vector<Fields> views_of(const std::vector<Request>& requests) {
  return {requests.begin(), requests.end()};
}

class Predicting : public KindFixture {
 protected:
  Predictor trained(const std::string& more = "") {
    train(to_csv(clicks_), more);
    return Predictor::open(dir_ / model_);
  }

  const std::string& user_ = clicks_.back().user;
};

TEST_P(Predicting, TypedFieldsGiveWhatTheirTextGives) {
  Predictor predictor = trained();
  const std::array<Value, 3> tags{"t1", "t7", "t1"};
  const float expected = predictor.predict(",," + user_ + ",t1|t7|t1,2,");
  ASSERT_NE(expected, predictor.predict(",,,,,"));
  for (const Value price : {Value(2), Value(2U), Value(2.0F), Value(2.0), Value("2")}) {
    EXPECT_EQ(predictor.predict({{"tags", Value(tags)}, {"user", user_}, {"price", price}}),
              expected);
  }
  EXPECT_EQ(predictor.predict({{"price", 0.1F}}), predictor.predict(",,,,0.1,"));
  EXPECT_TRUE(std::isnan(predictor.predict({{"user", Value(tags)}})));
  EXPECT_THAT(std::string(predictor.rejection()), HasSubstr("user: found a list of 3"));
}

TEST_P(Predicting, ABatchGivesEachRequestItsOwnAnswer) {
  Predictor predictor = trained();
  std::vector<std::string> lines;
  std::vector<Request> requests;
  for (std::size_t i = 0; i < 2500; ++i) {
    const Click& click = clicks_[clicks_.size() - 1 - i];
    const bool bad = i % 1111 == 5;
    lines.push_back(bad ? "short" : fmt::format(",,{},,{},", click.user, click.price));
    requests.push_back({{bad ? "usr" : "user", click.user}, {"price", click.price}});
  }
  std::vector<float> of_lines(lines.size());
  std::vector<float> of_fields(lines.size());
  predictor.predict(std::vector<std::string_view>(lines.begin(), lines.end()), of_lines);
  EXPECT_THAT(std::string(predictor.rejection(2227)), HasSubstr("expected 6 cells"));
  predictor.predict(views_of(requests), of_fields);
  EXPECT_THAT(std::string(predictor.rejection(1116)), HasSubstr("\"usr\""));
  EXPECT_EQ(predictor.rejection(1117), "");
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto alone = ::testing::NanSensitiveFloatNear(predictor.predict(lines[i]), 1e-6);
    ASSERT_THAT(of_lines[i], alone) << i;
    ASSERT_THAT(of_fields[i], alone) << i;
  }
  EXPECT_THROW(predictor.predict(views_of(requests), std::span(of_fields).first(3)), ConfigError);
}

TEST_P(Predicting, RankingEqualsPredictingEachWholeRequest) {
  // The cross reads both sides, whichever field the candidates set.
  const std::string cross = R"(feature_config { features { feature_name: "cross" embedding_dim: 4
      feature_type: ComboFeature input_names: ["user", "tags"] hash_bucket_size: 1000 } })";
  Predictor predictor = trained(cross);
  const auto request = [&] {
    const Click& click = clicks_[clicks_.size() - 1 - *rc::gen::inRange(0, 200)];
    const Request all{{"user", click.user}, {"price", click.price}, {"tags", "t1|t2|t1"}};
    Request some;
    std::ranges::copy_if(all, std::back_inserter(some),
                         [](const auto&) { return *rc::gen::inRange(0, 100) % 3 == 0; });
    return some;
  };
  EXPECT_TRUE(rc::check([&] {
    const Request context = request();
    std::vector<Request> candidates(*rc::gen::inRange(0, 4));
    std::ranges::generate(candidates, request);
    std::vector<float> ranked(candidates.size());
    predictor.rank(context, views_of(candidates), ranked);
    for (std::size_t i = 0; i < ranked.size(); ++i) {
      candidates[i].insert(candidates[i].begin(), context.begin(), context.end());
      RC_ASSERT(std::abs(ranked[i] - predictor.predict(candidates[i])) < 1e-5);
    }
  }));
}

TEST_P(Predicting, ABadCandidateCostsItselfAndABadContextAll) {
  Predictor predictor = trained();
  const std::vector<Request> candidates{{{"price", "dear"}}, {{"price", 1}}};
  std::array<float, 2> ranked{};
  predictor.rank(Request{{"user", user_}}, views_of(candidates), ranked);
  EXPECT_TRUE(std::isnan(ranked[0]) && !std::isnan(ranked[1]));
  EXPECT_THAT(std::string(predictor.rejection(0)), HasSubstr("price: \"dear\""));
  predictor.rank(Request{{"usr", user_}}, views_of(candidates), ranked);
  EXPECT_TRUE(std::isnan(ranked[1]));
  EXPECT_THAT(std::string(predictor.rejection(1)), HasSubstr("\"usr\""));
}

INSTANTIATE_TEST_SUITE_P(Kinds, Predicting,
                         ::testing::Values(kLanes, kFtrl, kSdca, kNetwork, kAdagrad,
                                           kPoissonLanes));

using Explaining = Predicting;

double logit(double p) { return std::log(p / (1 - p)); }

TEST_P(Explaining, EachTermIsWhatItsFeatureAddsToTheLogOdds) {
  Predictor predictor = trained();
  const Request request{{"user", user_}, {"tags", "t1|t7|t1"}, {"price", 3}};
  const Explanation explanation = predictor.explain(request);
  EXPECT_EQ(explanation.prediction, predictor.predict(request));
  ASSERT_EQ(explanation.terms.size(), 3);
  double margin = explanation.bias;
  double last_size = INFINITY;
  for (const Explanation::Term& term : explanation.terms) {
    Request without = request;
    std::erase_if(without, [&](const auto& field) { return field.name == term.feature; });
    EXPECT_NEAR(term.margin, logit(explanation.prediction) - logit(predictor.predict(without)),
                1e-4);
    EXPECT_LE(std::abs(term.margin), std::exchange(last_size, std::abs(term.margin)));
    margin += term.margin;
  }
  EXPECT_NEAR(margin, logit(explanation.prediction), 1e-4);
  EXPECT_TRUE(predictor.explain("short").terms.empty());
}

INSTANTIATE_TEST_SUITE_P(Kinds, Explaining, ::testing::Values(kLanes, kFtrl, kSdca, kAdagrad));

TEST_F(JobFixture, ANetworkCannotBeExplained) {
  config_text_ = kNetwork.config();
  EXPECT_THROW(Job::open(config()).predictor().explain({{"user", "ann"}}), ConfigError);
}

TEST_F(JobFixture, ALibsvmRecordIsExplainedByIndex) {
  config_text_ = "data_config { format: LIBSVM } model_config { model_class: 'Linear' }";
  train("1 3:1\n0 8:1\n1 3:1\n0 8:1\n");
  const Explanation explanation = Predictor::open(dir_ / model_).explain("0 8:0.01 3:1");
  using Term = Explanation::Term;
  ASSERT_THAT(explanation.terms,
              ElementsAre(Field(&Term::feature, "3"), Field(&Term::feature, "8")));
  EXPECT_GT(explanation.terms[0].margin, 0);
  EXPECT_LT(explanation.terms[1].margin, 0);
}

TEST_F(JobFixture, AnIdlePredictorDoesNotKeepAModelThatIsReplaced) {
  const auto new_model = [&] {
    return std::make_shared<LiveModel>(load_settings(config().layers()), nullptr);
  };
  const auto slot = std::make_shared<ModelSlot>(new_model());
  const std::weak_ptr<const LiveModel> first = slot->get();
  Predictor predictor = make_predictor(slot);
  EXPECT_EQ(predictor.predict({{"user", "ann"}}), 0.5F);
  slot->replace(new_model());
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(predictor.predict({{"user", "ann"}}), 0.5F);
}

using ThreadedPredicting = Predicting;

TEST_P(ThreadedPredicting, EightThreadsBesideTrainingChangeNoBit) {
  Job job = start();
  std::atomic<int> faults = 0;
  std::atomic<int> begun = 0;
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&](const std::stop_token& stop) {
        Predictor predictor = job.predictor();
        for (std::size_t row = begun++; !stop.stop_requested(); row += 7) {
          const Click& click = clicks_[row % clicks_.size()];
          const std::array<Fields, 1> candidates{};
          std::array<float, 2> p{predictor.predict(click.csv())};
          predictor.rank(Request{{"user", click.user}}, candidates, std::span(p).last(1));
          if (!std::ranges::all_of(p, [](float one) { return one >= 0 && one <= 1; })) ++faults;
          std::this_thread::yield();
        }
      });
    }
    while (begun < 8) std::this_thread::yield();
    save_at(job, {500, 1000, 1500, 2000});
    job.stop();
  }
  EXPECT_EQ(faults, 0);
  EXPECT_TRUE(bits() == bits_at("alone", 2000));
}

INSTANTIATE_TEST_SUITE_P(Kinds, ThreadedPredicting, ::testing::ValuesIn(kKinds));

}  // namespace
}  // namespace freshet::testing
