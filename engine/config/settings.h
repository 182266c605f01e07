#pragma once

// A config after validation, in plain types. Nothing outside engine/config sees protobuf.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/config/eval_settings.h"
#include "engine/config/feature_settings.h"
#include "engine/config/kafka_settings.h"
#include "engine/config/network_settings.h"
#include "engine/table/table_policy.h"
#include "optim/ftrl.h"
#include "optim/loss.h"

namespace freshet {

enum class RecordFormat { kCsv, kJson, kTfExample, kLibsvm, kVw };

constexpr bool names_its_features(RecordFormat format) {
  return format == RecordFormat::kLibsvm || format == RecordFormat::kVw;
}

// The fields of such a format.
inline constexpr FieldId kSparseLabel = 0;
inline constexpr FieldId kSparseWeight = 1;
inline constexpr FieldId kSparseFeatures = 2;

struct DataSettings {
  RecordFormat format = RecordFormat::kCsv;
  bool registry_prefix = false;
  std::vector<FieldSettings> fields;
  FieldId label = 0;
  std::optional<FieldId> weight;
  std::optional<FieldId> time;
  std::optional<FieldId> example_id;
  std::vector<FieldId> metric_groups;  // The columns by which metrics group examples.

  char separator = ',';
  bool with_header = false;
  std::string header;  // A header line, for records that come without one.
  std::optional<std::string> positive_label;
  std::optional<std::string> negative_label;

  std::uint32_t batch_size = 0;
  double max_batch_wait_secs = 0;  // 0: for ever.
  std::uint32_t num_epochs = 0;
  double max_rejected_share = 0;
};

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

struct StreamSettings {
  double unit_ms = 1000;  // Of a time that is written as a number.
  DateOrder date_order = DateOrder::kUnknown;
  std::int64_t step_ms = 0;  // 0: a step is a batch of examples, and times are not read.
  std::int64_t max_gap_ms = 0;
};

struct TableSettings : TablePolicy {
  std::string name;                       // That of its first variable in checkpoints.
  std::vector<ColumnSettings> columns{};  // Of a network.
};

struct SdcaSettings {
  double l1 = 0;
  double l2 = 1;
  std::uint64_t window_examples = 0;  // 0: no limit, and likewise the next.
  std::uint64_t window_steps = 0;
  std::uint32_t visits_per_example = 0;
  bool adaptive = false;
  std::uint32_t partitions = 1;
  double target_gap = 0;
  bool forgets = false;
};

enum class ModelKind { kSelfTuningFtrl, kFtrl, kSdca, kNetwork };

struct ModelSettings {
  ModelKind kind = ModelKind::kSelfTuningFtrl;
  LossType loss = LossType::kLogistic;
  bool bias = true;
  FtrlParams ftrl;                                  // At the first rate.
  std::optional<OptimizerSettings> scheduled_ftrl;  // If that rate is not constant.
  SdcaSettings sdca;
  NetworkSettings network;

  [[nodiscard]] bool is_linear() const {
    return kind != ModelKind::kNetwork || network.architecture == Architecture::kLinear;
  }
};

struct TrainSettings {
  std::uint64_t num_steps = 0;   // 0: no limit.
  std::uint64_t save_steps = 0;  // 0: by time.
  double save_secs = 0;          // 0: by steps.
  std::uint32_t keep_checkpoints = 0;
  std::string fine_tune_checkpoint;

  // In each of these, 0 is none.
  std::uint64_t save_stream_steps = 0;
  std::uint64_t delta_steps = 0;
  double delta_secs = 0;
  std::uint64_t memory_limit_mb = 0;
};

struct Settings {
  std::string model_dir;
  std::string input_path;  // At most one of this and `kafka` is set.
  std::optional<KafkaSettings> kafka;
  std::string rejected_path;  // Likewise.
  std::optional<KafkaSettings> rejected_kafka;
  std::string eval_path;  // Likewise.
  std::optional<KafkaSettings> eval_kafka;
  std::string delta_dir;  // Likewise: where deltas are published for followers.
  std::optional<KafkaSettings> delta_kafka;

  DataSettings data;
  StreamSettings stream;
  std::vector<FeatureSettings> features;  // Those that the model uses.
  std::vector<TableSettings> tables;
  ModelSettings model;
  TrainSettings train;
  EvalSettings eval;

  std::vector<std::string> notices;
  // The config for a checkpoint: complete in itself, with vocabularies and without secrets.
  std::string stored_text;
};

}  // namespace freshet
