#include "engine/config/describe.h"

#include <fmt/format.h>

#include "engine/config/vocabulary.h"
#include "engine/support/crc32c.h"
#include "engine/support/text.h"

namespace freshet {
namespace {

// In the order of their enums.
constexpr std::array kFeatureNames{
    "id",          "number",          "tags",       "cross",        "lookup",
    "id sequence", "number sequence", "expression", "libsvm pairs", "VW namespaces"};
constexpr std::array kFormatNames{"CSV", "JSON", "TF_EXAMPLE", "LIBSVM", "VW"};
constexpr std::array kCombinerNames{"sum", "mean", "sqrtn", "max", "min"};
constexpr std::array kLossNames{"logistic", "squared",      "squared sigmoid",
                                "hinge",    "smooth hinge", "Poisson"};

template <class Names, class Enum>
std::string_view name_of(const Names& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

std::string describe_number(const NumberSettings& number) {
  std::string text;
  if (number.scaled) text += fmt::format(", as (x - {}) / {}", number.min, number.range);
  if (number.normalizer != Normalizer::kNone) {
    text += fmt::format(", through {}", name_of(kNormalizerNames, number.normalizer));
  }
  constexpr std::size_t kMaxShown = 16;
  const std::string edges = fmt::format("{}", fmt::join(number.boundaries, " "));
  if (number.boundaries.size() > kMaxShown) {
    text += fmt::format(", cut at edges with checksum {:08x}", crc32c(edges));
  } else if (!edges.empty()) {
    text += ", cut at " + edges;
  }
  return text;
}

std::string describe_records(const DataSettings& data) {
  if (data.format != RecordFormat::kCsv) return std::string(describe_format(data.format));
  return fmt::format("{} columns, separated by {}{}", data.fields.size(),
                     quote({&data.separator, 1}), data.with_header ? ", found by the header" : "");
}

std::string describe_input(const Settings& settings) {
  if (settings.kafka) {
    return fmt::format("topic {} at {}", settings.kafka->topic, settings.kafka->servers);
  }
  return settings.input_path.empty() ? "none; give --input, or push records" : settings.input_path;
}

std::string describe_interval(double secs, std::uint64_t batches, std::uint64_t steps) {
  std::vector<std::string> parts;
  if (secs > 0) parts.push_back(fmt::format("{} s", secs));
  if (batches > 0) parts.push_back(fmt::format("{} batches", batches));
  if (steps > 0) parts.push_back(fmt::format("{} steps", steps));
  return fmt::format("{}", fmt::join(parts, " or "));
}

std::string describe_sdca(const SdcaSettings& sdca) {
  std::vector<std::string> window;
  if (sdca.window_examples > 0) window.push_back(fmt::format("{} examples", sdca.window_examples));
  if (sdca.window_steps > 0) window.push_back(fmt::format("{} steps", sdca.window_steps));
  return fmt::format(
      "SDCA (l1 {}, l2 {}, a window of {} that {} what leaves, {} more {}visits an example, "
      "{} partitions, target gap {})",
      sdca.l1, sdca.l2, fmt::join(window, " or "), sdca.forgets ? "forgets" : "keeps",
      sdca.visits_per_example, sdca.adaptive ? "adaptive " : "", sdca.partitions, sdca.target_gap);
}

}  // namespace

std::vector<std::string> describe_bounds(const TableSettings& table) {
  std::vector<std::string> bounds;
  if (table.filter_freq > 1)
    bounds.push_back(fmt::format("admitted at {} occurrences", table.filter_freq));
  if (table.bloom_keys > 0) {
    bounds.push_back(fmt::format("counted in a Bloom filter of {} keys with an error rate of {}",
                                 table.bloom_keys, table.bloom_false_positives));
  }
  if (table.steps_to_live > 0)
    bounds.push_back(fmt::format("kept for {} steps", table.steps_to_live));
  if (table.l2_weight_threshold > 0) {
    bounds.push_back(fmt::format("kept for {} steps if half its squared norm is below {}",
                                 table.l2_idle_steps, table.l2_weight_threshold));
  }
  if (table.init_capacity > 0)
    bounds.push_back(fmt::format("sized for {} keys", table.init_capacity));
  if (table.max_capacity > 0) bounds.push_back(fmt::format("at most {} keys", table.max_capacity));
  return bounds;
}

std::string describe_keys(const FeatureSettings& feature) {
  if (is_numeric(feature.type)) {
    const std::size_t edges = feature.number.boundaries.size();
    if (edges > 0) return fmt::format("{} buckets", feature.dimension * (edges + 1));
    return feature.dimension == 1 ? "one weight" : fmt::format("{} weights", feature.dimension);
  }
  const IdSettings& id = feature.id;
  if (id.mode == IdSettings::Mode::kVocabulary) {
    const auto& entries = id.vocabulary->entries();
    return fmt::format("a vocabulary of {} with checksum {:08x}", entries.size(),
                       crc32c(fmt::format("{}", fmt::join(entries, "\n"))));
  }
  if (id.mode == IdSettings::Mode::kIdentity) {
    return id.num_buckets == 0 ? "any integer" : fmt::format("integers below {}", id.num_buckets);
  }
  return id.modulus == kExactModulus ? "exact hashes"
                                     : fmt::format("hashes in {} buckets", id.modulus);
}

std::string describe_feature(const FeatureSettings& feature, const DataSettings& data) {
  std::string text(name_of(kFeatureNames, feature.type));
  if (feature.type == FeatureType::kExpr) text += " " + feature.expression;
  if (feature.type == FeatureType::kCombo || feature.type == FeatureType::kLookup) {
    text += " of";
    for (const FieldId input : feature.inputs) text += " " + quote(data.fields[input].name);
  }
  if (!feature.join_separator.empty()) text += ", joined by " + quote(feature.join_separator);
  if (feature.precision > 0) text += fmt::format(", to {} decimals", feature.precision);
  text += describe_number(feature.number) + ": " + describe_keys(feature);
  const Combiner combiner = feature.part_combiner.value_or(feature.combiner);
  if (combiner != Combiner::kSum) {
    text += fmt::format(", pooled by {}", name_of(kCombinerNames, combiner));
  }
  return text;
}

std::string_view describe_format(RecordFormat format) { return name_of(kFormatNames, format); }
std::string_view describe_loss(LossType loss) { return name_of(kLossNames, loss); }

std::string describe_model(const ModelSettings& model) {
  const NetworkSettings& network = model.network;
  std::string text(name_of(kArchitectureNames, network.architecture));
  if (network.architecture == Architecture::kLinear)
    text += model.bias ? ", with a bias" : ", no bias";
  for (const auto& [name, dnn] :
       {std::pair("dnn", &network.dnn), {"final_dnn", &network.final_dnn}}) {
    if (dnn->units.empty()) continue;
    text += fmt::format(", {} {} with {}{}", name, fmt::join(dnn->units, "-"),
                        dnn->batch_norm ? "batch norm and " : "",
                        name_of(kActivationNames, dnn->activation));
  }
  return text;
}

std::string describe_embeddings(const Settings& settings, std::size_t feature) {
  const NetworkSettings& network = settings.model.network;
  std::string text;
  for (const EmbeddingSettings& embedding : network.embeddings) {
    if (embedding.feature != feature || network.architecture == Architecture::kLinear) continue;
    text += fmt::format("; {} {}", name_of(kGroupNames, embedding.group), embedding.width);
    if (embedding.combiner != Combiner::kSum)
      text += fmt::format(" by {}", name_of(kCombinerNames, embedding.combiner));
    if (!embedding.attention.empty()) text += " with attention";
    if (embedding.source == EmbeddingSettings::Source::kNumbers) text += " as it is";
    if (embedding.source == EmbeddingSettings::Source::kScattered) {
      const ScatteredSettings& scattered = network.scattered[embedding.index];
      text += fmt::format(" scattered over {}{}", scattered.size,
                          scattered.with_sign_hash ? " with signs" : "");
    }
  }
  return text;
}

std::string describe_step(const Settings& settings) {
  const StreamSettings& stream = settings.stream;
  if (stream.step_ms == 0) return fmt::format("{} examples", settings.data.batch_size);
  const auto time = settings.data.time;
  return fmt::format("{} s of {}; a jump in time counts as at most {} s",
                     static_cast<double>(stream.step_ms) / 1000,
                     time ? quote(settings.data.fields[*time].name) : "record timestamps",
                     static_cast<double>(stream.max_gap_ms) / 1000);
}

std::string describe_optimizer(const ModelSettings& model) {
  if (model.kind == ModelKind::kSelfTuningFtrl) return "FTRL that tunes itself";
  if (model.kind == ModelKind::kSdca) return describe_sdca(model.sdca);
  if (model.scheduled_ftrl) return model.scheduled_ftrl->text;
  if (model.kind == ModelKind::kNetwork) {
    std::string text;
    for (const OptimizerSettings& optimizer : model.network.optimizers) {
      text += (text.empty() ? "" : "; then ") + optimizer.text;
    }
    return text;
  }
  const FtrlParams& ftrl = model.ftrl;
  return fmt::format("FTRL (rate {}, power {}, l1 {}, l2 with beta {}, shrinkage {})", ftrl.rate,
                     -ftrl.power, ftrl.l1, ftrl.l2, ftrl.l2_shrinkage);
}

std::string describe_settings(const Settings& settings) {
  const DataSettings& data = settings.data;
  const TrainSettings& train = settings.train;
  std::string text;
  const auto line = [&](std::string_view topic, const std::string& value) {
    text += fmt::format("{:<13}{}\n", topic, value);
  };
  line("input", describe_input(settings));
  line("records", describe_records(data));
  line("label", quote(data.fields[data.label].name));
  if (data.weight) line("weight", quote(data.fields[*data.weight].name));
  line("model", fmt::format("{}; {} loss", describe_model(settings.model),
                            describe_loss(settings.model.loss)));
  line("optimizer", describe_optimizer(settings.model));
  line("step", describe_step(settings));
  line("checkpoints",
       fmt::format("in {}, every {}",
                   settings.model_dir.empty() ? "--model-dir" : settings.model_dir,
                   describe_interval(train.save_secs, train.save_steps, train.save_stream_steps)));
  const std::string deltas = describe_interval(train.delta_secs, train.delta_steps, 0);
  if (!deltas.empty()) line("deltas", "every " + deltas);
  if (!settings.delta_dir.empty()) line("published", "in " + settings.delta_dir);
  if (const auto& kafka = settings.delta_kafka) {
    line("published",
         fmt::format("to the Kafka topic {} at {}", quote(kafka->topic), kafka->servers));
  }
  if (train.memory_limit_mb > 0)
    line("memory", fmt::format("at most {} MB of tables", train.memory_limit_mb));
  line("features",
       fmt::format("{}, in {} tables", settings.features.size(), settings.tables.size()));
  for (std::size_t i = 0; i < settings.features.size(); ++i) {
    const FeatureSettings& feature = settings.features[i];
    const TableSettings table =
        feature.table == kNoTable ? TableSettings() : settings.tables[feature.table];
    text += fmt::format("  {:<20} {}{}", feature.name, describe_feature(feature, data),
                        describe_embeddings(settings, i));
    for (const std::string& bound : describe_bounds(table)) text += "; " + bound;
    text += '\n';
  }
  return text;
}

}  // namespace freshet
