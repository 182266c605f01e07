#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "job/cli/click_stream.h"
#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "job/cli/listening.h"
#include "sources/kafka/embedded_cluster.h"
#include "sources/kafka/kafka_producer.h"

namespace freshet::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTopic = "clicks";
constexpr int kPartitions = 3;
constexpr double kRecordsPerStreamSecond = 20;
// The cluster keeps 5 MiB of each partition, so the generator stays under half of that ahead.
constexpr std::uint64_t kMaxUnlearned = 120'000;

constexpr const char* kConfig = R"(
data_config {
  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" }
  input_fields { input_name: "ad" }
  input_fields { input_name: "site" }
  input_fields { input_name: "position" }
  input_fields { input_name: "price" input_type: FLOAT }
}
feature_config {
  features { feature_type: IdFeature input_names: "user" shared_names: ["ad", "site", "position"] }
  features { feature_type: RawFeature input_names: "price" boundaries: [2, 5, 10, 20, 50, 100] }
}
stream_config { step_secs: 60 }
model_config { model_class: "Linear" ev_params { filter_freq: 3 steps_to_live: 120 } }
train_config { save_checkpoints_secs: 2 keep_checkpoint_max: 2 }
)";

class ScratchDir {
 public:
  ScratchDir() : path_(std::filesystem::temp_directory_path() / "freshet-demo-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot create " + path_);
  }
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// librdkafka warns that its own embedded cluster might create topics, which is no user's concern.
void log_for_demo(LogLevel level, std::string_view message) {
  if (message.find("allow.auto.create.topics") == std::string_view::npos) log(level, message);
}

// A rare bad record gives the live page something to show.
void produce_clicks(const std::stop_token& stop, const std::string& servers, const Job& job,
                    bool with_bad_records) {
  constexpr std::uint64_t kRecordsPerBadOne = 3'000'000;
  constexpr std::array kBadRecords = {"1,u1000417,ad999873,site12,2,free", "0,u1000302,ad9999",
                                      "maybe,u1000388,ad999921,site3,1,15"};
  constexpr std::int64_t kStartMs = 1'577'836'800'000;  // 2020-01-01
  constexpr std::uint64_t kBurst = 3000;
  KafkaProducer producer(servers, {}, log_for_demo);
  ClickStream clicks;
  for (std::uint64_t sent = 0; !stop.stop_requested();) {
    if (sent + kBurst > job.metrics().examples + kMaxUnlearned) {
      std::this_thread::sleep_for(2ms);
      continue;
    }
    for (const std::uint64_t end = sent + kBurst; sent < end; ++sent) {
      const double seconds = static_cast<double>(sent) / kRecordsPerStreamSecond;
      const std::int64_t time_ms = kStartMs + static_cast<std::int64_t>(seconds * 1000);
      producer.produce(kTopic, static_cast<std::int32_t>(sent % kPartitions), clicks.next(seconds),
                       time_ms);
      if (with_bad_records && sent % kRecordsPerBadOne == 0) {
        producer.produce(kTopic, 0, kBadRecords[sent / kRecordsPerBadOne % kBadRecords.size()],
                         time_ms);
      }
    }
  }
}

}  // namespace

void demo(const Arguments& arguments) {
  catch_stop_signals();
  const HttpOptions http = http_options(arguments);
  const bool has_page = !http.listen.empty();
  EmbeddedCluster cluster;
  cluster.create_topic(kTopic, kPartitions);
  const ScratchDir model_dir;
  Config config = Config::from_text(kConfig, "demo");
  config.set_model_dir(model_dir.path());
  config.merge(fmt::format(R"(kafka_train_input {{ server: "{}" topic: "{}" }})", cluster.servers(),
                           kTopic));
  log(LogLevel::kInfo, "learning made-up clicks from an embedded Kafka cluster");
  log(LogLevel::kInfo,
      "an id waits for its third sighting, and is evicted after two quiet hours of stream time");

  Job job = Job::open(config, {.threads = arguments.threads, .log = log_for_demo, .http = http});
  job.start();
  announce(job.http_address());
  std::packaged_task<void(const std::stop_token&)> generate(
      [&](const std::stop_token& stop) { produce_clicks(stop, cluster.servers(), job, has_page); });
  std::future<void> generated = generate.get_future();
  {
    const std::jthread generator(std::move(generate));
    watch(job, 1s, std::chrono::duration<double>(arguments.seconds.value_or(has_page ? 300 : 10)));
  }
  generated.get();
  print_summary(job.metrics());
}

}  // namespace freshet::cli
