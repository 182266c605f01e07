// The layers that make one signal of several.

#include <optional>

#include "engine/network/arrays.h"
#include "engine/network/layers.h"

namespace freshet {
namespace {

std::size_t total_width(const std::vector<Signal*>& parts) {
  std::size_t width = 0;
  for (const Signal* part : parts) width += part->width();
  return width;
}

class Concatenation final : public Layer {
 public:
  explicit Concatenation(std::vector<Signal*> parts)
      : Layer(total_width(parts)), parts_(std::move(parts)) {}

  void forward(const Pass& pass) override {
    float* to = out.value[0];
    for (std::size_t i = 0; i < pass.examples; ++i) {
      for (const Signal* part : parts_) to = std::copy_n(part->value[i], part->width(), to);
    }
  }

  void backward(const Pass& pass) override {
    const float* from = out.gradient[0];
    for (std::size_t i = 0; i < pass.examples; ++i) {
      for (Signal* part : parts_) {
        std::copy_n(std::exchange(from, from + part->width()), part->width(), part->gradient[i]);
      }
    }
  }

 private:
  std::vector<Signal*> parts_;
};

class Total final : public Layer {
 public:
  Total(std::vector<Signal*> parts, const std::string& bias, DenseLayout& layout)
      : Layer(1), parts_(std::move(parts)) {
    if (!bias.empty()) bias_ = layout.add({bias, {1}});
  }

  void forward(const Pass& pass) override {
    for (std::size_t i = 0; i < pass.examples; ++i) {
      float total = 0;
      for (Signal* part : parts_) total += row_of(part->value, i).sum();
      *out.value[i] = total + (bias_ ? pass.variables[*bias_] : 0);
    }
  }

  void backward(const Pass& pass) override {
    for (Signal* part : parts_) {
      for (std::size_t i = 0; i < pass.examples; ++i) row_of(part->gradient, i) = *out.gradient[i];
    }
    if (bias_) pass.gradients[*bias_] = as_array(out.gradient.all()).sum();
  }

 private:
  std::vector<Signal*> parts_;
  std::optional<std::size_t> bias_;
};

class Interactions final : public Layer {
 public:
  Interactions(Signal& sum, Signal& squares) : Layer(sum.width()), sum_(sum), squares_(squares) {}

  void forward(const Pass& /*pass*/) override {
    as_array(out.value.all()) =
        0.5F * (as_array(sum_.value.all()).square() - as_array(squares_.value.all()));
  }

  void backward(const Pass& /*pass*/) override {
    as_array(sum_.gradient.all()) = as_array(out.gradient.all()) * as_array(sum_.value.all());
    as_array(squares_.gradient.all()) = -0.5F * as_array(out.gradient.all());
  }

 private:
  Signal& sum_;
  Signal& squares_;
};

}  // namespace

std::unique_ptr<Layer> make_concatenation(std::vector<Signal*> parts) {
  return std::make_unique<Concatenation>(std::move(parts));
}

std::unique_ptr<Layer> make_total(std::vector<Signal*> parts, const std::string& bias,
                                  DenseLayout& layout) {
  return std::make_unique<Total>(std::move(parts), bias, layout);
}

std::unique_ptr<Layer> make_interactions(Signal& sum, Signal& squares) {
  return std::make_unique<Interactions>(sum, squares);
}

}  // namespace freshet
