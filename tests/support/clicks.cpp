#include "tests/support/clicks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "sinks/checkpoint/checkpoint.h"

namespace freshet::testing {
namespace {

constexpr double kAlpha = 0.125;
constexpr double kBeta = 1;
constexpr double kLambda1 = 0.0625;
constexpr double kLambda2 = 1;
constexpr int kFilter = 2;
constexpr std::int64_t kStepSecs = 60;
constexpr std::int64_t kLifetime = 20;

struct Weight {
  int count = 0;
  std::int64_t version = 0;
  double z = 0;
  double n = 0;

  [[nodiscard]] double value() const {
    if (std::abs(z) <= kLambda1) return 0;
    return -(z - std::copysign(kLambda1, z)) / ((kBeta + std::sqrt(n)) / kAlpha + kLambda2);
  }
  void learn(double gradient) {
    z += gradient - (std::sqrt(n + gradient * gradient) - std::sqrt(n)) / kAlpha * value();
    n += gradient * gradient;
  }
};

template <class Values>
std::string hex(const Values& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace

const char* const kClickConfig = R"(
data_config {
  label_fields: "label"
  sample_weight: "weight"
  input_fields { input_name: "label" input_type: INT32 }
  input_fields { input_name: "time" input_type: INT64 }
  input_fields { input_name: "user" }
  input_fields { input_name: "tags" }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "weight" input_type: FLOAT }
}
stream_config { time_field: "time" step_secs: 60 }
feature_config {
  features { input_names: "user" }
  features { input_names: "tags" feature_type: TagFeature }
  features { input_names: "price" feature_type: RawFeature }
}
model_config { model_class: "Linear" ev_params { filter_freq: 2 steps_to_live: 20 } }
train_config { optimizer_config { ftrl_optimizer {
  learning_rate { constant_learning_rate { learning_rate: 0.125 } }
  initial_accumulator_value: 0 beta: 1 l1_reg: 0.0625 l2_reg: 0.5
} } }
)";

std::string Click::csv() const {
  return fmt::format("{},{},{},{},{},{}", label, time, user, fmt::join(tags, "|"), price, weight);
}

std::vector<Click> make_clicks(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Click> clicks(count);
  for (std::size_t i = 0; i < count; ++i) {
    Click& click = clicks[i];
    const std::uint64_t user = i / 4 + random() % (1 + random() % 500);
    click.time = 1'600'000'000 + static_cast<std::int64_t>(i);
    click.user = random() % 10 == 0 ? "" : fmt::format("u{}", user);
    std::uint64_t chance = 10 + user % 3 * 15;
    for (auto tags = random() % 4; tags > 0; --tags) {
      const std::uint64_t tag = random() % 12;
      click.tags.push_back(fmt::format("t{}", tag));
      chance += tag;
    }
    click.price = static_cast<double>(random() % 16) / 8;
    click.weight = static_cast<double>(random() % 5) / 2;
    click.label = random() % 100 < chance ? 1 : 0;
  }
  return clicks;
}

std::string to_csv(const std::vector<Click>& clicks, std::size_t begin, std::size_t end) {
  std::string text;
  for (std::size_t i = begin; i < std::min(end, clicks.size()); ++i) text += clicks[i].csv() + "\n";
  return text;
}

Reference reference_run(const std::vector<Click>& clicks, bool squared_loss) {
  std::map<std::string, Weight> weights;
  Weight bias;
  Reference result;
  std::int64_t step = 0;
  for (const Click& click : clicks) {
    step = (click.time - clicks.front().time) / kStepSecs;
    std::map<Weight*, double> present;
    const auto see = [&](const std::string& name, double value) {
      Weight& weight = weights[name];
      if (step - weight.version > kLifetime) weight = {};
      ++weight.count;
      weight.version = step;
      present[&weight] += value;
    };
    if (!click.user.empty()) see(click.user, 1);
    for (const std::string& tag : click.tags) see(tag, 1);
    see("price", click.price);
    std::erase_if(present, [](const auto& term) { return term.first->count < kFilter; });
    present[&bias] = 1;

    double margin = 0;
    for (const auto& [weight, value] : present) margin += weight->value() * value;
    const double prediction = squared_loss ? margin : 1 / (1 + std::exp(-margin));
    const double error = prediction - click.label;
    result.predictions.push_back(prediction);
    result.loss += squared_loss ? error * error : -std::log(1 - std::abs(error));
    for (const auto& [weight, value] : present) {
      weight->learn((squared_loss ? 2 : 1) * error * click.weight * value);
    }
  }
  result.loss /= static_cast<double>(clicks.size());
  for (const auto& [name, weight] : weights) {
    if (step - weight.version <= kLifetime)
      ++(weight.count < kFilter ? result.waiting_keys : result.keys);
  }
  return result;
}

std::string model_bits(const std::string& model_dir) {
  const Checkpoint checkpoint = Checkpoint::require_latest(model_dir);
  const Manifest& manifest = checkpoint.manifest();
  std::vector<std::string> lines;
  for (const StoredTable& table : manifest.tables) {
    const std::size_t floats = table.layout.floats();
    for (std::size_t i = 0; i < table.parts; ++i) {
      const EvPart part = checkpoint.read_part(table, i);
      for (const EvKeys* keys : {&part.admitted, &part.waiting}) {
        for (std::size_t row = 0; row < keys->keys.size(); ++row) {
          lines.push_back(fmt::format(
              "{} {} {} {} {}", table.name(), keys->keys[row], keys->counts[row],
              keys->versions[row],
              keys == &part.waiting ? ""
                                    : hex(std::span(part.rows).subspan(row * floats, floats))));
        }
      }
    }
  }
  std::ranges::sort(lines);
  for (const auto& [name, values] : manifest.tensors) {
    lines.push_back(name + " " + std::visit([](const auto& all) { return hex(all); }, values));
  }
  for (const auto& [name, state] : manifest.filters) lines.push_back(name + " " + hex(state));
  const Progress& progress = manifest.progress;
  for (const Example& held : progress.held.examples) {
    lines.push_back(fmt::format("held {:a} {:a} {}", held.label, held.weight, held.keys_end));
  }
  for (const FeatureKey& key : progress.held.features.keys.all()) {
    lines.push_back(
        fmt::format("held {} {} {:a} {}", key.table, key.key, key.value, key.occurrences));
  }
  lines.push_back(fmt::format("{} {} {:a} {} {} {} {}", progress.quality.examples,
                              progress.rejected, progress.quality.loss_sum, progress.clock.step,
                              progress.clock.now_ms, progress.clock.step_examples,
                              manifest.keys_added));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace freshet::testing
