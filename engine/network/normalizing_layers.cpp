// The layers that use the statistics of a batch.

#include "engine/network/arrays.h"
#include "engine/network/layers.h"

namespace freshet {
namespace {

using Kind = DenseVariable::Kind;

constexpr int kTaskUnits = 64;
using Totals = Eigen::Array<float, 1, Eigen::Dynamic, Eigen::RowMajor, 1, kTaskUnits>;

// Picks some units out of a row.
struct Units {
  std::size_t first;
  std::size_t count;

  template <class Float>
  auto operator()(Float* row) const {
    return as_array(row + first, count);
  }
};

// (x - mean) / sqrt(variance + epsilon) for each unit, and then what finish() makes of that.
class Normalizing : public Layer {
 public:
  Normalizing(Signal& in, float epsilon, const std::string& name, DenseLayout& layout)
      : Layer(in.width()),
        in_(in),
        normal_(in.width()),
        epsilon_(epsilon),
        moving_mean_(layout.add({name + "/moving_mean", shape(), Kind::kAverage, 0})),
        moving_variance_(layout.add({name + "/moving_variance", shape(), Kind::kAverage, 1})),
        scales_(in.width()) {}

  void forward(const Pass& pass) final {
    normal_.set_height(pass.examples, pass.training());
    pass.for_shares(in_.width(), kTaskUnits, [&](std::size_t begin, std::size_t end) {
      const Units units{begin, end - begin};
      Totals mean = units(pass.variables + moving_mean_);
      Totals variance = units(pass.variables + moving_variance_);
      if (pass.averages != nullptr) {
        mean = mean_of(pass, units, [&](std::size_t i) { return units(in_.value[i]); });
        variance = mean_of(pass, units,
                           [&](std::size_t i) { return (units(in_.value[i]) - mean).square(); });
        follow(units(pass.averages + moving_mean_), mean);
        follow(units(pass.averages + moving_variance_), variance);
      }
      units(scales_.data()) = 1 / (variance + epsilon_).sqrt();
      for (std::size_t i = 0; i < pass.examples; ++i) {
        units(normal_.value[i]) = (units(in_.value[i]) - mean) * units(scales_.data());
      }
      finish(pass, units);
    });
  }

  void backward(const Pass& pass) final {
    pass.for_shares(in_.width(), kTaskUnits, [&](std::size_t begin, std::size_t end) {
      const Units units{begin, end - begin};
      finish_backward(pass, units);
      Totals shift = Totals::Zero(static_cast<Eigen::Index>(units.count));
      Totals stretch = shift;
      if (pass.averages != nullptr) {
        shift = mean_of(pass, units, [&](std::size_t i) { return units(normal_.gradient[i]); });
        stretch = mean_of(pass, units, [&](std::size_t i) {
          return units(normal_.gradient[i]) * units(normal_.value[i]);
        });
      }
      for (std::size_t i = 0; i < pass.examples; ++i) {
        units(in_.gradient[i]) += units(scales_.data()) * (units(normal_.gradient[i]) - shift -
                                                           stretch * units(normal_.value[i]));
      }
    });
  }

 protected:
  [[nodiscard]] std::vector<std::int64_t> shape() const {
    return {static_cast<std::int64_t>(out.width())};
  }

  // Sets `out` from `normal_`.
  virtual void finish(const Pass& pass, Units units) = 0;
  // Sets the gradient of `normal_`, and of `in_` by any other way.
  virtual void finish_backward(const Pass& pass, Units units) = 0;

  Signal& in_;
  Signal normal_;

 private:
  template <class RowAt>
  static Totals mean_of(const Pass& pass, Units units, RowAt row_at) {
    Totals sum = Totals::Zero(static_cast<Eigen::Index>(units.count));
    for (std::size_t i = 0; i < pass.examples; ++i) sum += row_at(i);
    return sum / static_cast<float>(pass.examples);
  }

  static void follow(Eigen::Map<FloatRow> average, const Totals& batch) {
    constexpr float kRate = 0.01F;
    average = batch.isFinite().select((1 - kRate) * average + kRate * batch, average);
  }

  float epsilon_;
  std::size_t moving_mean_;
  std::size_t moving_variance_;
  AlignedFloats scales_;
};

class BatchNorm final : public Normalizing {
 public:
  BatchNorm(Signal& in, const std::string& name, DenseLayout& layout)
      : Normalizing(in, 1e-3F, name, layout),
        gamma_(layout.add({name + "/gamma", shape(), Kind::kPlain, 1})),
        beta_(layout.add({name + "/beta", shape()})) {}

 private:
  void finish(const Pass& pass, Units units) override {
    for (std::size_t i = 0; i < pass.examples; ++i) {
      units(out.value[i]) =
          units(pass.variables + gamma_) * units(normal_.value[i]) + units(pass.variables + beta_);
    }
  }

  void finish_backward(const Pass& pass, Units units) override {
    auto to_gamma = units(pass.gradients + gamma_).setZero();
    auto to_beta = units(pass.gradients + beta_).setZero();
    for (std::size_t i = 0; i < pass.examples; ++i) {
      to_gamma += units(out.gradient[i]) * units(normal_.value[i]);
      to_beta += units(out.gradient[i]);
      units(normal_.gradient[i]) = units(out.gradient[i]) * units(pass.variables + gamma_);
      units(in_.gradient[i]).setZero();
    }
  }

  std::size_t gamma_;
  std::size_t beta_;
};

// Zhou et al., arXiv:1706.06978: x (p + alpha (1 - p)), where p is the sigmoid of x normalised.
class Dice final : public Normalizing {
 public:
  Dice(Signal& in, const std::string& name, DenseLayout& layout)
      : Normalizing(in, 1e-9F, name, layout), alpha_(layout.add({name + "/alpha", shape()})) {}

 private:
  void finish(const Pass& pass, Units units) override {
    for (std::size_t i = 0; i < pass.examples; ++i) {
      const Totals p = units(normal_.value[i]).logistic();
      units(out.value[i]) = units(in_.value[i]) * (p + units(pass.variables + alpha_) * (1 - p));
    }
  }

  void finish_backward(const Pass& pass, Units units) override {
    const auto alpha = units(pass.variables + alpha_);
    auto to_alpha = units(pass.gradients + alpha_).setZero();
    for (std::size_t i = 0; i < pass.examples; ++i) {
      const Totals p = units(normal_.value[i]).logistic();
      const Totals to_leak = units(out.gradient[i]) * units(in_.value[i]) * (1 - p);
      to_alpha += to_leak;
      units(normal_.gradient[i]) = to_leak * (1 - alpha) * p;
      units(in_.gradient[i]) = units(out.gradient[i]) * (p + alpha * (1 - p));
    }
  }

  std::size_t alpha_;
};

}  // namespace

std::unique_ptr<Layer> make_batch_norm(Signal& in, const std::string& name, DenseLayout& layout) {
  return std::make_unique<BatchNorm>(in, name, layout);
}

std::unique_ptr<Layer> make_dice(Signal& in, const std::string& name, DenseLayout& layout) {
  return std::make_unique<Dice>(in, name, layout);
}

}  // namespace freshet
