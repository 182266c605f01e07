#pragma once

#include <cstdint>
#include <string>

#include "freshet/metrics.h"

namespace freshet::http {

// Requests to /predict, by how they ended.
struct Traffic {
  std::uint64_t answered = 0;
  std::uint64_t refused = 0;
};

// In Prometheus's text format. A figure that does not exist yet has no series.
std::string prometheus_text(const Metrics& metrics, const Traffic& traffic);

// What the live page reads. A figure that does not exist yet is null.
std::string status_json(const Metrics& metrics, const Traffic& traffic);

}  // namespace freshet::http
