#include "sinks/bundle/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "sinks/bundle/damage_error.h"
#include "sinks/bundle/system_calls.h"

namespace freshet {

namespace fs = std::filesystem;

namespace {

std::string describe_failure(std::string_view action, const fs::path& path, std::error_code cause) {
  return fmt::format("cannot {} {}: {}", action, path.string(), cause.message());
}

}  // namespace

void throw_file_error(std::string_view action, const fs::path& path, std::error_code cause) {
  throw Error(describe_failure(action, path, cause));
}

File::File(fs::path path, int flags, std::string_view action)
    : path_(std::move(path)), descriptor_(system_calls::open(path_.c_str(), flags | O_CLOEXEC)) {
  if (descriptor_.is_open()) return;
  if (errno == ENOENT && flags == O_RDONLY) {
    throw DamageError(describe_failure(action, path_, last_system_error()));
  }
  fail(action);
}

File File::open_for_reading(fs::path path) { return {std::move(path), O_RDONLY, "open"}; }

File File::create(fs::path path) {
  return {std::move(path), O_WRONLY | O_CREAT | O_TRUNC, "create"};
}

void File::fail(std::string_view action) const {
  throw_file_error(action, path_, last_system_error());
}

std::uint64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_.get(), &status) != 0) fail("examine");
  return status.st_size;
}

void File::read_at(std::uint64_t offset, std::span<char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pread(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("read");
    if (count == 0) throw Error(fmt::format("cannot read {}: it ends too soon", path_.string()));
    bytes = bytes.subspan(count);
    offset += count;
  }
}

std::string File::read_all() const {
  std::string content(size(), '\0');
  read_at(0, content);
  return content;
}

void File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = system_calls::write(descriptor_.get(), bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("write");
    bytes.remove_prefix(count);
  }
}

void File::sync() {
  if (system_calls::fsync(descriptor_.get()) != 0) fail("sync");
}

void File::uncache() { ::posix_fadvise(descriptor_.get(), 0, 0, POSIX_FADV_DONTNEED); }

bool File::try_lock() {
  if (::flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock");
  return false;
}

PendingFile::PendingFile(fs::path path)
    : path_(std::move(path)), file_(File::create(fs::path(path_) += kTemporarySuffix)) {}

PendingFile::~PendingFile() {
  if (!committed_) system_calls::unlink(file_.path().c_str());
}

void PendingFile::commit() {
  file_.sync();
  rename_file(file_.path(), path_);
  committed_ = true;
}

bool is_present(const fs::path& path) {
  std::error_code error;
  const bool found = fs::exists(path, error);
  if (error) throw_file_error("examine", path, error);
  return found;
}

void rename_file(const fs::path& from, const fs::path& to) {
  if (system_calls::rename(from.c_str(), to.c_str()) != 0)
    throw_file_error("create", to, last_system_error());
}

void remove_file(const fs::path& path) {
  if (system_calls::unlink(path.c_str()) != 0 && errno != ENOENT) {
    throw_file_error("remove", path, last_system_error());
  }
}

void sync_parent_directory(const fs::path& path) {
  File::open_for_reading(path.has_parent_path() ? path.parent_path() : ".").sync();
}

}  // namespace freshet
