#include "engine/table/pages.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include "freshet/error.h"

namespace freshet {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

}  // namespace

Pages::Pages(std::size_t bytes) {
  const bool huge = bytes >= kHugePage;
  std::size_t mapped = huge ? bytes + kHugePage : bytes;
  void* address = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    throw Error(fmt::format("out of memory: cannot add {} bytes to the tables", bytes));
  }
  mapping_ = {address, Unmap{mapped}};
  if (huge) {
    std::align(kHugePage, bytes, address, mapped);
    madvise(address, bytes, MADV_HUGEPAGE);
  }
  data_ = static_cast<std::byte*>(address);
}

void Pages::populate_in_background(std::size_t begin, std::size_t end) {
  constexpr std::size_t kWorthAThread = 2;
  const std::size_t first = std::max(begin / kHugePage, populated_);
  const std::size_t last = end / kHugePage;
  if (last < first + kWorthAThread || populating()) return;
  populated_ = last;
  // Where no thread can be had, the task is never run, and nothing is lost but time.
  populating_ = std::async(std::launch::async | std::launch::deferred, [data = data_, first, last] {
    for (std::size_t page = last; page-- > first;) {
      madvise(data + page * kHugePage, kHugePage, MADV_POPULATE_WRITE);
    }
  });
}

bool Pages::populating() const {
  return populating_.valid() &&
         populating_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
}

void Pages::release_front(std::size_t bytes) {
  const std::size_t end = bytes / kHugePage * kHugePage;
  if (end <= released_) return;
  madvise(data_ + released_, end - released_, MADV_DONTNEED);
  released_ = end;
}

void Pages::Unmap::operator()(void* address) const { munmap(address, bytes); }

}  // namespace freshet
