// Which features there are, which of them the model uses, and which tables they fill.

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "engine/config/describe.h"
#include "engine/config/sections.h"
#include "engine/config/vocabulary.h"
#include "engine/support/text.h"
#include "engine/table/entry.h"

namespace freshet {
namespace {

using proto::FeatureConfig;

constexpr std::uint64_t kMaxPlannedKeys = 4'000'000'000;

// A feature config, or one of the copies that its shared_names ask for.
struct Declared {
  const FeatureConfig* config;
  std::string name;
  std::vector<FieldId> inputs;
  bool used = true;
  bool wide = false;
};

const google::protobuf::RepeatedPtrField<FeatureConfig>& feature_list(
    const ConfigDocument& document) {
  const proto::Config& config = document.config();
  if (config.feature_configs().empty()) return config.feature_config().features();
  document.require(config.feature_config().features().empty(), {config, "feature_configs"},
                   "cannot be mixed with feature_config.features; use one list");
  return config.feature_configs();
}

Declared declare(const ConfigDocument& document, const FeatureConfig& config,
                 const DataSettings& data) {
  document.require(!config.input_names().empty(), {config, "input_names"}, "is missing");
  const auto type = config.feature_type();
  const bool needs_name = type == FeatureConfig::ComboFeature ||
                          type == FeatureConfig::LookupFeature ||
                          type == FeatureConfig::ExprFeature;
  document.require(
      !needs_name || !config.feature_name().empty(), {config, "feature_name"},
      fmt::format("is missing; a {} needs one", FeatureConfig::FeatureType_Name(type)));
  Declared declared{
      &config, config.feature_name().empty() ? config.input_names(0) : config.feature_name(), {}};
  for (int i = 0; i < config.input_names_size(); ++i) {
    declared.inputs.push_back(
        find_field(document, {config, "input_names", i}, data, config.input_names(i)));
  }
  return declared;
}

std::vector<Declared> declare_all(const ConfigDocument& document, const DataSettings& data) {
  const bool expand = document.config().data_config().auto_expand_input_fields();
  std::vector<Declared> features;
  for (const FeatureConfig& config : feature_list(document)) {
    features.push_back(declare(document, config, data));
  }
  for (const FeatureConfig& config : feature_list(document)) {
    for (int i = 0; i < config.shared_names_size(); ++i) {
      const ConfigField field{config, "shared_names", i};
      document.require(config.feature_name().empty(), field,
                       "would give every copy the same feature_name; remove that");
      const std::string& written = config.shared_names(i);
      for (const std::string& name :
           expand ? expand_range(document, field, written) : std::vector{written}) {
        features.push_back({&config, name, {find_field(document, field, data, name)}});
      }
    }
  }
  std::set<std::string_view> names;
  for (const Declared& feature : features) {
    document.require(
        names.insert(feature.name).second, {*feature.config},
        fmt::format("a feature is already named {}; set feature_name", quote(feature.name)));
  }
  return features;
}

void apply_groups(const ConfigDocument& document, std::vector<Declared>& features) {
  std::map<std::string, const proto::FeatureGroup*> groups;  // A later one replaces its namesake.
  for (const auto& group : document.config().model_config().feature_groups()) {
    groups[group.group_name()] = &group;
  }
  std::map<std::string_view, Declared*> by_name;
  for (Declared& feature : features) {
    by_name[feature.name] = &feature;
    feature.used =
        groups.empty() && feature.config->feature_type() != FeatureConfig::PassThroughFeature;
  }
  for (const auto& [group_name, group] : groups) {
    std::set<std::string> members;
    for (int i = 0; i < group->feature_names_size(); ++i) {
      const ConfigField field{*group, "feature_names", i};
      for (const std::string& name : expand_range(document, field, group->feature_names(i))) {
        const auto require = [&](bool condition, std::string_view problem) {
          document.require(condition, field, fmt::format("{} {}", quote(name), problem));
        };
        require(by_name.contains(name), "is not a feature");
        require(members.insert(name).second, "is in the group twice");
        Declared& feature = *by_name.at(name);
        require(feature.config->feature_type() != FeatureConfig::PassThroughFeature,
                "is a PassThroughFeature, which has no keys");
        feature.used = true;
        feature.wide = feature.wide || group->wide_deep() == proto::FeatureGroup::WIDE;
      }
    }
  }
}

void read_fading(const ConfigDocument& document, const proto::EVParams& params,
                 TableSettings& table) {
  constexpr float kOff = -1;  // As DeepRec writes it.
  if (params.l2_weight_threshold() == 0 || params.l2_weight_threshold() == kOff) {
    return document.require(!params.has_l2_idle_steps(), {params, "l2_idle_steps"},
                            "needs l2_weight_threshold");
  }
  table.l2_weight_threshold =
      document.within({params, "l2_weight_threshold"}, params.l2_weight_threshold(), 0,
                      std::numeric_limits<float>::max());
  const std::uint64_t lifetime = params.steps_to_live();
  if (lifetime != 0 && !params.has_l2_idle_steps()) {
    table.l2_idle_steps = std::clamp<std::uint64_t>(lifetime / 4, 1, kMaxStep);
    return;
  }
  table.l2_idle_steps =
      document.within({params, "l2_idle_steps"}, params.l2_idle_steps(), 1, kMaxStep);
  document.require(lifetime == 0 || table.l2_idle_steps < lifetime, {params, "l2_idle_steps"},
                   "must be less than steps_to_live, or keys expire first");
}

void read_bloom_filter(const ConfigDocument& document, const proto::EVParams& params,
                       TableSettings& table) {
  if (!params.has_bloom_filter()) return;
  document.require(params.filter_freq() > 1, {params, "bloom_filter"},
                   "needs a filter_freq of 2 or more");
  const auto& bloom = params.bloom_filter();
  table.bloom_keys =
      document.within({bloom, "max_element_size"}, bloom.max_element_size(), 1, kMaxPlannedKeys);
  table.bloom_false_positives = document.within({bloom, "false_positive_probability"},
                                                bloom.false_positive_probability(), 1e-9F, 0.5F);
}

TableSettings read_table(const ConfigDocument& document, const FeatureConfig& config,
                         const std::string& column) {
  const proto::EVParams& params =
      config.has_ev_params() ? config.ev_params() : document.config().model_config().ev_params();
  document.require(params.filter_freq() <= std::numeric_limits<std::uint32_t>::max(),
                   {params, "filter_freq"}, "must fit 32 bits");
  TableSettings table;
  table.name = fmt::format("input_layer/{}/embedding_weights", column);
  table.filter_freq = static_cast<std::uint32_t>(params.filter_freq());
  table.steps_to_live = params.steps_to_live();
  table.init_capacity =
      document.within({params, "init_capacity"}, params.init_capacity(), 0, kMaxPlannedKeys);
  table.max_capacity = params.max_capacity();
  read_fading(document, params, table);
  read_bloom_filter(document, params, table);
  return table;
}

void add_sparse_features(const ConfigDocument& document, Settings& settings) {
  const proto::Config& config = document.config();
  document.require(feature_list(document).empty() && config.model_config().feature_groups().empty(),
                   {config.data_config(), "format"},
                   "names its own features; remove the feature list and feature_groups");
  FeatureSettings& feature = settings.features.emplace_back();
  feature.name = settings.data.fields[kSparseFeatures].name;
  feature.inputs = {kSparseFeatures};
  feature.type =
      settings.data.format == RecordFormat::kVw ? FeatureType::kVw : FeatureType::kLibsvm;
  if (feature.type == FeatureType::kLibsvm) feature.id.mode = IdSettings::Mode::kIdentity;
  settings.tables.push_back(read_table(document, FeatureConfig(), column_name(feature)));
}

}  // namespace

std::string column_name(const FeatureSettings& feature) {
  const std::string& name = feature.name;
  const bool numeric = is_numeric(feature.type);
  if (numeric && !feature.number.boundaries.empty()) return name + "_bucketized_embedding";
  if (numeric) return fmt::format("{0}_weighted_by_{0}_raw_proj_val_embedding", name);
  if (feature.type == FeatureType::kTag && (feature.kv_separator || feature.inputs.size() > 1)) {
    return fmt::format("{0}_weighted_by_{0}_w_embedding", name);
  }
  return name + "_embedding";
}

std::vector<FeatureOrigin> read_features(const ConfigDocument& document, Settings& settings) {
  if (names_its_features(settings.data.format)) {
    add_sparse_features(document, settings);
    return {};
  }
  std::vector<FeatureOrigin> origins;
  std::vector<Declared> features = declare_all(document, settings.data);
  apply_groups(document, features);
  std::map<std::string, int> sharers;
  for (const Declared& declared : features) {
    if (declared.config->has_embedding_name()) ++sharers[declared.config->embedding_name()];
  }

  const bool linear = document.config().model_config().model_class() == "Linear";
  std::map<std::string, std::size_t> first_members;  // By column name.
  // Features with equal vocabularies share one, which keeps it in the cache.
  std::map<std::vector<std::string>, std::shared_ptr<const Vocabulary>> vocabularies;
  for (const Declared& declared : features) {
    const FeatureConfig& config = *declared.config;
    if (config.feature_type() == FeatureConfig::PassThroughFeature) continue;
    FeatureSettings feature = read_feature(document, config, declared.inputs, settings);
    if (!declared.used) continue;
    feature.name = declared.name;
    if (auto& vocabulary = feature.id.vocabulary) {
      vocabulary = vocabularies.emplace(vocabulary->entries(), vocabulary).first->second;
    }
    if (declared.wide || !linear) feature.combiner = Combiner::kSum;
    for (const FieldId input : feature.inputs) {
      document.require(input != settings.data.label, {config, "input_names"},
                       "is the label, which the model must not see");
      settings.data.fields[input].feeds_feature = true;
    }

    const bool shared = config.has_embedding_name() && sharers[config.embedding_name()] > 1;
    const std::string column = shared ? config.embedding_name() + "_wide" : column_name(feature);
    const auto [first, added] = first_members.emplace(column, settings.features.size());
    if (added) {
      document.require(settings.tables.size() < kMaxTables, {config},
                       fmt::format("is past the limit of {} tables; share some with embedding_name",
                                   kMaxTables));
      feature.table = static_cast<std::uint16_t>(settings.tables.size());
      settings.tables.push_back(read_table(document, config, column));
    } else {
      const FeatureSettings& other = settings.features[first->second];
      document.require(
          shared && describe_keys(other) == describe_keys(feature), {config, "embedding_name"},
          fmt::format("{} ({}) cannot share a table with {} ({})", quote(feature.name),
                      describe_keys(feature), quote(other.name), describe_keys(other)));
      feature.table = other.table;
      if (config.feature_type() == FeatureConfig::SequenceFeature) {
        settings.tables[feature.table] = read_table(document, config, column);
      }
    }
    settings.features.push_back(std::move(feature));
    origins.push_back({&config, shared});
  }
  document.require(!settings.features.empty(), {document.config(), "feature_config"},
                   "gives the model no feature");
  return origins;
}

}  // namespace freshet
