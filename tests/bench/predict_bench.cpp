// The latency of single predictions, while a one-thread job trains on another core.
//
// usage: predict_bench CONFIG TRAINING_FILE EMPTY_MODEL_DIR

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "freshet/job.h"
#include "tests/bench/criteo_rows.h"

namespace freshet::bench {
namespace {

using Clock = std::chrono::steady_clock;

double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

// Threads that it starts afterwards inherit the choice.
void run_on(const cpu_set_t& allowed, int which) {
  cpu_set_t one;
  CPU_ZERO(&one);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && which-- == 0) CPU_SET(cpu, &one);
  }
  if (sched_setaffinity(0, sizeof(one), &one) != 0) throw Error("this needs two cores");
}

// Fresh rows, so that rare keys are not in the cache.
std::vector<std::string> make_requests(std::size_t count) {
  CriteoRows rows(2);
  std::vector<std::string> requests(count);
  for (std::string& request : requests) append_tsv(rows.next(), request);
  return requests;
}

Job start_job(const Config& config, const cpu_set_t& allowed) {
  run_on(allowed, 0);
  Job job = Job::open(config, {.threads = 1});
  job.start();
  run_on(allowed, 1);
  return job;
}

void run(const std::string& config_path, const std::string& input, const std::string& dir) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof(allowed), &allowed);
  const std::vector<std::string> requests = make_requests(1'000'000);
  Config config = Config::from_file(config_path).set_input(input);

  Job alone = start_job(config.set_model_dir(dir + "/alone"), allowed);
  alone.wait();
  const double training_ns = 1e9 / alone.metrics().examples_per_sec;

  // The tables grow from nothing, keys that are idle for 4.5 million rows expire, and a checkpoint
  // is taken every 2 million.
  config.set_model_dir(dir + "/beside").merge(R"(
      data_config { batch_size: 1000 num_epochs: 2 }
      model_config { ev_params { steps_to_live: 4500 } }
      train_config { save_checkpoints_steps: 2000 })");
  std::vector<float> latencies(20'000'000);
  std::size_t count = 0;
  std::size_t first_when_large = 0;
  Job job = start_job(config, allowed);
  Predictor predictor = job.predictor();
  std::string request;
  constexpr std::size_t kRun = 10'000;
  while (count < latencies.size() && !job.wait_for({})) {
    if (job.metrics().keys < alone.metrics().keys * 9 / 10) first_when_large = count;
    for (const std::size_t end = count + kRun; count < end; ++count) {
      request = requests[count % requests.size()];  // A host's is in its cache.
      const Clock::time_point start = Clock::now();
      if (!(predictor.predict(request) > 0)) throw Error(std::string(predictor.rejection()));
      latencies[count] = static_cast<float>(nanoseconds_since(start));
    }
  }
  job.wait();

  const auto quantile = [&](std::size_t first, double share) {
    std::vector<float> part(&latencies[first], &latencies[count - 1]);
    const auto place = part.begin() + static_cast<int>(share * static_cast<double>(part.size()));
    std::ranges::nth_element(part, place);
    return *place;
  };
  const Metrics metrics = job.metrics();
  fmt::print(R"({{"training_ns": {}, "median_ns": {}, "large_median_ns": {}, "p999_ns": {}, )"
             R"("keys": {}, "evicted_keys": {}, "checkpoints": {}}})"
             "\n",
             training_ns, quantile(0, 0.5), quantile(first_when_large, 0.5), quantile(0, 0.999),
             metrics.keys, metrics.evicted_keys, metrics.checkpoints);
}

}  // namespace
}  // namespace freshet::bench

int main(int argc, char** argv) try {
  if (argc != 4) throw freshet::Error("usage: predict_bench CONFIG TRAINING_FILE EMPTY_MODEL_DIR");
  freshet::bench::run(argv[1], argv[2], argv[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
