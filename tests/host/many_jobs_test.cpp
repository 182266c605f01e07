// Jobs that share a process must not notice each other.

#include <gmock/gmock.h>

#include <deque>
#include <future>

#include "freshet/job.h"
#include "sources/kafka/embedded_cluster.h"
#include "sources/kafka/kafka_producer.h"
#include "tests/host/models.h"
#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

constexpr std::size_t kJobs = 20;
constexpr std::size_t kRows = 1000;

void produce(const EmbeddedCluster& cluster, const std::string& topic,
             std::span<const Click> clicks) {
  KafkaProducer producer(cluster.servers());
  for (const Click& click : clicks) producer.produce(topic, 0, click.csv());
  producer.flush();
}

// A job with rows, a log and a directory of its own. Its number picks the model.
class Tenant {
 public:
  explicit Tenant(std::size_t number) : number_(number), clicks_(make_clicks(kRows, number + 1)) {}

  [[nodiscard]] std::span<const Click> clicks() const { return clicks_; }
  [[nodiscard]] std::string model_dir() const { return dir_ / "model"; }
  [[nodiscard]] std::string file_input() const {
    return "train_input_path: '" + dir_.write("clicks.csv", to_csv(clicks_)) + "'";
  }

  Job start(const std::string& input, bool until_end = true) {
    const Logger log = [this](LogLevel, std::string_view line) { (log_ += line) += '\n'; };
    Job job =
        Job::open(config("model").merge(input),
                  {.threads = static_cast<int>(number_ % 3), .until_end = until_end, .log = log});
    job.start();
    return job;
  }

  // Only once the job is gone.
  [[nodiscard]] const std::string& log() const { return log_; }
  [[nodiscard]] std::string bits() const { return model_bits(model_dir()); }
  [[nodiscard]] std::string bits_alone(const std::string& input) const {
    Job job = Job::open(config("alone").merge(input), {.until_end = true});
    job.start();
    finish(job, input);
    return model_bits(dir_ / "alone");
  }

  // A job without an input is pushed its rows.
  void finish(Job& job, const std::string& input) const {
    if (!input.empty()) return job.wait();
    for (const Click& click : clicks_) job.push(click.csv());
    job.stop();
  }

 private:
  [[nodiscard]] Config config(const char* name) const {
    return click_model(kModels[number_ % kModels.size()], dir_ / name);
  }

  std::size_t number_;
  std::vector<Click> clicks_;
  TempDir dir_;
  std::string log_;
};

TEST(ThreadedJobs, TwentyEndAsEachDoesAloneThoughOneLosesItsBroker) {
  EmbeddedCluster sound;
  EmbeddedCluster failing;
  std::deque<Tenant> tenants;
  std::vector<std::string> inputs;

  Tenant& unlucky = tenants.emplace_back(0);
  failing.create_topic("clicks", 1);
  produce(failing, "clicks", unlucky.clicks().first(kRows / 2));
  inputs.push_back(kafka_input(failing.servers(), "clicks"));
  for (std::size_t number = 1; number < kJobs; ++number) {
    const Tenant& tenant = tenants.emplace_back(number);
    if (number % 5 == 0) {
      const std::string topic = "clicks" + std::to_string(number);
      sound.create_topic(topic, 1);
      produce(sound, topic, tenant.clicks());
      inputs.push_back(kafka_input(sound.servers(), topic));
    } else {
      inputs.push_back(number % 5 < 3 ? tenant.file_input() : "");
    }
  }

  {
    Job stranded = unlucky.start(inputs[0], false);
    ASSERT_TRUE(eventually([&] { return stranded.metrics().examples == kRows / 2; }));
    failing.set_broker_down();

    // All are open before any is waited for.
    std::deque<Job> jobs;
    std::vector<std::future<void>> ends;
    for (std::size_t i = 1; i < kJobs; ++i) jobs.push_back(tenants[i].start(inputs[i]));
    for (std::size_t i = 1; i < kJobs; ++i) {
      ends.push_back(
          std::async(std::launch::async, [&, i] { tenants[i].finish(jobs[i - 1], inputs[i]); }));
    }
    for (std::future<void>& end : ends) end.get();
    for (const Job& job : jobs) EXPECT_EQ(job.metrics().health, "");

    failing.set_broker_up();
    produce(failing, "clicks", unlucky.clicks().subspan(kRows / 2));
    ASSERT_TRUE(eventually([&] { return stranded.metrics().examples == kRows; }));
    stranded.stop();
  }

  for (std::size_t i = 0; i < kJobs; ++i) {
    EXPECT_TRUE(tenants[i].bits() == tenants[i].bits_alone(inputs[i])) << "job " << i;
    const bool heard_of_it = tenants[i].log().find(failing.servers()) != std::string::npos;
    EXPECT_EQ(heard_of_it, i == 0) << "job " << i << ": " << tenants[i].log();
  }
}

TEST(ThreadedJobs, PredictorsRunOnWhileTheirJobIsDestroyed) {
  for (std::size_t number = 0; number < kModels.size(); ++number) {
    auto tenant = std::make_unique<Tenant>(number);
    const std::string record = tenant->clicks().back().csv();
    std::optional<Job> job = tenant->start("");
    std::promise<void> job_is_gone;
    auto last = std::async(std::launch::async, [&, predictor = job->predictor(),
                                                gone = job_is_gone.get_future()]() mutable {
      while (gone.wait_for(std::chrono::microseconds(10)) != std::future_status::ready) {
        EXPECT_GT(Predictor(predictor).predict(record), 0);
      }
      return predictor.predict(record);
    });
    for (const Click& click : tenant->clicks()) job->push(click.csv());
    job.reset();
    const float saved = Predictor::open(tenant->model_dir()).predict(record);
    tenant.reset();  // The logger's target and the files go too.
    job_is_gone.set_value();
    EXPECT_EQ(last.get(), saved) << kModels[number];
    EXPECT_NE(saved, 0.5F);
  }
}

}  // namespace
}  // namespace freshet::testing
