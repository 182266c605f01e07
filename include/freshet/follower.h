#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "freshet/error.h"
#include "freshet/export.h"
#include "freshet/http.h"
#include "freshet/log.h"
#include "freshet/metrics.h"
#include "freshet/predictor.h"

namespace freshet {

struct FollowerOptions {
  // Config text to lay over the checkpoint's own, as Config::merge() does: Kafka properties, which
  // no checkpoint holds, or another address for the deltas.
  std::vector<std::string> overrides{};
  // How long after the trainer's last word the follower stops being ready. By default that is six
  // heartbeats and at least 10 s, or never if the trainer publishes no deltas.
  std::optional<std::chrono::milliseconds> max_staleness{};
  // Never called twice at once. Without one, the follower is silent.
  Logger log{};
  HttpOptions http{};
};

// Keeps a copy of the model that a job trains elsewhere. It applies the deltas that the job
// publishes, and loads the newest checkpoint whenever they do not lead on from what it has. It
// never writes to model_dir. Its methods may be called from any thread.
class FRESHET_API Follower {
 public:
  // Loads the newest checkpoint, and follows in the background from then on. If there is none
  // yet, it is not ready and predicts NaN until there is. Throws ConfigError for faulty options,
  // and Error if there are checkpoints but none loads. Later trouble shows in metrics().
  static Follower open(const std::string& model_dir, FollowerOptions options = {});

  Follower(Follower&& other) noexcept;
  Follower& operator=(Follower&& other) noexcept;
  // Stops following. Its predictors keep the last model.
  ~Follower();

  [[nodiscard]] Predictor predictor() const;
  // `examples` and `step` are those of the model that it has, and `checkpoints` counts its loads.
  [[nodiscard]] Metrics metrics() const;
  // "HOST:PORT" of the HTTP endpoint. Empty if it is off.
  [[nodiscard]] std::string http_address() const;

 private:
  class Impl;

  explicit Follower(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
