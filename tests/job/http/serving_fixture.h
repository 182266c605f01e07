#pragma once

#include <string>
#include <utility>

#include "tests/job/http/client.h"
#include "tests/job/job_fixture.h"

namespace freshet::testing {

class ServingFixture : public JobFixture {
 protected:
  // A job that has learned these records, and serves on a free port.
  Job serve(const std::string& content = to_csv(make_clicks(300)), HttpOptions http = {}) {
    http.listen = "0";
    Job job =
        Job::open(config().set_input(dir_.write("input", content)), {.http = std::move(http)});
    job.start();
    job.wait();
    return job;
  }
};

}  // namespace freshet::testing
