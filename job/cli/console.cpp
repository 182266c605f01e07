#include "job/cli/console.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>

#include "engine/support/json_text.h"
#include "job/http/printable.h"
#include "job/scoring.h"
#include "sinks/output_file.h"

namespace freshet::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kClearLine = "\r\x1B[K";
constexpr auto kSignalPoll = 100ms;

std::atomic<bool> stop_signalled = false;

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

void write_error(const std::string& text) { std::fputs(text.c_str(), stderr); }

std::string count(double value) {
  if (value >= 1e9) return fmt::format("{:.2f}G", value / 1e9);
  if (value >= 1e6) return fmt::format("{:.2f}M", value / 1e6);
  return value >= 1e4 ? fmt::format("{:.0f}k", value / 1e3) : fmt::format("{:.0f}", value);
}

std::string count(std::uint64_t value) { return count(static_cast<double>(value)); }

std::string progress_line(const Metrics& metrics, double rate) {
  std::string line = fmt::format("{} examples  {}/s", count(metrics.examples), count(rate));
  if (!std::isnan(metrics.loss)) line += fmt::format("  loss {:.4f}", metrics.loss);
  if (!std::isnan(metrics.auc)) line += fmt::format("  auc {:.4f}", metrics.auc);
  if (!std::isnan(metrics.leading_rate)) line += fmt::format("  rate {:g}", metrics.leading_rate);
  if (!std::isnan(metrics.duality_gap)) line += fmt::format("  gap {:.2g}", metrics.duality_gap);
  line += fmt::format("  keys {}", count(metrics.keys));
  if (metrics.waiting_keys > 0) line += fmt::format("  waiting {}", count(metrics.waiting_keys));
  line += fmt::format("  evicted {}", count(metrics.evicted_keys));
  if (metrics.lag) line += fmt::format("  lag {}", count(static_cast<double>(*metrics.lag)));
  if (metrics.rejected > 0) line += fmt::format("  rejected {}", count(metrics.rejected));
  if (!metrics.health.empty()) line += "  " + printable(metrics.health);
  return line;
}

// On a terminal, each line replaces the last, which only works if it does not wrap.
void show_progress(const std::string& line) {
  if (!on_terminal()) return write_error(line + "\n");
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  write_error(std::string(kClearLine) + line.substr(0, known ? size.ws_col - 1U : line.size()));
}

Json summary(const Metrics& metrics) {
  Json json{{"examples", metrics.examples},
            {"rejected", metrics.rejected},
            {"loss", metrics.loss},
            {"auc", metrics.auc},
            {"keys", metrics.keys},
            {"waiting_keys", metrics.waiting_keys},
            {"evicted_keys", metrics.evicted_keys},
            {"displaced_keys", metrics.displaced_keys},
            {"step", metrics.step},
            {"examples_per_sec", std::llround(metrics.examples_per_sec)},
            {"weighted_loss", metrics.weighted_loss},
            {"unknown_ids", metrics.unknown_ids},
            {"late_times", metrics.late_times},
            {"unusable_times", metrics.unusable_times}};
  for (const auto& [name, value] : {std::pair{"leading_rate", metrics.leading_rate},
                                    {"objective", metrics.objective},
                                    {"duality_gap", metrics.duality_gap}}) {
    if (!std::isnan(value)) json[name] = value;
  }
  return json;
}

Json summary(const Evaluation& evaluation) {
  Json json = summary(evaluation.totals);
  for (const auto& [name, value] : evaluation.metrics) json[name] = value;
  return json;
}

}  // namespace

int exit_status(const std::exception& error) {
  return dynamic_cast<const ConfigError*>(&error) != nullptr ? kBadUsage : kFailed;
}

void log(LogLevel level, std::string_view message) {
  const std::string_view label = level == LogLevel::kError     ? "error: "
                                 : level == LogLevel::kWarning ? "warning: "
                                                               : "";
  write_error(fmt::format("{}freshet: {}{}\n", on_terminal() ? kClearLine : "", label,
                          printable(message, "\n")));
}

void print(std::string_view text) {
  OutputFile out("-", OutputFile::Mode::kAppend);
  out.write(text);
  out.flush();
}

std::string printable_json(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void end_if_output_is_unread() {
  pollfd output{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  if (poll(&output, 1, 0) == 1 && (output.revents & POLLERR) != 0) std::raise(SIGPIPE);
}

void print_summary(const Metrics& metrics, const Evaluation* evaluation, const Json& more) {
  Json json = summary(metrics);
  if (evaluation != nullptr) json["eval"] = summary(*evaluation);
  json.update(more);
  print(to_text(json) + "\n");
}

void print_summary(const Evaluation& evaluation) { print(to_text(summary(evaluation)) + "\n"); }

bool stop_was_signalled() { return stop_signalled; }

void catch_stop_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1})
    std::signal(signal, [](int) { stop_signalled = true; });
  // A closed pipe then fails a write, with a message.
  std::signal(SIGPIPE, SIG_IGN);
}

bool watch(Job& job, std::chrono::duration<double> log_interval,
           std::optional<std::chrono::duration<double>> time_limit) {
  const std::chrono::duration<double> interval = on_terminal() ? 500ms : log_interval;
  const Clock::time_point started = Clock::now();
  Clock::time_point shown = started;
  std::uint64_t shown_examples = job.metrics().examples;
  bool ended = false;
  while (!(ended = job.wait_for(kSignalPoll))) {
    const Clock::time_point now = Clock::now();
    if (stop_signalled || (time_limit && now - started >= *time_limit)) break;
    const std::chrono::duration<double> elapsed = now - shown;
    // The first line comes early, even into a log.
    if (elapsed <
        (shown == started ? std::min<std::chrono::duration<double>>(interval, 1s) : interval))
      continue;
    const Metrics metrics = job.metrics();
    show_progress(progress_line(
        metrics, static_cast<double>(metrics.examples - shown_examples) / elapsed.count()));
    shown = now;
    shown_examples = metrics.examples;
  }
  job.stop();
  const Metrics metrics = job.metrics();
  write_error(fmt::format("{}{}\n", on_terminal() ? kClearLine : "",
                          progress_line(metrics, metrics.examples_per_sec)));
  return ended;
}

bool watch_silently(Job& job) {
  while (!stop_signalled) {
    if (job.wait_for(kSignalPoll)) return true;
  }
  job.stop();
  return false;
}

}  // namespace freshet::cli
