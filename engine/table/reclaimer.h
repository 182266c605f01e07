#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <utility>

namespace freshet {

// Tells one writer when no reader can still see what it has unlinked. Readers never wait, and a
// slow one only delays the reuse of memory.
class Reclaimer {
  struct alignas(64) Slot {
    std::atomic<std::uint64_t> epoch{kIdle};
  };

 public:
  // One reading thread's membership. Hold it locked, with std::scoped_lock, while reading.
  class Reader {
   public:
    explicit Reader(Reclaimer& reclaimer);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

    void lock() { slot_->epoch.exchange(reclaimer_.epoch_.load()); }
    void unlock() { slot_->epoch.store(kIdle, std::memory_order_release); }

   private:
    Reclaimer& reclaimer_;
    std::list<Slot>::iterator slot_;
  };

  [[nodiscard]] std::uint64_t epoch() const { return epoch_.load(std::memory_order_relaxed); }

  // Starts a new epoch. What was unlinked before the returned one is out of every reader's reach.
  std::uint64_t advance();

 private:
  static constexpr std::uint64_t kIdle = ~std::uint64_t{0};

  std::atomic<std::uint64_t> epoch_{0};
  std::mutex mutex_;  // Guards the list, not its slots.
  std::list<Slot> slots_;
};

// Unlinked things that wait for their readers.
template <class T>
class RetiredQueue {
 public:
  void push(std::uint64_t epoch, T item) { items_.emplace_back(epoch, std::move(item)); }

  template <class Release>
  void release_before(std::uint64_t epoch, Release release) {
    for (; !items_.empty() && items_.front().first < epoch; items_.pop_front()) {
      release(items_.front().second);
    }
  }

 private:
  std::deque<std::pair<std::uint64_t, T>> items_;
};

}  // namespace freshet
