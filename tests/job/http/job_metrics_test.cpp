// What a job tells its host and its operator.

#include <fmt/format.h>
#include <rapidcheck.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/pipeline/rejection_digest.h"
#include "engine/support/text.h"
#include "job/http/printable.h"
#include "tests/job/http/serving_fixture.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

using JobMetrics = JobFixture;
using ThreadedHealth = JobFixture;

// Exact, by sorting.
double auc_of(std::vector<std::pair<float, int>> scored) {
  std::ranges::sort(scored);
  double negatives = 0;
  double ordered_pairs = 0;
  for (const auto& [prediction, label] : scored)
    label == 1 ? ordered_pairs += negatives : ++negatives;
  return ordered_pairs / negatives / (static_cast<double>(scored.size()) - negatives);
}

TEST_F(JobMetrics, TheWindowCoversTheLatestExamplesOfThisRun) {
  std::vector<Click> clicks = make_clicks(130'000);
  for (Click& click : std::span(clicks).first(40'000)) click.label = 0;
  train(to_csv(clicks, 0, 10'000));
  const Metrics metrics = train(to_csv(clicks));
  const Metrics::Window& window = metrics.recent;
  ASSERT_GE(window.examples, 50'000);
  ASSERT_LE(window.examples, 70'000);

  double loss = 0;
  double weighted_loss = 0;
  double weight = 0;
  double predicted = 0;
  double observed = 0;
  std::vector<std::pair<float, int>> scored;
  for (std::size_t i = clicks.size() - window.examples; i < clicks.size(); ++i) {
    const double prediction = sink_->predictions[i];
    const double own_loss = -std::log(clicks[i].label == 1 ? prediction : 1 - prediction);
    loss += own_loss;
    weighted_loss += clicks[i].weight * own_loss;
    weight += clicks[i].weight;
    predicted += clicks[i].weight * prediction;
    observed += clicks[i].weight * clicks[i].label;
    scored.emplace_back(prediction, clicks[i].label);
  }
  EXPECT_NEAR(window.loss, loss / static_cast<double>(window.examples), 1e-6);
  EXPECT_NEAR(window.weighted_loss, weighted_loss / weight, 1e-6);
  EXPECT_NEAR(window.calibration, predicted / observed, 1e-6);
  EXPECT_NEAR(window.auc, auc_of(scored), 1e-3);
  EXPECT_GT(window.loss, metrics.loss + 0.05);
}

TEST_F(JobMetrics, CountsKeysByTable) {
  // Users a and b expire. Then c is admitted and d waits, and the tag and the price begin again.
  const Metrics metrics = train(
      "1,1000,a,t,1,1\n1,1000,a,t,1,1\n1,1000,b,t,1,1\n"
      "1,1300,,,0,1\n1,1600,,,0,1\n1,1900,,,0,1\n1,2200,,,0,1\n1,2500,,,0,1\n"
      "1,2500,c,t,1,1\n1,2500,c,,1,1\n1,2500,d,,1,1\n");
  ASSERT_EQ(metrics.tables.size(), 3);
  const auto counts = [&](std::string_view feature) {
    for (const auto& [name, keys, waiting, evicted] : metrics.tables) {
      if (name.find(feature) != std::string::npos) return std::vector{keys, waiting, evicted};
    }
    return std::vector<std::uint64_t>();
  };
  EXPECT_THAT(counts("user"), ElementsAre(1, 1, 2));
  EXPECT_THAT(counts("tags"), ElementsAre(0, 1, 1));
}

TEST_F(JobMetrics, TableMemoryFollowsTheKeys) {
  std::string records;
  for (int i = 0; i < 50'000; ++i) records += fmt::format("1,1000,u{},,1,1\n", i);
  const Metrics metrics = train(records);
  EXPECT_GT(metrics.table_bytes, 50'000 * 32);
  EXPECT_LT(metrics.table_bytes, 50'000 * 32 * 8);
}

TEST_F(JobMetrics, RejectionsAreCountedByKindAndTheLatestKept) {
  std::string records = to_csv(make_clicks(100));
  for (int i = 0; i < 30; ++i) records += fmt::format("1,1,u,t,dear {},1\n", i);
  records += "1,2\n1,2," + std::string(999, 'x') + "\n";
  const Metrics metrics = train(records);
  EXPECT_THAT(metrics.rejected_by_cause, ElementsAre(Pair("expected N cells, found N", 2),
                                                     Pair("price: TEXT is not a number", 30)));
  ASSERT_EQ(metrics.latest_rejections.size(), 20);
  EXPECT_EQ(metrics.latest_rejections[0].record.size(), 200);
  EXPECT_EQ(metrics.latest_rejections[2].place, dir_ / "data.csv:130");
  EXPECT_EQ(metrics.latest_rejections[2].cause, R"(price: "dear 29" is not a number)");
  EXPECT_EQ(metrics.latest_rejections[2].record, "1,1,u,t,dear 29,1");
}

TEST(RejectionDigest, KindsHoldNoUsersTextAndAreFew) {
  EXPECT_TRUE(rc::check([](const std::string& text, double number) {
    RC_ASSERT(kind_of_cause(fmt::format("c12: {} is over ({}); raise it", quote(text), number)) ==
              "c12: TEXT is over (N)");
  }));
  RejectionDigest digest;
  for (int i = 0; i < 100; ++i) digest.add("", fmt::format("c{}: is bad", i % 50), "");
  Metrics metrics;
  digest.report(metrics);
  EXPECT_EQ(metrics.rejected_by_cause.size(), 33);
  EXPECT_EQ(metrics.rejected_by_cause["c31: is bad"], 2);
  EXPECT_EQ(metrics.rejected_by_cause["other"], 36);
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("pris på 木"), "pris på 木");
  EXPECT_EQ(printable("\x1b[2J\n\xc2\x9b\xff\xe6\x9c", "\n"),
            "\\x1b[2J\n\\xc2\\x9b\\xff\\xe6\\x9c");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string shown = printable(bytes);
    RC_ASSERT(nlohmann::json::parse(nlohmann::json(shown).dump()) == shown);  // Strict on UTF-8.
    RC_ASSERT(std::ranges::none_of(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }));
  }));
}

TEST_F(ThreadedHealth, FailingSavesAreUnhealthyButReady) {
  Job job = Job::open(config(), {.http = {"0"}});
  HttpClient client(job.http_address());
  EXPECT_EQ(client.get("/readyz").status, 503);
  job.start();
  EXPECT_EQ(client.get("/healthz").status, 200);

  job.push(make_clicks(1)[0].csv());
  std::filesystem::rename(dir_ / model_, dir_ / "away");
  EXPECT_THROW(job.checkpoint(), Error);
  const Reply failing = client.get("/healthz");
  EXPECT_EQ(failing.status, 503);
  EXPECT_THAT(failing.body, HasSubstr("cannot write a checkpoint"));
  EXPECT_THAT(client.get("/metrics").body, HasSubstr("\nfreshet_healthy 0\n"));
  EXPECT_EQ(client.get("/readyz").status, 200);
  EXPECT_TRUE(std::isnan(job.metrics().checkpoint_age_secs));

  std::filesystem::rename(dir_ / "away", dir_ / model_);
  job.checkpoint();
  EXPECT_EQ(client.get("/healthz").status, 200);
  const double age = job.metrics().checkpoint_age_secs;
  EXPECT_GE(age, 0);
  EXPECT_GT(job.metrics().checkpoint_age_secs, age);
}

TEST_F(ThreadedHealth, AFailedJobCallsBackOnceAndIsNotReady) {
  std::vector<std::string> failures;
  const auto on_failure = [&](const Error& error) {
    failures.emplace_back(error.what());
    throw std::runtime_error("the pager is broken too");
  };
  const auto run = [&](const std::string& content) {
    Job job = Job::open(config().set_input(dir_.write("input", content)),
                        {.on_failure = on_failure, .http = {"0"}});
    job.start();
    return job;
  };
  run(to_csv(make_clicks(10))).wait();
  EXPECT_THAT(failures, ElementsAre());

  Job job = run("not\nwhat\nwas\nagreed\n");
  const std::string error = error_of([&] { job.wait(); });
  EXPECT_THAT(error, HasSubstr("max_rejected_share"));
  EXPECT_THROW(job.stop(), Error);
  EXPECT_THAT(failures, ElementsAre(error));
  HttpClient client(job.http_address());
  EXPECT_EQ(client.get("/healthz").body, error + "\n");
  EXPECT_EQ(client.get("/readyz").status, 503);
}

}  // namespace
}  // namespace freshet::testing
