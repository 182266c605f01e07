#include "engine/model/team_linear_model.h"

#include "engine/team/whole_batch.h"

namespace freshet {
namespace {

// For tables that hold the rows of one batch.
Settings without_bounds(Settings settings) {
  settings.train.memory_limit_mb = 0;
  for (TableSettings& table : settings.tables) {
    table = {{.filter_freq = table.filter_freq}, table.name, table.columns};
  }
  return settings;
}

class TeamLinearModel final : public Model {
 public:
  TeamLinearModel(const Settings& settings, Team& team)
      : keeper_(make_own_model(settings, &team)),
        learner_(make_own_model(without_bounds(settings), nullptr)),
        whole_(team, keeper_->tables(), settings) {}

  TableSet& tables() override { return keeper_->tables(); }

  void learn(const ExampleBatch& own, std::span<const std::uint64_t> steps,
             std::span<Score> scores) override {
    whole_.learn(own, steps, scores, [&](const ExampleBatch& part, std::span<Score> its_scores) {
      whole_.lend(learner_->tables());
      learn_in_turn(part, its_scores);
      whole_.take_back(learner_->tables());
    });
  }

  [[nodiscard]] RowLayout layout(const TableSettings& table) const override {
    return learner_->layout(table);
  }
  [[nodiscard]] std::optional<std::uint64_t> batches() const override {
    return learner_->batches();
  }
  void report(Metrics& metrics) const override { learner_->report(metrics); }
  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override { return learner_->scorer(); }
  [[nodiscard]] Tensors save() const override { return learner_->save(); }
  [[nodiscard]] TensorShapes shapes() const override { return learner_->shapes(); }
  void restore(const Tensors& tensors) override { learner_->restore(tensors); }
  [[nodiscard]] std::vector<std::string> served_tensors() const override {
    return learner_->served_tensors();
  }
  void serve(const Tensors& tensors) override { learner_->serve(tensors); }

 private:
  void learn_in_turn(const ExampleBatch& batch, std::span<Score> scores) {
    no_steps_.resize(scores.size());
    if (learner_->batch_size() == 0) return learner_->learn(batch, no_steps_, scores);
    for (std::size_t i = 0; i < scores.size(); ++i) {
      one_.reset(0);
      one_.append(batch, i, i + 1);
      learner_->learn(one_, {&no_steps_[i], 1}, {&scores[i], 1});
    }
  }

  std::unique_ptr<Model> keeper_;   // Only its tables are used,
  std::unique_ptr<Model> learner_;  // and all else is here.
  WholeBatch whole_;
  std::vector<std::uint64_t> no_steps_;
  ExampleBatch one_;
};

}  // namespace

std::unique_ptr<Model> make_team_linear_model(const Settings& settings, Team& team) {
  return std::make_unique<TeamLinearModel>(settings, team);
}

}  // namespace freshet
