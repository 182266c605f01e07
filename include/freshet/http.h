#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace freshet {

// The HTTP endpoint of a job or a follower: /predict, /metrics, /healthz, /readyz and a live page.
struct HttpOptions {
  // "PORT" binds loopback, and "HOST:PORT" that address. Port 0 takes a free one. Empty: off.
  std::string listen{};
  // The bearer token that requests must bring. Any address but loopback needs one.
  std::string token{};
  int threads = 1;
  std::size_t max_body_bytes = std::size_t{8} << 20;
  std::size_t max_connections = 256;
  // How long a connection may take over a request, or wait for the next.
  std::chrono::milliseconds idle_timeout{30'000};
};

}  // namespace freshet
