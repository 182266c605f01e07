#include "engine/network/network_model.h"

#include <mutex>

#include "engine/network/linear_steps.h"
#include "engine/network/network.h"
#include "engine/network/scattered_rows.h"
#include "engine/network/sharded_rows.h"
#include "engine/network/table_rows.h"
#include "optim/random.h"

namespace freshet {
namespace {

constexpr const char* kStepsTensor = "freshet/batches";

// A short batch with fewer examples than this is normalised by the moving averages, not by itself.
constexpr std::size_t kEnoughForStatistics = 16;

// All that a network has learned.
struct Weights {
  Weights(const Settings& settings, const DenseLayout& layout, Shard shard)
      : table_rows(settings, shard), dense(layout, settings.model.network) {
    for (const ScatteredSettings& variable : settings.model.network.scattered) {
      scattered.emplace_back(variable, settings.model.network);
    }
  }

  [[nodiscard]] std::span<Lookup> scattered_lookups(Network& network) const {
    return network.embeddings().lookups().last(scattered.size());
  }
  void read_scattered(Network& network, const Pass& pass) const {
    pass.for_each(scattered.size(),
                  [&](std::size_t i) { scattered[i].read(scattered_lookups(network)[i]); });
  }
  void update_rows(std::size_t number, std::span<Lookup> lookups, std::span<const UpdateRule> rules,
                   float scale) {
    const std::size_t tables = lookups.size() - scattered.size();
    if (number < tables) return table_rows.update(number, lookups[number], rules, scale);
    scattered[number - tables].update(lookups[number], rules, scale);
  }

  TableRows table_rows;
  std::vector<ScatteredRows> scattered;
  DenseVariables dense;
};

class NetworkScorer final : public Scorer {
 public:
  NetworkScorer(const Settings& settings, const Weights& weights)
      : weights_(weights), network_(settings), tables_(weights.table_rows), dense_(weights.dense) {}

  void score(const ExampleBatch& batch, std::span<Score> scores) override {
    if (scores.empty()) return;
    const std::scoped_lock reading(dense_);
    const Pass pass{scores.size(), dense_.published()};
    network_.embeddings().index(batch, pass);
    tables_.read(network_.embeddings().lookups());
    weights_.read_scattered(network_, pass);
    network_.forward(batch, pass, scores);
  }

 private:
  const Weights& weights_;
  Network network_;
  TableRows::Reader tables_;
  DenseVariables::Reader dense_;
};

class NetworkModel final : public Model {
 public:
  NetworkModel(Settings settings, Team* team)
      : settings_(std::move(settings)),
        own_(settings_.model.network),
        network_(settings_),
        weights_(settings_, network_.layout(), shard_of(team)),
        team_(team) {
    if (team != nullptr)
      elsewhere_.emplace(*team, network_.embeddings().lookups(), settings_.tables.size());
    if (!LinearSteps::suit(settings_)) return;
    linear_.emplace(LinearSteps{settings_, weights_.table_rows.tables(), weights_.dense, [this] {
                                  set_rates();
                                  ++steps_;
                                  return std::span<const UpdateRule>(rules_);
                                }});
  }

  TableSet& tables() override { return weights_.table_rows.tables(); }
  [[nodiscard]] RowLayout layout(const TableSettings& table) const override {
    return weights_.table_rows.layout(table);
  }

  [[nodiscard]] std::size_t batch_size() const override {
    if (linear_) return 0;
    return settings_.model.is_linear() ? 1 : settings_.data.batch_size;
  }
  [[nodiscard]] std::optional<std::uint64_t> batches() const override {
    return settings_.model.is_linear() ? steps_ / settings_.data.batch_size : steps_;
  }

  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores) override {
    if (linear_) return linear_->learn(batch, steps, scores);
    DenseVariables& dense = weights_.dense;
    const BatchCount all = count(batch);
    const bool tiny = scores.size() < std::min(batch_size(), kEnoughForStatistics);
    const Pass pass{.examples = scores.size(),
                    .variables = dense.values(),
                    .gradients = dense.gradients(),
                    .averages = tiny ? nullptr : dense.values(),
                    .seed = Random(own_.seed, steps_)() + shard_of(team_).rank,
                    .loss_scale = 1 / std::max(all.weighted, 1.0)};
    set_rates();
    tables().advance_to(steps.back());
    network_.embeddings().index(batch, pass);
    const std::span<Lookup> lookups =
        elsewhere_ ? elsewhere_->ask() : network_.embeddings().lookups();
    weights_.table_rows.fetch(lookups, pass);
    if (elsewhere_) elsewhere_->answer();
    weights_.read_scattered(network_, pass);

    // Alone and without clipping, no row has to wait for the gradients of the others.
    float scale = 1;
    const LookupCallback update_rows = [&](std::size_t lookup) {
      weights_.update_rows(lookup, lookups, rules_, scale * own_.embedding_gradient_scale);
    };
    const bool clips = own_.max_gradient_norm > 0;
    const bool rows_wait = clips || elsewhere_;
    double squared_row_norm = 0;
    if (!scores.empty()) {
      network_.forward(batch, pass, scores);
      squared_row_norm = network_.backward(batch, pass, scores, rows_wait ? nullptr : update_rows);
    }
    if (elsewhere_) {
      elsewhere_->push();
      if (clips) squared_row_norm = elsewhere_->squared_gradient_norm();
      dense.sum_across(*team_,
                       static_cast<float>(static_cast<double>(scores.size()) / all.examples));
    }
    dense.add_penalty(pass);
    if (clips) scale = clipping(squared_row_norm);
    if (rows_wait) pass.for_each(lookups.size(), update_rows);
    dense.step(rules_.back(), scale, pass);
    dense.publish();
    tables().enforce_limits();
    ++steps_;
  }

  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override {
    return std::make_unique<NetworkScorer>(settings_, weights_);
  }

  [[nodiscard]] Tensors save() const override {
    Tensors tensors{{kStepsTensor, std::vector{static_cast<std::int64_t>(steps_)}}};
    weights_.dense.save(tensors);
    for (const ScatteredRows& scattered : weights_.scattered) scattered.save(tensors);
    return tensors;
  }

  [[nodiscard]] TensorShapes shapes() const override { return weights_.dense.shapes(); }

  void restore(const Tensors& tensors) override {
    steps_ = tensor_of<std::int64_t>(tensors, kStepsTensor, 1).front();
    weights_.dense.restore(tensors);
    for (ScatteredRows& scattered : weights_.scattered) scattered.restore(tensors);
  }

  [[nodiscard]] std::vector<std::string> served_tensors() const override {
    std::vector<std::string> names;
    for (const DenseVariable& variable : weights_.dense.variables()) names.push_back(variable.name);
    for (const ScatteredSettings& variable : own_.scattered) names.push_back(variable.column.name);
    return names;
  }

  void serve(const Tensors& tensors) override {
    weights_.dense.serve(tensors);
    for (ScatteredRows& scattered : weights_.scattered) scattered.serve(tensors);
  }

 private:
  // Of all ranks.
  struct BatchCount {
    double examples;
    double weighted;  // Those whose weight is not 0.
  };

  [[nodiscard]] BatchCount count(const ExampleBatch& batch) const {
    const auto weighted =
        std::ranges::count_if(batch.examples, [](const Example& one) { return one.weight != 0; });
    std::array counts{static_cast<double>(batch.examples.size()), static_cast<double>(weighted)};
    if (team_ != nullptr) team_->sum(counts);
    return {counts[0], counts[1]};
  }

  // The factor for all gradients.
  [[nodiscard]] float clipping(double squared_row_norm) const {
    const double norm = std::sqrt(squared_row_norm * std::pow(own_.embedding_gradient_scale, 2) +
                                  weights_.dense.squared_gradient_norm());
    return norm <= own_.max_gradient_norm ? 1 : static_cast<float>(own_.max_gradient_norm / norm);
  }

  void set_rates() {
    rules_.clear();
    for (OptimizerSettings& optimizer : own_.optimizers) {
      // The first state of a new row depends on it too.
      optimizer.rule.learning_rate = learning_rate(optimizer.schedule, *batches());
      rules_.emplace_back(optimizer.rule, steps_ + 1, optimizer.rule.learning_rate);
    }
  }

  Settings settings_;
  NetworkSettings& own_;
  Network network_;
  Weights weights_;
  Team* team_;
  std::optional<ShardedRows> elsewhere_;
  std::optional<LinearSteps> linear_;
  std::uint64_t steps_ = 0;  // Of the optimizers.
  std::vector<UpdateRule> rules_;
};

}  // namespace

std::unique_ptr<Model> make_network_model(const Settings& settings, Team* team) {
  return std::make_unique<NetworkModel>(settings, team);
}

}  // namespace freshet
