// The loss, the optimizer, and when to save.

#include "engine/config/sections.h"

namespace freshet {
namespace {

constexpr double kDefaultSaveSecs = 60;
constexpr double kMaxSaveSecs = 1e9;
constexpr float kMax = 1e12F;

FtrlParams read_ftrl(const ConfigDocument& document, const proto::FtrlOptimizer& ftrl) {
  document.require(ftrl.learning_rate().has_constant_learning_rate(), {ftrl, "learning_rate"},
                   "write learning_rate { constant_learning_rate { learning_rate: 0.1 } }");
  const auto& constant = ftrl.learning_rate().constant_learning_rate();
  FtrlParams params;
  params.rate =
      document.within({constant, "learning_rate"}, constant.learning_rate(), 1 / kMax, kMax);
  params.power =
      -document.within({ftrl, "learning_rate_power"}, ftrl.learning_rate_power(), -kMax, 0);
  params.l1 = document.within({ftrl, "l1_reg"}, ftrl.l1_reg(), 0, kMax);
  params.l2 = document.within({ftrl, "l2_reg"}, ftrl.l2_reg(), 0, kMax) +
              document.within({ftrl, "beta"}, ftrl.beta(), 0, kMax) / (2 * params.rate);
  params.l2_shrinkage =
      document.within({ftrl, "l2_shrinkage_reg"}, ftrl.l2_shrinkage_reg(), 0, kMax);
  params.initial_accumulator = document.within({ftrl, "initial_accumulator_value"},
                                               ftrl.initial_accumulator_value(), 0, kMax);
  return params;
}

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

void read_optimizer(const ConfigDocument& document, Settings& settings) {
  const proto::Config& config = document.config();
  const proto::TrainConfig& train = config.train_config();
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
    } else {
      document.require(optimizer.has_ftrl_optimizer(), {optimizer}, "names no optimizer");
      model.kind = ModelKind::kFtrl;
      model.ftrl = read_ftrl(document, optimizer.ftrl_optimizer());
    }
  }
  document.require(!settings.data.example_id || model.kind == ModelKind::kSdca,
                   {config.data_config(), "example_id_field"},
                   "needs sdca_optimizer; no other can take an example back");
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

void read_training(const ConfigDocument& document, Settings& settings) {
  const proto::TrainConfig& train = document.config().train_config();
  read_optimizer(document, settings);

  settings.train = {.num_steps = train.num_steps(),
                    .save_steps = train.save_checkpoints_steps(),
                    .save_secs = train.save_checkpoints_secs(),
                    .keep_checkpoints = train.keep_checkpoint_max()};
  const ConfigField save_secs{train, "save_checkpoints_secs"};
  document.require(settings.train.save_secs >= 0 && settings.train.save_secs <= kMaxSaveSecs,
                   save_secs, "must be a positive number of seconds");
  document.require(settings.train.save_steps == 0 || settings.train.save_secs == 0, save_secs,
                   "cannot be set together with save_checkpoints_steps");
  if (settings.train.save_steps == 0 && settings.train.save_secs == 0) {
    settings.train.save_secs = kDefaultSaveSecs;
  }
}

}  // namespace freshet
