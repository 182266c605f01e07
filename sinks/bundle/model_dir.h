#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "sinks/bundle/file.h"

namespace freshet {

// The prefix that the directory's `checkpoint` file names. Without that file it is the first of
// full_checkpoints(), so that no job starts empty over a model. Nothing if there is neither, or no
// directory. Takes no lock: a trainer may prune the bundle before it is opened, and a second call
// then names a newer one.
std::optional<std::filesystem::path> latest_checkpoint(const std::filesystem::path& dir);

// The prefixes of all that were once finished, whatever has become of them, newest first.
std::vector<std::filesystem::path> full_checkpoints(const std::filesystem::path& dir);

// The prefixes of a full checkpoint and of its deltas, in order, up to the last that has a file and
// is not being written.
std::vector<std::filesystem::path> with_deltas(const std::filesystem::path& base);

// Likewise, up to this prefix, which is that of a delta or of a full checkpoint.
std::vector<std::filesystem::path> with_predecessors(const std::filesystem::path& prefix);

// Deltas count from 1. `base` is one that ModelDir::next_prefix() gave.
std::filesystem::path delta_prefix(const std::filesystem::path& base, std::int64_t delta);

// The right to write checkpoints in a directory, held for the life of the object.
class ModelDir {
 public:
  // Creates the directory if need be, and removes the temporary files that a crash left. Throws if
  // another ModelDir has it, in this process or any other.
  explicit ModelDir(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // <path>/model.ckpt-N, where N is `batches` unless a number on disk is as high.
  [[nodiscard]] std::filesystem::path next_prefix(std::int64_t batches) const;

  // Makes a finished full checkpoint the latest, atomically and durably. Then deletes, with their
  // deltas, those before the newest `keep_max` published ones (0 keeps all), and what failed saves
  // have left.
  void publish(const std::filesystem::path& prefix, std::size_t keep_max);

  // Renames damaged files to end in ".damaged", after which nothing reads or deletes them, and
  // makes the full checkpoint `sound` the latest. Each of `damaged` is the file `checkpoint`, or a
  // bundle's prefix, which takes the later deltas along.
  void set_aside(std::span<const std::filesystem::path> damaged,
                 const std::filesystem::path& sound);

 private:
  std::filesystem::path path_;
  File lock_;
};

}  // namespace freshet
