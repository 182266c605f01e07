#include "job/cli/click_stream.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/support/hashing.h"

namespace freshet::cli {
namespace {

constexpr double kSecondsPerNewUser = 0.5;
constexpr double kSecondsPerNewAd = 60;

// A fixed pull on the odds of a click, from -1 to 1.
double appeal(std::uint64_t kind, std::uint64_t id) {
  return static_cast<double>(combine_fingerprints(kind, id) >> 11) * 0x1p-52 - 1;
}

}  // namespace

const std::string& ClickStream::next(double seconds) {
  constexpr std::uint64_t kFirstId = 1'000'000;
  const auto newest = [&](double seconds_each) {
    return kFirstId + static_cast<std::uint64_t>(seconds / seconds_each);
  };
  const bool passer_by = uniform_(random_) < 0.1;
  const std::uint64_t user =
      passer_by ? random_() >> 24 : newest(kSecondsPerNewUser) - popular(20'000);
  const std::uint64_t ad = newest(kSecondsPerNewAd) - popular(500);
  const std::uint64_t site = popular(300);
  const std::uint64_t position = 1 + random_() % 5;
  const double price = std::exp(5 * uniform_(random_));

  const double logit = -0.6 + appeal(1, user) + 1.5 * appeal(2, ad) + 0.8 * appeal(3, site) -
                       0.25 * static_cast<double>(position) - 0.15 * std::log(price);
  const int click = uniform_(random_) < 1 / (1 + std::exp(-logit)) ? 1 : 0;
  record_.clear();
  fmt::format_to(std::back_inserter(record_), "{},u{},ad{},site{},{},{}", click, user, ad, site,
                 position, std::lround(price));
  return record_;
}

std::uint64_t ClickStream::popular(double count) {
  return static_cast<std::uint64_t>(std::pow(count, uniform_(random_))) - 1;
}

}  // namespace freshet::cli
