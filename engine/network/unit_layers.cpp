// The layers that treat each number alone: the plain activations, and dropout.

#include "engine/network/arrays.h"
#include "engine/network/layers.h"
#include "optim/random.h"

namespace freshet {
namespace {

using Floats = Eigen::Map<FloatRow>;

// Eigen's select() would branch on each element, and a rectifier's signs are as good as random.
void keep_where_positive(const Floats& x, const Floats& from, float leak, Floats& to) {
  // Twice this takes the smallest positive float past 1.
  constexpr float kHuge = 0x1p100F;
  to = from * (x * kHuge * kHuge).max(leak).min(1);
}

constexpr float kLeak = 0.2F;
constexpr float kSeluScale = 1.0507009873554805F;
constexpr float kSeluAlpha = 1.6732632423543772F;
constexpr float kGeluScale = 0.7978845608028654F;  // sqrt(2 / pi)
constexpr float kGeluCube = 0.044715F;

auto gelu_gate(const Floats& x) { return (kGeluScale * (x + kGeluCube * x.cube())).tanh(); }

void activate(Activation activation, const Floats& x, Floats y) {
  switch (activation) {
    case Activation::kRelu:
      y = x.max(0);
      break;
    case Activation::kLeakyRelu:
      y = x.max(kLeak * x);
      break;
    case Activation::kTanh:
      y = x.tanh();
      break;
    case Activation::kSigmoid:
      y = x.logistic();
      break;
    case Activation::kElu:
      y = x.max(0) + x.min(0).expm1();
      break;
    case Activation::kSelu:
      y = kSeluScale * (x.max(0) + kSeluAlpha * x.min(0).expm1());
      break;
    case Activation::kGelu:
      y = x / 2 * (1 + gelu_gate(x));
      break;
    case Activation::kSwish:
      y = x * x.logistic();
      break;
    default:
      y = x;
  }
}

// Sets `to_x` from the gradient of y.
void activate_backward(Activation activation, const Floats& x, const Floats& y, const Floats& to_y,
                       Floats to_x) {
  switch (activation) {
    case Activation::kRelu:
      return keep_where_positive(x, to_y, 0, to_x);
    case Activation::kLeakyRelu:
      return keep_where_positive(x, to_y, kLeak, to_x);
    case Activation::kTanh:
      to_x = to_y * (1 - y.square());
      break;
    case Activation::kSigmoid:
      to_x = to_y * y * (1 - y);
      break;
    case Activation::kElu:
      to_x = to_y * (y.min(0) + 1);
      break;
    case Activation::kSelu:
      to_x = to_y * (x > 0).select(kSeluScale, y + kSeluScale * kSeluAlpha);
      break;
    case Activation::kGelu:
      to_x = gelu_gate(x);
      to_x = to_y / 2 * (1 + to_x) *
             (1 + x * (1 - to_x) * kGeluScale * (1 + 3 * kGeluCube * x.square()));
      break;
    case Activation::kSwish:
      to_x = to_y * (y + x.logistic() * (1 - y));
      break;
    default:
      to_x = to_y;
  }
}

class Activate final : public Layer {
 public:
  Activate(Signal& in, Activation activation)
      : Layer(in.width()), in_(in), activation_(activation) {}

  void forward(const Pass& pass) override {
    pass.for_examples([&](std::size_t begin, std::size_t end) {
      activate(activation_, as_array(in_.value.rows(begin, end)),
               as_array(out.value.rows(begin, end)));
    });
  }

  void backward(const Pass& pass) override {
    pass.for_examples([&](std::size_t begin, std::size_t end) {
      const auto share = [&](Matrix& matrix) { return as_array(matrix.rows(begin, end)); };
      activate_backward(activation_, share(in_.value), share(out.value), share(out.gradient),
                        share(in_.gradient));
    });
  }

 private:
  Signal& in_;
  Activation activation_;
};

class Dropout final : public Layer {
 public:
  Dropout(Signal& in, float share, std::uint64_t number)
      : Layer(in.width()), in_(in), share_(share), number_(number) {}

  void forward(const Pass& pass) override {
    if (pass.training()) return drop(pass, in_.value, out.value);
    std::ranges::copy(in_.value.all(), out.value[0]);
  }
  void backward(const Pass& pass) override { drop(pass, out.gradient, in_.gradient); }

 private:
  // The same pass drops the same units.
  void drop(const Pass& pass, Matrix& from, Matrix& to) const {
    const auto threshold = static_cast<std::uint64_t>(share_ * 0x1p64);
    const float scale = 1 / (1 - share_);
    pass.for_examples([&](std::size_t begin, std::size_t end) {
      Random random(pass.seed, number_, begin);
      std::ranges::transform(from.rows(begin, end), to[begin], [&](float value) {
        return value * scale * static_cast<float>(random() >= threshold);
      });
    });
  }

  Signal& in_;
  float share_;
  std::uint64_t number_;
};

}  // namespace

std::unique_ptr<Layer> make_activation(Signal& in, Activation activation) {
  return std::make_unique<Activate>(in, activation);
}

std::unique_ptr<Layer> make_dropout(Signal& in, float share, std::uint64_t number) {
  return std::make_unique<Dropout>(in, share, number);
}

}  // namespace freshet
