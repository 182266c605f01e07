#include "engine/model/label_scale.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace freshet {
namespace {

constexpr const char* kTensor = "lanes/labels";
constexpr double kMinTypical = 1e-15;
constexpr double kMaxTypical = 1e15;

}  // namespace

LabelScale::LabelScale(LossType loss) : loss_(loss) { derive(); }

void LabelScale::save(Tensors& tensors) const {
  tensors[kTensor] = std::vector{count_, mean_log_, largest_};
}

void LabelScale::restore(const Tensors& tensors) {
  const std::vector<double>& values = tensor_of<double>(tensors, kTensor, 3);
  count_ = values[0];
  mean_log_ = values[1];
  largest_ = values[2];
  derive();
}

void LabelScale::add(float label) {
  const double magnitude = std::abs(label);
  mean_log_ += (std::log(magnitude) - mean_log_) / ++count_;
  largest_ = std::max(largest_, magnitude);
  derive();
}

void LabelScale::derive() {
  typical_ = static_cast<float>(std::clamp(std::exp(mean_log_), kMinTypical, kMaxTypical));
  store_shared(max_margin_, loss_ == LossType::kPoisson ? static_cast<float>(std::log1p(largest_))
                                                        : std::numeric_limits<float>::max());
}

}  // namespace freshet
