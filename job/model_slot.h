#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "job/live_model.h"

namespace freshet {

class Predictor;
class RequestScorer;

// The cause of each rejection by a predictor without a model begins with this.
inline constexpr std::string_view kNoModel = "there is no model";

// The model that predictors read. A follower puts another in its place when it reloads.
class ModelSlot {
 public:
  // What one predictor has made for the model. It holds the mutex during a call.
  struct Seat {
    std::mutex mutex;
    std::shared_ptr<RequestScorer> scorer;
  };
  using Seats = std::list<Seat>;

  // `live` may be null, and `why_null` then goes on from kNoModel.
  explicit ModelSlot(std::shared_ptr<const LiveModel> live, std::string_view why_null = " yet")
      : live_(std::move(live)), why_null_(std::string(kNoModel).append(why_null)) {}

  [[nodiscard]] const std::string& why_null() const { return why_null_; }
  [[nodiscard]] std::shared_ptr<const LiveModel> get() const {
    const std::scoped_lock lock(mutex_);
    return live_;
  }

  [[nodiscard]] Seats::iterator take_seat() const {
    const std::scoped_lock lock(seats_mutex_);
    return seats_.emplace(seats_.end());
  }
  void leave(Seats::iterator seat) const {
    Seats left;
    const std::scoped_lock lock(seats_mutex_);
    left.splice(left.end(), seats_, seat);
  }

  // Empties every seat, so the old model is freed here, and not kept by a predictor that is idle.
  void replace(std::shared_ptr<const LiveModel> live) {
    {
      const std::scoped_lock lock(mutex_);
      live_.swap(live);
    }
    const std::scoped_lock lock(seats_mutex_);
    for (Seat& seat : seats_) {
      std::shared_ptr<RequestScorer> old;
      const std::scoped_lock between_calls(seat.mutex);
      old.swap(seat.scorer);
    }
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const LiveModel> live_;
  std::string why_null_;
  mutable std::mutex seats_mutex_;
  mutable Seats seats_;
};

Predictor make_predictor(std::shared_ptr<const ModelSlot> slot);

}  // namespace freshet
