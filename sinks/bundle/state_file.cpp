#include "sinks/bundle/state_file.h"

#include <fmt/core.h>
#include <google/protobuf/io/tokenizer.h>

#include <sstream>

#include "sinks/bundle/damage_error.h"
#include "sinks/bundle/file.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLatestField = "model_checkpoint_path:";
constexpr std::string_view kAllField = "all_model_checkpoint_paths:";

}  // namespace

fs::path StateFile::path_in(const fs::path& dir) { return dir / "checkpoint"; }

// It is protobuf text with one field on a line.
std::optional<StateFile> StateFile::read(const fs::path& dir) {
  const fs::path path = path_in(dir);
  if (!is_present(path)) return std::nullopt;
  StateFile state;
  std::istringstream lines(File::open_for_reading(path).read_all());
  for (std::string line; std::getline(lines >> std::ws, line);) {
    const std::size_t open = line.find_first_of("\"'");
    if (open == std::string::npos) continue;
    const std::size_t close = line.rfind(line[open]);
    if (close <= open + 1) continue;
    std::string name;
    google::protobuf::io::Tokenizer::ParseString(line.substr(open, close - open + 1), &name);
    if (line.starts_with(kAllField)) state.all.push_back(name);
    if (line.starts_with(kLatestField) && state.latest.empty()) state.latest = name;
  }
  if (state.latest.empty()) throw DamageError(path.string() + " names no checkpoint");
  return state;
}

void StateFile::write(const fs::path& dir) const {
  std::string text = fmt::format("{} \"{}\"\n", kLatestField, latest);
  for (const std::string& name : all) text += fmt::format("{} \"{}\"\n", kAllField, name);
  PendingFile pending(path_in(dir));
  pending.file().append(text);
  pending.commit();
  sync_parent_directory(path_in(dir));
}

}  // namespace freshet
