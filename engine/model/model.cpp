#include "engine/model/model.h"

#include <algorithm>

#include "engine/model/ftrl_model.h"
#include "engine/model/lane_model.h"
#include "engine/model/sdca_model.h"
#include "engine/model/team_linear_model.h"
#include "engine/network/network_model.h"
#include "freshet/error.h"

namespace freshet {

std::vector<std::size_t> Model::served_places(const TableSettings& table) const {
  std::vector<std::size_t> places;
  for (const auto& [column, suffix, offset, width] : layout(table).variables()) {
    for (std::size_t i = 0; suffix.empty() && i < width; ++i) places.push_back(offset + i);
  }
  return places;
}

std::unique_ptr<Model> make_model(const Settings& settings, Team* team) {
  if (team != nullptr && settings.model.is_linear() && settings.model.kind != ModelKind::kSdca) {
    return make_team_linear_model(settings, *team);
  }
  return make_own_model(settings, team);
}

std::unique_ptr<Model> make_own_model(const Settings& settings, Team* team) {
  if (settings.model.kind == ModelKind::kSelfTuningFtrl)
    return make_lane_model(settings, shard_of(team));
  if (settings.model.kind == ModelKind::kSdca) return make_sdca_model(settings, team);
  if (settings.model.kind == ModelKind::kNetwork) return make_network_model(settings, team);
  return make_ftrl_model(settings, shard_of(team));
}

TableSet make_tables(const Settings& settings, Shard shard, std::vector<std::size_t> row_floats,
                     TableSet::RowInitializer initializer, SquaredNorm squared_norm) {
  std::vector<TablePolicy> policies(settings.tables.begin(), settings.tables.end());
  for (TablePolicy& policy : policies) {
    policy.init_capacity = shard.share_of(policy.init_capacity);
    if (policy.max_capacity != 0) {
      policy.max_capacity = std::max<std::uint64_t>(shard.share_of(policy.max_capacity), 1);
    }
  }
  return {policies,
          std::move(row_floats),
          std::move(initializer),
          {settings.train.memory_limit_mb << 20, std::move(squared_norm), shard}};
}

void complete_logistic_scores(std::span<const Example> examples, std::span<Score> scores) {
  constexpr std::size_t kQuad = sizeof(FloatQuad) / sizeof(float);
  for (std::size_t first = 0; first < scores.size(); first += kQuad) {
    const std::size_t last = scores.size() - 1;
    const auto gather = [&](auto items, auto part) {
      const auto at = [&](std::size_t i) { return items[std::min(first + i, last)].*part; };
      return FloatQuad{at(0), at(1), at(2), at(3)};
    };
    const FloatQuad margins = gather(scores, &Score::margin);
    const FloatQuad labels = gather(examples, &Example::label);
    const FloatQuad predictions = sigmoid(margins);
    const FloatQuad losses = logistic_loss(margins, labels);
#pragma GCC unroll kQuad
    for (std::size_t i = 0; i < kQuad; ++i) {
      scores[std::min(first + i, last)] = {predictions[i], margins[i], losses[i],
                                           predictions[i] - labels[i]};
    }
  }
}

void fail_tensor(const std::string& name) {
  throw Error("the tensor " + name + " is missing, or has the wrong type or size");
}

}  // namespace freshet
