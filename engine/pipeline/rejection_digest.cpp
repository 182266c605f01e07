#include "engine/pipeline/rejection_digest.h"

#include <algorithm>
#include <utility>

#include "engine/support/numbers.h"

namespace freshet {
namespace {

constexpr std::size_t kMaxKindBytes = 120;
constexpr std::size_t kMaxCauseBytes = 1000;

// Of what quote() wrote at the start of `text`.
std::size_t quoted_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  end = std::min(end + 1, text.size());
  return text.substr(end).starts_with("...") ? end + 3 : end;
}

}  // namespace

std::string kind_of_cause(std::string_view cause) {
  std::string kind;
  while (!cause.empty() && cause.front() != ';' && kind.size() < kMaxKindBytes) {
    if (cause.front() == '"') {
      kind += "TEXT";
      cause.remove_prefix(quoted_length(cause));
      continue;
    }
    const std::string_view word =
        cause.substr(0, std::max<std::size_t>(cause.find_first_of(" \",;()"), 1));
    kind += parse_real(word) ? "N" : word.substr(0, kMaxKindBytes - kind.size());
    cause.remove_prefix(word.size());
  }
  return kind;
}

void RejectionDigest::add(std::string place, std::string_view cause, std::string_view record) {
  const std::string kind = kind_of_cause(cause);
  ++counts_[counts_.size() < kMaxKinds || counts_.contains(kind) ? kind : "other"];
  if (latest_.size() == kLatest) latest_.pop_back();
  latest_.push_front({std::move(place), std::string(cause.substr(0, kMaxCauseBytes)),
                      std::string(record.substr(0, kShownBytes))});
}

void RejectionDigest::report(Metrics& metrics) const {
  metrics.rejected_by_cause = counts_;
  metrics.latest_rejections.assign(latest_.begin(), latest_.end());
}

}  // namespace freshet
