#include "engine/model/sdca_model.h"

#include <fmt/format.h>

#include "engine/model/linear_scorer.h"
#include "engine/model/sdca_weights.h"
#include "engine/model/sdca_window.h"
#include "engine/table/batch_touch.h"
#include "engine/team/whole_batch.h"
#include "optim/sdca_pass.h"

namespace freshet {
namespace {

constexpr const char* kCountersTensor = "sdca/counters";
constexpr const char* kNumbersTensor = "sdca/numbers";
constexpr const char* kEarlierDualsTensor = "sdca/earlier_duals";
constexpr const char* kEarlierVTensor = "sdca/earlier_unshrunk";

constexpr int kAdaptiveCandidates = 4;
constexpr std::uint64_t kVisitsPerSlice = 8'000'000;
// The last solve gives up once it has made this many passes and this many visits.
constexpr std::uint64_t kPatiencePasses = 1000;
constexpr std::uint64_t kPatienceVisits = 100'000'000;

class SdcaModel final : public Model {
 public:
  SdcaModel(const Settings& settings, Team* team)
      : model_(settings.model),
        sdca_(model_.sdca),
        rule_(model_.loss, sdca_.l1, sdca_.l2),
        tables_(make_tables(
            settings, shard_of(team),
            std::vector<std::size_t>(settings.tables.size(), kSdcaRowFloats),
            [](TableId, std::uint64_t, float* row) { SdcaWeights::initialize_row(row); },
            [](TableId, const float* row) { return SdcaWeights::squared_norm(row); })),
        weights_(tables_, rule_, sdca_.forgets),
        team_(team),
        partitions_{sdca_.partitions} {
    if (team == nullptr) return;
    whole_.emplace(*team, tables_, settings);
    partitions_ = {team->shard().ranks, team->shard().rank,
                   [team](std::span<double> values) { team->sum(values); }};
  }

  TableSet& tables() override { return tables_; }
  [[nodiscard]] RowLayout layout(const TableSettings& table) const override {
    return {{{table.name, 1, {{"Sdca", 1}, {"Sdca_1", 1}}}}};
  }

  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores) override {
    if (whole_)
      return whole_->learn(batch, steps, scores, std::bind_front(&SdcaModel::learn_together, this));
    for (std::size_t i = 0; i < scores.size(); ++i) {
      tables_.advance_to(steps[i]);
      for (const FeatureKey& key : batch.keys_of(i))
        touch_.add({key.key, key.occurrences, key.table});
      const std::span<float*> rows = touch_.finish(nullptr);
      weights_.prefetch(rows);
      for (const FeatureKey& key : batch.keys_of(std::min(i + 1, scores.size() - 1)))
        tables_.prefetch(key.table, key.key);
      scores[i] = learn_arrival(make_arrival(batch, i, rows));
      tables_.enforce_limits();
    }
    weights_.publish();
  }

  bool settle() override {
    if (solution_ || window_.size() == 0) return false;
    const std::vector<SdcaExample*> examples = window_.all();
    const std::uint64_t passes_before = ascent_.passes;
    const bool recomputes = ascent_.passes == 0 && sdca_.forgets;
    if (recomputes) recompute();
    while (!converged(examples)) {
      if (ascent_.passes >= kPatiencePasses &&
          ascent_.passes * examples.size() >= kPatienceVisits) {
        solution_ = sdca_totals(rule_, examples, weights_.v());
        break;
      }
      if ((ascent_.passes - passes_before) * examples.size() >= kVisitsPerSlice) break;
      ascent_.pass(rule_, examples, weights_.v(), {arrivals_, sdca_.adaptive}, partitions_);
    }
    weights_.note_all_changed();
    weights_.publish();
    return recomputes || ascent_.passes != passes_before;
  }

  void report(Metrics& metrics) const override {
    if (window_.size() == 0) return;
    if (!solution_) {
      const auto example_at = [&](std::size_t i) -> const SdcaExample& { return window_[i]; };
      metrics.duality_gap = sampled_gap(rule_, window_.size(), example_at, weights_.v());
      return;
    }
    metrics.duality_gap = solution_->mean_gap();
    metrics.objective = solution_->loss + rule_.penalty(weights_.v());
    if (metrics.duality_gap > sdca_.target_gap) {
      metrics.health = fmt::format(
          "SDCA is short of target_gap after {} passes; scale large values down, or raise l2_reg",
          ascent_.passes);
    }
  }

  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override {
    const auto weight_of = [](const float* row) { return load_shared(row[kShrunk]); };
    return std::make_unique<LinearScorer<decltype(weight_of)>>(tables_, weights_.bias_row(),
                                                               model_.loss, weight_of);
  }

  [[nodiscard]] Tensors save() const override {
    Tensors tensors;
    window_.save(tensors);
    weights_.save(tensors);
    const std::array counters{arrivals_, subtracted_, ascent_.passes,
                              std::uint64_t{ascent_.gaining}};
    tensors[kCountersTensor] = std::vector<std::int64_t>(counters.begin(), counters.end());
    tensors[kNumbersTensor] = std::vector{sdca_.l1, sdca_.l2, ascent_.dual_objective};
    tensors[kEarlierDualsTensor] = ascent_.earlier_duals;
    tensors[kEarlierVTensor] = ascent_.earlier_v;
    return tensors;
  }

  void restore(const Tensors& tensors) override {
    const auto& numbers = tensor_of<double>(tensors, kNumbersTensor, 3);
    const auto& counters = tensor_of<std::int64_t>(tensors, kCountersTensor, 4);
    weights_.restore(tensors, window_.restore(tensors), numbers[1] / sdca_.l2);
    arrivals_ = counters[0];
    subtracted_ = counters[1];
    if (numbers[0] != sdca_.l1 || numbers[1] != sdca_.l2) return;
    ascent_.passes = counters[2];
    ascent_.gaining = counters[3] != 0;
    ascent_.dual_objective = numbers[2];
    ascent_.earlier_duals = tensor_of<double>(tensors, kEarlierDualsTensor);
    ascent_.earlier_v = tensor_of<double>(tensors, kEarlierVTensor);
  }

  [[nodiscard]] std::vector<std::string> served_tensors() const override {
    return {SdcaWeights::kBiasTensor};
  }
  void serve(const Tensors& tensors) override { weights_.serve(tensors); }

 private:
  // Every rank keeps the whole window, and takes the same steps on it. Only the tables are shared
  // out.
  void learn_together(const ExampleBatch& batch, std::span<Score> scores) {
    std::vector<WindowExample> arrivals;
    for (std::size_t i = 0; i < batch.examples.size(); ++i) {
      rows_.clear();
      for (const FeatureKey& key : batch.keys_of(i)) rows_.push_back(whole_->row(key));
      arrivals.push_back(make_arrival(batch, i, rows_));
    }
    whole_->store();
    for (std::size_t i = 0; i < arrivals.size(); ++i)
      scores[i] = learn_arrival(std::move(arrivals[i]));
    weights_.publish();
  }

  bool converged(SdcaExamples examples) {
    solution_ = sdca_converged(rule_, examples, weights_.v(), sdca_.target_gap);
    // Machines may differ in the last bit of a logarithm, and must not part ways over it.
    if (team_ != nullptr && team_->any(!solution_)) solution_.reset();
    return solution_.has_value();
  }

  // A key that waits in the filter has no row, and is left out for good.
  WindowExample make_arrival(const ExampleBatch& batch, std::size_t example,
                             std::span<float* const> rows) {
    const std::span<const FeatureKey> keys = batch.keys_of(example);
    places_.resize(std::max(places_.size(), keys.size() + 1));
    values_.resize(places_.size());
    std::size_t kept = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (rows[i] == nullptr || keys[i].value == 0) continue;
      places_[kept] = weights_.acquire(keys[i], rows[i]);
      values_[kept++] = keys[i].value;
    }
    if (model_.bias) {
      places_[kept] = SdcaWeights::kBiasPlace;
      values_[kept++] = 1;
    }
    WindowExample arrival =
        window_.make(std::span(places_).first(kept), std::span(values_).first(kept));
    arrival.label = batch.examples[example].label;
    arrival.weight = batch.examples[example].weight;
    arrival.step = tables_.step();
    if (!batch.ids.empty()) arrival.id = batch.ids[example];
    return arrival;
  }

  // Returns its score from before.
  Score learn_arrival(WindowExample arrival) {
    const Score before = score(model_.loss, rule_.margin(arrival, weights_.v()), arrival.label);
    const std::size_t size_before = window_.size();
    WindowExample& example = enter(std::move(arrival));
    slides_ = window_.size() == size_before;
    Random random(arrivals_++);
    if (ascent_.passes > 0) ascent_ = {};
    solution_.reset();

    drawn_.resize(std::size_t{sdca_.visits_per_example} *
                  (sdca_.adaptive ? kAdaptiveCandidates : 1));
    for (SdcaExample*& drawn : drawn_) {
      drawn = &window_[random.below(window_.size())];
      for (const std::uint32_t place : drawn->places) __builtin_prefetch(&weights_.v()[place], 1);
    }
    foresee_draws(2, [](const SdcaExample& drawn) {
      __builtin_prefetch(&drawn);
      __builtin_prefetch(&drawn.weight);
    });
    visit(example);
    foresee_draws(1, prefetch_features);
    weights_.free_unused();
    for (std::size_t i = 0; i < sdca_.visits_per_example; ++i) {
      visit(sdca_.adaptive ? choose(&drawn_[i * kAdaptiveCandidates], random) : *drawn_[i]);
    }
    if (sdca_.forgets && subtracted_ >= window_.size()) recompute();
    return before;
  }

  // Passes on the examples that the arrival this far ahead will draw, if the window goes on growing
  // or sliding by one at a time.
  template <class Visit>
  [[gnu::always_inline]] void foresee_draws(std::size_t ahead, Visit visit) const {
    const std::size_t gone = slides_ ? ahead : 0;
    Random random(arrivals_ + ahead - 1);
    for (std::size_t i = 0; i < drawn_.size(); ++i) {
      const std::size_t place = gone + random.below(window_.size() + ahead - gone);
      if (place < window_.size()) visit(window_[place]);
    }
  }

  // A correction takes the place of what it corrects, so the window ends as if it had been right.
  WindowExample& enter(WindowExample arrival) {
    while (sdca_.window_steps > 0 && window_.size() > 0 &&
           arrival.step - window_[0].step > sdca_.window_steps) {
      expire_oldest();
    }
    if (WindowExample* earlier = window_.find(arrival.id)) {
      subtract(*earlier);
      weights_.release(earlier->places);
      arrival.step = earlier->step;
      return *earlier = std::move(arrival);
    }
    while (sdca_.window_examples > 0 && window_.size() >= sdca_.window_examples) expire_oldest();
    return window_.push(std::move(arrival));
  }

  void expire_oldest() {
    if (sdca_.forgets) subtract(window_[0]);
    weights_.release(window_[0].places);
    window_.pop();
    if (window_.size() > 2) prefetch_features(window_[2]);
  }

  void subtract(const SdcaExample& example) {
    rule_.add(example, -example.dual, weights_.v());
    weights_.note_changed(example.places);
    ++subtracted_;
  }

  void visit(SdcaExample& example) {
    rule_.step(example, rule_.margin(example, weights_.v()), weights_.v());
    weights_.note_changed(example.places);
  }

  // One of the candidates, in proportion to its priority.
  SdcaExample& choose(SdcaExample* const* candidates, Random& random) {
    SdcaExample* chosen = candidates[0];
    double total = 0;
    for (SdcaExample* candidate : std::span(candidates, kAdaptiveCandidates)) {
      const double priority = rule_.priority(*candidate, weights_.v());
      total += priority;
      if (random.fraction() * total < priority) chosen = candidate;
    }
    return *chosen;
  }

  // Under FORGET, v is a sum over the window alone. Adding it up afresh sheds all past rounding.
  void recompute() {
    std::ranges::fill(weights_.v(), 0);
    for (std::size_t i = 0; i < window_.size(); ++i) {
      rule_.add(window_[i], window_[i].dual, weights_.v());
      weights_.note_changed(window_[i].places);
    }
    subtracted_ = 0;
  }

  ModelSettings model_;
  const SdcaSettings& sdca_;
  SdcaRule rule_;
  TableSet tables_;
  SdcaWeights weights_;
  Team* team_;
  SdcaPartitions partitions_;
  std::optional<WholeBatch> whole_;
  alignas(64) SdcaWindow window_;
  std::uint64_t arrivals_ = 0;
  std::uint64_t subtracted_ = 0;  // Examples, since v was last added up afresh.
  SdcaAscent ascent_;             // Since the last arrival.
  std::optional<SdcaTotals> solution_;

  BatchTouch touch_{tables_};
  std::vector<float*> rows_;
  std::vector<float> values_;
  std::vector<std::uint32_t> places_;
  std::vector<SdcaExample*> drawn_;
  bool slides_ = false;  // The last arrival left the window's size as it was.
};

}  // namespace

std::unique_ptr<Model> make_sdca_model(const Settings& settings, Team* team) {
  return std::make_unique<SdcaModel>(settings, team);
}

}  // namespace freshet
