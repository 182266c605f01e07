#include "sinks/bundle/model_dir.h"

#include <fmt/core.h>
#include <google/protobuf/io/tokenizer.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "freshet/error.h"
#include "sinks/bundle/bundle_index.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStateName = "checkpoint";
constexpr std::string_view kLockName = ".lock";
constexpr std::string_view kStem = "model.ckpt-";
constexpr std::string_view kLatestField = "model_checkpoint_path:";

struct BundleFile {
  std::string name;
  std::int64_t number;
  bool is_index;
};

std::string prefix_name(std::int64_t number) { return fmt::format("{}{}", kStem, number); }

bool is_data_suffix(std::string_view suffix) {
  return std::ranges::equal(
      suffix, std::string_view(".data-#####-of-#####"), [](char actual, char wanted) {
        return wanted == '#' ? actual >= '0' && actual <= '9' : actual == wanted;
      });
}

// Accepts only names that we could have written: anything else in the directory is the user's.
std::optional<BundleFile> parse_name(std::string_view name) {
  if (!name.starts_with(kStem)) return std::nullopt;
  std::int64_t number = -1;
  std::from_chars(name.data() + kStem.size(), name.data() + name.size(), number);
  if (number < 0 || number == std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  const std::string prefix = prefix_name(number);
  if (!name.starts_with(prefix)) return std::nullopt;
  const std::string_view suffix = name.substr(prefix.size());
  const bool is_index = suffix == ".index";
  if (!is_index && !is_data_suffix(suffix)) return std::nullopt;
  return BundleFile{std::string(name), number, is_index};
}

bool is_temporary(std::string_view name) {
  if (!name.ends_with(kTemporarySuffix)) return false;
  name.remove_suffix(kTemporarySuffix.size());
  return name == kStateName || parse_name(name).has_value();
}

bool is_present(const fs::path& path) {
  std::error_code error;
  const bool found = fs::exists(path, error);
  if (error) throw_file_error("examine", path, error);
  return found;
}

void remove_file(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) throw_file_error("remove", path, error);
}

std::vector<std::string> list_names(const fs::path& dir) {
  std::vector<std::string> names;
  try {
    for (const auto& entry : fs::directory_iterator(dir)) names.push_back(entry.path().filename());
  } catch (const fs::filesystem_error& error) {
    throw_file_error("list", dir, error.code());
  }
  return names;
}

std::vector<BundleFile> list_bundle_files(const fs::path& dir) {
  std::vector<BundleFile> files;
  for (const std::string& name : list_names(dir)) {
    if (auto file = parse_name(name)) files.push_back(std::move(*file));
  }
  return files;
}

std::set<std::int64_t> complete_bundles(const std::vector<BundleFile>& files) {
  std::set<std::int64_t> numbers;
  for (const BundleFile& file : files) {
    if (file.is_index) numbers.insert(file.number);
  }
  return numbers;
}

// The state file is protobuf text with one field on a line.
std::string read_latest_name(const fs::path& state_path) {
  std::istringstream lines(File::open_for_reading(state_path).read_all());
  for (std::string line; std::getline(lines >> std::ws, line);) {
    const std::size_t open = line.find_first_of("\"'");
    if (!line.starts_with(kLatestField) || open == std::string::npos) continue;
    const std::size_t close = line.rfind(line[open]);
    if (close <= open + 1) continue;
    std::string name;
    google::protobuf::io::Tokenizer::ParseString(line.substr(open, close - open + 1), &name);
    return name;
  }
  throw Error(fmt::format("{} names no checkpoint; remove it to use the newest in its directory",
                          state_path.string()));
}

void write_state(const fs::path& dir, std::int64_t latest, const std::set<std::int64_t>& kept) {
  std::string text = fmt::format("{} \"{}\"\n", kLatestField, prefix_name(latest));
  for (const std::int64_t number : kept) {
    text += fmt::format("all_model_checkpoint_paths: \"{}\"\n", prefix_name(number));
  }
  PendingFile state(dir / kStateName);
  state.file().append(text);
  state.commit();
  sync_parent_directory(dir / kStateName);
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
  if (is_present(dir / kStateName)) return dir / read_latest_name(dir / kStateName);
  if (!is_present(dir)) return std::nullopt;
  const std::set<std::int64_t> numbers = complete_bundles(list_bundle_files(dir));
  if (numbers.empty()) return std::nullopt;
  return dir / prefix_name(*numbers.rbegin());
}

ModelDir::ModelDir(fs::path path) : path_(std::move(path)), lock_(lock_directory(path_)) {
  for (const std::string& name : list_names(path_)) {
    if (is_temporary(name)) remove_file(path_ / name);
  }
}

fs::path ModelDir::next_prefix(std::int64_t batches) const {
  std::int64_t number = batches;
  for (const BundleFile& file : list_bundle_files(path_)) {
    number = std::max(number, file.number + 1);
  }
  return path_ / prefix_name(number);
}

void ModelDir::publish(const fs::path& prefix, std::size_t keep_max) {
  std::vector<BundleFile> files = list_bundle_files(path_);
  const std::string index_name = index_path(prefix.filename());
  const auto index = std::ranges::find(files, index_name, &BundleFile::name);
  if (index == files.end()) {
    throw Error(fmt::format("cannot publish {}: it is not a finished checkpoint in {}",
                            prefix.string(), path_.string()));
  }
  const std::int64_t latest = index->number;
  // A higher number may be a bundle that is being written.
  std::erase_if(files, [&](const BundleFile& file) { return file.number > latest; });

  std::set<std::int64_t> kept = complete_bundles(files);
  while (keep_max != 0 && kept.size() > keep_max) kept.erase(kept.begin());
  write_state(path_, latest, kept);

  // Indexes go first, so that a crash leaves none without its data.
  std::ranges::partition(files, &BundleFile::is_index);
  for (const BundleFile& file : files) {
    if (!kept.contains(file.number)) remove_file(path_ / file.name);
  }
}

}  // namespace freshet
