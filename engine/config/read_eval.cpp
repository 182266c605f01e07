#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "engine/config/sections.h"
#include "engine/support/text.h"

namespace freshet {
namespace {

using Kind = MetricSettings::Kind;
using Metrics = proto::EvalConfig::Metrics;

// In the order of MetricSettings::Reduction.
constexpr std::array<std::string_view, 3> kReductionNames{"mean", "mean_by_sample_num",
                                                          "mean_by_positive_num"};

// Nothing for a metric of several classes.
std::optional<Kind> kind_of(const Metrics& entry) {
  switch (entry.metric_case()) {
    case Metrics::kAuc:
      return Kind::kAuc;
    case Metrics::kGauc:
    case Metrics::kSessionAuc:
      return Kind::kGroupedAuc;
    case Metrics::kMaxF1:
      return Kind::kMaxF1;
    case Metrics::kMeanAbsoluteError:
      return Kind::kMeanAbsoluteError;
    case Metrics::kMeanSquaredError:
      return Kind::kMeanSquaredError;
    case Metrics::kRootMeanSquaredError:
      return Kind::kRootMeanSquaredError;
    default:
      return std::nullopt;
  }
}

bool needs_classes(Kind kind) {
  return kind == Kind::kAuc || kind == Kind::kGroupedAuc || kind == Kind::kMaxF1;
}

// The column of the feature with this name, or else the column with this name.
FieldId find_group_column(const ConfigDocument& document, const ConfigField& field,
                          const DataSettings& data, const std::string& name) {
  document.require(!name.empty(), field, "is missing");
  const proto::Config& config = document.config();
  for (const auto* features : {&config.feature_configs(), &config.feature_config().features()}) {
    for (const proto::FeatureConfig& feature : *features) {
      if (feature.feature_name() != name) continue;
      document.require(feature.input_names_size() == 1, field,
                       fmt::format("{} must have one input column", quote(name)));
      return find_field(document, field, data, feature.input_names(0));
    }
  }
  return find_field(document, field, data, name);
}

void read_grouping(const ConfigDocument& document, const Metrics& entry, DataSettings& data,
                   MetricSettings& metric) {
  const auto& config = entry.has_gauc() ? entry.gauc() : entry.session_auc();
  document.require(!names_its_features(data.format), {config},
                   "needs a column to group by, and this format has none");
  const FieldId column =
      entry.has_gauc()
          ? find_group_column(document, {config, "uid_field"}, data, config.uid_field())
          : find_group_column(document, {config, "session_id_field"}, data,
                              config.session_id_field());
  std::vector<FieldId>& columns = data.metric_groups;
  metric.grouping = static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin());
  if (metric.grouping == columns.size()) columns.push_back(column);

  if (!config.has_reduction()) return;
  const auto* found = std::ranges::find(kReductionNames, config.reduction());
  document.require(found != kReductionNames.end(), {config, "reduction"},
                   fmt::format("must be one of {}", fmt::join(kReductionNames, ", ")));
  metric.reduction = static_cast<MetricSettings::Reduction>(found - kReductionNames.begin());
}

}  // namespace

void read_eval(const ConfigDocument& document, Settings& settings) {
  const proto::EvalConfig& config = document.config().eval_config();
  if (const std::uint64_t examples = config.num_examples(); examples > 0) {
    const std::uint64_t batch = settings.data.batch_size;
    settings.eval.max_examples = (examples + batch - 1) / batch * batch;
  }

  std::map<std::string, int> uses;
  std::vector<std::string> offline;
  for (const Metrics& entry : config.metrics_set()) {
    document.require(entry.metric_case() != Metrics::METRIC_NOT_SET, {entry}, "names no metric");
    const std::string& name = Metrics::descriptor()->FindFieldByNumber(entry.metric_case())->name();
    const std::optional<Kind> kind = kind_of(entry);
    if (!kind || (needs_classes(*kind) && !is_classification(settings.model.loss))) {
      settings.notices.push_back(document.describe(
          {entry, name}, kind ? "is not reported, as it needs a classification loss"
                              : "is not reported, as it needs num_class above 1"));
      continue;
    }
    const int use = ++uses[name];
    MetricSettings metric{use == 1 ? name : fmt::format("{}_{}", name, use), *kind};
    if (kind == Kind::kGroupedAuc) read_grouping(document, entry, settings.data, metric);
    if (kind != Kind::kAuc) offline.push_back(metric.name);
    settings.eval.metrics.push_back(std::move(metric));
  }
  if (config.eval_online() && !offline.empty()) {
    settings.notices.push_back(document.describe(
        {config, "eval_online"}, fmt::format("training reports loss and AUC; only evaluation "
                                             "reports {}",
                                             fmt::join(offline, ", "))));
  }
}

}  // namespace freshet
