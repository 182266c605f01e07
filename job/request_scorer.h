#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "engine/features/example_decoder.h"
#include "engine/features/field_reader.h"
#include "freshet/predictor.h"
#include "job/live_model.h"

namespace freshet {

// One thread's way from a host's requests to one model's predictions. Once it has seen requests of
// their size, good ones cost no allocation.
class RequestScorer {
 public:
  // The predictions of a call, and the causes of those that are NaN, in order.
  struct Answers {
    std::span<float> predictions;
    std::vector<RejectedRecord>& rejected;

    void reject_from(std::size_t first, std::string_view cause) const;
  };

  explicit RequestScorer(std::shared_ptr<const LiveModel> live);

  // Whether the model now reads records by another header.
  [[nodiscard]] bool outdated() const { return live_->header_version() != header_version_; }

  void predict(std::span<const std::string_view> records, const Answers& answers);
  void predict(std::span<const Fields> requests, const Answers& answers);
  void rank(Fields context, std::span<const Fields> candidates, const Answers& answers);
  // Of the one request that was just predicted.
  void explain(Explanation& explanation);

 private:
  // The features that a ranking works out once, and the others.
  struct Split {
    Split(const Settings& settings, const std::vector<bool>& varying_fields);

    ExampleDecoder context;
    ExampleDecoder candidate;
  };

  Split& split_for(std::span<const Fields> candidates);
  template <class Score>
  void in_batches(ExampleDecoder& decoder, std::span<const Fields> requests, std::size_t most,
                  Score score);
  std::span<const Score> score(const ExampleBatch& batch);
  void answer(std::span<const Score> scores, std::size_t first, const Answers& answers);

  std::shared_ptr<const LiveModel> live_;
  const Settings& settings_;
  std::uint64_t header_version_;
  std::unique_ptr<Scorer> scorer_;
  ExampleDecoder decoder_;
  FieldReader fields_;
  RecordBatch records_;
  ExampleBatch examples_;
  std::vector<Score> scores_;

  std::vector<bool> varying_fields_;
  std::map<std::vector<bool>, Split> splits_;  // By the fields that candidates set.
  ExampleBatch context_;
  ExampleBatch joined_;
};

}  // namespace freshet
