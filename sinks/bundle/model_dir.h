#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "sinks/bundle/file.h"

namespace freshet {

// The prefix that the directory's `checkpoint` file names. Without that file it is the complete
// bundle with the highest number, so that no job starts empty over a model. Nothing if there is
// neither, or no directory. Takes no lock: a trainer may prune the bundle before it is opened, and
// a second call then names a newer one.
std::optional<std::filesystem::path> latest_checkpoint(const std::filesystem::path& dir);

// The right to write checkpoints in a directory, held for the life of the object.
class ModelDir {
 public:
  // Creates the directory if need be, and removes the temporary files that a crash left. Throws if
  // another ModelDir has it, in this process or any other.
  explicit ModelDir(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // <path>/model.ckpt-N, where N is `batches` unless a number on disk is as high.
  [[nodiscard]] std::filesystem::path next_prefix(std::int64_t batches) const;

  // Makes a finished bundle the latest, atomically and durably. Then deletes all older ones but the
  // newest `keep_max`, this one counted (0 keeps all), and any data file that has lost its index.
  void publish(const std::filesystem::path& prefix, std::size_t keep_max);

 private:
  std::filesystem::path path_;
  File lock_;
};

}  // namespace freshet
