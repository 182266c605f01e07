#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace freshet::cli {

// Made-up ad impressions, as CSV: click, user, ad, site, position, price. Users and ads keep
// arriving and leaving, and many users come only once, so a model has keys to filter and evict.
class ClickStream {
 public:
  // The next impression, at this many seconds into the stream.
  const std::string& next(double seconds);

 private:
  // A rank from 0 below `count`, the low ones far more often.
  std::uint64_t popular(double count);

  std::mt19937_64 random_{1};
  std::uniform_real_distribution<double> uniform_;
  std::string record_;
};

}  // namespace freshet::cli
