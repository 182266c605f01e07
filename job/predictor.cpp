#include <limits>

#include "engine/support/text.h"
#include "freshet/error.h"
#include "job/predictor_impl.h"
#include "sinks/checkpoint/checkpoint.h"

namespace freshet {

Predictor::Impl::Impl(std::shared_ptr<const LiveModel> live)
    : live_(std::move(live)), scorer_(live_->model().scorer()) {}

float Predictor::Impl::predict(std::string_view record) {
  records_.reset();
  records_.add(record);
  try {
    decoder().decode(records_, 0, examples_);
  } catch (const Error& error) {
    return reject(error.what());
  }
  return score();
}

float Predictor::Impl::predict(std::span<const Field> fields) {
  if (field_ids_.empty()) {
    for (const FieldSettings& field : live_->settings().data.fields) {
      field_ids_.emplace(field.name, field_ids_.size());
    }
  }
  cells_.clear();
  for (const Field& field : fields) {
    const auto found = field_ids_.find(field.name);
    if (found == field_ids_.end()) return reject(quote(field.name) + " is not in input_fields");
    cells_.emplace_back(found->second, std::get<std::string_view>(field.value.content()));
  }
  decoder().decode(cells_, examples_);
  return score();
}

std::string_view Predictor::Impl::rejection() const {
  return examples_.rejected.empty() ? std::string_view() : examples_.rejected.front().cause;
}

ExampleDecoder& Predictor::Impl::decoder() {
  if (const std::uint64_t version = live_->header_version();
      !decoder_ || version != header_version_) {
    header_version_ = version;
    decoder_.emplace(live_->settings(),
                     DecodeOptions{.purpose = Purpose::kPredict, .header = live_->header()});
  }
  return *decoder_;
}

float Predictor::Impl::reject(std::string cause) {
  examples_.reset(0);
  examples_.rejected.push_back({0, std::move(cause)});
  return score();
}

float Predictor::Impl::score() {
  if (examples_.examples.empty()) return std::numeric_limits<float>::quiet_NaN();
  Score result{};
  scorer_->score(examples_, {&result, 1});
  return result.prediction;
}

Predictor Predictor::open(const std::string& model_dir) {
  const Checkpoint checkpoint = Checkpoint::require_latest(model_dir);
  return Predictor(std::make_unique<Impl>(
      std::make_shared<LiveModel>(load_settings(checkpoint.config().layers()), &checkpoint)));
}

Predictor make_predictor(std::shared_ptr<const ModelSlot> slot) {
  return Predictor(std::make_unique<Predictor::Impl>(slot->get()));
}

Predictor::Predictor(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Predictor::Predictor(const Predictor& other) : impl_(std::make_unique<Impl>(other.impl_->live())) {}
Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

Predictor& Predictor::operator=(const Predictor& other) {
  if (this != &other) *this = Predictor(other);
  return *this;
}

float Predictor::predict(std::string_view record) { return impl_->predict(record); }
float Predictor::predict(std::span<const Field> fields) { return impl_->predict(fields); }
std::string_view Predictor::rejection(std::size_t) const { return impl_->rejection(); }

}  // namespace freshet
