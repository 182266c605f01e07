#pragma once

#include <functional>
#include <memory>
#include <string>

#include "freshet/http.h"
#include "freshet/log.h"
#include "freshet/metrics.h"
#include "freshet/predictor.h"

namespace freshet {

// Serves /predict, /metrics, /healthz, /readyz and the live page, from its construction until its
// destruction. Its threads call `metrics` and `log`, perhaps several at once.
class Endpoint {
 public:
  // Throws ConfigError for faulty options, and Error if the address cannot be had.
  Endpoint(const HttpOptions& options, const Predictor& predictor, std::function<Metrics()> metrics,
           Logger log);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  // Throws that ConfigError alone, so that it need not wait for a large model to load.
  static void check(const HttpOptions& options);

  // "HOST:PORT", with the port that was taken.
  [[nodiscard]] std::string address() const;

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
