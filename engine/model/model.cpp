#include "engine/model/model.h"

#include <algorithm>

#include "engine/model/ftrl_model.h"
#include "engine/model/lane_model.h"
#include "engine/model/sdca_model.h"
#include "engine/network/network_model.h"
#include "freshet/error.h"

namespace freshet {

std::unique_ptr<Model> make_model(const Settings& settings) {
  if (settings.model.kind == ModelKind::kSelfTuningFtrl) return make_lane_model(settings);
  if (settings.model.kind == ModelKind::kSdca) return make_sdca_model(settings);
  if (settings.model.kind == ModelKind::kNetwork) return make_network_model(settings);
  return make_ftrl_model(settings);
}

std::vector<TablePolicy> table_policies(const Settings& settings) {
  std::vector<TablePolicy> policies(settings.tables.size());
  std::ranges::transform(settings.tables, policies.begin(), [](const TableSettings& table) {
    return TablePolicy{table.filter_freq, table.steps_to_live};
  });
  return policies;
}

void fail_tensor(const std::string& name) {
  throw Error("the tensor " + name + " is missing, or has the wrong type or size");
}

}  // namespace freshet
