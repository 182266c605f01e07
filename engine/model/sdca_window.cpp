#include "engine/model/sdca_window.h"

namespace freshet {
namespace {

// With this many numbers for each example.
constexpr const char* kDuals = "sdca/duals";        // 1
constexpr const char* kTargets = "sdca/targets";    // 2: the label and the weight.
constexpr const char* kArrivals = "sdca/arrivals";  // 3: the step and the id.
constexpr const char* kSizes = "sdca/sizes";        // 2: how many places and values.
// Of all examples, back to back.
constexpr const char* kPlaces = "sdca/places";
constexpr const char* kValues = "sdca/values";

template <class T>
std::span<const T> take(std::span<const T>& rest, std::size_t count, const char* name) {
  if (count > rest.size()) fail_tensor(name);
  return std::exchange(rest, rest.subspan(count)).first(count);
}

}  // namespace

WindowExample SdcaWindow::make(std::span<const std::uint32_t> places,
                               std::span<const float> values) {
  if (std::ranges::all_of(values, [](float value) { return value == 1; })) values = {};
  WindowExample example{{}, std::pmr::vector<std::uint32_t>(places.size() + values.size(), &pool_)};
  auto* own_values =
      reinterpret_cast<float*>(std::ranges::copy(places, example.storage.data()).out);
  std::ranges::copy(values, own_values);
  example.places = {example.storage.data(), places.size()};
  example.values = values.empty() ? nullptr : own_values;
  example.compute_norm();
  return example;
}

WindowExample* SdcaWindow::find(const ExampleId& id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

WindowExample& SdcaWindow::push(WindowExample example) {
  WindowExample& added = examples_.emplace_back(std::move(example));
  if (added.id != kNoExampleId) by_id_.emplace(added.id, &added);
  return added;
}

void SdcaWindow::pop() {
  by_id_.erase(examples_.front().id);
  examples_.pop_front();
}

std::vector<SdcaExample*> SdcaWindow::all() {
  std::vector<SdcaExample*> all(size());
  std::ranges::transform(examples_, all.begin(), [](SdcaExample& example) { return &example; });
  return all;
}

void SdcaWindow::save(Tensors& tensors) const {
  std::vector<double> duals;
  std::vector<float> targets;
  std::vector<std::int64_t> arrivals;
  std::vector<std::uint32_t> sizes;
  std::size_t all_places = 0;
  std::size_t all_values = 0;
  for (const WindowExample& example : examples_) {
    const auto size = static_cast<std::uint32_t>(example.places.size());
    duals.push_back(example.dual);
    targets.insert(targets.end(), {example.label, example.weight});
    arrivals.insert(arrivals.end(),
                    {static_cast<std::int64_t>(example.step), example.id[0], example.id[1]});
    sizes.insert(sizes.end(), {size, example.values != nullptr ? size : 0});
    all_places += size;
    all_values += sizes.back();
  }
  std::vector<std::uint32_t> places;
  std::vector<float> values;
  places.reserve(all_places);
  values.reserve(all_values);
  for (const WindowExample& example : examples_) {
    places.insert(places.end(), example.places.begin(), example.places.end());
    if (example.values == nullptr) continue;
    values.insert(values.end(), example.values, example.values + example.places.size());
  }
  tensors[kDuals] = std::move(duals);
  tensors[kTargets] = std::move(targets);
  tensors[kArrivals] = std::move(arrivals);
  tensors[kSizes] = std::move(sizes);
  tensors[kPlaces] = std::move(places);
  tensors[kValues] = std::move(values);
}

std::span<const std::uint32_t> SdcaWindow::restore(const Tensors& tensors) {
  const auto& duals = tensor_of<double>(tensors, kDuals);
  const auto& targets = tensor_of<float>(tensors, kTargets, 2 * duals.size());
  const auto& arrivals = tensor_of<std::int64_t>(tensors, kArrivals, 3 * duals.size());
  const auto& sizes = tensor_of<std::uint32_t>(tensors, kSizes, 2 * duals.size());
  const std::span all_places(tensor_of<std::uint32_t>(tensors, kPlaces));
  std::span places = all_places;
  std::span values(tensor_of<float>(tensors, kValues));
  for (std::size_t i = 0; i < duals.size(); ++i) {
    if (sizes[2 * i + 1] != 0 && sizes[2 * i + 1] != sizes[2 * i]) fail_tensor(kSizes);
    WindowExample example =
        make(take(places, sizes[2 * i], kPlaces), take(values, sizes[2 * i + 1], kValues));
    example.dual = duals[i];
    example.label = targets[2 * i];
    example.weight = targets[2 * i + 1];
    example.step = static_cast<std::uint64_t>(arrivals[3 * i]);
    example.id = {arrivals[3 * i + 1], arrivals[3 * i + 2]};
    push(std::move(example));
  }
  return all_places;
}

}  // namespace freshet
