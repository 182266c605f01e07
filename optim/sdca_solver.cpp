// The functions of freshet/sdca.h.

#include <farmhash.h>

#include "freshet/sdca.h"
#include "optim/parallel.h"
#include "optim/sdca_loss.h"
#include "optim/sdca_pass.h"
#include "optim/sdca_problem.h"

namespace freshet {
namespace {

void check_penalties(double l1, double l2) {
  if (!std::isfinite(l1) || l1 < 0) throw ConfigError("SDCA: l1 must be finite and not negative");
  if (!std::isfinite(l2) || l2 <= 0) throw ConfigError("SDCA: l2 must be finite and positive");
}

LossType checked_loss(const SdcaOptions& options) {
  // In the order of SdcaLoss.
  constexpr std::array kLosses{LossType::kLogistic, LossType::kSquared, LossType::kHinge,
                               LossType::kSmoothHinge, LossType::kPoisson};
  check_penalties(options.l1, options.l2);
  if (options.num_loss_partitions < 1) throw ConfigError("SDCA: num_loss_partitions is below 1");
  if (options.num_inner_iterations < 1) throw ConfigError("SDCA: num_inner_iterations is below 1");
  const auto index = static_cast<std::size_t>(options.loss);
  if (index >= kLosses.size()) throw ConfigError("SDCA: the loss is unknown");
  return kLosses[index];
}

class Solver {
 public:
  Solver(const SdcaOptions& options, const SdcaInputs& inputs)
      : inputs_(inputs),
        loss_(checked_loss(options)),
        rule_(loss_, options.l1, options.l2),
        order_{options.seed, options.adaptive},
        partitions_(static_cast<std::size_t>(options.num_loss_partitions)),
        problem_(inputs, loss_) {
    examples_.reserve(problem_.examples.size());
    for (SdcaExample& example : problem_.examples) examples_.push_back(&example);
  }

  SdcaUpdate optimize() {
    const std::vector<SdcaState> before = states();
    const std::vector<SdcaExample*> visits = sdca_visits(rule_, examples_, problem_.v, order_);
    rule_.shared_by(partitions_).visit(visits, problem_.v);
    SdcaUpdate update = changes({inputs_.states.begin(), inputs_.states.end()}, partitions_);
    for (const SdcaExample* example : visits) {
      const std::ptrdiff_t i = example - problem_.examples.data();
      update.states[i] = before[i];
      update.states[i].dual = bounded_float(example->dual);
    }
    return update;
  }

  SdcaSolution solve(double target_gap, int max_passes) {
    SdcaAscent ascent;
    std::optional<SdcaTotals> totals;
    while (!(totals = sdca_converged(rule_, examples_, problem_.v, target_gap)) &&
           std::cmp_less(ascent.passes, max_passes)) {
      ascent.pass(rule_, examples_, problem_.v, order_, {partitions_});
    }
    if (!totals) totals = sdca_totals(rule_, examples_, problem_.v);
    return {changes(states(), 1), totals->loss + rule_.penalty(problem_.v), totals->mean_gap(),
            static_cast<int>(ascent.passes)};
  }

 private:
  [[nodiscard]] std::vector<SdcaState> states() const {
    std::vector<SdcaState> states(examples_.size());
    parallel_shares(states.size(), 512, [&](std::size_t, std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        const SdcaExample& example = *examples_[i];
        const auto weighted = [&](double loss) {
          return std::isinf(loss) ? static_cast<float>(loss) : bounded_float(example.weight * loss);
        };
        const double margin = rule_.margin(example, problem_.v);
        states[i] = {bounded_float(example.dual),
                     weighted(primal_loss(loss_, margin, example.label).value),
                     weighted(dual_loss(loss_, example.dual, example.label)), example.weight};
      }
    });
    return states;
  }

  // v has moved `overshoot` times as far as the caller's should.
  [[nodiscard]] SdcaUpdate changes(std::vector<SdcaState> states, std::size_t overshoot) const {
    SdcaUpdate update{std::move(states), {}, {}};
    const double scale = 1 / static_cast<double>(overshoot);
    const double* moved = problem_.v.data();
    const auto delta = [&](std::span<const float> weights) {
      std::vector<float> values(weights.begin(), weights.end());
      for (float& value : values) value = bounded_float((*moved++ - value) * scale);
      return values;
    };
    for (const auto& group : inputs_.dense) update.dense_deltas.push_back(delta(group.weights));
    for (const auto& group : inputs_.sparse) update.sparse_deltas.push_back(delta(group.weights));
    return update;
  }

  const SdcaInputs& inputs_;
  LossType loss_;
  SdcaRule rule_;
  SdcaOrder order_;
  std::size_t partitions_;
  SdcaProblem problem_;
  std::vector<SdcaExample*> examples_;
};

}  // namespace

SdcaUpdate sdca_optimize(const SdcaOptions& options, const SdcaInputs& inputs) {
  SdcaUpdate update;
  with_threads(options.threads, [&] { update = Solver(options, inputs).optimize(); });
  return update;
}

SdcaSolution sdca_solve(const SdcaOptions& options, const SdcaInputs& inputs, double target_gap,
                        int max_passes) {
  if (std::isnan(target_gap) || target_gap < 0) throw ConfigError("SDCA: target_gap is below 0");
  SdcaSolution solution;
  with_threads(options.threads,
               [&] { solution = Solver(options, inputs).solve(target_gap, max_passes); });
  return solution;
}

void sdca_shrink_l1(double l1, double l2, std::span<float> weights) {
  check_penalties(l1, l2);
  for (float& weight : weights) weight = static_cast<float>(shrink(weight, l1 / l2));
}

std::array<std::int64_t, 2> sdca_fprint(std::string_view id) {
  const util::uint128_t hash = util::Fingerprint128(id.data(), id.size());
  return sdca_key(util::Uint128Low64(hash), util::Uint128High64(hash));
}

}  // namespace freshet
