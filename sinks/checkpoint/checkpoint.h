#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/config/load_settings.h"
#include "engine/model/conversion.h"
#include "sinks/checkpoint/ev_reader.h"
#include "sinks/checkpoint/manifest.h"

namespace freshet {

// A checkpoint that is open for reading. Every failure is an Error that names it.
class Checkpoint {
 public:
  // Nothing if the directory has no checkpoint.
  static std::optional<Checkpoint> open_latest(const std::filesystem::path& dir);
  // The same, where having none is a failure.
  static Checkpoint require_latest(const std::filesystem::path& dir);

  [[nodiscard]] const std::filesystem::path& prefix() const { return prefix_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  // The config that it was trained with.
  [[nodiscard]] Config config() const;

  [[nodiscard]] KeyCounts count_keys(const StoredTable& table) const;
  [[nodiscard]] EvPart read_part(const StoredTable& table, std::size_t part) const;

  // Fills a new model, which has at least this checkpoint's tables. A model of another kind needs a
  // conversion, whose ConfigError passes through.
  void restore(const Settings& settings, Model& model,
               const std::optional<Conversion>& conversion = {}) const;

 private:
  explicit Checkpoint(const std::filesystem::path& prefix);

  std::filesystem::path prefix_;
  BundleReader bundle_;
  Manifest manifest_;
};

}  // namespace freshet
