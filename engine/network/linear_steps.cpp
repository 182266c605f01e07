#include "engine/network/linear_steps.h"

#include "engine/network/coefficients.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/network/linear_steps.cpp"
#include <hwy/foreach_target.h>

#include "engine/model/example_rows_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

void learn_each(LinearSteps& learner, std::span<const std::uint64_t> steps,
                std::span<Score> scores) {
  const ModelSettings& model = learner.settings.model;
  DenseVariables& dense = learner.dense;
  const Pass pass{.examples = 1, .variables = dense.values()};
  ExampleRows walk(learner.tables, learner.by_table, steps, learner.memory,
                   learner.no_row.values.data(), nullptr);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Example& example = learner.by_table.examples[i];
    const std::span<const UpdateRule> rules = learner.next_rules();
    walk.next();
    walk.renew_entries();
    const std::span<float* const> rows(walk.lists().rows, walk.count());
    const float* values = walk.lists().values;

    float margin = 0;
    for (std::size_t key = 0; key < rows.size(); ++key) margin += *rows[key] * values[key];
    if (model.bias) margin += *dense.values();
    scores[i] = score(model.loss, std::isnan(margin) ? 0 : bounded_float(margin), example.label);
    walk.look_ahead();

    const float gradient = bounded_float(scores[i].gradient * example.weight);
    rules.front().apply(rows, {0, 1, 1}, values, gradient * model.network.embedding_gradient_scale);
    if (model.bias) *dense.gradients() = gradient;
    dense.step(rules.back(), 1, pass);
    walk.finish();
  }
  dense.publish();
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(learn_each);

namespace {

// The keys of a feature lie together.
void combine_features(const Settings& settings, std::span<FeatureKey> keys) {
  for (auto begin = keys.begin(); begin != keys.end();) {
    const std::size_t feature = feature_of(*begin);
    const auto end = std::find_if(
        begin, keys.end(), [&](const FeatureKey& key) { return feature_of(key) != feature; });
    apply_combiner(bag_combiner(settings.features[feature].combiner),
                   std::span(std::exchange(begin, end), end), &FeatureKey::value);
  }
}

}  // namespace

bool LinearSteps::suit(const Settings& settings) {
  const NetworkSettings& network = settings.model.network;
  return network.architecture == Architecture::kLinear && network.embedding_l2 == 0 &&
         network.max_gradient_norm == 0 &&
         std::ranges::none_of(settings.tables, network.is_frozen, &TableSettings::name);
}

void LinearSteps::learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
                        std::span<Score> scores) {
  const bool combines = std::ranges::any_of(
      settings.features, [](const FeatureSettings& one) { return one.combiner != Combiner::kSum; });
  by_table.reset(0);
  by_table.examples = batch.examples;
  KeyBuffer& keys = by_table.features.keys;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const std::size_t begin = keys.size();
    keys.append(batch.keys_of(i));
    if (combines) combine_features(settings, keys.from(begin));
    for (FeatureKey& key : keys.from(begin)) {
      key.table = settings.features[feature_of(key)].table;
      key.occurrences = 1;
    }
    keys.truncate(begin + merger.merge(keys.from(begin)));
    by_table.examples[i].keys_end = static_cast<std::uint32_t>(keys.size());
  }
  HWY_DYNAMIC_DISPATCH(learn_each)(*this, steps, scores);
}

}  // namespace freshet
#endif
