#include <thread>

#include "freshet/follower.h"
#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "job/cli/listening.h"

namespace freshet::cli {

void serve(const Arguments& arguments) {
  using namespace std::chrono_literals;
  catch_stop_signals();
  FollowerOptions options{
      .overrides = arguments.overrides, .log = log, .http = http_options(arguments)};
  if (options.http.listen.empty()) throw ConfigError("--listen needs PORT or HOST:PORT");
  if (arguments.max_staleness_secs) {
    options.max_staleness = std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::duration<double>(*arguments.max_staleness_secs));
  }
  const Follower follower = Follower::open(arguments.model_dir, options);
  announce(follower.http_address());
  while (!stop_was_signalled()) std::this_thread::sleep_for(100ms);
}

}  // namespace freshet::cli
