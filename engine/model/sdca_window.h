#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "engine/model/model.h"
#include "engine/support/huge_pages.h"
#include "optim/sdca.h"

namespace freshet {

// An example that owns its features. Moving it leaves them where they are.
struct WindowExample : SdcaExample {
  std::pmr::vector<std::uint32_t> storage;
  std::uint64_t step = 0;  // At which it arrived.
  ExampleId id = kNoExampleId;
};

// Recent examples, oldest first, which can also be found by id.
class SdcaWindow {
 public:
  [[nodiscard]] std::size_t size() const { return examples_.size(); }
  WindowExample& operator[](std::size_t i) { return examples_[i]; }
  const WindowExample& operator[](std::size_t i) const { return examples_[i]; }

  // Copies the features. `values` may be empty, if all are 1.
  WindowExample make(std::span<const std::uint32_t> places, std::span<const float> values);
  // Null if there is none.
  WindowExample* find(const ExampleId& id);
  // Its id must be new to the window. It stays where it is until it is popped.
  WindowExample& push(WindowExample example);
  void pop();

  [[nodiscard]] std::vector<SdcaExample*> all();

  void save(Tensors& tensors) const;
  // Returns the places of all examples.
  std::span<const std::uint32_t> restore(const Tensors& tensors);

 private:
  struct IdHash {
    using is_avalanching = void;
    std::size_t operator()(const ExampleId& id) const { return static_cast<std::size_t>(id[0]); }
  };

  HugePageHeap heap_;
  std::pmr::unsynchronized_pool_resource pool_{
      {.max_blocks_per_chunk = 1 << 17, .largest_required_pool_block = 0}, &heap_};
  std::pmr::deque<WindowExample> examples_{&pool_};
  boost::unordered_flat_map<ExampleId, WindowExample*, IdHash> by_id_;
};

}  // namespace freshet
