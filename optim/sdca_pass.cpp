#include "optim/sdca_pass.h"

#include <functional>
#include <numeric>
#include <random>
#include <utility>

#include "optim/parallel.h"

namespace freshet {
namespace {

// Halves the passes that click data needs. Any more, and the noise of the order builds up.
constexpr double kMomentum = 0.5;

// A draw of an example that has been taken k times is kept with probability 10^-k. Once as many
// draws have been refused as there are examples, the rest of the places go to those not yet taken.
std::vector<SdcaExample*> adaptive_visits(const SdcaRule& rule, SdcaExamples examples,
                                          std::span<const double> v, Random random) {
  const std::size_t count = examples.size();
  std::vector<double> priorities(count);
  std::ranges::transform(examples, priorities.begin(),
                         [&](const SdcaExample* example) { return rule.priority(*example, v); });
  std::vector<SdcaExample*> visits;
  std::vector<double> odds(count, 1);
  if (std::ranges::any_of(priorities, [](double priority) { return priority > 0; })) {
    std::discrete_distribution<std::size_t> draw(priorities.begin(), priorities.end());
    for (std::size_t refused = 0; visits.size() < count && refused < count;) {
      if (const std::size_t drawn = draw(random); random.fraction() < odds[drawn]) {
        visits.push_back(examples[drawn]);
        odds[drawn] /= 10;
      } else {
        ++refused;
      }
    }
  }
  std::vector<std::size_t> untaken;
  for (std::size_t i = 0; i < count; ++i) {
    if (odds[i] == 1) untaken.push_back(i);
  }
  std::ranges::stable_sort(untaken, std::greater(), [&](std::size_t i) { return priorities[i]; });
  for (std::size_t i = 0; visits.size() < count; ++i) visits.push_back(examples[untaken[i]]);
  return visits;
}

SdcaExamples share_of(SdcaExamples examples, std::size_t share, std::size_t shares) {
  const std::size_t begin = examples.size() * share / shares;
  return examples.subspan(begin, examples.size() * (share + 1) / shares - begin);
}

// Brings every process the duals that the others have set.
void share_duals(SdcaExamples dealt, const SdcaPartitions& partitions) {
  std::vector<double> duals(dealt.size());
  for (SdcaExample* const& example : share_of(dealt, partitions.own, partitions.count)) {
    duals[&example - dealt.data()] = example->dual;
  }
  partitions.sum(duals);
  for (std::size_t i = 0; i < dealt.size(); ++i) dealt[i]->dual = duals[i];
}

void visit_in_partitions(const SdcaRule& rule, SdcaExamples examples, std::span<double> v,
                         SdcaOrder order, const SdcaPartitions& partitions) {
  const std::size_t count =
      partitions.sum ? partitions.count : std::min(partitions.count, examples.size());
  if (count <= 1) return rule.visit(sdca_visits(rule, examples, v, order), v);

  const std::vector<SdcaExample*> dealt = sdca_visits(rule, examples, v, {order.seed, false});
  std::vector<std::vector<double>> moves(partitions.sum ? 1 : count);
  parallel_for(moves.size(), [&](std::size_t i) {
    const std::size_t partition = partitions.own + i;
    const SdcaOrder own{
        order.adaptive ? std::optional(Random(*order.seed, partition)()) : std::nullopt,
        order.adaptive};
    moves[i].assign(v.begin(), v.end());
    rule.shared_by(count).visit(sdca_visits(rule, share_of(dealt, partition, count), v, own),
                                moves[i]);
    std::ranges::transform(moves[i], v, moves[i].begin(), std::minus());
  });
  if (partitions.sum) {
    partitions.sum(moves.front());
    share_duals(dealt, partitions);
  }
  for (std::size_t place = 0; place < v.size(); ++place) {
    double moved = 0;
    for (const std::vector<double>& move : moves) moved += move[place];
    v[place] += moved / static_cast<double>(count);
  }
}

template <class Sum, class Term>
Sum sum_over(SdcaExamples examples, Term term) {
  constexpr std::size_t kExamplesPerTask = 4096;
  std::vector<Sum> parts(examples.size() / kExamplesPerTask + 1);
  parallel_shares(examples.size(), kExamplesPerTask, [&](auto part, auto begin, auto end) {
    Sum sum{};
    for (std::size_t i = begin; i < end; ++i) sum = sum + term(*examples[i]);
    parts[part] = sum;
  });
  return std::accumulate(parts.begin(), parts.end(), Sum{});
}

}  // namespace

std::vector<SdcaExample*> sdca_visits(const SdcaRule& rule, SdcaExamples examples,
                                      std::span<const double> v, SdcaOrder order) {
  Random random(order.seed.value_or(0));
  if (order.adaptive) return adaptive_visits(rule, examples, v, random);
  std::vector<SdcaExample*> visits(examples.begin(), examples.end());
  if (order.seed) std::shuffle(visits.begin(), visits.end(), random);
  return visits;
}

void SdcaAscent::pass(const SdcaRule& rule, SdcaExamples examples, std::span<double> v,
                      SdcaOrder order, const SdcaPartitions& partitions) {
  const double momentum = gaining ? kMomentum : 0;
  const auto coast = [&](double now, double& earlier) {
    return now + momentum * (now - std::exchange(earlier, now));
  };
  earlier_v.resize(v.size());
  earlier_duals.resize(examples.size());
  for (std::size_t i = 0; i < v.size(); ++i) v[i] = coast(v[i], earlier_v[i]);
  for (std::size_t i = 0; i < examples.size(); ++i) {
    examples[i]->dual = coast(examples[i]->dual, earlier_duals[i]);
    rule.keep_in_domain(*examples[i], v);
  }

  if (order.seed || order.adaptive) order.seed = Random(order.seed.value_or(0), passes)();
  visit_in_partitions(rule, examples, v, order, partitions);

  const double reached =
      -rule.dual_penalty(v) - sum_over<double>(examples, [&](const SdcaExample& example) {
        return rule.weighted_dual_loss(example);
      });
  gaining = passes++ == 0 || reached > dual_objective;
  dual_objective = reached;
}

SdcaTotals sdca_totals(const SdcaRule& rule, SdcaExamples examples, std::span<const double> v) {
  return sum_over<SdcaTotals>(examples,
                              [&](const SdcaExample& example) { return rule.totals(example, v); });
}

std::optional<SdcaTotals> sdca_converged(const SdcaRule& rule, SdcaExamples examples,
                                         std::span<const double> v, double target_gap) {
  const auto example_at = [&](std::size_t i) -> const SdcaExample& { return *examples[i]; };
  if (sampled_gap(rule, examples.size(), example_at, v) > 1.25 * target_gap) return std::nullopt;
  const SdcaTotals totals = sdca_totals(rule, examples, v);
  return totals.mean_gap() <= target_gap ? std::optional(totals) : std::nullopt;
}

}  // namespace freshet
