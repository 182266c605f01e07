#include "job/restart.h"

#include <fmt/format.h>

#include <map>

#include "engine/config/describe.h"
#include "engine/model/lane_pinning.h"
#include "engine/support/text.h"
#include "freshet/error.h"
#include "optim/update_rule.h"

namespace freshet {
namespace {

class Comparison {
 public:
  explicit Comparison(const Settings& now) : model_dir_(now.model_dir) {}

  template <class Value>
  void require_same(std::string_view what, const Value& before, const Value& now) const {
    if (before == now) return;
    throw ConfigError(fmt::format(
        "cannot continue the model in {}: {} was {} and is now {}. Undo that change, or train "
        "into a new model_dir",
        model_dir_, what, before, now));
  }

  template <class Value>
  void note(std::string_view what, const Value& before, const Value& now) {
    if (before != now)
      changes.push_back(fmt::format("{} changes from {} to {}", what, before, now));
  }

  std::vector<std::string> changes;

 private:
  std::string model_dir_;
};

std::map<std::string, const FeatureSettings*> by_name(const Settings& settings) {
  std::map<std::string, const FeatureSettings*> features;
  for (const FeatureSettings& feature : settings.features) features[feature.name] = &feature;
  return features;
}

std::string other_bounds(TableSettings table) {
  table.filter_freq = table.steps_to_live = 0;
  return fmt::format("({})", fmt::join(describe_bounds(table), "; "));
}

std::string variables_of(const TableSettings& table) {
  std::string names = table.name;
  for (std::size_t i = 1; i < table.columns.size(); ++i) names += " with " + table.columns[i].name;
  return names;
}

std::string inputs_of(const FeatureSettings& feature, const DataSettings& data) {
  std::vector<std::string> names;
  for (const FieldId input : feature.inputs) names.push_back(quote(data.fields[input].name));
  return fmt::format("{}", fmt::join(names, " and "));
}

std::string label_of(const DataSettings& data) {
  const std::string column = quote(data.fields[data.label].name);
  return data.positive_label ? column + " = " + quote(*data.positive_label) : column;
}

// The features whose vectors go side by side into the first layer.
std::string layer_inputs(const Settings& settings) {
  const NetworkSettings& network = settings.model.network;
  std::vector<std::string> names;
  for (const EmbeddingSettings& embedding : network.embeddings) {
    if (embedding.group != Group::kDeep || network.architecture == Architecture::kFm) continue;
    names.push_back(settings.features[embedding.feature].name);
  }
  return fmt::format("[{}]", fmt::join(names, ", "));
}

// What each optimizer of a network keeps beside the weights.
std::vector<std::vector<std::string>> slots_of(const ModelSettings& model) {
  std::vector<std::vector<std::string>> slots;
  for (const OptimizerSettings& optimizer : model.network.optimizers)
    slots.push_back(slot_names(optimizer.rule));
  return slots;
}

void compare_features(const Settings& before, const Settings& now, Comparison& comparison) {
  const auto describe = [](const FeatureSettings& feature, const Settings& settings) {
    return fmt::format("({}{})", describe_feature(feature, settings.data),
                       describe_embeddings(settings, &feature - settings.features.data()));
  };
  auto current = by_name(now);
  for (const FeatureSettings& old : before.features) {
    const std::string name = "feature " + quote(old.name);
    const auto node = current.extract(old.name);
    comparison.require_same(name, describe(old, before),
                            node ? describe(*node.mapped(), now) : "gone");
    comparison.note("the input of " + name, inputs_of(old, before.data),
                    inputs_of(*node.mapped(), now.data));
    if (old.table == kNoTable) continue;
    const TableSettings& old_table = before.tables[old.table];
    const TableSettings& table = now.tables[node.mapped()->table];
    comparison.require_same("the table of " + name, variables_of(old_table), variables_of(table));
    comparison.note("filter_freq of " + name, old_table.filter_freq, table.filter_freq);
    comparison.note("steps_to_live of " + name, old_table.steps_to_live, table.steps_to_live);
    comparison.note("the other bounds of " + name, other_bounds(old_table), other_bounds(table));
  }
  for (const auto& added : current) {
    comparison.changes.push_back(fmt::format("feature {} is new", quote(added.first)));
  }
}

std::optional<Conversion> compare_optimizers(const Settings& before, const Settings& now,
                                             const Tensors& saved, Comparison& comparison) {
  const std::string old_optimizer = describe_optimizer(before.model);
  const std::string optimizer = describe_optimizer(now.model);
  comparison.note("the optimizer", old_optimizer, optimizer);
  if (before.model.kind == ModelKind::kSelfTuningFtrl && now.model.kind == ModelKind::kFtrl &&
      !now.model.scheduled_ftrl) {
    comparison.changes.push_back(fmt::format(
        "the lane with rate {} is pinned, and the others are dropped", now.model.ftrl.rate));
    return pin_lane(now, saved);
  }
  if (before.model.kind != now.model.kind || slots_of(before.model) != slots_of(now.model)) {
    comparison.require_same("the optimizer", old_optimizer, optimizer);
  }
  // What has left the window can no longer be subtracted.
  if (now.model.sdca.forgets && !before.model.sdca.forgets) {
    comparison.require_same<std::string_view>("sdca_optimizer.on_expiry", "KEEP", "FORGET");
  }
  return std::nullopt;
}

}  // namespace

Restart plan_restart(const Settings& before, const Settings& now, const Tensors& saved) {
  Comparison comparison(now);
  comparison.require_same("the loss", describe_loss(before.model.loss),
                          describe_loss(now.model.loss));
  comparison.require_same("linear.bias", before.model.bias, now.model.bias);
  comparison.require_same("the model", describe_model(before.model), describe_model(now.model));
  comparison.require_same("the deep group", layer_inputs(before), layer_inputs(now));
  compare_features(before, now, comparison);
  std::optional<Conversion> conversion = compare_optimizers(before, now, saved, comparison);
  comparison.note("a step", describe_step(before), describe_step(now));
  comparison.note("the label", label_of(before.data), label_of(now.data));
  comparison.note("memory_limit_mb", before.train.memory_limit_mb, now.train.memory_limit_mb);
  comparison.note("batch_size", before.data.batch_size, now.data.batch_size);
  if (comparison.changes.empty() && before.stored_text != now.stored_text) {
    comparison.changes.emplace_back(
        "the config differs from the checkpoint's; the new one applies");
  }
  return {std::move(comparison.changes), std::move(conversion)};
}

}  // namespace freshet
