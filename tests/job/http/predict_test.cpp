// What /predict takes, and what it refuses.

#include <fmt/format.h>
#include <rapidcheck.h>

#include <nlohmann/json.hpp>

#include "tests/job/http/serving_fixture.h"

namespace freshet::testing {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;

using PredictOverHttp = ServingFixture;

std::vector<float> predictions(const Reply& reply) {
  EXPECT_EQ(reply.status, 200) << reply.body;
  return Json::parse(reply.body).value("predictions", std::vector<float>());
}

std::string repeated(std::string_view item, std::size_t count) {
  return fmt::format("[{}]", fmt::join(std::vector(count, item), ","));
}

TEST_F(PredictOverHttp, EverySpellingGivesTheReferencesNumber) {
  std::vector<Click> clicks = make_clicks(2000);
  clicks.push_back({1, clicks.back().time, "stranger", {"t1", "t7", "t1"}, 1.5, 1});
  const double expected = reference_run(clicks).predictions.back();
  const Job job = serve(to_csv(clicks, 0, 2000));
  HttpClient client(job.http_address());
  const std::vector<std::string> items = {
      R"({"user": "stranger", "tags": "t1|t7|t1", "price": "1.5"})",
      R"( { "price" : 15e-1 , "tags" : [ "t1" , "t7" , "t1" ] , "user" : null } )",
      R"(",,stranger,t1|t7|t1,1.5,")",
      R"({"pr\u0069ce": [1.5], "tags": ["\u00741", "t7", "t1"], "label": true})",
  };
  const auto near = ::testing::FloatNear(static_cast<float>(expected), 1e-5F);
  for (const std::string& item : items) {
    EXPECT_THAT(predictions(client.predict(item)), ::testing::ElementsAre(near)) << item;
  }
  EXPECT_THAT(predictions(client.predict(fmt::format("[{}]", fmt::join(items, ",")))),
              ::testing::ElementsAre(near, near, near, near));
  EXPECT_EQ(client.predict("[]").body, "{\"predictions\":[]}\n");
}

TEST_F(PredictOverHttp, TakesTheRecordsOfAFormatWithoutFields) {
  config_text_ = "data_config { format: LIBSVM } model_config { model_class: 'Linear' }";
  const Job job = serve("1 3:1 7:2\n0 4:1\n1 3:1\n");
  Predictor predictor = job.predictor();
  EXPECT_THAT(predictions(HttpClient(job.http_address()).predict(R"(["0 3:1", "0 4:1"])")),
              ::testing::ElementsAre(predictor.predict("0 3:1"), predictor.predict("0 4:1")));
}

TEST_F(PredictOverHttp, ABadRequestNamesItsFieldAndItem) {
  const Job job = serve();
  HttpClient client(job.http_address());
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"price": "dear"})", R"(price: "dear" is not a number)"},
      {R"({"price": 1e30})", "price: the value"},
      {R"({"prize": 1})", R"("prize" is not in input_fields)"},
      {R"({"user": {"id": 1}})", R"("user.id" is not in input_fields)"},
      {R"([{}, ",,,,,", {}, {"user": [1, 2]}])", "item 3: user: found a list of 2"},
      {R"([{}, "1,2"])", "item 1: expected 6 cells"},
      {R"([{}, {"tags": [{}]}])", R"(item 1: "tags": a list cannot hold an object)"},
      {R"([{"price": 1x}])", R"(item 0: "price": it is not valid JSON)"},
      {R"([{}, 7])", "item 1: it is neither an object"},
      {R"({"tags": )" + std::string(99, '[') + std::string(99, ']') + "}", "nested over 16 deep"},
      {R"({"price": 1)", "not valid JSON"},
      {"{} {}", "more after its end"},
      {"{\"user\": \"\xff\"}", "not valid JSON"},
      {"price=1", "must be JSON"},
      {"", "must be JSON"},
  };
  for (const auto& [body, cause] : cases) {
    const Reply reply = client.predict(body);
    EXPECT_EQ(reply.status, 400) << body;
    EXPECT_THAT(Json::parse(reply.body).value("error", ""), HasSubstr(cause));
  }
  EXPECT_EQ(Json::parse(client.predict(R"([{}, {"a": 1}])").body)["item"], 1);
}

TEST_F(PredictOverHttp, LimitsItemsAndValues) {
  const Job job = serve();
  HttpClient client(job.http_address());
  EXPECT_EQ(predictions(client.predict(repeated("{}", 10'000))).size(), 10'000);
  EXPECT_EQ(client.predict(repeated("{}", 10'001)).status, 413);
  EXPECT_EQ(client.predict(R"({"tags":)" + repeated("1", 1 << 20) + "}").status, 413);
}

TEST_F(PredictOverHttp, ADamagedBodyGetsAnAnswerInJson) {
  const Job job = serve();
  HttpClient client(job.http_address());
  EXPECT_TRUE(rc::check([&] {
    std::string body = R"([{"user":"u1","tags":["a",["b"]],"price":1.5,"time":{}},",,u,t,1,",{}])";
    for (int edits = *rc::gen::inRange(1, 4); edits > 0; --edits) {
      const std::size_t at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, body.size()));
      body.replace(at, *rc::gen::element(0, 1), *rc::gen::element(0, 1),
                   *rc::gen::elementOf(std::string("[]{}\",:\\ 1n\n\xff")));
    }
    const Reply reply = client.predict(body);
    RC_ASSERT(Json::parse(reply.body).contains(reply.status == 200 ? "predictions" : "error"));
    RC_ASSERT(reply.status == 200 || reply.status == 400);
    if (reply.status == 400 && reply.body.find("not valid JSON") != std::string::npos) {
      RC_ASSERT(!Json::accept(body));
    }
  }));
}

}  // namespace
}  // namespace freshet::testing
