#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace freshet::testing {

// Stands between the library and one directory, which exists and is empty, by defining the
// functions of sinks/bundle/system_calls.h. It can fail an operation, and it knows what a power cut
// would leave. There is at most one at a time, and it must outlive the job that writes there.
class FaultyDisk {
 public:
  using Image = std::map<std::string, std::string>;  // The content of each file.

  explicit FaultyDisk(std::filesystem::path dir);
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // Operations count from this call. Every write is a short one and then the rest, so it is two.
  void fail_operation(std::size_t number);
  // Such as "rename checkpoint". Empty if none has failed.
  [[nodiscard]] std::string failed_operation() const;

  // From now on, notes what a power cut before each operation could leave.
  void record_cuts(std::uint64_t seed);
  // The job has said that this position is durable.
  void promise(std::int64_t position);
  // Each with the highest position that had been promised when the disk could be so.
  [[nodiscard]] std::map<Image, std::int64_t> cuts() const;

  // As in system_calls.h.
  int open(const std::filesystem::path& path, int flags);
  ssize_t write(int descriptor, std::string_view bytes);
  int fsync(int descriptor);
  int rename(const std::filesystem::path& from, const std::filesystem::path& to);
  int unlink(const std::filesystem::path& path);

 private:
  struct Content {
    std::string bytes;
    std::size_t synced = 0;
    bool last_write_was_short = false;
  };
  using Names = std::map<std::string, std::shared_ptr<Content>>;
  // Either name may be empty.
  struct NameChange {
    std::string from;
    std::string to;
    std::shared_ptr<Content> content;

    void apply(Names& names) const;
  };

  // Returns whether the operation goes ahead. If not, errno is set.
  bool admits(const std::string& operation, int error);
  void change_name(const NameChange& change);
  void note_cuts();
  // The name that it was opened under. Nothing if it is not in the directory.
  [[nodiscard]] std::optional<std::string> name_of(int descriptor) const;

  std::filesystem::path dir_;
  mutable std::mutex mutex_;
  Names names_;
  Names synced_names_;
  std::vector<NameChange> unsynced_changes_;
  std::map<int, std::string> descriptors_;

  std::optional<std::size_t> operations_until_fault_;
  std::string failed_operation_;
  std::optional<std::mt19937_64> random_;
  std::int64_t promised_ = 0;
  std::map<Image, std::int64_t> cuts_;
};

}  // namespace freshet::testing
