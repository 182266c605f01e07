#pragma once

#include <cstddef>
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

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* address) const;
  };

  std::unique_ptr<void, Unmap> mapping_;
  std::byte* data_;
  std::size_t released_ = 0;
};

}  // namespace freshet
