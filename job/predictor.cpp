#include "freshet/predictor.h"

#include <fmt/format.h>

#include <algorithm>

#include "freshet/error.h"
#include "job/model_slot.h"
#include "job/request_scorer.h"
#include "sinks/checkpoint/checkpoint.h"

namespace freshet {

class Predictor::Impl {
 public:
  explicit Impl(std::shared_ptr<const ModelSlot> slot)
      : slot_(std::move(slot)), seat_(slot_->take_seat()) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { slot_->leave(seat_); }

  [[nodiscard]] const std::shared_ptr<const ModelSlot>& slot() const { return slot_; }

  template <class Request>
  void predict(std::span<const Request> requests, std::span<float> predictions) {
    call(requests.size(), predictions, [&](RequestScorer& scorer) {
      scorer.predict(requests, {predictions, rejected_});
    });
  }

  template <class Request>
  float predict_one(Request request) {
    float prediction = 0;
    predict<Request>({&request, 1}, {&prediction, 1});
    return prediction;
  }

  void rank(Fields context, std::span<const Fields> candidates, std::span<float> predictions) {
    call(candidates.size(), predictions, [&](RequestScorer& scorer) {
      scorer.rank(context, candidates, {predictions, rejected_});
    });
  }

  template <class Request>
  Explanation explain(Request request) {
    Explanation explanation;
    const std::span prediction(&explanation.prediction, 1);
    call(1, prediction, [&](RequestScorer& scorer) {
      scorer.predict(std::span<const Request>(&request, 1), {prediction, rejected_});
      scorer.explain(explanation);
    });
    return explanation;
  }

  [[nodiscard]] std::string_view rejection(std::size_t request) const {
    const auto found = std::ranges::lower_bound(rejected_, request, {}, &RejectedRecord::record);
    if (found == rejected_.end() || found->record != request) return {};
    return found->cause;
  }

 private:
  // Rejects all requests instead, if there is no model to ask.
  template <class Work>
  void call(std::size_t requests, std::span<float> predictions, Work work) {
    if (requests != predictions.size()) {
      throw ConfigError(fmt::format("there are {} requests, but room for {} predictions", requests,
                                    predictions.size()));
    }
    rejected_.clear();
    const std::scoped_lock lock(seat_->mutex);
    std::shared_ptr<RequestScorer>& scorer = seat_->scorer;
    if (!scorer || scorer->outdated()) {
      auto live = slot_->get();
      if (!live)
        return RequestScorer::Answers{predictions, rejected_}.reject_from(0, slot_->why_null());
      scorer = std::make_shared<RequestScorer>(std::move(live));
    }
    work(*scorer);
  }

  std::shared_ptr<const ModelSlot> slot_;
  ModelSlot::Seats::iterator seat_;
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
