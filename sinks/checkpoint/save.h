#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "sinks/checkpoint/checkpoint_sink.h"
#include "sinks/checkpoint/ev_writer.h"

namespace freshet {

// One rank's part of a checkpoint on its way to disk. After a failure it ignores what follows.
// Destruction removes its file, unless the first rank has committed that.
class Save {
 public:
  // Only the first rank has a `dir`. Without a prefix, it takes the next one of that.
  Save(ModelDir* dir, Shard shard, Manifest manifest, std::filesystem::path prefix);

  void add(const SnapshotPiece& piece);

  // For the ranks but the first. Makes the shard durable, and returns a report for commit().
  std::string seal();
  // For the first rank, with the reports of the others in their order. Makes the checkpoint count.
  void commit(std::span<const std::string> reports, std::size_t keep_max);

  [[nodiscard]] const SaveResult& result() const { return result_; }

 private:
  [[nodiscard]] bool is_full() const { return manifest_.follows == 0; }
  template <class Work>
  void attempt(Work work);
  void fail(std::string failure);
  void take_report(std::string_view bytes);

  ModelDir* dir_;
  Shard shard_;
  Manifest manifest_;
  std::optional<BundleWriter> bundle_;
  std::optional<EvWriter> rows_;
  SaveResult result_;
};

}  // namespace freshet
