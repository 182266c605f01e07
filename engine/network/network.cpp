#include "engine/network/network.h"

#include <fmt/format.h>

namespace freshet {

Network::Network(const Settings& settings)
    : loss_(settings.model.loss),
      embeddings_(settings, layout_),
      margins_(build_architecture(*this, settings.model)) {}

void Network::forward(const ExampleBatch& batch, const Pass& pass, std::span<Score> scores) {
  embeddings_.forward(pass);
  for (const auto& layer : layers_) {
    layer->out.set_height(pass.examples, pass.training());
    layer->forward(pass);
  }
  for (std::size_t i = 0; i < pass.examples; ++i) {
    // Only an overflow gives no number, and the update rules keep its gradients out of the model.
    const float margin = *margins_.value[i];
    scores[i] =
        score(loss_, std::isnan(margin) ? 0 : bounded_float(margin), batch.examples[i].label);
  }
}

double Network::backward(const ExampleBatch& batch, const Pass& pass, std::span<const Score> scores,
                         const LookupCallback& on_gradients) {
  for (std::size_t i = 0; i < pass.examples; ++i) {
    *margins_.gradient[i] =
        bounded_float(scores[i].gradient * batch.examples[i].weight * pass.loss_scale);
  }
  std::for_each(layers_.rbegin(), layers_.rend(),
                [&](const auto& layer) { layer->backward(pass); });
  return embeddings_.backward(pass, on_gradients);
}

Signal& Network::dense(Signal& in, std::size_t units, const std::string& name) {
  return add(make_dense(in, units, name, layout_));
}

Signal& Network::dnn(Signal& in, const DnnSettings& dnn, const std::string& name) {
  Signal* top = &in;
  for (std::size_t i = 0; i < dnn.units.size(); ++i) {
    const std::string layer = fmt::format("{}/dnn_{}", name, i);
    top = &dense(*top, dnn.units[i], layer);
    if (dnn.batch_norm) top = &add(make_batch_norm(*top, layer + "/bn", layout_));
    top = &add(dnn.activation == Activation::kDice ? make_dice(*top, layer + "/dice", layout_)
                                                   : make_activation(*top, dnn.activation));
    if (dnn.dropout[i] > 0) top = &add(make_dropout(*top, dnn.dropout[i], layers_.size()));
  }
  return *top;
}

Signal& Network::concatenate(std::vector<Signal*> parts) {
  return add(make_concatenation(std::move(parts)));
}

Signal& Network::total(std::vector<Signal*> parts, const std::string& bias) {
  return add(make_total(std::move(parts), bias, layout_));
}

Signal& Network::interactions(Group group) {
  return add(make_interactions(embeddings_.sum(group), embeddings_.sum_of_squares(group)));
}

Signal& Network::add(std::unique_ptr<Layer> layer) {
  return layers_.emplace_back(std::move(layer))->out;
}

}  // namespace freshet
