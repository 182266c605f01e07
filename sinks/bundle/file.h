#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "engine/support/descriptor.h"

namespace freshet {

// Throws Error("cannot <action> <path>: <cause>").
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path,
                                   std::error_code cause);

// An open, close-on-exec descriptor. Every failure is an Error that names the path and the cause.
class File {
 public:
  // Throws DamageError if it is absent.
  static File open_for_reading(std::filesystem::path path);
  // Creates the file, or empties it.
  static File create(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const;

  // Fills all of `bytes`. Safe from many threads.
  void read_at(std::uint64_t offset, std::span<char> bytes) const;
  [[nodiscard]] std::string read_all() const;

  void append(std::string_view bytes);
  void sync();
  // Asks the system to drop what is synced from its page cache.
  void uncache();

  // Takes an exclusive lock that lasts until the file is closed. False if another File has it,
  // in this process or any other.
  [[nodiscard]] bool try_lock();

 private:
  File(std::filesystem::path path, int flags, std::string_view action);
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path path_;
  Descriptor descriptor_;
};

inline constexpr std::string_view kTemporarySuffix = ".tmp";

// A file that is written under a temporary name and appears under its own only when complete.
// Destruction without commit() removes it.
class PendingFile {
 public:
  explicit PendingFile(std::filesystem::path path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  File& file() { return file_; }

  // Syncs and renames the file. The new name is durable after sync_parent_directory().
  void commit();

 private:
  std::filesystem::path path_;
  File file_;
  bool committed_ = false;
};

bool is_present(const std::filesystem::path& path);
void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);
// Does nothing if it is absent.
void remove_file(const std::filesystem::path& path);
void sync_parent_directory(const std::filesystem::path& path);

}  // namespace freshet
