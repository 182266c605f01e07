// The processor time of the cases in wide_cases.cpp, on one engine thread. With no arguments it
// lists them. Otherwise it prints a JSON object for each, and leaves the last one's `config` and
// `records` in the directory. A case gets as many items as ROWS rows of the headline have.
//
//   wide_bench DIRECTORY ROWS RUNS CASE...

#include <fmt/format.h>
#include <hwy/targets.h>
#include <unistd.h>
#include <zstd.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "engine/config/load_settings.h"
#include "engine/features/example_decoder.h"
#include "engine/support/text.h"
#include "freshet/embedding_table.h"
#include "freshet/job.h"
#include "sources/kafka/kafka_producer.h"
#include "tests/bench/wide_cases.h"
#include "tests/job/http/client.h"
#include "tests/kafka/admin.h"
#include "tests/support/tf_example_writer.h"

namespace freshet::bench {
namespace {

constexpr std::size_t kTableWidth = 16;
constexpr std::size_t kMostRequests = 20'000;

double seconds_of(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

template <class Work>
double time_of(Work work, clockid_t clock = CLOCK_PROCESS_CPUTIME_ID) {
  const double start = seconds_of(clock);
  work();
  return seconds_of(clock) - start;
}

// The benchmark has no other thread that could change the environment.
// NOLINTBEGIN(concurrency-mt-unsafe,cert-env33-c)
void shell(const std::string& command) {
  if (std::system(command.c_str()) != 0) throw Error("this failed: " + command);
}
std::string broker() {
  const char* servers = std::getenv("FRESHET_TEST_BROKER");
  if (servers == nullptr) throw Error("this case runs under tests/kafka/broker");
  return servers;
}
// NOLINTEND(concurrency-mt-unsafe,cert-env33-c)

void pack_with_zstd() {
  const std::string plain = read_text_file("records");
  std::string packed(ZSTD_compressBound(plain.size()), 0);
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 3));
  std::ofstream("packed", std::ios::binary) << packed;
}

// Works in the current directory.
class Trial {
 public:
  Trial(const WideCase& test, std::size_t headline_rows)
      : test_(test),
        config_(Config::from_text(test.config()).set_model_dir("model")),
        rows_(headline_rows * kColumns / (test.columns * test.items)) {
    if (test.way == Way::kHttp) rows_ = std::min(rows_, kMostRequests * test.batch);
    std::ofstream("config") << test.config();
    generate();
    if (test.way == Way::kGzip) shell("gzip -1 <records >packed");
    if (test.way == Way::kZstd) pack_with_zstd();
    if (test.way == Way::kKafka) fill_topic();
  }

  void report(int runs) {
    double best = std::numeric_limits<double>::max();
    for (int i = 0; i < runs; ++i) {
      std::filesystem::remove_all("model");
      best = std::min(best, run());
    }
    fmt::print(R"({{"name": "{}", "seconds": {}, "keys": {}, "distinct": {}, "bytes": {}}})"
               "\n",
               test_.name, best, keys_, distinct_, std::filesystem::file_size("records"));
  }

 private:
  // A plain file's records are not kept, so that the process's peak memory is the job's.
  void generate() {
    const Settings settings = load_settings(config_.layers());
    ExampleDecoder decoder(settings, {.repeats = Plan::Repeats::kKeep});
    std::ofstream file("records", std::ios::binary);
    CriteoRows source(1);
    RecordBatch batch;
    ExampleBatch decoded;
    for (std::size_t i = 0; i < rows_; ++i) {
      const std::string record = test_.record(source);
      file << (test_.syntax == Syntax::kTfExample ? testing::tfrecord_frame(record)
                                                  : record + "\n");
      if (batch.full()) batch.reset();
      batch.add(record);
      decoder.decode(batch, batch.size() - 1, decoded);
      if (!decoded.rejected.empty()) throw Error(test_.name + ": " + decoded.rejected[0].cause);
      for (const FeatureKey& key : decoded.features.keys.all()) {
        ++keys_;
        if (uses_table()) table_keys_.push_back(static_cast<std::int64_t>(key.key + key.table));
      }
      if (test_.way != Way::kFile) records_.push_back(record);
    }
    if (!file.flush()) throw Error("cannot write the records");
  }

  [[nodiscard]] bool uses_table() const {
    return test_.way == Way::kTableTraining || test_.way == Way::kTableLookup;
  }

  void fill_topic() {
    testing::KafkaAdmin(broker()).create_topic(test_.name, test_.batch);
    KafkaProducer producer(broker(), {{"linger.ms", "50"}});
    for (std::int64_t i = 0; i < std::ssize(records_); ++i) {
      producer.produce(test_.name, static_cast<std::int32_t>(i % test_.batch), records_[i],
                       1'700'000'000'000 + i);
    }
    producer.flush();
    config_.merge(
        fmt::format("kafka_train_input {{ server: '{}' topic: '{}' }}", broker(), test_.name));
  }

  double run() {
    switch (test_.way) {
      case Way::kFile:
        return train(Config(config_).set_input("records"));
      case Way::kGzip:
      case Way::kZstd:
        return train(Config(config_).set_input("packed"));
      case Way::kStdin:
        return train_from_pipe();
      case Way::kKafka:
        return train(config_);
      case Way::kPush:
        return time_of([&] { push_all({.threads = 1}).stop(); });
      case Way::kPredictor:
        return predict();
      case Way::kHttp:
        return ask_over_http();
      default:
        return use_table();
    }
  }

  void check(const Job& job) {
    if (job.metrics().examples != rows_) throw Error(test_.name + ": rows were left out");
    distinct_ = job.metrics().keys;
  }

  double train(const Config& config) {
    return time_of([&] {
      Job job = Job::open(config, {.threads = 1, .until_end = test_.way == Way::kKafka});
      job.start();
      job.wait();
      check(job);
    });
  }

  double train_from_pipe() {
    // NOLINTNEXTLINE(cert-env33-c): a fixed command.
    const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen("cat records", "r"), pclose);
    if (!pipe || dup2(fileno(pipe.get()), STDIN_FILENO) < 0) throw Error("cannot make a pipe");
    return train(Config(config_).set_input("-"));
  }

  Job push_all(const JobOptions& options) {
    Job job = Job::open(config_, options);
    job.start();
    for (const std::string& record : records_) job.push(record);
    job.checkpoint();
    check(job);
    return job;
  }

  template <class T, class Visit>
  static void in_batches(const std::vector<T>& all, std::size_t size, Visit visit) {
    for (std::size_t at = 0; at < all.size(); at += size) {
      visit(std::span(all).subspan(at, std::min(size, all.size() - at)));
    }
  }

  double predict() {
    train(Config(config_).set_input("records"));
    Predictor predictor = Predictor::open("model");
    const std::vector<std::string_view> requests(records_.begin(), records_.end());
    std::vector<float> answers(test_.batch);
    return time_of([&] {
      in_batches(requests, answers.size(), [&](std::span<const std::string_view> some) {
        predictor.predict(some, std::span(answers).first(some.size()));
        if (std::isnan(answers[0])) throw Error(std::string(predictor.rejection()));
      });
    });
  }

  // The client's own time is left out.
  double ask_over_http() {
    const Job job = push_all({.threads = 1, .http = {.listen = "0"}});
    testing::HttpClient client(job.http_address());
    const auto ask = [&](std::span<const std::string> some) {
      const auto reply = client.predict(fmt::format(R"(["{}"])", fmt::join(some, R"(",")")));
      if (reply.status != 200) throw Error(reply.body);
    };
    double own = 0;
    const double all = time_of([&] {
      own = time_of([&] { in_batches(records_, test_.batch, ask); }, CLOCK_THREAD_CPUTIME_ID);
    });
    return all - own;
  }

  double use_table() {
    const std::size_t size = test_.batch * kColumns;
    std::vector<float> rows(size * kTableWidth);
    const auto rows_for = [&](auto keys) {
      return std::span(rows).first(keys.size() * kTableWidth);
    };
    EmbeddingTable table({.width = kTableWidth});
    const double training = time_of([&] {
      in_batches(table_keys_, size, [&](auto keys) {
        table.look_up_for_training(keys, rows_for(keys));
        table.apply_gradients(keys, rows_for(keys));
      });
    });
    distinct_ = table.size().keys;
    if (test_.way == Way::kTableTraining) return training;
    return time_of([&] {
      in_batches(table_keys_, size, [&](auto keys) { table.look_up(keys, rows_for(keys)); });
    });
  }

  const WideCase& test_;
  Config config_;
  std::size_t rows_;
  std::uint64_t keys_ = 0;
  std::uint64_t distinct_ = 0;
  std::vector<std::string> records_;
  std::vector<std::int64_t> table_keys_;
};

void run(const std::vector<std::string>& arguments) {
  const std::vector<WideCase> cases = wide_cases();
  if (arguments.empty()) {
    for (const WideCase& test : cases) fmt::print("{}\n", test.name);
    return;
  }
  if (arguments.size() < 4) throw Error("usage: wide_bench DIRECTORY ROWS RUNS CASE...");
  std::filesystem::current_path(arguments[0]);
  for (const std::string& name : std::span(arguments).subspan(3)) {
    const auto test = std::ranges::find(cases, name, &WideCase::name);
    if (test == cases.end()) throw Error("there is no case " + name);
    hwy::DisableTargets(test->avx2 ? HWY_AVX3 | HWY_AVX3_DL : 0);
    Trial(*test, std::stoull(arguments[1])).report(std::stoi(arguments[2]));
  }
}

}  // namespace
}  // namespace freshet::bench

int main(int argc, char** argv) try {
  freshet::bench::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "wide_bench: %s\n", error.what());
  return 1;
}
