#include "job/http/access.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet::http {
namespace {

constexpr int kMaxThreads = 1024;
constexpr std::size_t kMaxTokenBytes = 4096;
constexpr std::size_t kMaxBodyBytes = std::size_t{1} << 30;

struct Authority {
  std::string ip;  // Without brackets. It may yet turn out to be no address.
  std::string_view port;
};

Authority split_authority(std::string_view text) {
  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(equal_ignoring_case(host, "localhost") ? "127.0.0.1" : host),
          colon == std::string_view::npos ? "" : text.substr(colon + 1)};
}

// Nothing if it is no IP address.
std::optional<bool> is_loopback(const std::string& ip) {
  if (in_addr v4{}; inet_pton(AF_INET, ip.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, ip.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return std::nullopt;
}

void check_limits(const HttpOptions& options) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw ConfigError(fmt::format("the HTTP {}", rule));
  };
  require(options.threads >= 1 && options.threads <= kMaxThreads, "threads must be 1 to 1024");
  require(options.max_body_bytes >= 1 && options.max_body_bytes <= kMaxBodyBytes,
          "max_body_bytes must be from 1 byte to 1 GiB");
  require(options.max_connections >= 1, "max_connections must be at least 1");
  require(options.idle_timeout.count() > 0 && options.idle_timeout <= std::chrono::hours(24),
          "idle_timeout must be from 1 ms to a day");
  require(options.token.size() <= kMaxTokenBytes &&
              std::ranges::all_of(options.token, [](char c) { return c > ' ' && c <= '~'; }),
          "token must be at most 4096 ASCII letters, digits and signs, without spaces");
}

}  // namespace

ListenAddress checked_address(const HttpOptions& options) {
  check_limits(options);
  const bool bare = std::ranges::all_of(options.listen, is_digit);
  const auto [ip, port] =
      bare ? Authority{"127.0.0.1", options.listen} : split_authority(options.listen);
  ListenAddress address{ip};
  const auto [end, fault] = std::from_chars(port.begin(), port.end(), address.port);
  const std::optional<bool> loopback = is_loopback(ip);
  if (fault != std::errc() || end != port.end() || !loopback) {
    throw ConfigError(
        fmt::format("cannot listen on {}: write PORT, or HOST:PORT with an IP address or localhost",
                    quote(options.listen)));
  }
  if (!*loopback && options.token.empty()) {
    throw ConfigError(fmt::format(
        "listening on {} needs a bearer token, since it is not loopback: give HttpOptions::token, "
        "or to the program --token-file or FRESHET_TOKEN",
        quote(options.listen)));
  }
  return address;
}

bool bears_token(std::string_view authorization, std::string_view token) {
  if (!equal_ignoring_case(take_word(authorization), "Bearer")) return false;
  const std::string_view given = trim(authorization);
  // Volatile, so that the compiler cannot leave the loop at the first difference.
  volatile std::size_t difference = given.size() ^ token.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ token[i % token.size()]);
  }
  return difference == 0;
}

bool names_loopback(std::string_view host) {
  return is_loopback(split_authority(host).ip).value_or(false);
}

}  // namespace freshet::http
