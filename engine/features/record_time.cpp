#include "engine/features/record_time.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <optional>

#include "engine/support/numbers.h"
#include "engine/support/text.h"

namespace freshet {
namespace {

constexpr RecordTime kUnreadable{0, RecordTime::Fault::kUnreadable};

// Parses by hand because library parsers take several times the budget of a whole record.
class DateReader {
 public:
  DateReader(std::string_view text, DateOrder order) : rest_(text), order_(order) {}

  RecordTime read() {
    const std::optional<std::chrono::year_month_day> day = date();
    if (!day || !day->ok()) return kUnreadable;
    std::int64_t ms =
        std::chrono::milliseconds(std::chrono::sys_days(*day).time_since_epoch()).count();
    if (skip("Tt ,")) {
      ms += time_of_day_ms();
      ms -= utc_offset_ms();
    }
    if (!valid_ || !rest_.empty()) return kUnreadable;
    return ambiguous_ ? RecordTime{0, RecordTime::Fault::kAmbiguous} : RecordTime{ms};
  }

 private:
  struct Part {
    int value = 0;
    std::size_t digits = 0;  // 0 for a month's name.
  };

  bool skip(std::string_view any_of) {
    const std::size_t before = rest_.size();
    while (!rest_.empty() && std::ranges::count(any_of, rest_.front()) != 0) rest_.remove_prefix(1);
    return rest_.size() != before;
  }

  bool take(std::string_view word) {
    if (!equal_ignoring_case(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  Part digits(std::size_t most) {
    Part part;
    for (; part.digits < most && !rest_.empty() && is_digit(rest_.front()); ++part.digits) {
      part.value = part.value * 10 + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    valid_ = valid_ && part.digits > 0;
    return part;
  }

  int at_most(int limit) {
    const int value = digits(2).value;
    valid_ = valid_ && value <= limit;
    return value;
  }

  Part date_part() {
    constexpr std::array<std::string_view, 12> kMonths{
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    if (!rest_.empty() && !is_digit(rest_.front())) {
      for (std::size_t i = 0; i < kMonths.size(); ++i) {
        if (take(kMonths[i]) || take(kMonths[i].substr(0, 3))) return {static_cast<int>(i) + 1, 0};
      }
    }
    return digits(4);
  }

  std::optional<std::chrono::year_month_day> date() {
    constexpr std::string_view kBetween = "-/., ";
    const Part first = date_part();
    const bool dotted = rest_.starts_with('.');
    valid_ = skip(kBetween) && valid_;
    const Part second = date_part();
    valid_ = skip(kBetween) && valid_;
    const Part third = digits(4);
    const auto make = [](Part year, Part month, Part day) {
      return std::chrono::year(year.value) / month.value / day.value;
    };
    if (first.digits > 2 ? third.digits > 2 : second.digits > 2) return {};
    if (first.digits == 4 && second.digits <= 2) return make(first, second, third);
    if (third.digits != 4) return {};

    bool month_first = order_ == DateOrder::kMonthFirst;
    if (first.digits == 0 || second.digits == 0) {
      month_first = first.digits == 0;
    } else if (order_ == DateOrder::kUnknown && !dotted) {
      month_first = second.value > 12;
      ambiguous_ = first.value <= 12 && second.value <= 12 && first.value != second.value;
    }
    return month_first ? make(third, first, second) : make(third, second, first);
  }

  std::int64_t time_of_day_ms() {
    int hours = at_most(24);
    valid_ = take(":") && valid_;
    const int minutes = at_most(59);
    const int seconds = take(":") ? at_most(60) : 0;
    int ms = 0;
    if (take(".") || take(",")) {
      const Part fraction = digits(3);
      ms = fraction.value * std::array{0, 100, 10, 1}[fraction.digits];
      skip("0123456789");
    }
    skip(" ");
    if (const bool morning = take("am"); morning || take("pm")) {
      valid_ = valid_ && hours <= 12;
      hours = hours % 12 + (morning ? 0 : 12);
      skip(" ");
    }
    return ((hours * std::int64_t{60} + minutes) * 60 + seconds) * 1000 + ms;
  }

  std::int64_t utc_offset_ms() {
    if (take("z") || take("utc") || take("gmt")) skip(" ");
    const bool behind = take("-");
    if (!behind && !take("+")) return 0;
    const int hours = at_most(23);
    const int minutes = take(":") || !rest_.empty() ? at_most(59) : 0;
    return (hours * std::int64_t{60} + minutes) * (behind ? -60'000 : 60'000);
  }

  std::string_view rest_;
  DateOrder order_;
  bool valid_ = true;
  bool ambiguous_ = false;
};

}  // namespace

RecordTime parse_time(std::string_view text, const StreamSettings& stream, bool decimal_comma) {
  if (const std::optional<double> number = parse_real(text, decimal_comma)) {
    constexpr double kMaxMs = 9e18;
    if (std::isnan(*number)) return {};
    return {std::llround(std::clamp(*number * stream.unit_ms, -kMaxMs, kMaxMs))};
  }
  const RecordTime time = DateReader(trim(text), stream.date_order).read();
  return time.fault == RecordTime::Fault::kUnreadable && means_missing(text) ? RecordTime{} : time;
}

}  // namespace freshet
