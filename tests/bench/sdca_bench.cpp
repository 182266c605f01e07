// Times sdca_optimize() on the first generated rows, as peers/tensorflow_sdca.py times the op.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <string>

#include "freshet/sdca.h"
#include "tests/bench/criteo_rows.h"

namespace freshet::bench {
namespace {

struct Group {
  std::vector<std::int64_t> examples;
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> weight_ids;
  std::vector<float> weights;
};

void run(std::int64_t count, std::uint64_t seed, int calls) {
  std::array<Group, kColumns> groups;
  std::vector<float> labels;
  CriteoRows rows(seed);
  for (std::int64_t example = 0; example < count; ++example) {
    const CriteoRow row = rows.next();
    labels.push_back(row.clicked ? 1 : 0);
    for (std::size_t column = 0; column < kColumns; ++column) {
      if (row.ranks[column] == 0) continue;
      std::string cell;
      append_cell(column, row.ranks[column], cell);
      groups[column].examples.push_back(example);
      groups[column].ids.push_back(std::stoll(cell, nullptr, 16));
    }
  }
  const std::vector<float> ones(labels.size(), 1);
  std::vector<SdcaState> states(labels.size());
  SdcaInputs inputs{.labels = labels, .example_weights = ones, .states = states};
  for (Group& group : groups) {
    const std::set distinct(group.ids.begin(), group.ids.end());
    group.weight_ids.assign(distinct.begin(), distinct.end());
    group.weights.resize(distinct.size());
    inputs.sparse.push_back({group.examples, group.ids, {}, group.weight_ids, group.weights});
  }

  std::chrono::duration<double> spent{};
  for (int call = 0; call <= calls; ++call) {
    const auto start = std::chrono::steady_clock::now();
    const SdcaUpdate update = sdca_optimize({.seed = call}, inputs);
    if (call > 0) spent += std::chrono::steady_clock::now() - start;
    std::ranges::copy(update.states, states.begin());
    for (std::size_t column = 0; column < kColumns; ++column) {
      std::vector<float>& weights = groups[column].weights;
      std::ranges::transform(weights, update.sparse_deltas[column], weights.begin(), std::plus());
    }
  }
  double loss = 0;
  for (const SdcaState& state : states) loss += state.primal_loss;
  fmt::print("{{\"seconds\": {}, \"loss\": {}}}\n", spent.count(),
             loss / static_cast<double>(count));
}

}  // namespace
}  // namespace freshet::bench

int main(int argc, char** argv) try {
  if (argc != 4) throw freshet::Error("usage: sdca_bench ROWS SEED CALLS");
  freshet::bench::run(std::stoll(argv[1]), std::stoull(argv[2]), std::stoi(argv[3]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
