// The loss, the kind of model, and when to save.

#include <fmt/format.h>

#include <filesystem>

#include "engine/config/describe.h"
#include "engine/config/sections.h"

namespace freshet {
namespace {

constexpr double kDefaultSaveSecs = 60;
constexpr double kMaxSaveSecs = 1e9;
constexpr float kMax = 1e12F;

SdcaSettings read_sdca(const ConfigDocument& document, const proto::SdcaOptimizer& sdca) {
  constexpr std::uint32_t kMaxVisits = 10'000;
  constexpr std::uint32_t kMaxPartitions = 1024;
  const bool by_time_alone = sdca.window_steps() > 0 && !sdca.has_window_examples();
  document.require(sdca.window_examples() > 0 || sdca.window_steps() > 0, {sdca, "window_examples"},
                   "must be positive unless window_steps is, or the window would grow for ever");
  return {.l1 = document.within({sdca, "l1_reg"}, sdca.l1_reg(), 0, kMax),
          .l2 = document.within({sdca, "l2_reg"}, sdca.l2_reg(), 1 / kMax, kMax),
          .window_examples = by_time_alone ? 0 : sdca.window_examples(),
          .window_steps = sdca.window_steps(),
          .visits_per_example = document.within({sdca, "visits_per_example"},
                                                sdca.visits_per_example(), 0, kMaxVisits),
          .adaptive = sdca.adaptive(),
          .partitions = document.within({sdca, "num_loss_partitions"}, sdca.num_loss_partitions(),
                                        1, kMaxPartitions),
          .target_gap = document.within({sdca, "target_gap"}, sdca.target_gap(), 1 / kMax, kMax),
          .forgets = sdca.on_expiry() == proto::SdcaOptimizer::FORGET};
}

// The loops of the linear optimizers have none of a network's options.
void refuse_network_fields(const ConfigDocument& document) {
  const proto::ModelConfig& model = document.config().model_config();
  const proto::TrainConfig& train = document.config().train_config();
  constexpr std::string_view kProblem = "is not supported for a Linear model under FTRL or SDCA";
  document.require(model.embedding_regularization() == 0, {model, "embedding_regularization"},
                   kProblem);
  document.require(train.gradient_clipping_by_norm() <= 0, {train, "gradient_clipping_by_norm"},
                   kProblem);
  document.require(train.freeze_gradient().empty(), {train, "freeze_gradient"}, kProblem);
  for (const proto::Optimizer& optimizer : train.optimizer_config()) {
    document.require(optimizer.embedding_learning_rate_multiplier() == 1,
                     {optimizer, "embedding_learning_rate_multiplier"}, kProblem);
  }
}

void check_linear_features(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                           Settings& settings) {
  bool has_deep_fields = false;
  for (const auto& [config, shared] : origins) {
    document.require(!config->has_initializer(), {*config, "initializer"},
                     "is not supported for a Linear model, whose weights start at 0");
    document.require(!config->has_scattered(), {*config, "scattered"},
                     "is not supported for a Linear model; hash_bucket_size bounds its table");
    has_deep_fields =
        has_deep_fields || config->has_embedding_dim() || config->has_sequence_combiner();
  }
  if (has_deep_fields) {
    settings.notices.emplace_back(
        "embedding_dim and sequence_combiner have no effect on a Linear model");
  }
}

void read_linear(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                 Settings& settings) {
  const proto::Config& config = document.config();
  const proto::TrainConfig& train = config.train_config();
  const auto block = config.model_config().model_case();
  document.require(
      block == proto::ModelConfig::kLinear || block == proto::ModelConfig::MODEL_NOT_SET,
      {config.model_config(), "model_class"},
      "is Linear, but the block of another model is written");
  check_linear_features(document, origins, settings);
  ModelSettings& model = settings.model;
  model.bias = config.model_config().linear().bias();
  document.require(train.optimizer_config_size() <= 1, {train, "optimizer_config"},
                   "a Linear model has one optimizer");
  for (const proto::Optimizer& optimizer : train.optimizer_config()) {
    if (optimizer.has_sdca_optimizer()) {
      document.require(model.loss != LossType::kSigmoidSquared,
                       {config.model_config(), "loss_type"}, "is not convex, which SDCA needs");
      model.kind = ModelKind::kSdca;
      model.sdca = read_sdca(document, optimizer.sdca_optimizer());
    } else if (optimizer.has_ftrl_optimizer()) {
      model.kind = ModelKind::kFtrl;
      const OptimizerSettings ftrl = read_optimizer(document, optimizer);
      model.ftrl = ftrl_params(ftrl.rule, ftrl.rule.learning_rate);
      if (!std::holds_alternative<ConstantRate>(ftrl.schedule)) model.scheduled_ftrl = ftrl;
    } else {
      return read_network(document, origins, settings);
    }
  }
  refuse_network_fields(document);
}

double read_secs(const ConfigDocument& document, const ConfigField& field, double secs) {
  document.require(secs >= 0 && secs <= kMaxSaveSecs, field,
                   "must be a positive number of seconds");
  return secs;
}

// An interval of 0 is none.
template <class T>
T shorter(T first, T second) {
  return first == 0 || second == 0 ? first + second : std::min(first, second);
}

// One delta holds both the sparse and the dense variables, since they must be of one instant.
void read_deltas(const ConfigDocument& document, const proto::IncrementalSave& config,
                 TrainSettings& train) {
  train.delta_steps = shorter(config.sparse_save_steps(), config.dense_save_steps());
  train.delta_secs =
      shorter(read_secs(document, {config, "sparse_save_secs"}, config.sparse_save_secs()),
              read_secs(document, {config, "dense_save_secs"}, config.dense_save_secs()));
  document.require(train.delta_steps > 0 || train.delta_secs > 0, {config},
                   "needs an interval, such as sparse_save_secs or sparse_save_steps");
}

void read_delta_channel(const ConfigDocument& document, const proto::IncrementalSave& config,
                        Settings& settings) {
  if (config.has_fs()) {
    const proto::IncrementalSave::Directory& fs = config.fs();
    document.require(!fs.incr_save_dir().empty(), {fs, "incr_save_dir"}, "is empty");
    settings.delta_dir =
        std::filesystem::path(fs.relative() ? settings.model_dir : "") / fs.incr_save_dir();
  }
  if (!config.has_kafka()) return;
  settings.delta_kafka = read_kafka(document, config.kafka());
  for (const auto& other : {settings.kafka, settings.eval_kafka, settings.rejected_kafka}) {
    document.require(!same_topic(other, settings.delta_kafka), {config.kafka(), "topic"},
                     "also holds records; deltas need their own");
  }
}

}  // namespace

void read_loss(const ConfigDocument& document, Settings& settings) {
  const proto::ModelConfig& model = document.config().model_config();
  switch (model.loss_type()) {
    case proto::ModelConfig::BINARY_CROSS_ENTROPY_LOSS:
      document.require(!document.config().data_config().has_sample_weight(), {model, "loss_type"},
                       "ignores sample_weight; CLASSIFICATION is the weighted form");
      [[fallthrough]];
    case proto::ModelConfig::CLASSIFICATION:
      settings.model.loss = LossType::kLogistic;
      break;
    case proto::ModelConfig::L2_LOSS:
      settings.model.loss = LossType::kSquared;
      break;
    case proto::ModelConfig::SIGMOID_L2_LOSS:
      settings.model.loss = LossType::kSigmoidSquared;
      break;
    case proto::ModelConfig::HINGE_LOSS:
      settings.model.loss = LossType::kHinge;
      break;
    case proto::ModelConfig::SMOOTH_HINGE_LOSS:
      settings.model.loss = LossType::kSmoothHinge;
      break;
    case proto::ModelConfig::POISSON_LOSS:
      settings.model.loss = LossType::kPoisson;
      break;
  }
}

void read_model(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                Settings& settings) {
  const proto::ModelConfig& model = document.config().model_config();
  const auto* found = std::ranges::find(kArchitectureNames, model.model_class());
  document.require(
      found != kArchitectureNames.end(), {model, "model_class"},
      model.has_model_class()
          ? fmt::format("is not supported; choose from {}", fmt::join(kArchitectureNames, ", "))
          : "is missing; write model_config { model_class: \"Linear\" }");
  settings.model.network.architecture =
      static_cast<Architecture>(found - kArchitectureNames.begin());
  (found == kArchitectureNames.begin() ? read_linear : read_network)(document, origins, settings);
  document.require(!settings.data.example_id || settings.model.kind == ModelKind::kSdca,
                   {document.config().data_config(), "example_id_field"},
                   "needs sdca_optimizer; no other can take an example back");
}

void read_training(const ConfigDocument& document, Settings& settings) {
  const proto::TrainConfig& train = document.config().train_config();
  const ConfigField save_secs{train, "save_checkpoints_secs"};
  settings.train = {.num_steps = train.num_steps(),
                    .save_steps = train.save_checkpoints_steps(),
                    .save_secs = read_secs(document, save_secs, train.save_checkpoints_secs()),
                    .keep_checkpoints = train.keep_checkpoint_max(),
                    .fine_tune_checkpoint = train.fine_tune_checkpoint(),
                    .save_stream_steps = train.save_checkpoints_stream_steps()};
  document.require(settings.train.save_steps == 0 || settings.train.save_secs == 0, save_secs,
                   "cannot be set together with save_checkpoints_steps");
  if (settings.train.save_steps == 0 && settings.train.save_secs == 0 &&
      settings.train.save_stream_steps == 0) {
    settings.train.save_secs = kDefaultSaveSecs;
  }
  constexpr std::uint64_t kMaxMemoryLimitMb = 1'000'000'000;
  settings.train.memory_limit_mb =
      document.within({train, "memory_limit_mb"}, train.memory_limit_mb(), 0, kMaxMemoryLimitMb);
  if (!train.has_incr_save_config()) return;
  read_deltas(document, train.incr_save_config(), settings.train);
  read_delta_channel(document, train.incr_save_config(), settings);
}

}  // namespace freshet
