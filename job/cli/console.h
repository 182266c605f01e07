#pragma once

// Progress and notices go to stderr, and results to stdout.

#include <chrono>
#include <optional>
#include <string_view>

#include "freshet/job.h"

namespace freshet {
struct Evaluation;
}  // namespace freshet

namespace freshet::cli {

void log(LogLevel level, std::string_view message);

// Throws Error if stdout does not take it.
void print(std::string_view text);

// One line of JSON.
void print_summary(const Metrics& metrics, const Evaluation* evaluation = nullptr);
void print_summary(const Evaluation& evaluation);

// From here on, SIGINT and SIGTERM ask watch() to stop the job.
void catch_stop_signals();
bool stop_was_signalled();

// Shows a running job's progress until it ends, or stops it on a signal or at the time limit.
// Returns whether it ended by itself.
bool watch(Job& job, std::chrono::duration<double> log_interval,
           std::optional<std::chrono::duration<double>> time_limit = {});

}  // namespace freshet::cli
