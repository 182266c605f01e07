#include "sinks/bundle/model_dir.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "sinks/bundle/bundle_index.h"
#include "sinks/bundle/bundle_names.h"
#include "sinks/bundle/damage_error.h"
#include "sinks/bundle/state_file.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;
using Numbers = std::set<std::int64_t>;

constexpr std::string_view kLockName = ".lock";
constexpr std::string_view kDamagedSuffix = ".damaged";

std::optional<BundleName> name_of(const fs::path& prefix) {
  return BundleName::parse(prefix.filename().string());
}

// The full checkpoints that have an index and every shard.
Numbers complete_bundles(const std::vector<BundleFile>& files) {
  Numbers indexed;
  Numbers complete;
  for (const BundleFile& file : files) {
    if (file.bundle.delta == 0 && file.is_index) indexed.insert(file.bundle.number);
  }
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> shards_found;
  for (const BundleFile& file : files) {
    const std::int64_t number = file.bundle.number;
    if (file.bundle.delta != 0 || file.is_index || !indexed.contains(number)) continue;
    if (++shards_found[{number, file.shards}] == file.shards) complete.insert(number);
  }
  return complete;
}

// Those of `complete` that the state file names. Without one, a restart would take any of them.
Numbers published_bundles(const fs::path& dir, const Numbers& complete) {
  std::optional<StateFile> state;
  try {
    state = StateFile::read(dir);
  } catch (const DamageError&) {  // It is about to be replaced.
  }
  if (!state) return complete;
  state->all.push_back(state->latest);
  Numbers published;
  for (const std::string& prefix : state->all) {
    const auto name = name_of(prefix);
    if (name && complete.contains(name->number)) published.insert(name->number);
  }
  return published;
}

// Syncs the parent of each new directory, or a power cut could take it away with its checkpoints.
void create_directory_durably(const fs::path& dir) {
  fs::path partial;
  for (const fs::path& component : dir) {
    partial /= component;
    if (is_present(partial)) continue;
    std::error_code error;
    fs::create_directory(partial, error);
    if (error) throw_file_error("create", partial, error);
    sync_parent_directory(partial);
  }
}

// The lock file is never removed: a job that had already opened it would lock a different file
// from the next one.
File lock_directory(const fs::path& dir) {
  create_directory_durably(dir);
  File lock = File::create(dir / kLockName);
  if (!lock.try_lock()) throw Error(fmt::format("{} is locked by another job", dir.string()));
  return lock;
}

}  // namespace

std::optional<fs::path> latest_checkpoint(const fs::path& dir) {
  if (const auto state = StateFile::read(dir)) return dir / state->latest;
  const std::vector<fs::path> prefixes = full_checkpoints(dir);
  if (prefixes.empty()) return std::nullopt;
  return prefixes.front();
}

std::vector<fs::path> full_checkpoints(const fs::path& dir) {
  if (!is_present(dir)) return {};
  std::set<std::int64_t, std::greater<>> numbers;
  for (const BundleFile& file : list_bundle_files(dir)) {
    if (file.is_index) numbers.insert(file.bundle.number);
  }
  std::vector<fs::path> prefixes;
  prefixes.reserve(numbers.size());
  for (const std::int64_t number : numbers) prefixes.push_back(dir / BundleName{number}.text());
  return prefixes;
}

std::vector<fs::path> with_deltas(const fs::path& base) {
  const auto name = name_of(base);
  const fs::path dir = base.has_parent_path() ? base.parent_path() : ".";
  if (!name || !is_present(dir)) return {base};
  std::set<BundleName> bundles{*name};
  for (const BundleFile& file : list_bundle_files(dir)) {
    if (file.bundle.number == name->number) bundles.insert(file.bundle);
  }
  const auto prefix_of = [&](const BundleName& bundle) {
    return fs::path(base).replace_filename(bundle.text());
  };
  // A writer renames the data before the index.
  if (const BundleName last = *bundles.rbegin();
      last != *name && is_present(index_path(prefix_of(last)) += kTemporarySuffix)) {
    bundles.erase(last);
  }
  std::vector<fs::path> prefixes;
  for (BundleName next{name->number}; next <= *bundles.rbegin(); ++next.delta) {
    prefixes.push_back(prefix_of(next));
    if (!bundles.contains(next)) break;  // Nothing after a gap is of use.
  }
  return prefixes;
}

std::vector<fs::path> with_predecessors(const fs::path& prefix) {
  const auto name = name_of(prefix);
  if (!name || name->delta == 0) return {prefix};
  std::vector<fs::path> prefixes =
      with_deltas(fs::path(prefix).replace_filename(BundleName{name->number}.text()));
  prefixes.erase(std::ranges::find(prefixes, prefix), prefixes.end());
  prefixes.push_back(prefix);
  return prefixes;
}

fs::path delta_prefix(const fs::path& base, std::int64_t delta) {
  return base.parent_path() / BundleName{name_of(base).value().number, delta}.text();
}

ModelDir::ModelDir(fs::path path) : path_(std::move(path)), lock_(lock_directory(path_)) {
  remove_file(StateFile::path_in(path_) += kTemporarySuffix);
  for (const BundleFile& file : list_bundle_files(path_, kTemporarySuffix)) {
    remove_file((path_ / file.name) += kTemporarySuffix);
  }
  // A job that was killed may have left a checkpoint that is visible and not yet durable.
  sync_parent_directory(lock_.path());
}

fs::path ModelDir::next_prefix(std::int64_t batches) const {
  std::int64_t number = batches;
  for (const std::string_view suffix : {std::string_view(), kDamagedSuffix}) {
    for (const BundleFile& file : list_bundle_files(path_, suffix)) {
      number = std::max(number, file.bundle.number + 1);
    }
  }
  return path_ / BundleName{number}.text();
}

void ModelDir::publish(const fs::path& prefix, std::size_t keep_max) {
  std::vector<BundleFile> files = list_bundle_files(path_);
  const BundleName latest = name_of(prefix).value_or(BundleName{-1});
  // A higher number may be a bundle that is being written.
  std::erase_if(files, [&](const BundleFile& file) { return file.bundle.number > latest.number; });
  const Numbers complete = complete_bundles(files);
  if (latest.delta != 0 || !complete.contains(latest.number)) {
    throw Error(fmt::format("cannot publish {}: it is not a finished checkpoint in {}",
                            prefix.string(), path_.string()));
  }

  Numbers kept = published_bundles(path_, complete);
  const std::int64_t previous = kept.empty() ? latest.number : *kept.rbegin();
  kept.insert(latest.number);
  while (keep_max != 0 && kept.size() > keep_max) kept.erase(kept.begin());
  StateFile state{latest.text(), {}};
  for (const std::int64_t number : kept) state.all.push_back(BundleName{number}.text());
  state.write(path_);

  // Indexes go first, so that a crash leaves none without its data.
  std::ranges::partition(files, &BundleFile::is_index);
  for (const BundleFile& file : files) {
    const std::int64_t number = file.bundle.number;
    const bool too_old = kept.size() == keep_max && number < *kept.begin();
    const bool never_published = number > previous && number < latest.number;
    if (too_old || never_published || !complete.contains(number)) remove_file(path_ / file.name);
  }
}

// After a crash part of the way, the next start finds the rest damaged and does the same.
void ModelDir::set_aside(std::span<const fs::path> damaged, const fs::path& sound) {
  const auto rename = [](const fs::path& path) {
    rename_file(path, fs::path(path) += kDamagedSuffix);
  };
  for (const fs::path& path : damaged) {
    if (path == StateFile::path_in(path_)) rename(path);
    const auto first = name_of(path);
    if (!first || path != path_ / first->text()) continue;
    for (const BundleFile& file : list_bundle_files(path_)) {
      if (file.bundle.number == first->number && file.bundle >= *first) rename(path_ / file.name);
    }
  }
  if (const auto state = StateFile::read(path_); !state || path_ / state->latest != sound) {
    publish(sound, 0);
  }
}

}  // namespace freshet
