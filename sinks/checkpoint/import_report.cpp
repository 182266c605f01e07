#include "sinks/checkpoint/import_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/support/text.h"
#include "freshet/error.h"
#include "sinks/checkpoint/stored_variable.h"

namespace freshet {
namespace {

std::string first_few(std::span<const std::string> names) {
  constexpr std::size_t kShown = 5;
  std::string text =
      fmt::format("{}", fmt::join(names.first(std::min(names.size(), kShown)), ", "));
  if (names.size() > kShown) text += fmt::format(" and {} more", names.size() - kShown);
  return text;
}

// A warm start begins these afresh by design.
bool is_bookkeeping(std::string_view name) {
  constexpr std::array kStarts{"freshet/",    "lanes/",      "sdca/",
                               "global_step", "beta1_power", "beta2_power"};
  return std::ranges::any_of(kStarts, [&](const char* start) { return name.starts_with(start); });
}

}  // namespace

void ImportReport::take(const std::string& variable, bool with_state) {
  ++taken_;
  wanted_.insert(variable);
  if (!with_state) stateless_.push_back(variable);
}

void ImportReport::leave(const std::string& variable, const std::string& reason) {
  wanted_.insert(variable);
  left_.push_back(fmt::format("{} ({})", variable, reason));
}

void ImportReport::publish(const BundleReader& source, std::uint64_t keys,
                           const Logger& log) const {
  const std::vector<std::string> others = unused(source);
  if (taken_ == 0) {
    throw Error(fmt::format("it has none of the model's variables: {}{}", first_few(left_),
                            others.empty() ? "" : "; it has " + first_few(others)));
  }
  log(LogLevel::kInfo, fmt::format("warm start: took {} of {} variables, with {} keys", taken_,
                                   taken_ + left_.size(), keys));
  const auto list = [&](LogLevel level, const char* what, const std::vector<std::string>& names) {
    if (!names.empty()) log(level, fmt::format("warm start: {}: {}", what, first_few(names)));
  };
  list(LogLevel::kInfo, "the optimizer starts afresh for", stateless_);
  list(LogLevel::kWarning, "left at their initial values", left_);
  list(LogLevel::kInfo, "the model has no use for", others);
}

// Slots are not named apart from their variables.
std::vector<std::string> ImportReport::unused(const BundleReader& source) const {
  std::set<std::string> stored;
  for (const auto& entry : source.entries()) {
    if (auto variable = variable_of(entry.first)) stored.insert(*std::move(variable));
  }
  for (const auto& entry : source.sliced()) stored.insert(entry.first);
  std::vector<std::string> names;
  for (const std::string& name : stored) {
    const std::size_t slash = name.rfind('/');
    const bool is_slot = slash != std::string::npos && stored.contains(name.substr(0, slash));
    if (!is_slot && !wanted_.contains(name) && !is_bookkeeping(name)) names.push_back(quote(name));
  }
  return names;
}

}  // namespace freshet
