// The rate of learning with 50 million keys in the tables, against that from empty ones. One job
// reads the training file, then rows of ids that never come again, and then fresh rows like the
// first.
//
// usage: large_bench CONFIG TRAINING_FILE EMPTY_DIR

#include <fmt/os.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <string>

#include "freshet/job.h"
#include "tests/bench/criteo_rows.h"

namespace freshet::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kFillerKeys = 46'000'000;
constexpr std::size_t kFreshRows = 10'000'000;  // Enough to take the tables through a rebuild.

class RateByFile final : public Sink {
 public:
  void write(std::span<const Outcome> outcomes) override {
    Span& span = spans_[std::string(outcomes.front().origin)];
    span.end = Clock::now();
    span.rows += outcomes.size();
  }

  [[nodiscard]] double rate(const std::string& path) const {
    const Span& span = spans_.at(path);
    return static_cast<double>(span.rows) /
           std::chrono::duration<double>(span.end - span.begin).count();
  }

 private:
  struct Span {
    Clock::time_point begin = Clock::now();
    Clock::time_point end;
    std::size_t rows = 0;
  };

  std::map<std::string, Span> spans_;
};

void write_filler(const std::string& path) {
  auto file = fmt::output_file(path);
  for (std::size_t id = 0; id < kFillerKeys; id += kColumns) {
    file.print("0");
    for (std::size_t column = 0; column < kColumns; ++column) file.print("\tx{:07x}", id + column);
    file.print("\n");
  }
}

void write_fresh_rows(const std::string& path) {
  auto file = fmt::output_file(path);
  CriteoRows rows(2);
  std::string line;
  for (std::size_t i = 0; i < kFreshRows; ++i) {
    line.clear();
    append_tsv(rows.next(), line);
    file.print("{}", line);
  }
}

void run(const std::string& config, const std::string& first, const std::string& dir) {
  const std::string filler = dir + "/filler.tsv";
  const std::string fresh = dir + "/fresh.tsv";
  write_filler(filler);
  write_fresh_rows(fresh);
  sync();
  const auto rates = std::make_shared<RateByFile>();
  Job job = Job::open(Config::from_file(config)
                          .set_input(first + "," + filler + "," + fresh)
                          .set_model_dir(dir + "/model"),
                      {.sinks = {rates}});
  job.start();
  job.wait();
  fmt::print(R"({{"small_per_sec": {}, "large_per_sec": {}, "keys": {}}})"
             "\n",
             rates->rate(first), rates->rate(fresh), job.metrics().keys);
}

}  // namespace
}  // namespace freshet::bench

int main(int argc, char** argv) try {
  if (argc != 4) throw freshet::Error("usage: large_bench CONFIG TRAINING_FILE EMPTY_DIR");
  freshet::bench::run(argv[1], argv[2], argv[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
