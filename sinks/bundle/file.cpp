#include "sinks/bundle/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "freshet/error.h"

namespace freshet {

namespace fs = std::filesystem;

void throw_file_error(std::string_view action, const fs::path& path, std::error_code cause) {
  throw Error(fmt::format("cannot {} {}: {}", action, path.string(), cause.message()));
}

File::File(fs::path path, int flags, std::string_view action)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail(action);
}

File File::open_for_reading(fs::path path) { return {std::move(path), O_RDONLY, "open"}; }

File File::create(fs::path path) {
  return {std::move(path), O_WRONLY | O_CREAT | O_TRUNC, "create"};
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::fail(std::string_view action) const {
  throw_file_error(action, path_, {errno, std::generic_category()});
}

std::uint64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail("examine");
  return status.st_size;
}

void File::read_at(std::uint64_t offset, std::span<char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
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
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("write");
    bytes.remove_prefix(count);
  }
}

void File::sync() {
  if (::fsync(descriptor_) != 0) fail("sync");
}

bool File::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock");
  return false;
}

PendingFile::PendingFile(fs::path path)
    : path_(std::move(path)), file_(File::create(fs::path(path_) += kTemporarySuffix)) {}

PendingFile::~PendingFile() {
  if (!committed_) ::unlink(file_.path().c_str());
}

void PendingFile::commit() {
  file_.sync();
  std::error_code error;
  fs::rename(file_.path(), path_, error);
  if (error) throw_file_error("create", path_, error);
  committed_ = true;
}

void sync_parent_directory(const fs::path& path) {
  File::open_for_reading(path.has_parent_path() ? path.parent_path() : ".").sync();
}

}  // namespace freshet
