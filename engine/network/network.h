#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/network/embeddings.h"
#include "engine/network/layers.h"

namespace freshet {

// The arithmetic of a model, from keys to margins and back, with one thread's working memory. It
// holds no weights.
class Network {
 public:
  // The settings must outlive it.
  explicit Network(const Settings& settings);

  [[nodiscard]] const DenseLayout& layout() const { return layout_; }
  [[nodiscard]] Embeddings& embeddings() { return embeddings_; }

  // Call it once the embeddings have indexed the batch, and their lookups have values.
  void forward(const ExampleBatch& batch, const Pass& pass, std::span<Score> scores);
  // Returns what the embeddings do.
  double backward(const ExampleBatch& batch, const Pass& pass, std::span<const Score> scores,
                  const LookupCallback& on_gradients = {});

  // The pieces of an architecture. No signal may go into two.
  Signal& dense(Signal& in, std::size_t units, const std::string& name);
  Signal& dnn(Signal& in, const DnnSettings& dnn, const std::string& name);
  Signal& concatenate(std::vector<Signal*> parts);
  Signal& total(std::vector<Signal*> parts, const std::string& bias = "");
  Signal& interactions(Group group);

 private:
  Signal& add(std::unique_ptr<Layer> layer);

  LossType loss_;
  DenseLayout layout_;
  Embeddings embeddings_;
  std::vector<std::unique_ptr<Layer>> layers_;
  Signal& margins_;
};

// Adds the layers of the model, and returns its margin.
Signal& build_architecture(Network& network, const ModelSettings& model);

}  // namespace freshet
