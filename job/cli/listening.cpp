#include "job/cli/listening.h"

#include <cstdlib>

#include "engine/support/text.h"
#include "job/cli/console.h"
#include "job/http/endpoint.h"

namespace freshet::cli {

HttpOptions http_options(const Arguments& arguments) {
  if (arguments.listen.empty()) return {};
  HttpOptions options{.listen = arguments.listen, .threads = arguments.http_threads};
  if (!arguments.token_file.empty()) {
    options.token = trim(read_text_file(arguments.token_file));
    if (options.token.empty()) throw ConfigError(arguments.token_file + " holds no token");
  } else if (const char* token = secure_getenv("FRESHET_TOKEN")) {
    options.token = trim(token);
  }
  Endpoint::check(options);
  return options;
}

void announce(const std::string& http_address) {
  if (!http_address.empty()) log(LogLevel::kInfo, "listening on http://" + http_address + "/");
}

}  // namespace freshet::cli
