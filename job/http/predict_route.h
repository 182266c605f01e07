#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "freshet/predictor.h"
#include "job/http/message.h"

namespace freshet::http {

// Answers POST /predict, for one thread. The body is an item or an array of items, and an item is
// an object of fields or a raw record in a string.
class PredictRoute {
 public:
  static constexpr std::size_t kMaxItems = 10'000;

  explicit PredictRoute(Predictor predictor);
  PredictRoute(const PredictRoute&) = delete;
  PredictRoute& operator=(const PredictRoute&) = delete;
  ~PredictRoute();

  // The body is followed by kBodyPadding.
  Response answer(std::string_view body);

 private:
  class Batch;

  Predictor predictor_;
  std::unique_ptr<Batch> batch_;
};

}  // namespace freshet::http
