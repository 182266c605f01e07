#include "freshet/follower.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "job/http/endpoint.h"
#include "job/replica/replica.h"
#include "job/tamed_logger.h"

namespace freshet {
namespace {

FollowerOptions checked(FollowerOptions options) {
  if (options.max_staleness && options.max_staleness->count() <= 0) {
    throw ConfigError("max_staleness must be positive");
  }
  if (!options.http.listen.empty()) Endpoint::check(options.http);
  options.log = tamed(std::move(options.log));
  return options;
}

}  // namespace

class Follower::Impl {
 public:
  Impl(const std::string& model_dir, FollowerOptions options)
      : options_(checked(std::move(options))), replica_(model_dir, options_) {
    if (!options_.http.listen.empty()) {
      endpoint_.emplace(
          options_.http, make_predictor(replica_.slot()), [this] { return replica_.metrics(); },
          options_.log);
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { follow(stop); });
  }

  [[nodiscard]] const Replica& replica() const { return replica_; }
  [[nodiscard]] std::string http_address() const { return endpoint_ ? endpoint_->address() : ""; }

 private:
  void follow(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;  // Only a stop wakes it.
    while (!stop.stop_requested()) {
      const std::chrono::milliseconds rest = replica_.advance();
      if (rest.count() > 0) sleeper.wait_for(lock, stop, rest, [] { return false; });
    }
  }

  const FollowerOptions options_;
  Replica replica_;
  std::optional<Endpoint> endpoint_;
  std::jthread thread_;
};

Follower Follower::open(const std::string& model_dir, FollowerOptions options) {
  return Follower(std::make_unique<Impl>(model_dir, std::move(options)));
}

Follower::Follower(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Follower::Follower(Follower&& other) noexcept = default;
Follower& Follower::operator=(Follower&& other) noexcept = default;
Follower::~Follower() = default;

Predictor Follower::predictor() const { return make_predictor(impl_->replica().slot()); }
Metrics Follower::metrics() const { return impl_->replica().metrics(); }
std::string Follower::http_address() const { return impl_->http_address(); }

}  // namespace freshet
