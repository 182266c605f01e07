#pragma once

#include <sys/mman.h>

#include <memory_resource>

namespace freshet {

// The heap, with large blocks on huge pages where the system has them. For memory that is read at
// random, where finding an ordinary page costs as much as the read.
class HugePageHeap final : public std::pmr::memory_resource {
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;

  static std::align_val_t aligned(std::size_t bytes, std::size_t alignment) {
    return std::align_val_t{bytes >= kHugePage ? kHugePage : alignment};
  }
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* block = ::operator new(bytes, aligned(bytes, alignment));
    if (bytes >= kHugePage) madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    return block;
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    ::operator delete(block, aligned(bytes, alignment));
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

}  // namespace freshet
