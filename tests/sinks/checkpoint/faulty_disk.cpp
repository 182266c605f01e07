#include "tests/sinks/checkpoint/faulty_disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "sinks/bundle/system_calls.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kMode = 0666;
constexpr const char* kDirectory = ".";

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
std::atomic<FaultyDisk*> current_disk = nullptr;

}  // namespace

FaultyDisk::FaultyDisk(fs::path dir) : dir_(std::move(dir)) { current_disk = this; }
FaultyDisk::~FaultyDisk() { current_disk = nullptr; }

void FaultyDisk::fail_operation(std::size_t number) {
  const std::scoped_lock lock(mutex_);
  operations_until_fault_ = number;
}

std::string FaultyDisk::failed_operation() const {
  const std::scoped_lock lock(mutex_);
  return failed_operation_;
}

void FaultyDisk::record_cuts(std::uint64_t seed) {
  const std::scoped_lock lock(mutex_);
  random_.emplace(seed);
}

void FaultyDisk::promise(std::int64_t position) {
  const std::scoped_lock lock(mutex_);
  promised_ = position;
  note_cuts();
}

std::map<FaultyDisk::Image, std::int64_t> FaultyDisk::cuts() const {
  const std::scoped_lock lock(mutex_);
  return cuts_;
}

int FaultyDisk::open(const fs::path& path, int flags) {
  const std::scoped_lock lock(mutex_);
  const bool is_directory = path == dir_;
  const bool creates = path.parent_path() == dir_ && (flags & O_CREAT) != 0;
  const std::string name = is_directory ? kDirectory : path.filename().string();
  if ((is_directory || creates) && !admits("open " + name, creates ? ENOSPC : EIO)) return -1;
  const int descriptor = ::open(path.c_str(), flags, kMode);
  if (descriptor < 0) return descriptor;
  descriptors_.erase(descriptor);
  if (is_directory || creates) descriptors_[descriptor] = name;
  if (creates) change_name({"", name, std::make_shared<Content>()});
  return descriptor;
}

ssize_t FaultyDisk::write(int descriptor, std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (const auto name = name_of(descriptor)) {
    if (!admits("write " + *name, ENOSPC)) return -1;
    Content& content = *names_.at(*name);
    content.last_write_was_short = !content.last_write_was_short && bytes.size() > 1;
    if (content.last_write_was_short) bytes = bytes.substr(0, bytes.size() / 2);
    content.bytes += bytes;
  }
  return ::write(descriptor, bytes.data(), bytes.size());
}

// The real disk need not wait: what counts as durable is decided here.
int FaultyDisk::fsync(int descriptor) {
  const std::scoped_lock lock(mutex_);
  const auto name = name_of(descriptor);
  if (!name) return 0;
  if (!admits("fsync " + *name, EIO)) return -1;
  if (name == kDirectory) {
    synced_names_ = names_;
    unsynced_changes_.clear();
  } else {
    Content& content = *names_.at(*name);
    content.synced = content.bytes.size();
  }
  return 0;
}

int FaultyDisk::rename(const fs::path& from, const fs::path& to) {
  const std::scoped_lock lock(mutex_);
  if (from.parent_path() == dir_) {
    if (!admits("rename " + from.filename().string(), ENOSPC)) return -1;
    change_name({from.filename(), to.filename(), names_.at(from.filename())});
  }
  return std::rename(from.c_str(), to.c_str());
}

int FaultyDisk::unlink(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  if (path.parent_path() == dir_) {
    if (!admits("unlink " + path.filename().string(), EIO)) return -1;
    change_name({path.filename(), "", nullptr});
  }
  return ::unlink(path.c_str());
}

void FaultyDisk::NameChange::apply(Names& names) const {
  names.erase(from);
  if (!to.empty()) names[to] = content;
}

bool FaultyDisk::admits(const std::string& operation, int error) {
  note_cuts();
  if (!operations_until_fault_ || (*operations_until_fault_)-- > 0) return true;
  operations_until_fault_.reset();
  failed_operation_ = operation;
  errno = error;
  return false;
}

void FaultyDisk::change_name(const NameChange& change) {
  change.apply(names_);
  unsynced_changes_.push_back(change);
}

// Of the unsynced changes of name, a cut keeps none, all, the last alone, or some at random. The
// random one also keeps some of the unsynced bytes.
void FaultyDisk::note_cuts() {
  if (!random_) return;
  enum Keep { kNone, kAll, kLast, kSome };
  for (const Keep keep : {kNone, kAll, kLast, kSome}) {
    Names names = synced_names_;
    for (const NameChange& change : unsynced_changes_) {
      if (keep == kAll || (keep == kLast && &change == &unsynced_changes_.back()) ||
          (keep == kSome && (*random_)() % 2 == 0)) {
        change.apply(names);
      }
    }
    Image image;
    for (const auto& [name, content] : names) {
      const std::size_t unsynced = content->bytes.size() - content->synced;
      const std::size_t kept = keep == kSome ? (*random_)() % (unsynced + 1) : 0;
      image[name] = content->bytes.substr(0, content->synced + kept);
    }
    cuts_[image] = promised_;
  }
}

std::optional<std::string> FaultyDisk::name_of(int descriptor) const {
  const auto found = descriptors_.find(descriptor);
  return found == descriptors_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace freshet::testing

namespace freshet::system_calls {

using testing::current_disk;
using testing::FaultyDisk;

int open(const char* path, int flags) {
  FaultyDisk* disk = current_disk;
  return disk != nullptr ? disk->open(path, flags) : ::open(path, flags, testing::kMode);
}

ssize_t write(int descriptor, std::string_view bytes) {
  FaultyDisk* disk = current_disk;
  return disk != nullptr ? disk->write(descriptor, bytes)
                         : ::write(descriptor, bytes.data(), bytes.size());
}

int fsync(int descriptor) {
  FaultyDisk* disk = current_disk;
  return disk != nullptr ? disk->fsync(descriptor) : ::fsync(descriptor);
}

int rename(const char* from, const char* to) {
  FaultyDisk* disk = current_disk;
  return disk != nullptr ? disk->rename(from, to) : std::rename(from, to);
}

int unlink(const char* path) {
  FaultyDisk* disk = current_disk;
  return disk != nullptr ? disk->unlink(path) : ::unlink(path);
}

}  // namespace freshet::system_calls
