#include "sinks/checkpoint/save.h"

#include <fmt/format.h>

#include <charconv>
#include <map>

#include "engine/team/parcel.h"
#include "freshet/error.h"
#include "sinks/checkpoint/ev_reader.h"

namespace freshet {
namespace {

// Each rank numbers its parts from 0. `parts_before` is by the name of a variable.
std::string renumbered(const std::string& tensor,
                       const std::map<std::string, std::size_t>& parts_before) {
  constexpr std::string_view kPart = "/part_";
  const std::size_t at = tensor.rfind(kPart);
  const auto variable = parts_before.find(tensor.substr(0, at));
  if (variable == parts_before.end()) return tensor;
  std::size_t part = 0;
  const char* rest =
      std::from_chars(&tensor[at + kPart.size()], tensor.data() + tensor.size(), part).ptr;
  return variable->first + ev_part_suffix(variable->second + part) + rest;
}

}  // namespace

template <class Work>
void Save::attempt(Work work) {
  if (!result_.failure.empty()) return;
  try {
    work();
  } catch (const std::exception& error) {
    const std::string who = shard_.ranks > 1 ? fmt::format("rank {} ", shard_.rank) : "";
    fail(fmt::format("{}cannot write a checkpoint: {}", who, error.what()));
  }
}

void Save::fail(std::string failure) {
  result_.failure = std::move(failure);
  rows_.reset();
  bundle_.reset();
}

Save::Save(ModelDir* dir, Shard shard, Manifest manifest, std::filesystem::path prefix)
    : dir_(dir), shard_(shard), manifest_(std::move(manifest)) {
  attempt([&] {
    if (prefix.empty() && dir_ == nullptr) throw Error("rank 0 could not list model_dir");
    if (prefix.empty()) prefix = dir_->next_prefix(manifest_.batches);
    result_.checkpoint = {prefix, manifest_.progress.examples(), manifest_.progress.positions,
                          !is_full()};
    rows_.emplace(bundle_.emplace(prefix, shard_), manifest_.tables);
  });
}

void Save::add(const SnapshotPiece& piece) {
  attempt([&] { rows_->add(piece, /*with_faded=*/!is_full()); });
}

std::string Save::seal() {
  std::string index;
  attempt([&] {
    manifest_.tables = rows_->finish();
    write_shard_state(manifest_, shard_.rank, *bundle_);
    index = encode_index(bundle_->seal());
  });
  ParcelWriter report;
  report.put_all(result_.failure);
  if (result_.failure.empty()) {
    report.put_all(index);
    report.put(bundle_->data_size());
    report.put(manifest_.keys_added);
    for (const StoredTable& table : manifest_.tables) report.put(table.parts);
  }
  return std::string(report.bytes());
}

void Save::take_report(std::string_view bytes) {
  ParcelReader report(bytes);
  if (auto failure = report.take_all<std::string>(); !failure.empty()) {
    return fail(std::move(failure));
  }
  const BundleIndex index = decode_index(report.take_all<std::string>());
  result_.bytes += report.take<std::uint64_t>();
  manifest_.keys_added += report.take<std::uint64_t>();
  std::map<std::string, std::size_t> parts_before;
  for (StoredTable& table : manifest_.tables) {
    for (const ColumnLayout& column : table.layout.columns) parts_before[column.name] = table.parts;
    table.parts += report.take<std::size_t>();
  }
  for (const auto& [name, entry] : index.entries) {
    bundle_->alias(renumbered(name, parts_before), entry);
  }
}

void Save::commit(std::span<const std::string> reports, std::size_t keep_max) {
  attempt([&] { manifest_.tables = rows_->finish(); });
  for (const std::string& report : reports) attempt([&] { take_report(report); });
  attempt([&] {
    write_manifest(manifest_, *bundle_);
    bundle_->finish();
    result_.bytes += bundle_->data_size();
    if (is_full()) dir_->publish(result_.checkpoint.prefix, keep_max);
  });
}

}  // namespace freshet
