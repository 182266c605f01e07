#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "engine/model/sdca_weights.h"
#include "freshet/error.h"
#include "optim/update_rule.h"
#include "sinks/checkpoint/import_variables.h"
#include "sinks/checkpoint/stored_variable.h"

namespace freshet {
namespace {

using Shape = std::vector<std::int64_t>;

constexpr const char* kLinearBias = "linear_bias";

class TensorImporter {
 public:
  TensorImporter(const BundleReader& source, const Settings& settings, const TensorShapes& shapes,
                 Tensors& tensors, ImportReport& report)
      : source_(source),
        model_(settings.model),
        shapes_(shapes),
        tensors_(tensors),
        report_(report) {}

  void run() {
    for (auto& [name, values] : tensors_) {
      if (name.starts_with("lanes/")) {
        read_lane_state(name, std::get<std::vector<double>>(values));
      } else if (is_variable(name)) {
        import(name);
      }
    }
  }

 private:
  // As opposed to a slot or a model's bookkeeping.
  [[nodiscard]] bool is_variable(const std::string& name) const {
    const std::size_t slash = name.rfind('/');
    return std::holds_alternative<std::vector<float>>(tensors_.at(name)) &&
           !name.starts_with("sdca/") &&
           (slash == std::string::npos || !tensors_.contains(name.substr(0, slash))) &&
           (name != kLinearBias || model_.bias);
  }

  [[nodiscard]] std::vector<float>& floats(const std::string& name) const {
    return std::get<std::vector<float>>(tensors_.at(name));
  }

  // Why the tensor cannot be taken. Empty if it can.
  [[nodiscard]] std::string misfit(const std::string& name) const {
    const std::optional<Shape> stored = source_.float_shape(name);
    if (!stored) return "absent";
    const Shape shape = shapes_.contains(name) ? shapes_.at(name) : Shape{std::ssize(floats(name))};
    if (*stored == shape || (stored->empty() && shape == Shape{1})) return "";
    return fmt::format("of shape [{}], not [{}]", fmt::join(*stored, ", "), fmt::join(shape, ", "));
  }

  void read(const std::string& name) {
    auto next = floats(name).begin();
    source_.read_rows(name, [&](std::span<const float> values) {
      check_values(name, values);
      next = std::ranges::copy(values, next).out;
    });
  }

  void import(const std::string& name) {
    if (const std::string reason = misfit(name); !reason.empty())
      return report_.leave(name, reason);
    read(name);
    std::vector<std::string> slots;
    for (const auto& tensor : tensors_) {
      if (tensor.first.starts_with(name + "/")) slots.push_back(tensor.first);
    }
    const bool with_state =
        std::ranges::all_of(slots, [&](const std::string& slot) { return misfit(slot).empty(); });
    report_.take(name, with_state);
    if (model_.kind == ModelKind::kSdca) {
      std::get<std::vector<double>>(tensors_.at("sdca/unshrunk")).at(SdcaWeights::kBiasPlace) =
          sdca_unshrunk(model_.sdca, floats(name).front());
    } else if (with_state) {
      for (const std::string& slot : slots) read(slot);
    } else if (tensors_.contains(name + "/Ftrl_1")) {
      // The first state of every other optimizer is the same for any weights.
      std::ranges::transform(floats(name), floats(name + "/Ftrl_1").begin(),
                             first_linear_term(name));
    }
  }

  // From a weight of this variable to the linear term that preserves it under FTRL.
  [[nodiscard]] std::function<float(float)> first_linear_term(const std::string& name) const {
    if (model_.kind != ModelKind::kNetwork) {
      return
          [this](float weight) { return bounded_float(ftrl_initial_linear(model_.ftrl, weight)); };
    }
    const NetworkSettings& network = model_.network;
    std::size_t optimizer = network.optimizers.size() - 1;
    for (const ScatteredSettings& scattered : network.scattered) {
      if (name == scattered.column.name) optimizer = scattered.column.optimizer;
    }
    return [rule = network.optimizers[optimizer].rule](float weight) {
      std::array<float, 3> row{weight};
      initialize_slots(rule, row.data(), {0, 1, 1});
      return row.back();
    };
  }

  void read_lane_state(const std::string& name, std::vector<double>& values) const {
    values = source_.read<double>(name);
    if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
      throw Error(name + " holds a value that is not finite");
    }
  }

  const BundleReader& source_;
  const ModelSettings& model_;
  const TensorShapes& shapes_;
  Tensors& tensors_;
  ImportReport& report_;
};

}  // namespace

void import_tensors(const BundleReader& source, const Settings& settings,
                    const TensorShapes& shapes, Tensors& tensors, ImportReport& report) {
  TensorImporter(source, settings, shapes, tensors, report).run();
}

}  // namespace freshet
