#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace freshet::kafka {

// Lets one thread sleep until any of many queues has news. A ring is kept until it is heard.
class Doorbell {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    rung_ = true;
    changed_.notify_one();
  }

  // False if the deadline came first.
  bool wait_until(std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    const bool rung = changed_.wait_until(lock, deadline, [this] { return rung_; });
    rung_ = false;
    return rung;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

}  // namespace freshet::kafka
