#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/model/conversion.h"
#include "engine/model/model.h"

namespace freshet {

class Checkpoint;

// A model with all that it takes to read records for it. A job and its predictors share one.
class LiveModel {
 public:
  // Starts empty without a checkpoint.
  LiveModel(Settings settings, const Checkpoint* checkpoint,
            const std::optional<Conversion>& conversion = {}, Team* team = nullptr);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Model& model() { return *model_; }
  [[nodiscard]] const Model& model() const { return *model_; }

  // The header for records that come without one: the config's, or else the last one read.
  [[nodiscard]] std::string header() const;
  // Changes whenever header() does.
  [[nodiscard]] std::uint64_t header_version() const { return header_version_; }
  void note_header(const std::string& header);

 private:
  Settings settings_;
  std::unique_ptr<Model> model_;
  mutable std::mutex mutex_;
  std::string header_;
  std::atomic<std::uint64_t> header_version_ = 0;
};

}  // namespace freshet
