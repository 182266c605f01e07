#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "freshet/http.h"

namespace freshet::http {

struct ListenAddress {
  std::string ip;
  std::uint16_t port = 0;
};

// Where the options say to listen. Throws ConfigError if they are faulty, or would let other
// machines in without a token.
ListenAddress checked_address(const HttpOptions& options);

// Whether an Authorization header holds the token, which is not empty. The time that it takes
// tells nothing about the token's text.
bool bears_token(std::string_view authorization, std::string_view token);

// Whether a Host header names this machine in a way that no DNS record can imitate.
bool names_loopback(std::string_view host);

}  // namespace freshet::http
