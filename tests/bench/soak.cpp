// Very large and very long jobs, through the public interface. Each prints what it measured.
//
//   soak large|churn|hostile-ids|idle DIRECTORY

#include <fmt/compile.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <filesystem>
#include <functional>
#include <map>
#include <thread>

#include "freshet/job.h"
#include "optim/random.h"
#include "tests/bench/process.h"

namespace freshet {
namespace {

using namespace std::chrono_literals;

// Few enough that a batch's time is mostly that of any pause in it.
constexpr std::size_t kBatchKeys = 4096;
constexpr std::int64_t kEpochMs = 1'000'000'000'000;

double seconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

// The most that has been resident since the last call.
double take_peak_bytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  std::ofstream("/proc/self/clear_refs") << 5;
  return kibibytes * 1024;
}

struct Made {
  std::uint64_t number;
  Random random;
  bool clicked = false;
  std::int64_t time_ms = kEpochMs;
};

// Records of a label and some integer ids, which `id_of` makes up.
class Generator final : public Source {
 public:
  using IdOf = std::function<std::uint64_t(Made&, int column)>;

  Generator(int columns, std::uint64_t count, IdOf id_of)
      : columns_(columns), count_(count), id_of_(std::move(id_of)) {}

  void open(Positions& /*positions*/, const Logger& /*log*/) override {}
  bool read(RecordBatch& batch, std::chrono::milliseconds /*max_wait*/) override {
    for (; !batch.full() && batch.size() * columns_ < kBatchKeys && made_ < count_; ++made_) {
      Made made{made_, Random(made_, 0)};
      std::array<char, 512> text;
      char* end = text.data() + 1;
      for (int column = 0; column < columns_; ++column) {
        *end++ = ',';
        end = fmt::format_to(end, FMT_COMPILE("{}"), id_of_(made, column));
      }
      text[0] = made.clicked ? '1' : '0';
      batch.add({text.data(), end}, {made.time_ms});
    }
    return made_ < count_;
  }

 private:
  int columns_;
  std::uint64_t count_;
  IdOf id_of_;
  std::uint64_t made_ = 0;
};

// Under single-lane FTRL, and with no checkpoint unless one is asked for.
Config config_for(const std::string& dir, int columns) {
  std::string text = R"(
    model_config { model_class: "Linear" }
    data_config { label_fields: "label" input_fields { input_name: "label" } }
    train_config { save_checkpoints_secs: 1e6 keep_checkpoint_max: 1 optimizer_config { ftrl_optimizer {
      learning_rate { constant_learning_rate { learning_rate: 0.1 } } beta: 1 l2_reg: 0.5 } } })";
  for (int i = 0; i < columns; ++i) {
    text += fmt::format(
        "\ndata_config {{ input_fields {{ input_name: 'id{0}' input_type: INT64 }} }}"
        "\nfeature_configs {{ input_names: 'id{0}' }}",
        i);
  }
  return Config::from_text(text).set_model_dir(dir).merge("model_config { ev_params {} }");
}

// Runs on the training thread, and so sees its processor time from one batch to the next.
struct Watch final : Sink {
  void write(std::span<const Outcome> outcomes) override {
    const double now = seconds(CLOCK_THREAD_CPUTIME_ID);
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    const double own = static_cast<double>(usage.ru_utime.tv_sec) +
                       static_cast<double>(usage.ru_utime.tv_usec) / 1e6;
    longest = std::max(longest.load(), now - std::exchange(last, now));
    longest_own = std::max(longest_own.load(), own - std::exchange(last_own, own));
    examples += outcomes.size();
  }
  std::string take_longest() {
    return fmt::format("longest batch {:.1f} ms, or {:.1f} ms outside the kernel",
                       longest.exchange(0) * 1000, longest_own.exchange(0) * 1000);
  }

  double last = 0;
  double last_own = 0;
  std::atomic<double> longest = 0;
  std::atomic<double> longest_own = 0;
  std::atomic<std::uint64_t> examples = 0;
};

// Grows to 50 million keys, saves while it revisits them, and then lets most expire.
void large(const std::string& dir) {
  constexpr int kColumns = 10;
  constexpr std::uint64_t kKeys = 50'000'000;
  constexpr std::uint64_t kIds = kKeys / kColumns;
  std::atomic<std::uint64_t> shrinks_from = UINT64_MAX;
  const auto source = std::make_shared<Generator>(kColumns, UINT64_MAX, [&](Made& made, int) {
    made.clicked = made.number % 4 == 0;
    if (made.number < kIds) return made.number;
    if (made.number < shrinks_from) return made.random.below(kIds);
    made.time_ms += static_cast<std::int64_t>(made.number - shrinks_from) / 100;
    return made.random.below(1000);
  });
  const Config config = config_for(dir, kColumns)
                            .merge(
                                "stream_config { step_secs: 1 max_gap_secs: 60 } model_config { "
                                "ev_params { steps_to_live: 10 } }");
  const auto watch = std::make_shared<Watch>();
  Job job = Job::open(config, {.source = source, .sinks = {watch}});
  job.start();
  std::vector<double> bytes_a_key;
  for (; watch->examples < kIds; std::this_thread::sleep_for(5ms)) {
    const auto keys = static_cast<double>(watch->examples * kColumns);
    if (keys >= 5e6) bytes_a_key.push_back(resident_bytes() / keys);
  }
  fmt::print(
      "From 5 to 50 million keys: the whole process takes {:.1f} to {:.1f} bytes a key; {}\n",
      std::ranges::min(bytes_a_key), std::ranges::max(bytes_a_key), watch->take_longest());

  const auto rate_during = [&](const std::function<void()>& work) {
    const auto [began, examples] = std::pair(seconds(), watch->examples.load());
    work();
    return static_cast<double>(watch->examples - examples) / (seconds() - began);
  };
  const double usual_rate = rate_during([] { std::this_thread::sleep_for(4s); });
  take_peak_bytes();
  const double steady = resident_bytes();
  double began = seconds();
  const double saving_rate = rate_during([&] { job.checkpoint(); });
  fmt::print(
      "Save while training: {:.1f} M keys/s, {:.2f} of the usual rate, {:.2f} of the memory; "
      "{}\n",
      kKeys / 1e6 / (seconds() - began), saving_rate / usual_rate, take_peak_bytes() / steady,
      watch->take_longest());
  using Copy = std::filesystem::copy_options;
  const std::string kept = dir + "-kept";
  std::filesystem::copy(dir, kept, Copy::recursive | Copy::create_hard_links);

  shrinks_from = watch->examples + 1'000'000;
  for (began = seconds(); resident_bytes() > steady / 10 && seconds() - began < 60;)
    std::this_thread::sleep_for(100ms);
  fmt::print("Eviction: {} keys and {:.0f} MB are left after {:.0f} s; {}\n", job.metrics().keys,
             resident_bytes() / 1e6, seconds() - began, watch->take_longest());
  job.stop();

  take_peak_bytes();
  began = seconds();
  const Predictor restored = Predictor::open(kept);
  fmt::print("Restore: {:.1f} M keys/s, {:.2f} of the memory\n", kKeys / 1e6 / (seconds() - began),
             take_peak_bytes() / steady);
  std::filesystem::remove_all(kept);
}

// Ids live for minutes, and an hour of stream time brings 3.6 million examples. One in a thousand
// is a click, whatever its id.
void churn(const std::string& dir) {
  constexpr std::uint64_t kExamples = 1'000'000'000;
  constexpr std::size_t kTenths = 10;
  const auto source = std::make_shared<Generator>(1, kExamples, [](Made& made, int) {
    made.clicked = made.random.below(1000) == 0;
    made.time_ms += static_cast<std::int64_t>(made.number);
    return made.number / 4 + made.random.below(100'000);
  });
  Job job = Job::open(
      config_for(dir, 1).merge(
          "stream_config { step_secs: 60 } model_config { ev_params { steps_to_live: 60 } }"
          " train_config { save_checkpoints_secs: 10 }"),
      {.source = source});
  job.start();
  std::array<std::vector<double>, kTenths> megabytes;
  std::array<double, kTenths + 1> reached{seconds()};
  while (!job.wait_for(20ms)) {
    const std::size_t tenth = std::min(job.metrics().examples / (kExamples / kTenths), kTenths - 1);
    megabytes.at(tenth).push_back(resident_bytes() / 1e6);
    reached.at(tenth + 1) = seconds();
  }
  fmt::print("A billion examples of churning ids, by tenths:\n");
  for (std::size_t i = 0; i < kTenths; ++i) {
    std::ranges::sort(megabytes[i]);
    fmt::print("  {:.1f} M/s, median {:.1f} MB, most {:.1f} MB\n",
               kExamples / 1e6 / kTenths / (reached[i + 1] - reached[i]),
               megabytes[i].at(megabytes[i].size() / 2), megabytes[i].back());
  }
  fmt::print(
      "  {} keys were evicted, and the bias alone predicts {:.6f} for a click rate of 0.001\n",
      job.metrics().evicted_keys, job.predictor().predict(",-1"));
}

void hostile_ids(const std::string& dir) {
  constexpr std::uint64_t kIds = 4'000'000;
  const std::map<std::string, std::uint64_t (*)(std::uint64_t)> patterns{
      {"at random", [](std::uint64_t i) { return Random(i)() >> 1; }},
      {"in sequence", [](std::uint64_t i) { return i + (std::uint64_t{1} << 62); }},
      {"with equal low bits", [](std::uint64_t i) { return i << 40; }},
      {"with equal halves", [](std::uint64_t i) { return i << 40 | i << 8; }}};
  for (const auto& [name, id_of] : patterns) {
    std::filesystem::remove_all(dir);
    const auto source =
        std::make_shared<Generator>(10, 2 * kIds / 10, [id_of = id_of](Made& made, int column) {
          return id_of((made.number * 10 + column) % kIds);
        });
    const auto watch = std::make_shared<Watch>();
    Job job = Job::open(config_for(dir, 10), {.threads = 1, .source = source, .sinks = {watch}});
    job.start();
    job.wait();
    fmt::print("Ids {}: {:.0f} ns a key\n", name, watch->last * 1e9 / (2 * kIds));
  }
}

void idle(const std::string& dir) {
  Job job = Job::open(config_for(dir, 1).merge("train_config { save_checkpoints_secs: 60 }"));
  job.start();
  job.push("1,5");
  job.checkpoint();
  const double before = seconds(CLOCK_PROCESS_CPUTIME_ID);
  std::this_thread::sleep_for(10s);
  fmt::print("An idle job uses {:.3f}% of a core\n",
             (seconds(CLOCK_PROCESS_CPUTIME_ID) - before) * 10);
}

}  // namespace
}  // namespace freshet

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const std::string&)> runs{
      {"large", freshet::large},
      {"churn", freshet::churn},
      {"hostile-ids", freshet::hostile_ids},
      {"idle", freshet::idle}};
  if (argc != 3 || !runs.contains(argv[1]))
    throw freshet::Error("usage: soak large|churn|hostile-ids|idle DIRECTORY");
  const std::string dir = fmt::format("{}/model-{}", argv[2], getpid());
  runs.at(argv[1])(dir);
  std::filesystem::remove_all(dir);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
