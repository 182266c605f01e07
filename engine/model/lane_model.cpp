#include "engine/model/lane_model.h"

#include <algorithm>

#include "engine/model/key_scale.h"
#include "engine/model/lane_learner.h"
#include "engine/model/linear_scorer.h"

namespace freshet {
namespace {

RowLayout lane_layout(const std::string& name) {
  return {{{name, kLaneCount, {{"Ftrl", kLaneCount}, {"Scale", 2}}}}};
}

constexpr const char* kBiasName = "linear_bias";

class LaneScorer final : public Scorer {
 public:
  LaneScorer(const TableSet& tables, const LaneRow& bias, const LaneHead& head)
      : reader_(tables), bias_(bias), head_(head) {}

  void score(const ExampleBatch& batch, std::span<Score> scores) override {
    const auto add = [&](PerLane<float>& margins, const float* row, float value) {
      const float scaled = scaled_value(row, value);
      for (std::size_t lane = 0; lane < kLaneCount; ++lane) {
        margins[lane] += load_shared(row[kLaneWeights + lane]) * scaled;
      }
    };
    read_examples<PerLane<float>>(reader_, batch, add, [&](std::size_t i, PerLane<float> margins) {
      add(margins, bias_.data(), 1);
      scores[i] = head_.score(margins, batch.examples[i].label);
    });
  }

 private:
  TableReader reader_;
  const LaneRow& bias_;
  const LaneHead& head_;
};

class LaneModel final : public Model {
 public:
  LaneModel(const Settings& settings, Shard shard)
      : tables_(make_tables(
            settings, shard, std::vector<std::size_t>(settings.tables.size(), kNewLaneRow.size()),
            [](TableId, std::uint64_t, float* row) { std::ranges::copy(kNewLaneRow, row); },
            [](TableId, const float* row) {
              return sum_of_squares(row + kLaneWeights, kLaneCount);
            })),
        head_(settings.model.loss),
        learner_{tables_, head_, settings.model.bias ? bias_.data() : nullptr} {}

  TableSet& tables() override { return tables_; }
  [[nodiscard]] RowLayout layout(const TableSettings& table) const override {
    return lane_layout(table.name);
  }

  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores) override {
    learner_.learn(batch, steps, scores);
  }

  void report(Metrics& metrics) const override { metrics.leading_rate = head_.leading_rate(); }

  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override {
    return std::make_unique<LaneScorer>(tables_, bias_, head_);
  }

  [[nodiscard]] Tensors save() const override {
    Tensors tensors;
    for (const auto& [name, suffix, offset, width] : lane_layout(kBiasName).variables()) {
      tensors[name + suffix] = std::vector(&bias_[offset], &bias_[offset] + width);
    }
    head_.save(tensors);
    return tensors;
  }

  void restore(const Tensors& tensors) override {
    bias_ = lane_bias(tensors);
    head_.restore(tensors);
  }

  [[nodiscard]] std::vector<std::size_t> served_places(const TableSettings& table) const override {
    std::vector<std::size_t> places = Model::served_places(table);
    places.push_back(kKeyScale);
    return places;
  }

  // The bias has the value 1, so its scale never moves.
  [[nodiscard]] std::vector<std::string> served_tensors() const override {
    Tensors of_head;
    head_.save(of_head);
    std::vector<std::string> names{kBiasName};
    for (const auto& [name, values] : of_head) names.push_back(name);
    return names;
  }

  void serve(const Tensors& tensors) override {
    const auto& weights = tensor_of<float>(tensors, kBiasName, kLaneCount);
    for (std::size_t i = 0; i < kLaneCount; ++i) store_shared(bias_[kLaneWeights + i], weights[i]);
    head_.restore(tensors);
  }

 private:
  TableSet tables_;
  alignas(64) LaneRow bias_ = kNewLaneRow;
  LaneHead head_;
  alignas(64) LaneLearner learner_;
};

}  // namespace

std::unique_ptr<Model> make_lane_model(const Settings& settings, Shard shard) {
  return std::make_unique<LaneModel>(settings, shard);
}

LaneRow lane_bias(const Tensors& tensors) {
  LaneRow row{};
  for (const auto& [name, suffix, offset, width] : lane_layout(kBiasName).variables()) {
    std::ranges::copy(tensor_of<float>(tensors, name + suffix, width), &row[offset]);
  }
  return row;
}

}  // namespace freshet
