// The rules of each feature type.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/config/describe.h"
#include "engine/config/expression.h"
#include "engine/config/sections.h"
#include "engine/config/vocabulary.h"
#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet {
namespace {

using proto::FeatureConfig;

constexpr std::uint64_t kMaxEqualBuckets = 1'000'000;
constexpr int kMaxPrecision = 64;

class FeatureReader {
 public:
  FeatureReader(const ConfigDocument& document, const FeatureConfig& config,
                std::vector<FieldId> inputs, Settings& settings)
      : document_(document),
        config_(config),
        settings_(settings),
        exact_(config.has_ev_params() || document.config().model_config().has_ev_params()) {
    feature_.inputs = std::move(inputs);
    feature_.separator = config.separator();
    feature_.precision = config.precision();
  }

  FeatureSettings read() && {
    switch (config_.feature_type()) {
      case FeatureConfig::IdFeature:
        read_id();
        break;
      case FeatureConfig::RawFeature:
        read_raw();
        break;
      case FeatureConfig::TagFeature:
        read_tag();
        break;
      case FeatureConfig::ComboFeature:
        read_combo();
        break;
      case FeatureConfig::LookupFeature:
        read_lookup();
        break;
      case FeatureConfig::SequenceFeature:
        read_sequence();
        break;
      case FeatureConfig::ExprFeature:
        read_expression();
        break;
      case FeatureConfig::PassThroughFeature:
        break;
    }
    return std::move(feature_);
  }

 private:
  void require(bool condition, std::string_view field, std::string_view problem) const {
    document_.require(condition, {config_, field}, problem);
  }
  void notice(std::string_view field, std::string_view text) {
    const std::string message = document_.describe({config_, field}, text);
    if (std::ranges::count(settings_.notices, message) == 0) settings_.notices.push_back(message);
  }
  [[nodiscard]] const FieldSettings& input(std::size_t index) const {
    return settings_.data.fields[feature_.inputs[index]];
  }
  void require_inputs(std::size_t least, std::size_t most, std::string_view expected) const {
    require(feature_.inputs.size() >= least && feature_.inputs.size() <= most, "input_names",
            fmt::format("a {} reads {}", FeatureConfig::FeatureType_Name(config_.feature_type()),
                        expected));
  }
  void require_string(std::size_t index) const {
    require(input(index).type == FieldType::kString, "input_names",
            fmt::format("{} must be a STRING column", quote(input(index).name)));
  }
  // Where a format has lists, their items may have a type of their own.
  void require_tokens(std::size_t index, bool ids) const {
    if (settings_.data.format == RecordFormat::kCsv || (ids && is_real(input(index).type))) {
      require_string(index);
    }
  }
  void require_precision(std::size_t index) const {
    require(!is_real(input(index).type) ||
                (config_.precision() > 0 && config_.precision() <= kMaxPrecision),
            "precision",
            fmt::format("must be from 1 to {}, to turn the real column {} into text", kMaxPrecision,
                        quote(input(index).name)));
  }

  [[nodiscard]] Combiner combiner(bool extremes) const {
    return read_combiner(document_, config_, extremes);
  }

  void read_modulus() {
    require(config_.hash_bucket_size() <= kExactModulus, "hash_bucket_size", "must be below 2^63");
    if (!exact_ && config_.hash_bucket_size() > 0) feature_.id.modulus = config_.hash_bucket_size();
  }

  void read_vocabulary() {
    const std::string_view field = config_.vocab_list().empty() ? "vocab_file" : "vocab_list";
    require_string(0);
    require(config_.num_buckets() == 0, "num_buckets", "cannot be set with a vocabulary");
    feature_.id.mode = IdSettings::Mode::kVocabulary;
    try {
      feature_.id.vocabulary = std::make_shared<Vocabulary>(
          config_.vocab_list().empty()
              ? document_.vocabulary_file(config_.vocab_file())
              : std::vector<std::string>(config_.vocab_list().begin(), config_.vocab_list().end()));
    } catch (const ConfigError& error) {
      document_.fail({config_, field}, error.what());
    }
    notice(field, "unknown text shares the first entry's row, so make that entry a placeholder");
  }

  void read_id_mode() {
    const bool hashed =
        config_.hash_bucket_size() > 0 || (exact_ && config_.has_hash_bucket_size());
    if (!hashed && (!config_.vocab_list().empty() || !config_.vocab_file().empty())) {
      read_vocabulary();
    } else if (hashed || (input(0).type == FieldType::kString && config_.num_buckets() == 0)) {
      read_modulus();
      require_precision(0);
    } else {
      require(!is_real(input(0).type), "input_names",
              "a real column is no id; use a RawFeature, or hash_bucket_size with precision");
      feature_.id.mode = IdSettings::Mode::kIdentity;
      feature_.id.num_buckets = exact_ ? 0 : config_.num_buckets();
    }
  }

  void read_scale() {
    if (config_.max_val() <= config_.min_val()) return;
    NumberSettings& number = feature_.number;
    number.scaled = true;
    number.min = static_cast<float>(config_.min_val());
    number.range = static_cast<float>(config_.max_val() - config_.min_val());
    require(std::isfinite(number.min) && std::isnormal(number.range), "max_val",
            "gives a range that a float cannot hold");
  }

  void read_buckets() {
    std::vector<float>& edges = feature_.number.boundaries;
    if (!config_.boundaries().empty()) {
      std::vector<double> written(config_.boundaries().begin(), config_.boundaries().end());
      require(std::ranges::none_of(written, [](double edge) { return std::isnan(edge); }),
              "boundaries", "must be numbers");
      std::ranges::sort(written);
      require(std::ranges::adjacent_find(written) == written.end(), "boundaries", "repeat a value");
      edges.assign(written.begin(), written.end());
      if (feature_.number.scaled && (edges.front() < 0 || edges.back() > 1)) {
        notice("boundaries", "are compared with the value after min_val and max_val scale it");
      }
    } else if (const std::uint64_t count = config_.num_buckets(); count > 1) {
      require(feature_.number.scaled, "num_buckets", "needs min_val and a larger max_val");
      require(count <= kMaxEqualBuckets, "num_buckets", "must be at most a million");
      for (std::uint64_t i = 0; i < count; ++i) {
        edges.push_back(static_cast<float>(static_cast<double>(i) / static_cast<double>(count)));
      }
    }
  }

  void read_normalizer() {
    if (!config_.has_normalizer_fn()) return;
    const std::string_view name = without_tensorflow_prefix(config_.normalizer_fn());
    const auto* found = std::ranges::find(kNormalizerNames, name);
    require(found != kNormalizerNames.end(), "normalizer_fn",
            fmt::format("must be one of {}; config text is never run as code",
                        fmt::join(kNormalizerNames, ", ")));
    feature_.number.normalizer = static_cast<Normalizer>(found - kNormalizerNames.begin());
  }

  void read_id() {
    feature_.type = FeatureType::kId;
    require_inputs(1, 1, "one column; list more under shared_names");
    read_id_mode();
  }

  void read_raw() {
    feature_.type = FeatureType::kRaw;
    require_inputs(1, 1, "one column; list more under shared_names");
    feature_.dimension = config_.raw_input_dim();
    require(feature_.dimension >= 1 && feature_.dimension <= kMaxKeysPerExample, "raw_input_dim",
            fmt::format("must be from 1 to {}", kMaxKeysPerExample));
    if (config_.has_seq_multi_sep() && config_.has_combiner() &&
        input(0).type == FieldType::kString) {
      feature_.part_separator = config_.seq_multi_sep();
      feature_.part_combiner = combiner(true);
    }
    read_scale();
    read_normalizer();
    read_buckets();
  }

  void read_tag() {
    feature_.type = FeatureType::kTag;
    require_inputs(1, 2, "a column of tags, and at most a column of weights");
    require_tokens(0, true);
    if (feature_.inputs.size() == 2) require_tokens(1, false);
    if (config_.has_kv_separator()) {
      require(feature_.inputs.size() == 1, "kv_separator", "cannot be set with a weights column");
      feature_.kv_separator = config_.kv_separator();
    }
    feature_.combiner = combiner(false);
    read_id_mode();
  }

  void read_combo() {
    feature_.type = FeatureType::kCombo;
    require_inputs(2, kMaxKeysPerExample, "two columns or more");
    auto& separators = feature_.input_separators;
    separators.assign(config_.combo_input_seps().begin(), config_.combo_input_seps().end());
    const bool split = !separators.empty();
    require(!split || separators.size() == feature_.inputs.size(), "combo_input_seps",
            "needs one entry for each input");
    separators.resize(feature_.inputs.size());
    const bool joined = !config_.combo_join_sep().empty();
    // EasyRec joins split inputs with this text, whatever the config says.
    feature_.join_separator = joined && split ? "_X_" : config_.combo_join_sep();
    for (std::size_t i = 0; i < separators.size(); ++i) {
      if (!separators[i].empty()) require_tokens(i, true);
      require(!(joined && split && is_real(input(i).type)), "input_names",
              "a real column cannot be joined under combo_input_seps");
      require_precision(i);
    }
    feature_.combiner = combiner(false);
    read_modulus();
  }

  void read_lookup() {
    feature_.type = FeatureType::kLookup;
    require_inputs(2, 2, "a key column, then a map column");
    require_string(0);
    require_string(1);
    require(config_.has_kv_separator(), "kv_separator", "is missing; a LookupFeature needs one");
    require(config_.lookup_max_sel_elem_num() > 0, "lookup_max_sel_elem_num", "must be positive");
    feature_.kv_separator = config_.kv_separator();
    feature_.max_elements = static_cast<std::size_t>(config_.lookup_max_sel_elem_num());
    feature_.combiner = combiner(false);
    read_modulus();
  }

  void read_sequence() {
    require_inputs(1, 1, "one column");
    require_tokens(0, config_.sub_feature_type() == FeatureConfig::IdFeature);
    if (config_.has_seq_multi_sep()) feature_.part_separator = config_.seq_multi_sep();
    if (config_.max_seq_len() > 0) {
      feature_.max_elements = config_.max_seq_len();
      notice("max_seq_len", "keeps the first steps; EasyRec's wide and FM models ignore it");
    }
    feature_.combiner = combiner(false);
    if (config_.sub_feature_type() == FeatureConfig::IdFeature) {
      feature_.type = FeatureType::kIdSequence;
      read_id_mode();
      return;
    }
    feature_.type = FeatureType::kRawSequence;
    require(config_.sub_feature_type() == FeatureConfig::RawFeature, "sub_feature_type",
            "must be IdFeature or RawFeature");
    require(config_.hash_bucket_size() == 0, "hash_bucket_size", "does not apply to numbers");
    feature_.dimension = std::max(config_.raw_input_dim(), 1U);
    if (config_.num_buckets() > 1) read_scale();
    read_buckets();
    if (config_.has_normalizer_fn()) notice("normalizer_fn", "has no effect on a sequence");
    if (feature_.number.boundaries.empty()) {
      require(config_.raw_input_dim() == 1, "raw_input_dim", "must be 1 without buckets");
      require(feature_.combiner == Combiner::kSum, "combiner", "must be sum without buckets");
      feature_.sequence_length = config_.sequence_length();
      require(feature_.sequence_length <= kMaxKeysPerExample, "sequence_length",
              fmt::format("must be at most {}", kMaxKeysPerExample));
    }
  }

  void read_expression() {
    feature_.type = FeatureType::kExpr;
    feature_.expression = config_.expression();
    std::vector<std::string> names;
    for (std::size_t i = 0; i < feature_.inputs.size(); ++i) names.push_back(input(i).name);
    try {
      if (Expression(feature_.expression, names).easyrec_may_differ()) {
        notice("expression", "follows ordinary precedence; EasyRec misreads such parentheses");
      }
    } catch (const ConfigError& error) {
      document_.fail({config_, "expression"}, error.what());
    }
  }

  const ConfigDocument& document_;
  const FeatureConfig& config_;
  Settings& settings_;
  bool exact_;  // Under ev_params, keys are not folded into buckets.
  FeatureSettings feature_;
};

}  // namespace

Combiner read_combiner(const ConfigDocument& document, const FeatureConfig& config, bool extremes) {
  const std::string& name = config.combiner();
  if (name == "sum") return Combiner::kSum;
  if (name == "mean") return Combiner::kMean;
  if (!extremes && name == "sqrtn") return Combiner::kSqrtn;
  if (extremes && name == "max") return Combiner::kMax;
  document.require(extremes && name == "min", {config, "combiner"},
                   extremes ? "must be sum, mean, max or min" : "must be sum, mean or sqrtn");
  return Combiner::kMin;
}

std::string_view without_tensorflow_prefix(std::string_view name) {
  for (const std::string_view prefix : {"tf.", "math.", "nn."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name;
}

FeatureSettings read_feature(const ConfigDocument& document, const FeatureConfig& config,
                             std::vector<FieldId> inputs, Settings& settings) {
  return FeatureReader(document, config, std::move(inputs), settings).read();
}

}  // namespace freshet
