#include "sinks/checkpoint/warm_start.h"

#include <fmt/format.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "engine/config/load_settings.h"
#include "engine/support/numbers.h"
#include "freshet/error.h"
#include "sinks/bundle/model_dir.h"
#include "sinks/checkpoint/import_variables.h"

namespace freshet {
namespace {

template <class Read>
auto naming(const std::filesystem::path& path, Read read) {
  const auto message = [&](const std::exception& error) {
    return fmt::format("cannot start from fine_tune_checkpoint {}: {}", path.string(),
                       error.what());
  };
  try {
    return read();
  } catch (const ConfigError& error) {
    throw ConfigError(message(error));
  } catch (const std::exception& error) {
    throw Error(message(error));
  }
}

std::filesystem::path latest_prefix(const std::filesystem::path& dir) {
  const auto prefix = latest_checkpoint(dir);
  if (!prefix) throw Error("the directory holds no checkpoint");
  return *prefix;
}

void check_kinds(const ModelSettings& model, const std::optional<Settings>& saved) {
  // A lane's weights apply to scaled values, and are of no use without the other lanes' shares.
  const bool from_lanes = saved && saved->model.kind == ModelKind::kSelfTuningFtrl;
  if (from_lanes != (model.kind == ModelKind::kSelfTuningFtrl)) {
    throw ConfigError(from_lanes ? "its FTRL tunes itself, which suits only a Linear model without "
                                   "an optimizer_config; pin its rate first"
                                 : "the FTRL that tunes itself starts only from its own "
                                   "checkpoints; give an optimizer_config");
  }
  if (model.kind == ModelKind::kSdca && model.sdca.forgets) {
    throw ConfigError("under on_expiry: FORGET, SDCA keeps no weight from outside its window");
  }
}

}  // namespace

WarmStart::WarmStart(const std::filesystem::path& path)
    : is_directory_(naming(path, [&] { return std::filesystem::is_directory(path); })),
      prefix_(is_directory_ ? naming(path, [&] { return latest_prefix(path); }) : path),
      bundle_(naming(path, [&] { return BundleReader(prefix_); })) {
  if (!has_manifest(bundle_)) return;
  if (is_directory_) prefix_ = naming(path, [&] { return with_deltas(prefix_).back(); });
  checkpoint_ = naming(path, [&] { return Checkpoint::open(prefix_); });
}

void WarmStart::fill(const Settings& settings, Model& model, const Logger& log) const {
  naming(prefix_, [&] {
    std::optional<Settings> saved;
    if (checkpoint_) saved = load_settings(checkpoint_->config().layers());
    check_kinds(settings.model, saved);

    const BundleReader& newest = checkpoint_ ? checkpoint_->bundle() : bundle_;
    const Checkpoint* chain = checkpoint_ && checkpoint_->deltas() > 0 ? &*checkpoint_ : nullptr;
    ImportReport report;
    import_tables(newest, chain, saved ? &*saved : nullptr, settings, model, report);
    Tensors tensors = model.save();
    import_tensors(newest, settings, model.shapes(), tensors, report);
    report.publish(newest, model.tables().total_counts().admitted, log);
    model.restore(tensors);
  });
}

std::map<std::int32_t, std::int64_t> WarmStart::easyrec_offsets() const {
  return naming(prefix_, [&] {
    const std::string path = prefix_.string() + ".offset";
    std::map<std::int32_t, std::int64_t> offsets;
    if (!std::filesystem::exists(path)) return offsets;
    const auto require = [&](bool condition) {
      if (!condition) throw Error(path + " does not map partitions to offsets");
    };
    const auto json =
        nlohmann::json::parse(File::open_for_reading(path).read_all(), nullptr, false);
    require(json.is_object());
    for (const auto& [name, last_read] : json.items()) {
      const std::int64_t partition = parse_integer(name).value_or(-1);
      require(partition >= 0 && std::in_range<std::int32_t>(partition) &&
              last_read.is_number_unsigned() &&
              last_read.get<std::uint64_t>() < std::numeric_limits<std::int64_t>::max());
      offsets[static_cast<std::int32_t>(partition)] = last_read.get<std::int64_t>() + 1;
    }
    return offsets;
  });
}

}  // namespace freshet
