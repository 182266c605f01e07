#include "freshet/predictor.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "freshet/error.h"
#include "job/model_slot.h"
#include "job/request_scorer.h"
#include "sinks/checkpoint/checkpoint.h"

namespace freshet {

class Predictor::Impl {
 public:
  explicit Impl(std::shared_ptr<const ModelSlot> slot) : slot_(std::move(slot)) {}

  [[nodiscard]] const std::shared_ptr<const ModelSlot>& slot() const { return slot_; }

  template <class Request>
  void predict(std::span<const Request> requests, std::span<float> predictions) {
    if (begin(requests.size(), predictions)) scorer_->predict(requests, {predictions, rejected_});
  }

  template <class Request>
  float predict_one(Request request) {
    float prediction = 0;
    predict<Request>({&request, 1}, {&prediction, 1});
    return prediction;
  }

  void rank(Fields context, std::span<const Fields> candidates, std::span<float> predictions) {
    if (begin(candidates.size(), predictions)) {
      scorer_->rank(context, candidates, {predictions, rejected_});
    }
  }

  template <class Request>
  Explanation explain(Request request) {
    Explanation explanation;
    explanation.prediction = predict_one(request);
    if (scorer_) scorer_->explain(explanation);
    return explanation;
  }

  [[nodiscard]] std::string_view rejection(std::size_t request) const {
    const auto found = std::ranges::lower_bound(rejected_, request, {}, &RejectedRecord::record);
    if (found == rejected_.end() || found->record != request) return {};
    return found->cause;
  }

 private:
  // Returns false, with all requests rejected, if there is no model to ask.
  bool begin(std::size_t requests, std::span<float> predictions) {
    if (requests != predictions.size()) {
      throw ConfigError(fmt::format("there are {} requests, but room for {} predictions", requests,
                                    predictions.size()));
    }
    rejected_.clear();
    if (const std::uint64_t version = slot_->version();
        !scorer_ || version != version_ || scorer_->outdated()) {
      version_ = version;
      scorer_.reset();
      if (auto live = slot_->get()) scorer_ = std::make_unique<RequestScorer>(std::move(live));
    }
    if (scorer_) return true;
    RequestScorer::Answers{predictions, rejected_}.reject_from(0, slot_->why_null());
    return false;
  }

  std::shared_ptr<const ModelSlot> slot_;
  std::uint64_t version_ = 0;
  std::unique_ptr<RequestScorer> scorer_;
  std::vector<RejectedRecord> rejected_;
};

Predictor make_predictor(std::shared_ptr<const ModelSlot> slot) {
  return Predictor(std::make_unique<Predictor::Impl>(std::move(slot)));
}

Predictor Predictor::open(const std::string& model_dir) {
  const Checkpoint checkpoint = Checkpoint::require_latest(model_dir);
  return make_predictor(std::make_shared<ModelSlot>(
      std::make_shared<LiveModel>(load_settings(checkpoint.config().layers()), &checkpoint)));
}

Predictor::Predictor(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Predictor::Predictor(const Predictor& other) : impl_(std::make_unique<Impl>(other.impl_->slot())) {}
Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

Predictor& Predictor::operator=(const Predictor& other) {
  if (this != &other) *this = Predictor(other);
  return *this;
}

float Predictor::predict(std::string_view record) { return impl_->predict_one(record); }
float Predictor::predict(Fields fields) { return impl_->predict_one(fields); }

void Predictor::predict(std::span<const std::string_view> records, std::span<float> predictions) {
  impl_->predict(records, predictions);
}

void Predictor::predict(std::span<const Fields> requests, std::span<float> predictions) {
  impl_->predict(requests, predictions);
}

void Predictor::rank(Fields context, std::span<const Fields> candidates,
                     std::span<float> predictions) {
  impl_->rank(context, candidates, predictions);
}

Explanation Predictor::explain(std::string_view record) { return impl_->explain(record); }
Explanation Predictor::explain(Fields fields) { return impl_->explain(fields); }

std::string_view Predictor::rejection(std::size_t request) const {
  return impl_->rejection(request);
}

}  // namespace freshet
