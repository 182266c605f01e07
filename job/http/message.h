#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace freshet::http {

// This many bytes after the end of a request's body may be read.
inline constexpr std::size_t kBodyPadding = 64;

inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";
inline constexpr std::string_view kJson = "application/json";

enum class Status {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kTooLarge = 413,
  kHeaderTooLarge = 431,
  kFailed = 500,
  kUnavailable = 503,
};

struct Request {
  std::string_view method;  // HEAD comes as GET.
  std::string_view path;    // Without its query.
  std::string_view host;
  std::string_view authorization;
  std::string_view body;
};

struct Response {
  Status status = Status::kOk;
  std::string_view content_type;
  std::string body;
  std::vector<std::pair<std::string_view, std::string>> headers{};
};

// {"error": message}, and "item" if one of a request's items is to blame.
Response error_response(Status status, std::string_view message,
                        std::optional<std::size_t> item = {});

}  // namespace freshet::http
