#include "sources/kafka/reporter.h"

#include <algorithm>
#include <array>
#include <utility>

namespace freshet::kafka {
namespace {

constexpr std::chrono::seconds kRepeatInterval{30};
constexpr std::string_view kHidden = "[hidden]";

bool is_secret(std::string_view property) {
  constexpr std::array<std::string_view, 8> kMarks = {
      "password", "secret", "username", "key", "token", "jaas", "oauthbearer", "passphrase"};
  return std::ranges::any_of(
      kMarks, [&](std::string_view mark) { return property.find(mark) != std::string_view::npos; });
}

}  // namespace

Reporter::Reporter(Logger log, const KafkaProperties& properties) : log_(std::move(log)) {
  for (const auto& [name, value] : properties) {
    if (is_secret(name) && !value.empty()) secrets_.push_back(value);
  }
  // Longest first, since one secret may hold another.
  std::ranges::sort(secrets_, std::greater<>(), &std::string::size);
}

std::string Reporter::redact(std::string_view text) const {
  std::string result(text);
  for (const std::string& secret : secrets_) {
    for (auto at = result.find(secret); at != std::string::npos;
         at = result.find(secret, at + kHidden.size())) {
      result.replace(at, secret.size(), kHidden);
    }
  }
  return result;
}

void Reporter::log(LogLevel level, std::string_view message) noexcept {
  try {
    const std::lock_guard lock(mutex_);
    if (log_) log_(level, message);
  } catch (...) {
    // The callers are C callbacks and destructors, and a failed Logger leaves nowhere to report.
  }
}

bool Reporter::due(std::string_view subject) {
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  const auto found = last_due_.find(subject);
  if (found != last_due_.end() && now - found->second < kRepeatInterval) return false;
  last_due_.insert_or_assign(std::string(subject), now);
  return true;
}

void Reporter::mute() {
  const std::lock_guard lock(mutex_);
  log_ = nullptr;
}

}  // namespace freshet::kafka
