#pragma once

#include <cstddef>
#include <future>
#include <memory>

namespace freshet {

// Zeroed memory straight from the system. It costs nothing until it is touched, and lies on huge
// pages where the system has them.
class Pages {
 public:
  explicit Pages(std::size_t bytes);

  [[nodiscard]] std::byte* data() const { return data_; }

  // Gives back the whole huge pages among the first `bytes`, which are not to be used again.
  void release_front(std::size_t bytes);

  // Has another thread fault these bytes in, from the back, unless it is still busy. New pages can
  // cost more than what is written to them.
  void populate_in_background(std::size_t begin, std::size_t end);
  [[nodiscard]] bool populating() const;

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* address) const;
  };

  std::unique_ptr<void, Unmap> mapping_;
  std::byte* data_;
  std::size_t released_ = 0;      // In bytes from the front.
  std::size_t populated_ = 0;     // In huge pages.
  std::future<void> populating_;  // Last, so that it ends before the memory goes.
};

}  // namespace freshet
