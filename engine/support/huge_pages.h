#pragma once

// The heap, with large blocks on huge pages where the system has them. For memory that is read at
// random or in long strides, where finding an ordinary page costs as much as the read.

#include <sys/mman.h>

#include <memory_resource>
#include <vector>

#include "engine/support/prefetch.h"

namespace freshet {

// Every block begins on a cache line.
template <class T>
class HugePageAllocator {
 public:
  using value_type = T;

  HugePageAllocator() = default;
  template <class Other>
  explicit HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    const std::size_t unit = unit_for(count);
    const std::size_t bytes = (count * sizeof(T) + unit - 1) / unit * unit;
    void* block = ::operator new(bytes, std::align_val_t{unit});
    if (unit == kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
    return static_cast<T*>(block);
  }
  void deallocate(T* block, std::size_t count) {
    ::operator delete(block, std::align_val_t{unit_for(count)});
  }

  bool operator==(const HugePageAllocator&) const = default;

 private:
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;

  static std::size_t unit_for(std::size_t count) {
    return count * sizeof(T) >= kHugePage / 2 ? kHugePage : kCacheLine;
  }
};

template <class T>
using HugeVector = std::vector<T, HugePageAllocator<T>>;

// For a pool to draw on. Nothing in the pool may need more than a cache line's alignment.
class HugePageHeap final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    return bytes_.allocate(bytes);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    bytes_.deallocate(static_cast<std::byte*>(block), bytes);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  HugePageAllocator<std::byte> bytes_;
};

}  // namespace freshet
