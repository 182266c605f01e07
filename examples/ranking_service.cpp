// A service that ranks ads for each visitor, and learns from its click log in Kafka while it
// serves.
//
//   ranking_service SERVERS TOPIC
//
// It plays the visitors too, and writes their clicks to TOPIC, which must be empty or be created
// by the first write.

#include <freshet/job.h>
#include <librdkafka/rdkafkacpp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <future>
#include <iostream>
#include <random>
#include <string>

namespace {

constexpr const char* kConfig = R"(
data_config {
  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "city" }
  input_fields { input_name: "ad" }
}
feature_config {
  features { feature_type: IdFeature input_names: "ad" }
  features { feature_type: ComboFeature feature_name: "city_ad" input_names: ["city", "ad"] }
}
model_config { model_class: "Linear" }
)";

// Each city has a taste for the ad in the same place, which the model has to find.
constexpr std::array kCities{"oslo", "lima", "cork"};
constexpr std::array kAds{"skis", "surfboard", "umbrella"};
constexpr int kRequests = 5000;  // For each thread, in each round.
constexpr int kRounds = 5;

std::size_t best_ad(freshet::Predictor& predictor, std::size_t city) {
  const std::array<freshet::Field, 1> visitor{{{"city", kCities[city]}}};
  std::array<freshet::Field, kAds.size()> ads;
  std::array<freshet::Fields, kAds.size()> candidates;
  for (std::size_t ad = 0; ad < kAds.size(); ++ad) {
    ads[ad] = {"ad", kAds[ad]};
    candidates[ad] = {&ads[ad], 1};
  }
  std::array<float, kAds.size()> chances{};
  predictor.rank(visitor, candidates, chances);
  return std::ranges::max_element(chances) - chances.begin();
}

// The service's own producer. Freshet only reads the topic.
class ClickLog {
 public:
  ClickLog(const std::string& servers, std::string topic) : topic_(std::move(topic)) {
    const std::unique_ptr<RdKafka::Conf> conf(RdKafka::Conf::create(RdKafka::Conf::CONF_GLOBAL));
    std::string problem;
    conf->set("bootstrap.servers", servers, problem);
    producer_.reset(RdKafka::Producer::create(conf.get(), problem));
    if (!producer_) throw std::runtime_error(problem);
  }

  void write(bool clicked, std::size_t city, std::size_t ad) {
    std::string record = std::string(clicked ? "1," : "0,") + kCities[city] + "," + kAds[ad];
    check(producer_->produce(topic_, RdKafka::Topic::PARTITION_UA, RdKafka::Producer::RK_MSG_COPY,
                             record.data(), record.size(), nullptr, 0, 0, nullptr));
  }
  void flush() { check(producer_->flush(30'000)); }

 private:
  static void check(RdKafka::ErrorCode code) {
    if (code == RdKafka::ERR_NO_ERROR) return;
    throw std::runtime_error("cannot write to Kafka: " + RdKafka::err2str(code));
  }

  std::string topic_;
  std::unique_ptr<RdKafka::Producer> producer_;
};

// Answers requests on one thread, and returns how many of them brought a click.
int serve(freshet::Predictor predictor, ClickLog& log, unsigned seed) {
  std::mt19937 random(seed);
  int clicks = 0;
  for (int request = 0; request < kRequests; ++request) {
    const std::size_t city = random() % kCities.size();
    const bool explore = random() % 10 == 0;
    const std::size_t ad = explore ? random() % kAds.size() : best_ad(predictor, city);
    const bool clicked = random() % 100 < (ad == city ? 30U : 5U);
    log.write(clicked, city, ad);
    clicks += clicked ? 1 : 0;
  }
  return clicks;
}

// Returns whether the service came near the best click rate there is, which is 0.28.
bool run(const std::string& servers, const std::string& topic, const std::string& model_dir) {
  ClickLog log(servers, topic);
  log.write(false, 0, 1);  // Freshet never creates a topic.
  log.flush();
  std::uint64_t logged = 1;

  auto config = freshet::Config::from_text(kConfig).set_model_dir(model_dir);
  config.merge("kafka_train_input { server: '" + servers + "' topic: '" + topic + "' }");
  auto job = freshet::Job::open(
      config, {.log = [](freshet::LogLevel, std::string_view line) { std::cerr << line << '\n'; }});
  job.start();

  double click_rate = 0;
  for (unsigned round = 0; round < kRounds; ++round) {
    // Each thread has a predictor of its own.
    auto other = std::async(std::launch::async, serve, job.predictor(), std::ref(log), 2 * round);
    const int clicks = serve(job.predictor(), log, 2 * round + 1);
    click_rate = (clicks + other.get()) / (2.0 * kRequests);
    logged += 2 * kRequests;

    // These visitors are quicker than real ones, so let their clicks arrive.
    log.flush();
    while (job.metrics().examples < logged && !job.wait_for(std::chrono::milliseconds(10))) {
    }
    std::cout << "click rate " << click_rate << ", examples " << job.metrics().examples << '\n';
  }
  job.stop();
  return click_rate > 0.25;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: ranking_service SERVERS TOPIC\n";
    return 2;
  }
  const auto model_dir =
      std::filesystem::temp_directory_path() / ("ranking-" + std::to_string(getpid()));
  const bool learned = run(argv[1], argv[2], model_dir);
  std::filesystem::remove_all(model_dir);
  return learned ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
