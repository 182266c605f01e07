// What belongs to the whole process stays as the host set it, whatever a job goes through.
// NOLINTBEGIN(concurrency-mt-unsafe): that state is the subject.

#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <set>
#include <thread>

#include "freshet/job.h"
#include "sources/kafka/embedded_cluster.h"
#include "sources/kafka/kafka_producer.h"
#include "tests/host/config.pb.h"
#include "tests/host/models.h"
#include "tests/sources/kafka/broker.h"
#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::set<int> entries(const char* directory) {
  std::set<int> numbers;
  for (const auto& entry : fs::directory_iterator(directory)) {
    numbers.insert(std::stoi(entry.path().filename()));
  }
  return numbers;
}

std::set<int> thread_ids() { return entries("/proc/self/task"); }

std::set<int> descriptors() {
  std::set<int> open = entries("/proc/self/fd");
  std::erase_if(open, [](int number) { return fcntl(number, F_GETFD) < 0; });  // The listing's own.
  return open;
}

// What a program that the host starts would inherit.
std::set<std::string> inheritable_descriptors() {
  std::set<std::string> found;
  for (const int number : descriptors()) {
    std::error_code closed;
    const fs::path target = fs::read_symlink(fmt::format("/proc/self/fd/{}", number), closed);
    if (fcntl(number, F_GETFD) == 0) found.insert(fmt::format("{}: {}", number, target.string()));
  }
  return found;
}

// One line for each thing that the host owns.
std::string host_state() {
  std::string state;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    state += fmt::format("signal {}: handler {}, blocked {}\n", number, fmt::ptr(action.sa_handler),
                         sigismember(&blocked, number));
  }
  const volatile float smallest = std::numeric_limits<float>::denorm_min();
  state += fmt::format("rounding {}, traps {}, denormals {}\n", std::fegetround(), fegetexcept(),
                       smallest * 2 > 0);
  state += fmt::format("locale {}, {}\n", std::setlocale(LC_ALL, nullptr), std::locale().name());
  state += fmt::format("directory {}\n", fs::current_path().string());
  const mode_t mask = umask(0);
  umask(mask);
  state += fmt::format("umask {:o}\n", mask);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    state += fmt::format("variable {}\n", std::hash<std::string_view>()(*variable));
  }
  return state;
}

// Runs `work`, and expects that it leaves no trace.
void expect_no_trace(const std::function<void()>& work) {
  // No default is left, so that a reset to one shows too.
  std::setlocale(LC_ALL, "C.UTF-8");
  std::fesetround(FE_TOWARDZERO);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
  std::srand(7);
  const int next_random = std::rand();
  std::srand(7);
  const std::string state = host_state();
  const std::set<int> open = descriptors();
  const std::set<int> threads = thread_ids();

  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  EXPECT_NO_THROW(work());
  EXPECT_EQ(::testing::internal::GetCapturedStderr() + ::testing::internal::GetCapturedStdout(),
            "");

  EXPECT_EQ(host_state(), state);
  EXPECT_EQ(std::rand(), next_random);
  EXPECT_EQ(descriptors(), open);
  // A joined thread may stay listed for a moment.
  EXPECT_TRUE(eventually([&] { return std::ranges::includes(threads, thread_ids()); }));
}

// With one thread, a job starts none of oneTBB's workers, which stay with the process.
JobOptions options(int threads = 1) { return {.threads = threads, .http = {.listen = "0"}}; }

void learn_with_bad_records(const char* model, const JobOptions& job_options) {
  const TempDir dir;
  const std::set<std::string> inheritable = inheritable_descriptors();
  const std::string state = host_state();
  Config config = click_model(model, dir / "model");
  config.merge(fmt::format("rejected_output_path: '{}'", dir / "rejected"));
  Job job = Job::open(config, job_options);
  job.start();
  for (const Click& click : make_clicks(2000)) job.push(click.csv());
  job.push("\xff,\"");
  job.checkpoint();
  EXPECT_GT(job.predictor().predict({{"user", "\xff"}}), 0);
  EXPECT_EQ(inheritable_descriptors(), inheritable);
  EXPECT_EQ(host_state(), state);
  job.stop();

  config.set_input(dir.write("clicks.csv", to_csv(make_clicks(20'000))));
  job = Job::open(config, job_options);
  EXPECT_EQ(inheritable_descriptors(), inheritable);
  job.start();
  job.wait();
  EXPECT_EQ(job.metrics().examples, 22'000);
}

TEST(Process, LoadingTheLibraryTakesNoSignalAndStartsNoThread) {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << number;
  }
  EXPECT_EQ(thread_ids().size(), 1);
}

TEST(Process, EachModelLeavesNoTrace) {
  for (const char* model : kModels) {
    expect_no_trace([&] { learn_with_bad_records(model, options()); });
  }
}

TEST(Process, FaultyConfigsAndCheckpointsLeaveNoTrace) {
  expect_no_trace([] {
    const TempDir dir;
    for (const char* fault : {"data_config {", "nonsense: 1", "model_dir: '\\q'", "\xff\x01",
                              "data_config { batch_size: 99999999999999999999999 }",
                              "feature_config { features { input_names: '\\377' } }",
                              "kafka_train_input { server: '' topic: 't' config_global: 'a=b' }"}) {
      EXPECT_THROW(Job::open(click_model(kModels[0], dir / "model").merge(fault)), ConfigError)
          << fault;
    }

    Job job = Job::open(click_model(kModels[0], dir / "model")
                            .set_input(dir.write("clicks.csv", to_csv(make_clicks(100)))));
    job.start();
    job.wait();
    for (const auto& file : fs::directory_iterator(dir / "model")) {
      if (file.is_regular_file()) fs::resize_file(file, file.file_size() / 2);
    }
    EXPECT_THROW(Predictor::open(dir / "model"), Error);
  });
}

using ProcessWithBroker = BrokerTest;

TEST_F(ProcessWithBroker, KafkaLeavesNoTrace) {
  expect_no_trace([] {
    const std::set<std::string> inheritable = inheritable_descriptors();
    const std::string topic = create_topic(2);
    KafkaProducer producer(servers());
    for (const Click& click : make_clicks(500)) producer.produce(topic, 0, click.csv());
    producer.flush();

    const TempDir dir;
    Config config = click_model(kModels[0], dir / "model");
    config.merge(kafka_input(servers(), topic));
    // librdkafka warns of a producer's property as it starts, and with debug it never pauses.
    config.merge("kafka_train_input { config_global: ['linger.ms=1', 'debug=all'] }");
    config.merge(fmt::format("kafka_train_input {{ group: '{}' }}", unique_name()));
    Job job = Job::open(config, options());
    job.start();
    EXPECT_TRUE(eventually([&] { return job.metrics().examples == 500; }));
    // librdkafka offers no way to mark, or to find, the pipes by which it wakes its own threads.
    for (const std::string& descriptor : inheritable_descriptors()) {
      if (inheritable.contains(descriptor)) continue;
      EXPECT_THAT(descriptor, HasSubstr("pipe:"));
    }
    job.stop();
  });
}

TEST(Process, ADeadBrokerLeavesNoTrace) {
  expect_no_trace([] {
    EmbeddedCluster cluster;
    cluster.create_topic("clicks", 1);
    const TempDir dir;
    std::atomic<bool> warned = false;
    Job job = Job::open(
        click_model(kModels[0], dir / "model").merge(kafka_input(cluster.servers(), "clicks")),
        {.threads = 1, .log = [&](LogLevel level, std::string_view) {
           if (level == LogLevel::kWarning) warned = true;
         }});
    job.start();
    cluster.set_broker_down();
    EXPECT_TRUE(eventually([&] { return warned.load(); }));
    job.stop();
  });
}

TEST(Process, ARejectLogWhoseReaderHasGoneRaisesNoSignal) {
  std::signal(SIGPIPE, SIG_DFL);
  expect_no_trace([] {
    const TempDir dir;
    const std::string path = dir / "pipe";
    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
    Job job = Job::open(
        click_model(kModels[0], dir / "model").merge("rejected_output_path: '" + path + "'"),
        {.threads = 1});
    close(reader);
    job.start();
    for (const Click& click : make_clicks(10)) job.push(click.csv());
    job.push("bad");
    EXPECT_THAT([&] { job.stop(); }, ::testing::ThrowsMessage<Error>(HasSubstr("Broken pipe")));
  });
}

std::vector<std::string> protobuf_log;

void note_protobuf_line(google::protobuf::LogLevel /*level*/, const char* /*file*/, int /*line*/,
                        const std::string& message) {
  protobuf_log.push_back(message);
}

TEST(Process, TheHostKeepsItsOwnProtobuf) {
  auto* const earlier = google::protobuf::SetLogHandler(note_protobuf_line);
  learn_with_bad_records(kModels[0], options());
  EXPECT_THROW((void)Config::from_text("prices: 1").describe(), ConfigError);
  EXPECT_THAT(protobuf_log, IsEmpty());

  shop::Config own;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString("prices: [3, 4]", &own));
  EXPECT_THAT(own.prices(), ::testing::ElementsAre(3, 4));
  EXPECT_EQ(google::protobuf::DescriptorPool::generated_pool()->FindFileByName("config.proto"),
            own.GetDescriptor()->file());
  const auto* const ours =
      google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(
          "freshet.proto.Config");
  ASSERT_NE(ours, nullptr);
  EXPECT_THAT(ours->file()->name(), ::testing::HasSubstr("freshet"));
  EXPECT_FALSE(google::protobuf::TextFormat::ParseFromString("nonsense: 1", &own));
  EXPECT_EQ(protobuf_log.size(), 1);
  google::protobuf::SetLogHandler(earlier);
}

// It comes last, because the workers would start at their own pace during later tests.
TEST(ProcessWithWorkers, OnlyTheWorkersOfOneTbbOutliveAJob) {
  const std::size_t threads = thread_ids().size();
  ::testing::internal::CaptureStderr();
  for (const char* model : kModels) learn_with_bad_records(model, options(1000));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_TRUE(eventually(
      [&] { return thread_ids().size() < threads + std::thread::hardware_concurrency(); }));
}

}  // namespace
}  // namespace freshet::testing
// NOLINTEND(concurrency-mt-unsafe)
