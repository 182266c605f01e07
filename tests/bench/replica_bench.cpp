// How far a follower trails its trainer over Kafka, and its memory over many loads.
//
// Usage: replica_bench lag CONFIG MODEL_DIR SERVERS
//        replica_bench reloads CONFIG MODEL_DIR

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "freshet/follower.h"
#include "freshet/job.h"
#include "tests/bench/criteo_rows.h"
#include "tests/bench/process.h"

namespace freshet::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::uint64_t kFirstRows = 1'000'000;

// A job that learns generated rows, and a follower of it.
class Pair {
 public:
  Pair(Config config, const std::string& model_dir)
      : job_(Job::open(config.set_model_dir(model_dir), {.threads = 1})) {
    job_.start();
    push(kFirstRows);
    job_.checkpoint();
    follower_ = Follower::open(model_dir);
    predictor_ = follower_->predictor();
  }

  void push(std::uint64_t rows) {
    for (const std::uint64_t end = pushed_ + rows; pushed_ < end; ++pushed_) job_.push(next_row());
  }

  // Fails unless the follower then predicts exactly as the job does.
  void catch_up() {
    job_.checkpoint();
    const Clock::time_point deadline = Clock::now() + 60s;
    while (followed().examples != pushed_) {
      if (Clock::now() > deadline) throw Error("the follower is stuck: " + followed().health);
      std::this_thread::sleep_for(5ms);
    }
    Predictor own = job_.predictor();
    for (int i = 0; i < 1000; ++i) {
      const std::string row = next_row();
      if (own.predict(row) != predictor_->predict(row)) throw Error("the predictions differ");
    }
  }

  [[nodiscard]] std::uint64_t pushed() const { return pushed_; }
  [[nodiscard]] Metrics followed() const { return follower_->metrics(); }

 private:
  std::string next_row() {
    std::string text;
    append_tsv(rows_.next(), text);
    text.pop_back();
    return text;
  }

  CriteoRows rows_{1};
  std::uint64_t pushed_ = 0;
  Job job_;
  std::optional<Follower> follower_;
  std::optional<Predictor> predictor_;
};

// A row's lag runs from when it was due to be pushed until the follower has it.
void measure_lag(Config config, const std::string& model_dir, const std::string& servers) {
  constexpr auto kTick = 10ms;
  constexpr std::uint64_t kRowsPerTick = 500;
  constexpr std::size_t kTicks = 3000;
  config.merge(fmt::format(R"(train_config {{ incr_save_config {{
      sparse_save_secs: 1 kafka {{ server: "{}" topic: "deltas" }} }} }})",
                           servers));
  Pair pair(config, model_dir);
  pair.push(1);
  pair.catch_up();

  const std::uint64_t first = pair.pushed();
  const Clock::time_point start = Clock::now();
  std::vector<double> lags;
  for (std::size_t tick = 0; lags.size() < kTicks; ++tick) {
    if (tick > 2 * kTicks) throw Error("the follower is stuck: " + pair.followed().health);
    std::this_thread::sleep_until(start + tick * kTick);
    pair.push(kRowsPerTick);
    while (lags.size() < (pair.followed().examples - first) / kRowsPerTick) {
      lags.push_back(
          std::chrono::duration<double>(Clock::now() - start - lags.size() * kTick).count());
    }
  }
  pair.catch_up();
  std::ranges::sort(lags);
  fmt::print(R"({{"rate": {}, "keys": {}, "loads": {}, "median": {}, "most": {}}})"
             "\n",
             kRowsPerTick * (1s / kTick), pair.followed().keys, pair.followed().checkpoints,
             lags[lags.size() / 2], lags.back());
}

// With no channel, every save is a load. The memory is that of both sides.
void measure_reloads(const Config& config, const std::string& model_dir) {
  constexpr int kReloads = 100;
  Pair pair(config, model_dir);
  std::vector<double> mib;
  for (int i = 0; i < kReloads; ++i) {
    pair.push(1);
    pair.catch_up();
    mib.push_back(resident_bytes() / (1 << 20));
  }
  fmt::print(R"({{"keys": {}, "loads": {}, "first": {}, "tenth": {}, "last": {}, "most": {}}})"
             "\n",
             pair.followed().keys, pair.followed().checkpoints, mib.front(), mib[9], mib.back(),
             std::ranges::max(mib));
}

}  // namespace
}  // namespace freshet::bench

int main(int argc, char** argv) {
  using freshet::Config;
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() == 4 && words[0] == "lag") {
      freshet::bench::measure_lag(Config::from_file(words[1]), words[2], words[3]);
    } else if (words.size() == 3 && words[0] == "reloads") {
      freshet::bench::measure_reloads(Config::from_file(words[1]), words[2]);
    } else {
      throw freshet::Error("usage: lag CONFIG MODEL_DIR SERVERS, or reloads CONFIG MODEL_DIR");
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "replica_bench: {}\n", error.what());
    return 1;
  }
  return 0;
}
