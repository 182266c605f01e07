#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "freshet/log.h"
#include "sinks/bundle/bundle_reader.h"

namespace freshet {

// What a warm start took, and what it did not.
class ImportReport {
 public:
  // `with_state` says that the variable's optimizer state came too, or that it has none.
  void take(const std::string& variable, bool with_state);
  void leave(const std::string& variable, const std::string& reason);

  // Throws Error if nothing was taken.
  void publish(const BundleReader& source, std::uint64_t keys, const Logger& log) const;

 private:
  [[nodiscard]] std::vector<std::string> unused(const BundleReader& source) const;

  std::size_t taken_ = 0;
  std::set<std::string> wanted_;
  std::vector<std::string> stateless_;
  std::vector<std::string> left_;
};

}  // namespace freshet
