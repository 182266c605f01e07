// The models, with EasyRec's names for their variables.

#include "engine/network/network.h"

namespace freshet {
namespace {

Signal& wide_part(Network& network) { return network.embeddings().sum(Group::kWide); }

Signal& deep_part(Network& network, const NetworkSettings& settings) {
  return network.dnn(network.embeddings().side_by_side(Group::kDeep), settings.dnn, "deep_feature");
}

Signal& final_part(Network& network, const NetworkSettings& settings, std::vector<Signal*> parts) {
  Signal& top = network.dnn(network.concatenate(std::move(parts)), settings.final_dnn, "final_dnn");
  return network.dense(top, 1, "output");
}

// Rendle, "Factorization Machines" (2010).
Signal& fm(Network& network) {
  return network.total({&wide_part(network), &network.interactions(Group::kDeep)}, "fm_bias");
}

// Cheng et al., arXiv:1606.07792.
Signal& wide_and_deep(Network& network, const NetworkSettings& settings) {
  Signal& wide = wide_part(network);
  Signal& deep = deep_part(network, settings);
  if (!settings.final_dnn.units.empty()) return final_part(network, settings, {&wide, &deep});
  return network.total({&wide, &network.dense(deep, 1, "deep_out")});
}

// Guo et al., arXiv:1703.04247.
Signal& deep_fm(Network& network, const NetworkSettings& settings) {
  Signal& wide = network.total({&wide_part(network)});
  Signal& pairs = network.interactions(settings.interacting_group());
  Signal& deep = deep_part(network, settings);
  if (!settings.final_dnn.units.empty())
    return final_part(network, settings, {&wide, &pairs, &deep});
  return network.total({&wide, &pairs, &network.dense(deep, 1, "deep_logits")});
}

}  // namespace

Signal& build_architecture(Network& network, const ModelSettings& model) {
  switch (model.network.architecture) {
    case Architecture::kFm:
      return fm(network);
    case Architecture::kWideAndDeep:
      return wide_and_deep(network, model.network);
    case Architecture::kDeepFm:
      return deep_fm(network, model.network);
    case Architecture::kLinear:
      break;
  }
  return network.total({&wide_part(network)}, model.bias ? "linear_bias" : "");
}

}  // namespace freshet
