#include "sinks/deltas/delta_body.h"

#include <algorithm>
#include <array>

#include "engine/support/bytes.h"

namespace freshet {
namespace {

// A change is a key, then a word with the table in its low bits, then any values.
constexpr std::uint64_t kRemoved = 1U << 15;
constexpr int kVersionShift = 16;

// The pace at which a trainer sweeps too, and enough for a follower that hears little.
constexpr std::size_t kSweptPerChange = 8;
constexpr std::size_t kLeastSwept = std::size_t{1} << 16;

struct Change {
  std::uint64_t key;
  TableId table;
  std::uint64_t version;
  bool removed;
  std::string_view values;
};

[[noreturn]] void fail_to_fit() { throw Error("a delta does not fit the model"); }

void put_tensor(Spool& body, const TensorValues& tensor) {
  std::visit(
      [&]<class T>(const std::vector<T>& values) {
        put_values(body, static_cast<std::uint32_t>(data_type_of<T>));
        put_list(body, values);
      },
      tensor);
}

TensorValues take_tensor(ByteReader& body) {
  const auto type = static_cast<DataType>(body.take<std::uint32_t>());
  if (type == DataType::kFloat) return body.take_all<std::vector<float>>();
  if (type == DataType::kDouble) return body.take_all<std::vector<double>>();
  fail_to_fit();
}

Change take_change(const ServedParts& served, ByteReader& body) {
  const auto key = body.take<std::uint64_t>();
  const auto word = body.take<std::uint64_t>();
  Change change{key,
                static_cast<TableId>(word % kRemoved),
                word >> kVersionShift,
                (word & kRemoved) != 0,
                {}};
  if (change.table >= served.places.size()) fail_to_fit();
  if (!change.removed) {
    change.values = body.take_bytes(served.places[change.table].size(), sizeof(float));
  }
  return change;
}

// Returns how many there were.
std::size_t apply_changes(const ServedParts& served, ByteReader body, TableSet& tables) {
  constexpr std::size_t kBlock = 32;  // Their cache misses overlap.
  std::array<Change, kBlock> block{};
  std::vector<float> values;
  std::size_t total = 0;
  while (!body.empty()) {
    std::size_t count = 0;
    for (; count < kBlock && !body.empty(); ++count) {
      block[count] = take_change(served, body);
      tables.prefetch(block[count].table, block[count].key);
    }
    for (const auto& [key, table, version, removed, bytes] : std::span(block).first(count)) {
      if (removed) {
        tables.erase(table, key);
        continue;
      }
      values.resize(served.places[table].size());
      std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
      tables.assign(table, key, version, served.places[table], values.data());
    }
    total += count;
  }
  return total;
}

}  // namespace

ServedParts::ServedParts(const Settings& settings, const Model& model)
    : tensors(model.served_tensors()) {
  for (const TableSettings& table : settings.tables) places.push_back(model.served_places(table));
}

void write_delta_start(const ServedParts& served, const Manifest& manifest, Spool& body) {
  const Progress& progress = manifest.progress;
  put_values(body, progress.clock.step, progress.examples(), progress.clock.now_ms);
  put_list(body, progress.header);
  put_values(body, std::uint64_t{served.tensors.size()});
  for (const std::string& name : served.tensors) {
    put_list(body, name);
    put_tensor(body, manifest.tensors.at(name));
  }
  // These come first, since a key among them may have come back.
  for (std::uint64_t table = 0; table < manifest.tables.size(); ++table) {
    const auto removed = manifest.removals.find(manifest.tables[table].name());
    if (removed == manifest.removals.end()) continue;
    for (const std::int64_t key : removed->second) put_values(body, key, kRemoved | table);
  }
}

void write_delta_rows(const ServedParts& served, const SnapshotPiece& entries, Spool& body) {
  std::vector<std::uint32_t> words;
  const auto put = [&](std::uint64_t number) {
    words.push_back(static_cast<std::uint32_t>(number));
    words.push_back(static_cast<std::uint32_t>(number >> 32));
  };
  entries.for_each([&](const Entry& entry) {
    const TableId table = stamp::table(entry.stamp);
    if (entry.count == 0) {
      put(entry.key);
      put(kRemoved | table);
    } else if ((entry.stamp & stamp::kChanged) != 0 && !stamp::waiting(entry.stamp)) {
      put(entry.key);
      put(stamp::version(entry.stamp) << kVersionShift | table);
      for (const std::size_t place : served.places[table]) {
        words.push_back(std::bit_cast<std::uint32_t>(entry.inline_row()[place]));
      }
    }
  });
  body.append(bytes_of(words));
}

DeltaProgress apply_delta(const ServedParts& served, std::string_view bytes, Model& model) {
  ByteReader body(bytes, "a delta");
  TableSet& tables = model.tables();
  const auto step = body.take<std::uint64_t>();
  if (step < tables.step() || step > kMaxStep) fail_to_fit();
  DeltaProgress progress;
  progress.examples = body.take<std::uint64_t>();
  progress.stream_time_ms = body.take<std::int64_t>();
  progress.header = body.take_all<std::string>();
  Tensors tensors;
  for (auto count = body.take<std::uint64_t>(); count > 0; --count) {
    const std::string name = body.take_all<std::string>();
    tensors[name] = take_tensor(body);
  }
  for (ByteReader rest = body; !rest.empty();) {
    if (take_change(served, rest).version > step) fail_to_fit();
  }

  model.serve(tensors);
  const std::size_t changes = apply_changes(served, body, tables);
  // Only now, or keys that the delta renews would seem to have expired for a moment.
  tables.advance_to(step);
  tables.sweep(kLeastSwept + changes * kSweptPerChange);
  return progress;
}

}  // namespace freshet
