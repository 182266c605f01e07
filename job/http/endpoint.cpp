#include "job/http/endpoint.h"

#include <fmt/format.h>

#include <atomic>
#include <random>

#include "engine/support/text.h"
#include "job/http/access.h"
#include "job/http/exposition.h"
#include "job/http/page.h"
#include "job/http/predict_route.h"
#include "job/http/printable.h"
#include "job/http/server.h"

namespace freshet {
namespace http {
namespace {

// What all threads answer from.
struct Site {
  std::string token;
  std::function<Metrics()> metrics;
  std::atomic<std::uint64_t> answered = 0;
  std::atomic<std::uint64_t> refused = 0;
};

// The page holds no figures: its script asks /status for them. Nothing else may run or load.
Response page() {
  std::random_device random;
  const std::string nonce =
      fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  return {Status::kOk,
          "text/html; charset=utf-8",
          fmt::format(fmt::runtime(kPageMarkup), fmt::arg("nonce", nonce),
                      fmt::arg("style", kPageStyle), fmt::arg("script", kPageScript)),
          {{"Content-Security-Policy",
            fmt::format("default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; "
                        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
                        "frame-ancestors 'none'",
                        nonce)}}};
}

Response verdict(bool good, std::string_view problem) {
  if (good) return {Status::kOk, kPlainText, "ok\n"};
  return {Status::kUnavailable, kPlainText, printable(problem) + "\n"};
}

Response wrong_method(const Request& request, const char* allowed) {
  Response response =
      error_response(Status::kMethodNotAllowed, fmt::format("{} takes {}", request.path, allowed));
  response.headers.emplace_back("Allow", allowed);
  return response;
}

class Routes final : public Handler {
 public:
  Routes(Site& site, const Predictor& predictor) : site_(site), predict_(predictor) {}

  std::optional<Response> screen(const Request& request) override {
    if (site_.token.empty()) {
      // Any web page can point a name of its own at loopback, but its requests then bear that name.
      if (request.host.empty() || names_loopback(request.host)) return std::nullopt;
      return error_response(
          Status::kForbidden,
          fmt::format("without a token, the Host must be localhost or a loopback address, not {}",
                      quote(request.host)));
    }
    if (bears_token(request.authorization, site_.token)) return std::nullopt;
    // A browser cannot bring the token at first, so the page comes all the same, and asks for it.
    Response refusal = request.path == "/"
                           ? page()
                           : error_response({}, "send the header Authorization: Bearer TOKEN");
    refusal.status = Status::kUnauthorized;
    refusal.headers.emplace_back("WWW-Authenticate", "Bearer");
    return refusal;
  }

  Response answer(const Request& request) override {
    if (request.path == "/predict") {
      if (request.method != "POST") return wrong_method(request, "POST");
      Response response = predict_.answer(request.body);
      ++(response.status == Status::kOk ? site_.answered : site_.refused);
      return response;
    }
    std::optional<Response> response = report(request.path);
    if (!response) {
      return error_response(Status::kNotFound,
                            "the paths are /predict, /metrics, /healthz, /readyz and /");
    }
    return request.method == "GET" ? std::move(*response) : wrong_method(request, "GET, HEAD");
  }

 private:
  [[nodiscard]] std::optional<Response> report(std::string_view path) const {
    if (path == "/healthz") {
      const std::string health = site_.metrics().health;
      return verdict(health.empty(), health);
    }
    if (path == "/readyz") {
      const Metrics metrics = site_.metrics();
      return verdict(metrics.ready,
                     (metrics.health.empty() ? "not ready" : "not ready: ") + metrics.health);
    }
    const Traffic traffic{site_.answered, site_.refused};
    if (path == "/metrics") {
      return Response{Status::kOk, "text/plain; version=0.0.4; charset=utf-8",
                      prometheus_text(site_.metrics(), traffic)};
    }
    if (path == "/status")
      return Response{Status::kOk, kJson, status_json(site_.metrics(), traffic)};
    if (path == "/") return page();
    return std::nullopt;
  }

  Site& site_;
  PredictRoute predict_;
};

}  // namespace
}  // namespace http

class Endpoint::Impl {
 public:
  Impl(const HttpOptions& options, const Predictor& predictor, std::function<Metrics()> metrics,
       Logger log)
      : site_{options.token, std::move(metrics)},
        server_(
            options, [&] { return std::make_unique<http::Routes>(site_, predictor); },
            std::move(log)) {}

  [[nodiscard]] std::string address() const { return server_.address(); }

 private:
  http::Site site_;
  http::Server server_;
};

Endpoint::Endpoint(const HttpOptions& options, const Predictor& predictor,
                   std::function<Metrics()> metrics, Logger log)
    : impl_(std::make_unique<Impl>(options, predictor, std::move(metrics), std::move(log))) {}

Endpoint::~Endpoint() = default;

void Endpoint::check(const HttpOptions& options) { http::checked_address(options); }

std::string Endpoint::address() const { return impl_->address(); }

}  // namespace freshet
