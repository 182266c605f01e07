#include "engine/model/ftrl_model.h"

#include <array>

#include "engine/model/ftrl_learner.h"
#include "engine/model/linear_scorer.h"

namespace freshet {
namespace {

constexpr std::array<const char*, kFtrlRowFloats> kBiasNames{"linear_bias", "linear_bias/Ftrl",
                                                             "linear_bias/Ftrl_1"};

constexpr const char* kExamplesTensor = "freshet/scheduled_examples";

class FtrlModel final : public Model {
 public:
  FtrlModel(const Settings& settings, Shard shard)
      : settings_(settings.model),
        tables_(make_tables(
            settings, shard, std::vector<std::size_t>(settings.tables.size(), kFtrlRowFloats),
            [this](TableId, std::uint64_t, float* row) { initialize(row); },
            [](TableId, const float* row) { return sum_of_squares(row + kWeight, 1); })),
        learner_{settings_, tables_, bias_, settings.data.batch_size} {
    initialize(bias_.values.data());
  }

  TableSet& tables() override { return tables_; }
  [[nodiscard]] RowLayout layout(const TableSettings& table) const override {
    return {{{table.name, 1, {{"Ftrl", 1}, {"Ftrl_1", 1}}}}};
  }

  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores) override {
    learner_.learn(batch, steps, scores);
  }

  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override {
    const auto weight_of = [](const float* row) { return load_shared(row[kWeight]); };
    return std::make_unique<LinearScorer<decltype(weight_of)>>(tables_, bias_.values.data(),
                                                               settings_.loss, weight_of);
  }

  [[nodiscard]] Tensors save() const override {
    return ftrl_tensors(bias_.values, learner_.examples);
  }

  void restore(const Tensors& tensors) override {
    learner_.examples = tensor_of<std::int64_t>(tensors, kExamplesTensor, 1).front();
    for (std::size_t i = 0; i < kFtrlRowFloats; ++i) {
      bias_.values[i] = tensor_of<float>(tensors, kBiasNames[i], 1).front();
    }
  }

  [[nodiscard]] std::vector<std::string> served_tensors() const override {
    return {kBiasNames[kWeight]};
  }

  void serve(const Tensors& tensors) override {
    store_shared(bias_.values[kWeight], tensor_of<float>(tensors, kBiasNames[kWeight], 1).front());
  }

 private:
  void initialize(float* row) const {
    row[kWeight] = 0;
    row[kAccumulator] = settings_.ftrl.initial_accumulator;
    row[kLinear] = 0;
  }

  ModelSettings settings_;
  TableSet tables_;
  alignas(64) LoneFtrlRow bias_;
  alignas(64) FtrlLearner learner_;
};

}  // namespace

std::unique_ptr<Model> make_ftrl_model(const Settings& settings, Shard shard) {
  return std::make_unique<FtrlModel>(settings, shard);
}

Tensors ftrl_tensors(const FtrlRow& bias, std::uint64_t examples) {
  Tensors tensors{{kExamplesTensor, std::vector{static_cast<std::int64_t>(examples)}}};
  for (std::size_t i = 0; i < kFtrlRowFloats; ++i) tensors[kBiasNames[i]] = std::vector{bias[i]};
  return tensors;
}

}  // namespace freshet
