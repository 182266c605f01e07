// Which vector each feature gives to each group of a network, and the tables that hold them.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "engine/config/describe.h"
#include "engine/config/possible_keys.h"
#include "engine/config/sections.h"
#include "engine/config/vocabulary.h"
#include "engine/support/text.h"
#include "engine/table/entry.h"

namespace freshet {
namespace {

using proto::FeatureConfig;
using Source = EmbeddingSettings::Source;

constexpr std::size_t kMaxWidth = 4096;
constexpr std::uint64_t kMaxScatteredFloats = std::uint64_t{1} << 32;

// In the order of Group.
constexpr std::array kScopes{"input_layer/", "input_layer_1/", "input_layer_2/"};

bool is_sequence(const FeatureSettings& feature) {
  return feature.type == FeatureType::kIdSequence || feature.type == FeatureType::kRawSequence;
}

Initializer read_initializer(const ConfigDocument& document, const FeatureConfig& config,
                             std::size_t width, std::optional<std::uint64_t> rows) {
  constexpr float kMax = 1e12F;
  const auto columns = static_cast<double>(width);
  if (!config.has_initializer()) return {.stddev = static_cast<float>(0.01 / std::sqrt(columns))};
  const proto::Initializer& written = config.initializer();
  const auto normal = [&](Initializer::Kind kind, const proto::Initializer::Normal& draws) {
    return Initializer{kind, document.within({draws, "mean"}, draws.mean(), -kMax, kMax),
                       document.within({draws, "stddev"}, draws.stddev(), 0, kMax)};
  };
  if (written.has_truncated_normal_initializer()) {
    return normal(Initializer::Kind::kTruncatedNormal, written.truncated_normal_initializer());
  }
  if (written.has_random_normal_initializer()) {
    return normal(Initializer::Kind::kNormal, written.random_normal_initializer());
  }
  if (written.has_glorot_normal_initializer()) {
    constexpr std::uint64_t kUnboundedRows = 4096;  // DeepRec draws this many.
    constexpr double kTruncatedSpread = 0.87962566;
    const double fans = static_cast<double>(rows.value_or(kUnboundedRows)) + columns;
    return {.stddev = static_cast<float>(std::sqrt(2 / fans) / kTruncatedSpread)};
  }
  document.require(written.has_constant_initializer(), {config, "initializer"}, "is empty");
  const auto& constant = written.constant_initializer();
  Initializer initializer{.kind = Initializer::Kind::kConstant};
  for (const float value : constant.consts()) {
    initializer.constants.push_back(document.within({constant, "consts"}, value, -kMax, kMax));
  }
  document.require(!rows || (initializer.constants.size() + width - 1) / width <= *rows,
                   {constant, "consts"}, "has more values than the table");
  return initializer;
}

class EmbeddingReader {
 public:
  EmbeddingReader(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                  Settings& settings)
      : document_(document),
        origins_(origins),
        settings_(settings),
        network_(settings.model.network) {
    for (const FeatureSettings& feature : settings.features) {
      numbers_.emplace(feature.name, numbers_.size());
    }
  }

  void read_group(Group group, std::size_t wide_width, std::size_t optimizer) {
    const proto::ModelConfig& model = document_.config().model_config();
    const std::string name(kGroupNames.at(static_cast<std::size_t>(group)));
    const auto found =
        std::ranges::find(model.feature_groups().rbegin(), model.feature_groups().rend(), name,
                          &proto::FeatureGroup::group_name);
    if (found == model.feature_groups().rend()) {
      return document_.require(group == Group::kFm, {model, "feature_groups"},
                               fmt::format("has no group named {}", quote(name)));
    }
    const bool wide = group == Group::kWide;
    document_.require(
        (found->wide_deep() == proto::FeatureGroup::WIDE) == wide, {*found, "wide_deep"},
        fmt::format("must be {} in the group {}", wide ? "WIDE" : "DEEP", quote(name)));
    document_.require(!found->feature_names().empty(), {*found, "feature_names"}, "is missing");

    std::vector<std::size_t> members;
    for (const std::string& written : found->feature_names()) {
      for (const std::string& member : expand_range(document_, {*found}, written)) {
        members.push_back(numbers_.at(member));
      }
    }
    const bool by_name = network_.architecture == Architecture::kDeepFm;
    std::ranges::stable_sort(members, {}, [&](std::size_t feature) {
      const bool last = is_sequence(settings_.features[feature]);
      return std::pair(last, last && by_name ? sequence_name(feature) : "");
    });
    for (const std::size_t feature : members) {
      add(feature, group, wide ? wide_width : origins_[feature].config->embedding_dim(), optimizer);
    }
  }

  // Variables that are fed by the same features have the same keys, and so go in one table.
  void make_tables() {
    const std::vector<TableSettings> policies = std::exchange(settings_.tables, {});
    std::map<std::set<std::size_t>, std::size_t> tables;
    std::vector<std::pair<std::size_t, std::size_t>> places;
    for (Variable& variable : variables_) {
      const auto [table, added] = tables.emplace(variable.features, tables.size());
      if (added) {
        settings_.tables.push_back(policies[settings_.features[*variable.features.begin()].table]);
        settings_.tables.back().name = variable.column.name;
      }
      auto& columns = settings_.tables[table->second].columns;
      places.emplace_back(table->second, columns.size());
      columns.push_back(std::move(variable.column));
    }
    document_.require(
        tables.size() < kMaxTables, {document_.config(), "feature_config"},
        fmt::format("needs over {} tables; share some with embedding_name", kMaxTables));
    for (FeatureSettings& feature : settings_.features) feature.table = kNoTable;
    for (EmbeddingSettings& embedding : network_.embeddings) {
      if (embedding.source != Source::kColumn) continue;
      std::tie(embedding.table, embedding.index) = places[embedding.index];
      settings_.features[embedding.feature].table = static_cast<TableId>(embedding.table);
    }
  }

 private:
  struct Variable {
    ColumnSettings column;
    std::set<std::size_t> features;
  };

  [[nodiscard]] std::string sequence_name(std::size_t number) const {
    const FeatureSettings& feature = settings_.features[number];
    return origins_[number].shared ? feature.name + "_shared_embedding" : column_name(feature);
  }

  [[nodiscard]] std::string variable_name(std::size_t number, Group group) {
    const FeatureSettings& feature = settings_.features[number];
    const std::string scope = group != Group::kWide && is_sequence(feature)
                                  ? ""
                                  : kScopes.at(static_cast<std::size_t>(group));
    if (!origins_[number].shared) return scope + column_name(feature) + "/embedding_weights";
    const std::string shared =
        origins_[number].config->embedding_name() + (group == Group::kWide ? "_wide" : "");
    return shared_scopes_.emplace(shared, scope).first->second + shared + "/embedding_weights";
  }

  void add(std::size_t number, Group group, std::size_t width, std::size_t optimizer) {
    const FeatureSettings& feature = settings_.features[number];
    const FeatureConfig& config = *origins_[number].config;
    EmbeddingSettings& embedding = network_.embeddings.emplace_back(
        EmbeddingSettings{.feature = number, .group = group, .width = width});
    const bool projected = is_numeric(feature.type) && feature.number.boundaries.empty();
    if (group != Group::kWide) {
      if (projected && !is_sequence(feature) &&
          (width == 0 || feature.type == FeatureType::kExpr)) {
        embedding.source = Source::kNumbers;
        embedding.width = feature.dimension;
        return;
      }
      document_.within({config, "embedding_dim"}, width, 1, kMaxWidth);
      embedding.combiner = read_combiner(document_, config, false);
      document_.require(!projected || embedding.combiner == Combiner::kSum, {config, "combiner"},
                        "must be sum for a number without buckets, or it divides the number out");
      if (config.has_sequence_combiner()) {
        document_.require(is_sequence(feature) && config.sequence_combiner().has_attention(),
                          {config, "sequence_combiner"},
                          "must be attention {}, on a SequenceFeature");
        embedding.attention = fmt::format(
            "{}{}/attention/kernel", group == Group::kFm ? kScopes[2] : "", sequence_name(number));
      }
    }
    ColumnSettings column{variable_name(number, group), width,
                          read_initializer(document_, config, width, possible_keys(feature)),
                          optimizer};
    const auto [first, added] = firsts_.emplace(column.name, network_.embeddings.size() - 1);
    if (!added) {
      share(embedding, network_.embeddings[first->second]);
    } else if (config.has_scattered()) {
      const proto::Scattered& scattered = config.scattered();
      const std::uint64_t size =
          document_.within({scattered, "size"}, scattered.size(), 1, kMaxScatteredFloats);
      document_.require(!scattered.with_sign_hash() || size % 2 == 1, {scattered, "size"},
                        "must be odd under with_sign_hash, or a place would fix its own sign");
      document_.require(!config.has_ev_params(), {config, "ev_params"},
                        "does not apply to a scattered embedding, which keeps no keys");
      embedding.source = Source::kScattered;
      embedding.index = network_.scattered.size();
      network_.scattered.push_back({std::move(column), size, scattered.with_sign_hash()});
    } else {
      embedding.index = variables_.size();
      variables_.push_back({std::move(column), {number}});
    }
  }

  void share(EmbeddingSettings& embedding, const EmbeddingSettings& first) {
    const FeatureConfig& config = *origins_[embedding.feature].config;
    const FeatureConfig& other = *origins_[first.feature].config;
    document_.require(
        embedding.width == first.width && embedding.combiner == first.combiner &&
            one_line(config.initializer()) == one_line(other.initializer()) &&
            one_line(config.scattered()) == one_line(other.scattered()),
        {config, "embedding_name"},
        fmt::format("must agree with {} on embedding_dim, combiner, initializer and scattered",
                    quote(settings_.features[first.feature].name)));
    embedding.source = first.source;
    embedding.index = first.index;
    if (first.source == Source::kColumn) variables_[first.index].features.insert(embedding.feature);
  }

  const ConfigDocument& document_;
  std::span<const FeatureOrigin> origins_;
  Settings& settings_;
  NetworkSettings& network_;
  std::map<std::string, std::size_t> numbers_;        // Of the features, by name.
  std::map<std::string, std::string> shared_scopes_;  // Where each shared table was first used.
  std::map<std::string, std::size_t> firsts_;         // The first embedding of each variable.
  std::vector<Variable> variables_;
};

}  // namespace

void read_embeddings(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                     std::size_t wide_width, Settings& settings) {
  const NetworkSettings& network = settings.model.network;
  const bool split =
      network.architecture == Architecture::kWideAndDeep && network.optimizers.size() > 1;
  EmbeddingReader reader(document, origins, settings);
  reader.read_group(Group::kWide, wide_width, 0);
  reader.read_group(Group::kDeep, 0, split ? 1 : 0);
  if (network.architecture == Architecture::kDeepFm) reader.read_group(Group::kFm, 0, 0);
  reader.make_tables();
}

}  // namespace freshet
