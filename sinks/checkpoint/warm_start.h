#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "sinks/checkpoint/checkpoint.h"

namespace freshet {

// A bundle that a new model starts from: Freshet's, DeepRec's or EasyRec's. Every failure is an
// Error that names it.
class WarmStart {
 public:
  // `path` is a bundle's prefix, or a directory for its latest bundle with all deltas.
  explicit WarmStart(const std::filesystem::path& path);

  // Gives a new model each variable whose name, shape and keys match, with its optimizer state if
  // that is whole, and logs what it took. Throws if that is nothing, or a value is unsound.
  void fill(const Settings& settings, Model& model, const Logger& log) const;

  [[nodiscard]] const std::filesystem::path& prefix() const { return prefix_; }
  // Only a directory brings its place in the stream along.
  [[nodiscard]] bool is_directory() const { return is_directory_; }
  // Null unless Freshet wrote it.
  [[nodiscard]] const Progress* progress() const {
    return checkpoint_ ? &checkpoint_->manifest().progress : nullptr;
  }
  // The next offset of each partition, by the file that EasyRec writes beside a bundle, if any.
  [[nodiscard]] std::map<std::int32_t, std::int64_t> easyrec_offsets() const;

 private:
  bool is_directory_;
  std::filesystem::path prefix_;
  BundleReader bundle_;
  std::optional<Checkpoint> checkpoint_;  // If Freshet wrote it.
};

}  // namespace freshet
