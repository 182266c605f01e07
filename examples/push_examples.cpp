// A host that pushes the examples of its own log. Each goes with its position, so after a restart
// the host knows where to go on, and every example is learned exactly once.

#include <freshet/job.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr const char* kConfig = R"(
data_config {
  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "ad" }
}
feature_config { features { feature_type: IdFeature input_names: "ad" } }
model_config { model_class: "Linear" }
)";

// One life of the host: it learns whatever of the log the model does not yet hold.
freshet::Metrics catch_up(const std::vector<std::string>& log, const std::string& model_dir) {
  auto job = freshet::Job::open(freshet::Config::from_text(kConfig).set_model_dir(model_dir));
  job.start();
  for (std::int64_t at = job.durable_position().value_or(-1) + 1; at < std::ssize(log); ++at) {
    job.push(log[at], {.position = at});
  }
  job.stop();
  std::cout << "durable up to position " << job.durable_position().value() << '\n';
  return job.metrics();
}

bool run(const std::string& model_dir) {
  std::mt19937 random(1);
  std::vector<std::string> log;
  for (int life = 0; life < 3; ++life) {
    for (int i = 0; i < 5000; ++i) {
      log.emplace_back(random() % 100 < 40 ? "1,skis" : "0,skis");
      log.emplace_back(random() % 100 < 10 ? "1,socks" : "0,socks");
    }
    if (catch_up(log, model_dir).examples != log.size()) return false;
  }

  auto predictor = freshet::Predictor::open(model_dir);
  const float skis = predictor.predict({{"ad", "skis"}});
  const float socks = predictor.predict({{"ad", "socks"}});
  std::cout << "skis " << skis << ", socks " << socks << '\n';
  return std::abs(skis - 0.4) < 0.05 && std::abs(socks - 0.1) < 0.05;
}

}  // namespace

int main() try {
  const auto model_dir =
      std::filesystem::temp_directory_path() / ("pushing-" + std::to_string(getpid()));
  const bool learned = run(model_dir);
  std::filesystem::remove_all(model_dir);
  return learned ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
