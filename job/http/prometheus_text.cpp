#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <cmath>
#include <map>
#include <vector>

#include "job/http/exposition.h"
#include "job/http/printable.h"

namespace freshet::http {
namespace {

// A name that ends in _total makes a counter, and any other a gauge.
class Families {
 public:
  template <class Number>
  void add(const std::string& name, const char* help, Number value) {
    add_series(open(name, help), {}, static_cast<double>(value));
  }

  // Label values that become the same text are one series.
  template <class Pairs>
  void add(const std::string& name, const char* help, const char* label, const Pairs& pairs) {
    std::map<std::string, double> sums;
    for (const auto& [key, value] : pairs) sums[label_text(key)] += static_cast<double>(value);
    prometheus::MetricFamily& family = open(name, help);
    for (const auto& [text, sum] : sums) add_series(family, {{label, text}}, sum);
  }

  std::string text() {
    std::erase_if(families_, [](const auto& family) { return family.metric.empty(); });
    return prometheus::TextSerializer().Serialize(families_);
  }

 private:
  static std::string label_text(std::string_view key) { return printable(key); }
  static std::string label_text(std::int32_t key) { return std::to_string(key); }

  prometheus::MetricFamily& open(const std::string& name, const char* help) {
    using prometheus::MetricType;
    const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
    return families_.emplace_back(prometheus::MetricFamily{"freshet_" + name, help, type, {}});
  }

  static void add_series(prometheus::MetricFamily& family,
                         std::vector<prometheus::ClientMetric::Label> labels, double value) {
    if (std::isnan(value)) return;
    prometheus::ClientMetric& series = family.metric.emplace_back();
    series.label = std::move(labels);
    series.counter.value = series.gauge.value = value;
  }

  std::vector<prometheus::MetricFamily> families_;
};

void add_input(const Metrics& metrics, Families& out) {
  out.add("examples_total", "Examples learned in the model's life.", metrics.examples);
  out.add("examples_per_second", "The mean rate of this run.", metrics.examples_per_sec);
  out.add("rejected_total", "Records rejected in the model's life.", metrics.rejected);
  out.add("rejected_by_cause_total", "Records rejected in this run.", "cause",
          metrics.rejected_by_cause);
  out.add("unknown_ids_total", "Ids outside their vocabulary or range.", metrics.unknown_ids);
  if (metrics.lag) out.add("lag_records", "Records that wait in the source.", *metrics.lag);
  out.add("partition_lag_records", "Records that wait in a partition.", "partition",
          metrics.lag_by_partition);

  out.add("step", "The step that drives eviction.", metrics.step);
  if (metrics.stream_time_ms > 0) {
    out.add("stream_time_seconds", "The stream's clock, since the Unix epoch.",
            static_cast<double>(metrics.stream_time_ms) / 1000);
  }
  out.add("late_times_total", "Records from behind the stream's clock.", metrics.late_times);
  out.add("unusable_times_total", "Records whose time was ignored.", metrics.unusable_times);
}

void add_quality(const Metrics& metrics, Families& out) {
  out.add("loss", "The mean loss over the model's life.", metrics.loss);
  out.add("weighted_loss", "That mean under the sample weights.", metrics.weighted_loss);
  out.add("auc", "The AUC over the model's life.", metrics.auc);
  const Metrics::Window& recent = metrics.recent;
  out.add("recent_examples", "Examples in the recent window.", recent.examples);
  out.add("recent_loss", "The mean loss over the recent window.", recent.loss);
  out.add("recent_weighted_loss", "That mean under the sample weights.", recent.weighted_loss);
  out.add("recent_auc", "The AUC over the recent window.", recent.auc);
  out.add("recent_calibration", "Predictions over labels in that window.", recent.calibration);
  out.add("leading_rate", "The learning rate of the leading FTRL lane.", metrics.leading_rate);
  out.add("duality_gap", "SDCA's duality gap.", metrics.duality_gap);
  out.add("objective", "SDCA's objective.", metrics.objective);
}

void add_tables(const Metrics& metrics, Families& out) {
  out.add("keys", "Admitted keys.", metrics.keys);
  out.add("waiting_keys", "Keys that wait for admission.", metrics.waiting_keys);
  out.add("evicted_keys_total", "Keys evicted in the model's life.", metrics.evicted_keys);
  out.add("displaced_keys_total", "Keys that a limit evicted.", metrics.displaced_keys);
  out.add("table_bytes", "The memory of all tables.", metrics.table_bytes);
  const auto by_table = [&](const char* name, const char* help,
                            std::uint64_t Metrics::Table::*count) {
    std::vector<std::pair<std::string_view, std::uint64_t>> pairs;
    for (const Metrics::Table& table : metrics.tables) pairs.emplace_back(table.name, table.*count);
    out.add(name, help, "table", pairs);
  };
  by_table("table_keys", "A table's admitted keys.", &Metrics::Table::keys);
  by_table("table_waiting_keys", "A table's waiting keys.", &Metrics::Table::waiting_keys);
  by_table("table_evicted_keys_total", "A table's keys evicted in this run.",
           &Metrics::Table::evicted_keys);
}

}  // namespace

std::string prometheus_text(const Metrics& metrics, const Traffic& traffic) {
  Families out;
  out.add("healthy", "1 while /healthz answers 200.", metrics.health.empty());
  out.add("ready", "1 while /readyz answers 200.", metrics.ready);
  out.add("checkpoints_total", "Checkpoints and deltas of this run.", metrics.checkpoints);
  out.add("checkpoint_age_seconds", "Since the last save, or a follower's last news of one.",
          metrics.checkpoint_age_secs);
  out.add(
      "predict_requests_total", "Requests to /predict.", "outcome",
      std::array{std::pair{"answered", traffic.answered}, std::pair{"refused", traffic.refused}});
  add_input(metrics, out);
  add_quality(metrics, out);
  add_tables(metrics, out);
  return out.text();
}

}  // namespace freshet::http
