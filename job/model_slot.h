#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "job/live_model.h"

namespace freshet {

// The model that predictors read. A follower puts another in its place when it reloads. It is null
// until there is one.
class ModelSlot {
 public:
  explicit ModelSlot(std::shared_ptr<const LiveModel> live,
                     const char* why_null = "there is no model yet")
      : live_(std::move(live)), why_null_(why_null) {}

  [[nodiscard]] const char* why_null() const { return why_null_; }
  [[nodiscard]] std::shared_ptr<const LiveModel> get() const {
    const std::scoped_lock lock(mutex_);
    return live_;
  }
  // Changes whenever get() does.
  [[nodiscard]] std::uint64_t version() const { return version_; }

  void replace(std::shared_ptr<const LiveModel> live) {
    const std::scoped_lock lock(mutex_);
    live_.swap(live);
    ++version_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const LiveModel> live_;
  const char* why_null_;
  std::atomic<std::uint64_t> version_ = 0;
};

// A predictor that moves on to the slot's new model at its next call.
class Predictor;
Predictor make_predictor(std::shared_ptr<const ModelSlot> slot);

}  // namespace freshet
