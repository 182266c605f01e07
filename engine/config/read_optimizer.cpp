// The update rules and their learning rates.

#include <fmt/format.h>

#include "engine/config/sections.h"

namespace freshet {
namespace {

using proto::LearningRate;
using Kind = Optimizer::Kind;

constexpr float kMax = 1e12F;
constexpr float kMin = 1 / kMax;
constexpr float kBelowOne = 1 - 1e-7F;

// Reads the numbers of one message by name.
class Numbers {
 public:
  Numbers(const ConfigDocument& document, const google::protobuf::Message& message)
      : document_(document), message_(message) {}

  float operator()(const char* name, double value, double low = 0, double high = kMax) const {
    return static_cast<float>(document_.within({message_, name}, value, low, high));
  }

 private:
  const ConfigDocument& document_;
  const google::protobuf::Message& message_;
};

Schedule read_rate(const ConfigDocument& document, const LearningRate::Exponential& rate) {
  const Numbers number(document, rate);
  document.require(rate.burnin_learning_rate() == 0 || rate.burnin_steps() > 0,
                   {rate, "burnin_learning_rate"}, "needs burnin_steps");
  return ExponentialDecay{
      number("initial_learning_rate", rate.initial_learning_rate(), kMin),
      document.within<double>({rate, "decay_steps"}, rate.decay_steps(), 1, kMax),
      number("decay_factor", rate.decay_factor(), 0, 1),
      rate.staircase(),
      number("burnin_learning_rate", rate.burnin_learning_rate()),
      static_cast<double>(rate.burnin_steps()),
      number("min_learning_rate", rate.min_learning_rate())};
}

Schedule read_rate(const ConfigDocument& document, const LearningRate::Manual& rate) {
  ManualSteps manual{Numbers(document, rate)("initial_learning_rate", rate.initial_learning_rate()),
                     rate.warmup(),
                     {}};
  document.require(!rate.schedule().empty(), {rate, "schedule"}, "needs an entry");
  for (const auto& point : rate.schedule()) {
    document.require(point.step() > (manual.points.empty() ? 0 : manual.points.back().first),
                     {point, "step"}, "must be positive, and above the step before it");
    manual.points.emplace_back(point.step(),
                               Numbers(document, point)("learning_rate", point.learning_rate()));
  }
  return manual;
}

Schedule read_rate(const ConfigDocument& document, const LearningRate::Cosine& rate) {
  const Numbers number(document, rate);
  const float base = number("learning_rate_base", rate.learning_rate_base(), kMin);
  return CosineDecay{
      base,
      document.within<double>({rate, "total_steps"}, rate.total_steps(), rate.warmup_steps(), kMax),
      number("warmup_learning_rate", rate.warmup_learning_rate(), 0, base),
      static_cast<double>(rate.warmup_steps()), static_cast<double>(rate.hold_base_rate_steps())};
}

Schedule read_rate(const ConfigDocument& document, const LearningRate::Polynomial& rate) {
  const Numbers number(document, rate);
  return PolynomialDecay{number("learning_rate_base", rate.learning_rate_base(), kMin),
                         document.within<double>({rate, "total_steps"},
                                                 static_cast<double>(rate.total_steps()), 1, 1e18),
                         number("power", rate.power(), kMin),
                         number("end_learning_rate", rate.end_learning_rate())};
}

Schedule read_rate(const ConfigDocument& document, const LearningRate::Transformer& rate) {
  const Numbers number(document, rate);
  return TransformerRate{number("learning_rate_base", rate.learning_rate_base(), kMin),
                         number("hidden_size", rate.hidden_size(), 1),
                         number("warmup_steps", rate.warmup_steps(), 1),
                         number("step_scaling_rate", rate.step_scaling_rate(), kMin)};
}

template <class Written>
OptimizerSettings with_schedule(const ConfigDocument& document, const Written& written,
                                Optimizer rule) {
  const LearningRate& rate = written.learning_rate();
  const auto schedule = [&]() -> Schedule {
    switch (rate.learning_rate_case()) {
      case LearningRate::kConstantLearningRate: {
        const auto& constant = rate.constant_learning_rate();
        return ConstantRate{
            Numbers(document, constant)("learning_rate", constant.learning_rate(), kMin)};
      }
      case LearningRate::kExponentialDecayLearningRate:
        return read_rate(document, rate.exponential_decay_learning_rate());
      case LearningRate::kManualStepLearningRate:
        return read_rate(document, rate.manual_step_learning_rate());
      case LearningRate::kCosineDecayLearningRate:
        return read_rate(document, rate.cosine_decay_learning_rate());
      case LearningRate::kPolyDecayLearningRate:
        return read_rate(document, rate.poly_decay_learning_rate());
      case LearningRate::kTransformerLearningRate:
        return read_rate(document, rate.transformer_learning_rate());
      case LearningRate::LEARNING_RATE_NOT_SET:
        break;
    }
    document.fail({written, "learning_rate"},
                  "write learning_rate { constant_learning_rate { learning_rate: 0.1 } }");
  }();
  rule.learning_rate = learning_rate(schedule, 0);
  return {rule, schedule, ""};
}

OptimizerSettings read(const ConfigDocument& document, const proto::FtrlOptimizer& ftrl) {
  const Numbers number(document, ftrl);
  return with_schedule(
      document, ftrl,
      {.kind = Kind::kFtrl,
       .initial_accumulator = number("initial_accumulator_value", ftrl.initial_accumulator_value()),
       .learning_rate_power = number("learning_rate_power", ftrl.learning_rate_power(), -kMax, 0),
       .l1 = number("l1_reg", ftrl.l1_reg()),
       .l2 = number("l2_reg", ftrl.l2_reg()),
       .l2_shrinkage = number("l2_shrinkage_reg", ftrl.l2_shrinkage_reg()),
       .beta = number("beta", ftrl.beta())});
}

OptimizerSettings read(const ConfigDocument& document, const proto::AdagradOptimizer& adagrad) {
  const float start = Numbers(document, adagrad)("initial_accumulator_value",
                                                 adagrad.initial_accumulator_value(), kMin);
  return with_schedule(document, adagrad,
                       {.kind = Kind::kAdagrad, .initial_accumulator = start, .epsilon = 0});
}

template <class Written>
float read_weight_decay(const ConfigDocument& document, const Written& written, bool decays) {
  document.require(decays || !written.has_weight_decay(), {written, "weight_decay"},
                   "belongs to adamw_optimizer and momentumw_optimizer");
  return decays ? Numbers(document, written)("weight_decay", written.weight_decay(), 0, 1) : 0;
}

OptimizerSettings read(const ConfigDocument& document, const proto::AdamOptimizer& adam,
                       bool decays) {
  const Numbers number(document, adam);
  return with_schedule(document, adam,
                       {.kind = Kind::kAdam,
                        .weight_decay = read_weight_decay(document, adam, decays),
                        .beta1 = number("beta1", adam.beta1(), 0, kBelowOne),
                        .beta2 = number("beta2", adam.beta2(), 0, kBelowOne)});
}

template <class Written>
float read_momentum(const ConfigDocument& document, const Written& written) {
  return Numbers(document, written)("momentum_optimizer_value", written.momentum_optimizer_value(),
                                    0, 1);
}

OptimizerSettings read(const ConfigDocument& document, const proto::MomentumOptimizer& momentum,
                       bool decays) {
  return with_schedule(document, momentum,
                       {.kind = Kind::kMomentum,
                        .weight_decay = read_weight_decay(document, momentum, decays),
                        .momentum = read_momentum(document, momentum)});
}

OptimizerSettings read(const ConfigDocument& document, const proto::RmsPropOptimizer& rms) {
  const Numbers number(document, rms);
  return with_schedule(document, rms,
                       {.kind = Kind::kRmsProp,
                        .epsilon = number("epsilon", rms.epsilon(), kMin),
                        .momentum = read_momentum(document, rms),
                        .decay = number("decay", rms.decay(), 0, 1)});
}

OptimizerSettings read_rule(const ConfigDocument& document, const proto::Optimizer& optimizer) {
  switch (optimizer.optimizer_case()) {
    case proto::Optimizer::kFtrlOptimizer:
      return read(document, optimizer.ftrl_optimizer());
    case proto::Optimizer::kAdagradOptimizer:
      return read(document, optimizer.adagrad_optimizer());
    case proto::Optimizer::kAdamOptimizer:
      return read(document, optimizer.adam_optimizer(), false);
    case proto::Optimizer::kLazyAdamOptimizer:
      return read(document, optimizer.lazy_adam_optimizer(), false);
    case proto::Optimizer::kAdamwOptimizer:
      return read(document, optimizer.adamw_optimizer(), true);
    case proto::Optimizer::kMomentumOptimizer:
      return read(document, optimizer.momentum_optimizer(), false);
    case proto::Optimizer::kMomentumwOptimizer:
      return read(document, optimizer.momentumw_optimizer(), true);
    case proto::Optimizer::kRmsPropOptimizer:
      return read(document, optimizer.rms_prop_optimizer());
    case proto::Optimizer::kSdcaOptimizer:
      document.fail({optimizer, "sdca_optimizer"}, "trains only a Linear model");
    default:
      document.fail({optimizer}, "names no optimizer");
  }
}

}  // namespace

OptimizerSettings read_optimizer(const ConfigDocument& document,
                                 const proto::Optimizer& optimizer) {
  OptimizerSettings settings = read_rule(document, optimizer);
  settings.text = one_line(optimizer);
  return settings;
}

}  // namespace freshet
