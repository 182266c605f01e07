#pragma once

#include <string>

#include "freshet/http.h"
#include "job/cli/commands.h"

namespace freshet::cli {

// What --listen asks for, with the token of --token-file or else FRESHET_TOKEN. A token is never
// taken from the command line, which other users can read. Throws ConfigError.
HttpOptions http_options(const Arguments& arguments);

// Prints the endpoint's URL, if there is an endpoint.
void announce(const std::string& http_address);

}  // namespace freshet::cli
