// The endpoint as its real readers see it: Prometheus's checker and a browser, and in an outage.

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "job/http/endpoint.h"
#include "sources/kafka/kafka_producer.h"
#include "tests/job/http/serving_fixture.h"
#include "tests/sources/kafka/broker.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

int shell(const std::string& line) {
  return std::system(line.c_str());  // NOLINT(concurrency-mt-unsafe): nothing else calls it.
}

// Without the tool the test is skipped, or fails if CI=true.
void require_tool(const std::string& name) {
  if (shell("command -v " + name + " >/dev/null") == 0) return;
  ASSERT_NE(environment("CI"), "true") << name << " is required in CI";
  GTEST_SKIP() << name << " is not on PATH";
}

class Watching : public ServingFixture {
 protected:
  // What the command writes. It must succeed.
  std::string output_of(const std::string& command) {
    EXPECT_EQ(shell(fmt::format("{} >'{}' 2>'{}'", command, dir_ / "out", dir_ / "err")), 0)
        << read_file(dir_ / "out") << read_file(dir_ / "err");
    return read_file(dir_ / "out");
  }
};

class Prometheus : public Watching {
 protected:
  void SetUp() override { require_tool("promtool"); }

  std::string checked_metrics(const std::string& address) {
    std::string text = HttpClient(address).get("/metrics").body;
    output_of("promtool check metrics <'" + dir_.write("metrics", text) + "'");
    return text;
  }
};

TEST_F(Prometheus, AcceptsAJobsMetricsFromItsOpeningOn) {
  EXPECT_THAT(checked_metrics(Job::open(config(), {.http = {"0"}}).http_address()),
              Not(HasSubstr("freshet_loss")));
  const std::vector<Click> clicks = make_clicks(300);
  const Job job = serve(to_csv(clicks) + "1,1,u,t,\"dear\",1\n");
  const std::string text = checked_metrics(job.http_address());
  const auto value_of = [&](const std::string& series) {
    const std::string start = "\nfreshet_" + series + " ";
    return std::stod(text.substr(text.find(start)).substr(start.size()));
  };
  const Reference reference = reference_run(clicks);
  EXPECT_EQ(value_of("examples_total"), 300);
  EXPECT_EQ(value_of("keys"), reference.keys);
  EXPECT_EQ(value_of("waiting_keys"), reference.waiting_keys);
  EXPECT_NEAR(value_of("recent_loss"), reference.loss, 1e-5);
  EXPECT_EQ(value_of("stream_time_seconds"), clicks.back().time);
  EXPECT_EQ(value_of(R"(rejected_by_cause_total{cause="price: TEXT is not a number"})"), 1);
}

TEST_F(Prometheus, AcceptsAnyBytesInANameAndEveryFigure) {
  Metrics metrics;
  metrics.leading_rate = metrics.duality_gap = metrics.objective = 1;
  metrics.lag = 7;
  metrics.lag_by_partition = {{0, 3}, {11, 4}};
  for (int byte = 0; byte < 256; ++byte) {
    const std::string name = "a" + std::string(1, static_cast<char>(byte));
    metrics.tables.push_back({name, 1});
    metrics.rejected_by_cause[name + "\"} 1\nforged 1"] = 1;
  }
  metrics.tables.push_back({"a\\xff", 1});
  const Endpoint endpoint({"0"}, serve().predictor(), [&] { return metrics; }, {});
  const std::string text = checked_metrics(endpoint.address());
  EXPECT_THAT(text, HasSubstr("\nfreshet_partition_lag_records{partition=\"11\"} 4\n"));
  EXPECT_THAT(text, HasSubstr("\nfreshet_table_keys{table=\"a\\\\xff\"} 2\n"));
  EXPECT_THAT(text, Not(HasSubstr("\nforged")));
}

class LivePage : public Watching {
 protected:
  void SetUp() override { require_tool("chromium"); }

  // The page's elements after three seconds of its own time, without its style and its script.
  std::string visit(const std::string& address, const std::string& fragment = "") {
    const TempDir profile;
    const std::string dom = output_of(fmt::format(
        "timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run "
        "--disable-sync "
        "--disable-background-networking --disable-component-update {} --user-data-dir='{}' "
        "--virtual-time-budget=3000 --dump-dom 'http://{}/{}'",
        geteuid() == 0 ? "--no-sandbox" : "", profile.path().string(), address, fragment));
    return dom.substr(0, dom.rfind("<script")).substr(dom.find("<body>"));
  }
};

TEST_F(LivePage, DrawsChartsAndKeepsUsersTextAsText) {
  config_text_ += R"(
    feature_config { features { feature_name: "<i>name</i>" input_names: "user" } })";
  const Job job = serve(to_csv(make_clicks(300)) + "1,1,u,t,<img src=x onerror=alert(1)>,1\n");
  EXPECT_THAT(HttpClient(job.http_address()).get("/").head,
              HasSubstr("Content-Security-Policy: default-src 'none'"));
  const std::string page = visit(job.http_address());
  EXPECT_THAT(page, HasSubstr(">Healthy<"));
  EXPECT_THAT(page, HasSubstr("<dt>Examples</dt><dd>300</dd>"));
  EXPECT_THAT(page, HasSubstr(fmt::format(">{:.3f}<", reference_run(make_clicks(300)).loss)));
  EXPECT_THAT(page, ::testing::ContainsRegex("<path d=\"M[0-9.,]+L[0-9.,]+"));
  EXPECT_THAT(page, HasSubstr("<td>1,1,u,t,&lt;img src=x onerror=alert(1)&gt;,1</td>"));
  EXPECT_THAT(page, HasSubstr("&lt;i&gt;name&lt;/i&gt;"));
  for (const char* stray : {"<img", "<i>", "NaN", "undefined"}) {
    EXPECT_THAT(page, Not(HasSubstr(stray)));
  }
}

TEST_F(LivePage, AsksForTheTokenAndThenShowsWhatIsWrong) {
  Metrics metrics;
  metrics.health = "the disk is <b>full</b>";
  const Endpoint endpoint({"0", "s3cret"}, serve().predictor(), [&] { return metrics; }, {});
  const std::string locked = visit(endpoint.address());
  EXPECT_THAT(locked, HasSubstr("<form id=\"login\">"));
  EXPECT_THAT(locked, Not(HasSubstr("the disk")));

  const std::string page = visit(endpoint.address(), "#token=s3cret");
  EXPECT_THAT(page, HasSubstr(">Unhealthy<"));
  EXPECT_THAT(page, HasSubstr("the disk is &lt;b&gt;full&lt;/b&gt;"));
  EXPECT_THAT(page, Not(HasSubstr("NaN")));
}

using KafkaHealth = BrokerTest;

TEST_F(KafkaHealth, TellsLagByPartitionAndADeadBrokerUntilItIsBack) {
  const std::string broker = "'" FRESHET_SOURCE_DIR "/tests/kafka/broker' ";
  const std::string topic = create_topic(2);
  const auto publish = [&](int partition, std::size_t count) {
    KafkaProducer producer(servers());
    for (const Click& click : make_clicks(count)) producer.produce(topic, partition, click.csv());
    producer.flush();
  };
  publish(0, 30);
  publish(1, 70);
  const TempDir dir;
  Job job = Job::open(
      Config::from_text(kClickConfig)
          .set_model_dir(dir / "model")
          .merge(fmt::format("kafka_train_input {{ server: '{}' topic: '{}' }}", servers(), topic)),
      {.http = {"0"}});
  const auto get = [&](const char* path) { return HttpClient(job.http_address()).get(path); };
  EXPECT_THAT(job.metrics().lag_by_partition, ElementsAre(Pair(0, 30), Pair(1, 70)));
  job.start();
  ASSERT_TRUE(eventually([&] { return job.metrics().examples == 100; }));
  EXPECT_THAT(job.metrics().lag_by_partition, ElementsAre(Pair(0, 0), Pair(1, 0)));
  EXPECT_EQ(get("/healthz").status, 200);

  ASSERT_EQ(shell(broker + "kill"), 0);
  EXPECT_TRUE(eventually([&] { return !job.metrics().health.empty(); }));
  const Reply dead = get("/healthz");
  EXPECT_EQ(dead.status, 503);
  EXPECT_THAT(dead.body, HasSubstr("cannot reach Kafka topic '" + topic + "' at " + servers()));
  EXPECT_EQ(get("/readyz").status, 200);
  ASSERT_EQ(shell(broker + "restart"), 0);

  publish(1, 5);
  EXPECT_TRUE(eventually([&] { return job.metrics().examples == 105; }));
  EXPECT_EQ(get("/healthz").status, 200);
}

}  // namespace
}  // namespace freshet::testing
