#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "freshet/export.h"

namespace freshet {

// A declared column, and its text as a CSV cell would have it.
struct Field {
  std::string_view name;
  std::string_view value;
};

// Predicts from a model, also while a job trains it. It never waits for training and changes
// nothing. Each thread needs its own; a copy is cheap and shares the model, which lives as long as
// any predictor does.
class FRESHET_API Predictor {
 public:
  // Loads the newest checkpoint in a model directory. Throws Error.
  static Predictor open(const std::string& model_dir);

  Predictor(const Predictor& other);
  Predictor& operator=(const Predictor& other);
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  // A probability, or a value under L2_LOSS. For a bad record it is NaN, and rejection() says why.
  // The record is in the config's format, and its label may be empty.
  float predict(std::string_view record);
  // Columns that are left out are empty.
  float predict(std::span<const Field> fields);
  float predict(std::initializer_list<Field> fields) {
    return predict(std::span(fields.begin(), fields.size()));
  }

  // Why the last call gave NaN. Empty if it did not.
  [[nodiscard]] std::string_view rejection() const;

 private:
  friend class Job;
  class Impl;

  explicit Predictor(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
