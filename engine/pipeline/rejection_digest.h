#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "freshet/metrics.h"

namespace freshet {

// A cause without its advice, and without what differs from record to record:
// `price: "abc" is not a number` becomes `price: TEXT is not a number`, and
// `expected 6 cells, found 1` becomes `expected N cells, found N`.
std::string kind_of_cause(std::string_view cause);

// Counts rejected records by kind and remembers the latest, in bounded memory.
class RejectionDigest {
 public:
  static constexpr std::size_t kMaxKinds = 32;  // Later kinds count together, as "other".
  static constexpr std::size_t kLatest = 20;
  static constexpr std::size_t kShownBytes = 200;  // Of a record.

  void add(std::string place, std::string_view cause, std::string_view record);
  void report(Metrics& metrics) const;

 private:
  std::map<std::string, std::uint64_t> counts_;
  std::deque<Metrics::Rejection> latest_;
};

}  // namespace freshet
