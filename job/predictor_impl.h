#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/features/example_decoder.h"
#include "freshet/predictor.h"
#include "job/model_slot.h"

namespace freshet {

class Predictor::Impl {
 public:
  explicit Impl(std::shared_ptr<const LiveModel> live);

  [[nodiscard]] const std::shared_ptr<const LiveModel>& live() const { return live_; }
  float predict(std::string_view record);
  float predict(std::span<const Field> fields);
  [[nodiscard]] std::string_view rejection() const;

 private:
  ExampleDecoder& decoder();
  float reject(std::string cause);
  float score();

  std::shared_ptr<const LiveModel> live_;
  std::unique_ptr<Scorer> scorer_;
  std::optional<ExampleDecoder> decoder_;
  std::uint64_t header_version_ = 0;
  RecordBatch records_;
  ExampleBatch examples_;
  std::unordered_map<std::string_view, FieldId> field_ids_;
  std::vector<std::pair<FieldId, std::string_view>> cells_;
};

}  // namespace freshet
