#pragma once

// Progress and notices go to stderr, and results to stdout.

#include <chrono>
#include <exception>
#include <optional>
#include <string_view>

#include "engine/support/json_text.h"
#include "freshet/job.h"

namespace freshet {
struct Evaluation;
}  // namespace freshet

namespace freshet::cli {

inline constexpr int kFailed = 1;
inline constexpr int kBadUsage = 2;

int exit_status(const std::exception& error);

void log(LogLevel level, std::string_view message);

// Throws Error if stdout does not take it.
void print(std::string_view text);

// As to_text(), but in ASCII, so that nothing in it can control a terminal.
std::string printable_json(const Json& json, int indent = -1);

// Raises SIGPIPE if stdout is a pipe that has lost its reader, which ends a filter quietly. After
// catch_stop_signals() it does nothing.
void end_if_output_is_unread();

// One line of JSON, which ends with the fields of `more`.
void print_summary(const Metrics& metrics, const Evaluation* evaluation = nullptr,
                   const Json& more = Json::object());
void print_summary(const Evaluation& evaluation);

// From here on, SIGINT, SIGTERM and SIGUSR1 ask watch() to stop the job. mpirun passes on the last.
void catch_stop_signals();
bool stop_was_signalled();

// Shows a running job's progress until it ends, or stops it on a signal or at the time limit.
// Returns whether it ended by itself.
bool watch(Job& job, std::chrono::duration<double> log_interval,
           std::optional<std::chrono::duration<double>> time_limit = {});
bool watch_silently(Job& job);

}  // namespace freshet::cli
