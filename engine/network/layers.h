#pragma once

// The layers of a network. Each reads signals that no other layer reads, and backward() sets their
// gradients and those of its own variables.

#include <memory>
#include <string>
#include <vector>

#include "engine/network/dense_variables.h"

namespace freshet {

class Layer {
 public:
  explicit Layer(std::size_t width) : out(width) {}
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  // `out` already has the pass's height.
  virtual void forward(const Pass& pass) = 0;
  virtual void backward(const Pass& pass) = 0;

  Signal out;
};

// in * kernel + bias.
std::unique_ptr<Layer> make_dense(Signal& in, std::size_t units, const std::string& name,
                                  DenseLayout& layout);
std::unique_ptr<Layer> make_batch_norm(Signal& in, const std::string& name, DenseLayout& layout);
std::unique_ptr<Layer> make_dice(Signal& in, const std::string& name, DenseLayout& layout);
// Any but dice.
std::unique_ptr<Layer> make_activation(Signal& in, Activation activation);
// Layers with different numbers drop different units.
std::unique_ptr<Layer> make_dropout(Signal& in, float share, std::uint64_t number);

std::unique_ptr<Layer> make_concatenation(std::vector<Signal*> parts);
// The sum of all components. With a name, that of a bias to add.
std::unique_ptr<Layer> make_total(std::vector<Signal*> parts, const std::string& bias,
                                  DenseLayout& layout);
// For each component, the sum of the products of all pairs of vectors: (sum^2 - sum of squares)
// / 2.
std::unique_ptr<Layer> make_interactions(Signal& sum, Signal& squares);

}  // namespace freshet
