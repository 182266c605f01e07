#include "sinks/checkpoint/manifest.h"

#include <fmt/format.h>

#include "freshet/error.h"
#include "sinks/checkpoint/state.pb.h"

namespace freshet {
namespace {

constexpr const char* kVersionTensor = "freshet/format_version";
constexpr const char* kConfigTensor = "freshet/config";
constexpr const char* kStateTensor = "freshet/state";
constexpr const char* kFilterFolder = "filter";
constexpr const char* kRemovalsFolder = "removed";
constexpr const char* kStepTensor = "global_step";

template <class Values>
void add_vector(BundleWriter& bundle, const std::string& name, const Values& values) {
  bundle.add(name, std::span(values.data(), values.size()), {std::ssize(values)});
}

void add_scalar(BundleWriter& bundle, const std::string& name, const std::int64_t& value) {
  bundle.add(name, std::span(&value, 1), {});
}

std::int64_t read_scalar(const BundleReader& bundle, const std::string& name) {
  const auto values = bundle.read<std::int64_t>(name);
  if (values.size() != 1) fail_tensor(name);
  return values.front();
}

TensorValues read_values(const BundleReader& bundle, const std::string& name) {
  if (!bundle.contains(name)) fail_tensor(name);
  const DataType type = bundle.entries().at(name).type;
  if (type == DataType::kFloat) return bundle.read<float>(name);
  if (type == DataType::kDouble) return bundle.read<double>(name);
  if (type == DataType::kUint32) return bundle.read<std::uint32_t>(name);
  return bundle.read<std::int64_t>(name);
}

std::string name_in(const char* folder, const std::string& table, std::size_t shard) {
  return shard == 0 ? fmt::format("freshet/{}/{}", folder, table)
                    : fmt::format("freshet/shard_{}/{}/{}", shard, folder, table);
}

template <class T>
std::vector<T> read_if_present(const BundleReader& bundle, const std::string& name) {
  return bundle.contains(name) ? bundle.read<T>(name) : std::vector<T>();
}

void read_shard_states(const BundleReader& bundle, Manifest& manifest) {
  for (const StoredTable& table : manifest.tables) {
    auto filter = read_filter(bundle, table, 0);
    if (!filter.empty()) manifest.filters[table.name()] = std::move(filter);
    for (std::size_t shard = 0; shard < bundle.shards(); ++shard) {
      const auto keys =
          read_if_present<std::int64_t>(bundle, name_in(kRemovalsFolder, table.name(), shard));
      if (keys.empty()) continue;
      std::vector<std::int64_t>& all = manifest.removals[table.name()];
      all.insert(all.end(), keys.begin(), keys.end());
    }
  }
}

void store(const StoredTable& table, proto::State::Table& out) {
  out.set_parts(static_cast<std::uint32_t>(table.parts));
  out.set_steps_to_live(table.steps_to_live);
  for (const ColumnLayout& column : table.layout.columns) {
    proto::State::Column& stored = *out.add_columns();
    stored.set_name(column.name);
    stored.set_width(static_cast<std::uint32_t>(column.width));
    for (const ColumnLayout::Slot& slot : column.slots) {
      proto::State::Slot& stored_slot = *stored.add_slots();
      stored_slot.set_name(slot.name);
      stored_slot.set_width(static_cast<std::uint32_t>(slot.width));
    }
  }
}

StoredTable load(const proto::State::Table& stored) {
  if (stored.columns().empty()) fail_tensor(kStateTensor);
  StoredTable table{{}, stored.parts(), stored.steps_to_live()};
  for (const proto::State::Column& column : stored.columns()) {
    table.layout.columns.push_back({column.name(), column.width(), {}});
    for (const proto::State::Slot& slot : column.slots()) {
      table.layout.columns.back().slots.push_back({slot.name(), slot.width()});
    }
  }
  return table;
}

void store(const RecentShare& recent, proto::State::Recent& out) {
  out.set_events(recent.events);
  for (std::uint32_t i = 0; i < RecentShare::kWindow; ++i) {
    if (recent.faults[i]) out.add_faults(i);
  }
}

RecentShare load(const proto::State::Recent& stored) {
  RecentShare recent;
  recent.events = stored.events();
  for (const std::uint32_t place : stored.faults()) recent.faults.set(place % RecentShare::kWindow);
  recent.count = recent.faults.count();
  return recent;
}

void store(const ClockState& clock, proto::State::Clock& out) {
  out.set_step(clock.step);
  out.set_step_examples(clock.step_examples);
  out.set_step_elapsed_ms(clock.step_elapsed_ms);
  out.set_now_ms(clock.now_ms);
  out.set_elapsed_ms(clock.elapsed_ms);
  out.set_far_run(clock.far_run);
  out.set_far_earliest_ms(clock.far_earliest_ms);
  out.set_late(clock.late);
  out.set_unusable(clock.unusable);
}

ClockState load(const proto::State::Clock& stored) {
  return {.step = stored.step(),
          .step_examples = stored.step_examples(),
          .step_elapsed_ms = stored.step_elapsed_ms(),
          .now_ms = stored.now_ms(),
          .elapsed_ms = stored.elapsed_ms(),
          .far_run = stored.far_run(),
          .far_earliest_ms = stored.far_earliest_ms(),
          .late = stored.late(),
          .unusable = stored.unusable()};
}

void store_held(const Progress& progress, proto::State::Held& out) {
  for (const std::string& name : progress.held_features) out.add_feature_names(name);
  for (std::uint32_t begin = 0; const Example& example : progress.held.examples) {
    out.add_labels(example.label);
    out.add_weights(example.weight);
    out.add_key_counts(example.keys_end - std::exchange(begin, example.keys_end));
  }
  for (const FeatureKey& key : progress.held.features.keys.all()) {
    out.add_keys(key.key);
    out.add_values(key.value);
    out.add_features(feature_of(key));
    out.add_sequence_steps(step_of(key));
  }
}

void load_held(const proto::State::Held& stored, Progress& progress) {
  const int examples = stored.labels_size();
  const int keys = stored.keys_size();
  if (stored.weights_size() != examples || stored.key_counts_size() != examples ||
      stored.values_size() != keys || stored.features_size() != keys ||
      stored.sequence_steps_size() != keys) {
    fail_tensor(kStateTensor);
  }
  progress.held_features.assign(stored.feature_names().begin(), stored.feature_names().end());
  std::uint32_t end = 0;
  for (int i = 0; i < examples; ++i) {
    progress.held.examples.push_back(
        {{}, 0, end += stored.key_counts(i), stored.labels(i), stored.weights(i)});
  }
  if (std::cmp_not_equal(end, keys)) fail_tensor(kStateTensor);
  for (int i = 0; i < keys; ++i) {
    const FeatureKey key{stored.keys(i), stored.values(i), static_cast<TableId>(stored.features(i)),
                         static_cast<std::uint16_t>(stored.sequence_steps(i) + 1)};
    progress.held.features.keys.append({&key, 1});
  }
}

void store(const Progress& progress, proto::State& out) {
  store_held(progress, *out.mutable_held());
  for (const auto& [stream, position] : progress.positions) {
    proto::State::Position& stored = *out.add_positions();
    stored.set_stream(stream);
    stored.set_offset(position.offset);
    stored.set_check(position.check);
  }
  out.set_header(progress.header);
  store(progress.clock, *out.mutable_clock());
  const Quality& quality = progress.quality;
  out.set_examples(quality.examples);
  out.set_loss_sum(quality.loss_sum);
  out.set_weighted_loss_sum(quality.weighted_loss_sum);
  out.set_weight_sum(quality.weight_sum);
  out.mutable_margin_histogram()->Add(quality.histogram.begin(), quality.histogram.end());
  out.set_rejected(progress.rejected);
  out.set_unknown_ids(progress.unknown_ids);
  store(progress.recent_rejections, *out.mutable_recent_rejections());
  store(progress.recent_unusable_times, *out.mutable_recent_unusable_times());
  store(progress.recent_ambiguous_times, *out.mutable_recent_ambiguous_times());
}

Progress load(const proto::State& stored) {
  Progress progress;
  load_held(stored.held(), progress);
  for (const proto::State::Position& position : stored.positions()) {
    progress.positions[position.stream()] = {position.offset(), position.check()};
  }
  progress.header = stored.header();
  progress.clock = load(stored.clock());
  const auto& histogram = stored.margin_histogram();
  if (histogram.size() != std::ssize(progress.quality.histogram)) fail_tensor(kStateTensor);
  progress.quality = {.examples = stored.examples(),
                      .loss_sum = stored.loss_sum(),
                      .weighted_loss_sum = stored.weighted_loss_sum(),
                      .weight_sum = stored.weight_sum(),
                      .histogram = {histogram.begin(), histogram.end()}};
  progress.rejected = stored.rejected();
  progress.unknown_ids = stored.unknown_ids();
  progress.recent_rejections = load(stored.recent_rejections());
  progress.recent_unusable_times = load(stored.recent_unusable_times());
  progress.recent_ambiguous_times = load(stored.recent_ambiguous_times());
  return progress;
}

}  // namespace

void write_manifest(const Manifest& manifest, BundleWriter& bundle) {
  proto::State state;
  store(manifest.progress, state);
  for (const StoredTable& table : manifest.tables) store(table, *state.add_tables());
  state.set_keys_added(manifest.keys_added);
  state.set_id(manifest.id);
  state.set_follows(manifest.follows);
  state.set_run(manifest.mark.run);
  state.set_number(manifest.mark.number);
  state.set_time_ms(manifest.mark.time_ms);
  write_shard_state(manifest, 0, bundle);
  for (const auto& tensor : manifest.tensors) {
    state.add_model_tensors(tensor.first);
    const auto shape = manifest.shapes.find(tensor.first);
    std::visit(
        [&](const auto& values) {
          if (shape == manifest.shapes.end()) return add_vector(bundle, tensor.first, values);
          bundle.add(tensor.first, std::span(values), shape->second);
        },
        tensor.second);
  }
  add_scalar(bundle, kVersionTensor, kFormatVersion);
  add_scalar(bundle, kStepTensor, manifest.batches);
  add_vector(bundle, kConfigTensor, manifest.config);
  add_vector(bundle, kStateTensor, state.SerializeAsString());
}

void write_shard_state(const Manifest& manifest, std::size_t shard, BundleWriter& bundle) {
  for (const auto& [table, state] : manifest.filters) {
    add_vector(bundle, name_in(kFilterFolder, table, shard), state);
  }
  for (const auto& [table, keys] : manifest.removals) {
    add_vector(bundle, name_in(kRemovalsFolder, table, shard), keys);
  }
}

std::vector<std::uint32_t> read_filter(const BundleReader& bundle, const StoredTable& table,
                                       std::size_t shard) {
  return read_if_present<std::uint32_t>(bundle, name_in(kFilterFolder, table.name(), shard));
}

bool has_manifest(const BundleReader& bundle) { return bundle.contains(kVersionTensor); }

Manifest read_manifest(const BundleReader& bundle) {
  if (!has_manifest(bundle)) throw Error("it was not written by Freshet");
  if (const std::int64_t version = read_scalar(bundle, kVersionTensor); version != kFormatVersion) {
    throw Error(fmt::format("it has format version {}, and this Freshet reads version {}", version,
                            kFormatVersion));
  }
  const auto bytes = bundle.read<char>(kStateTensor);
  proto::State state;
  if (!state.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail_tensor(kStateTensor);

  Manifest manifest;
  const auto config = bundle.read<char>(kConfigTensor);
  manifest.config.assign(config.begin(), config.end());
  manifest.batches = read_scalar(bundle, kStepTensor);
  manifest.progress = load(state);
  for (const auto& table : state.tables()) manifest.tables.push_back(load(table));
  manifest.keys_added = state.keys_added();
  manifest.id = state.id();
  manifest.follows = state.follows();
  manifest.mark = {state.run(), state.number(), state.time_ms()};
  read_shard_states(bundle, manifest);
  for (const std::string& name : state.model_tensors()) {
    manifest.tensors[name] = read_values(bundle, name);
  }
  return manifest;
}

}  // namespace freshet
