#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "freshet/export.h"

namespace freshet {

// What a field holds: text as a CSV cell would have it, a number, or a list of those. It owns
// nothing. A number gives the same result as its shortest text.
class Value {
 public:
  struct List {
    const Value* items;
    std::size_t size;
  };
  using Content = std::variant<std::string_view, std::int64_t, std::uint64_t, float, double, List>;

  // NOLINTBEGIN(google-explicit-constructor): these let a request be written as a braced list.
  Value() = default;
  Value(std::string_view text) : content_(text) {}
  Value(const char* text) : content_(std::string_view(text)) {}
  Value(const std::string& text) : content_(std::string_view(text)) {}
  template <std::signed_integral Integer>
  Value(Integer number) : content_(std::int64_t{number}) {}
  template <std::unsigned_integral Integer>
  Value(Integer number) : content_(std::uint64_t{number}) {}
  Value(float number) : content_(number) {}
  Value(double number) : content_(number) {}
  Value(std::span<const Value> items) : content_(List{items.data(), items.size()}) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const Content& content() const { return content_; }

 private:
  Content content_;
};

// A column of input_fields.
struct Field {
  std::string_view name;
  Value value;
};
using Fields = std::span<const Field>;

// A linear model's margin is the sum of its bias and of a term for each feature.
struct Explanation {
  struct Term {
    std::string feature;
    float margin = 0;
  };

  float prediction = 0;  // NaN for a bad request, and then there is nothing else.
  float bias = 0;
  std::vector<Term> terms;  // The largest in size first.
};

class ModelSlot;

// Predicts from a model, also while a job trains it. It never waits for training and changes
// nothing. Each thread needs its own; a copy is cheap and shares the model, which lives as long as
// any predictor does.
//
// A prediction is a probability, or a value under L2_LOSS. For a bad request it is NaN, and
// rejection() says why.
class FRESHET_API Predictor {
 public:
  // Loads the newest checkpoint in a model directory. Throws Error.
  static Predictor open(const std::string& model_dir);

  Predictor(const Predictor& other);
  Predictor& operator=(const Predictor& other);
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  // The record is in the config's format, and its label may be empty.
  float predict(std::string_view record);
  // Columns that are left out are empty.
  float predict(Fields fields);
  float predict(std::initializer_list<Field> fields) {
    return predict(Fields(fields.begin(), fields.size()));
  }

  // These set one prediction for each request, and throw ConfigError if the sizes differ.
  void predict(std::span<const std::string_view> records, std::span<float> predictions);
  void predict(std::span<const Fields> requests, std::span<float> predictions);
  // Each request is the context with a candidate's fields laid over it. The features that read only
  // the context are worked out once.
  void rank(Fields context, std::span<const Fields> candidates, std::span<float> predictions);

  // Throws ConfigError unless the model is linear.
  Explanation explain(std::string_view record);
  Explanation explain(Fields fields);
  Explanation explain(std::initializer_list<Field> fields) {
    return explain(Fields(fields.begin(), fields.size()));
  }

  // Why that request of the last call gave NaN. Empty if it did not.
  [[nodiscard]] std::string_view rejection(std::size_t request = 0) const;

 private:
  friend Predictor make_predictor(std::shared_ptr<const ModelSlot> slot);
  class Impl;

  explicit Predictor(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
