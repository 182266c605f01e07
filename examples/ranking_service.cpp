// A service that picks an ad for each visitor, and learns from the clicks while it serves.
// To learn from a topic instead, add kafka_train_input to the config and drop the pushes.

#include <freshet/job.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>
#include <thread>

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

std::size_t best_ad(freshet::Predictor& predictor, std::size_t city) {
  std::size_t best = 0;
  float best_chance = 0;
  for (std::size_t ad = 0; ad < kAds.size(); ++ad) {
    const float chance = predictor.predict({{"city", kCities[city]}, {"ad", kAds[ad]}});
    if (chance > best_chance) {
      best = ad;
      best_chance = chance;
    }
  }
  return best;
}

void serve(freshet::Job& job, unsigned seed) {
  freshet::Predictor predictor = job.predictor();  // One for each thread.
  std::mt19937 random(seed);
  for (int request = 0; request < 50'000; ++request) {
    const std::size_t city = random() % kCities.size();
    const bool explore = random() % 10 == 0;
    const std::size_t ad = explore ? random() % kAds.size() : best_ad(predictor, city);
    const bool clicked = random() % 100 < (ad == city ? 30U : 5U);
    job.push(std::string(clicked ? "1," : "0,") + kCities[city] + "," + kAds[ad]);
  }
}

// Returns whether the model found every city's taste.
bool run(const std::string& model_dir) {
  auto job = freshet::Job::open(
      freshet::Config::from_text(kConfig).set_model_dir(model_dir),
      {.log = [](freshet::LogLevel, std::string_view message) { std::cerr << message << '\n'; }});
  job.start();
  {
    const std::jthread first(serve, std::ref(job), 1);
    const std::jthread second(serve, std::ref(job), 2);
  }
  job.stop();

  freshet::Predictor saved = freshet::Predictor::open(model_dir);
  bool found = true;
  for (std::size_t city = 0; city < kCities.size(); ++city) {
    const std::size_t ad = best_ad(saved, city);
    std::cout << kCities[city] << " gets " << kAds[ad] << '\n';
    found = found && ad == city;
  }
  std::cout << "learned " << job.metrics().examples << " examples\n";
  return found;
}

}  // namespace

int main() try {
  const auto model_dir =
      std::filesystem::temp_directory_path() / ("ranking-" + std::to_string(getpid()));
  const bool found = run(model_dir);
  std::filesystem::remove_all(model_dir);
  return found ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
