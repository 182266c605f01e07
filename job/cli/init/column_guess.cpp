#include "job/cli/init/column_guess.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <set>
#include <sstream>
#include <unordered_map>

#include "engine/config/load_settings.h"
#include "engine/features/record_time.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"
#include "engine/support/unix_time.h"

namespace freshet::cli {
namespace {

constexpr std::size_t kEnoughRows = 20;  // To call a pattern no accident.
constexpr std::size_t kFewValues = 32;
constexpr int kBuckets = 12;
constexpr double kNearlyAll = 0.99;

class Guesser {
 public:
  Guesser(const Sample& sample, const SampleColumn& column, const LabelGuess& label)
      : sample_(sample), column_(column), label_(label) {
    for (std::size_t row = 0; row < column.cells.size(); ++row) {
      const std::string_view cell = column.cells[row];
      const std::optional<double> number = parse_real(cell, sample.decimal_comma());
      if (number ? std::isnan(*number) : means_missing(cell)) continue;
      filled_.push_back(cell);
      rows_by_value_[cell].push_back(row);
      if (number && std::isfinite(*number)) numbers_.push_back({*number, row});
    }
    std::ranges::sort(numbers_, {}, &Number::value);
  }

  ColumnGuess guess() && {
    guess_.feature = "feature_type: IdFeature";
    if (filled_.empty() || guess_time()) return guess_;
    if (is_row_id()) {
      guess_.is_row_id = true;
      return guess_;
    }
    if (!column_.has_arrays && is_numeric()) {
      guess_number();
    } else {
      guess_tags();
    }
    if (gives_label_away()) {
      guess_.why_not = "It gives the label away: in the sample, it alone tells the label";
    }
    return guess_;
  }

 private:
  struct Number {
    double value;
    std::size_t row;
  };

  template <class Test>
  [[nodiscard]] double share(Test test) const {
    return static_cast<double>(std::ranges::count_if(filled_, test)) /
           static_cast<double>(filled_.size());
  }
  [[nodiscard]] bool has_gaps() const { return filled_.size() < column_.cells.size(); }
  [[nodiscard]] bool is_numeric() const {
    return static_cast<double>(numbers_.size()) >= kNearlyAll * static_cast<double>(filled_.size());
  }
  [[nodiscard]] bool is_whole() const {
    return share([&](auto cell) {
             return parse_integer(cell, sample_.decimal_comma()).has_value();
           }) == 1;
  }
  // 007 and 00e12345 are codes, though they read as numbers.
  [[nodiscard]] bool is_code() const {
    return share([](std::string_view cell) {
             return cell.size() > 1 && cell[0] == '0' && is_digit(cell[1]);
           }) > 0;
  }

  // Whether the name's last word, as in user_id or userId, is one of these.
  [[nodiscard]] bool named(std::initializer_list<std::string_view> words) const {
    const std::string& name = column_.name;
    return std::ranges::any_of(words, [&](std::string_view word) {
      if (!lower_case(name).ends_with(word)) return false;
      const std::size_t at = name.size() - word.size();
      return at == 0 || name[at] != word[0] ||
             std::string_view("_-. ").find(name[at - 1]) != std::string_view::npos;
    });
  }

  bool guess_time() {
    constexpr std::int64_t kEarliestMs = 315'532'800'000;  // 1980
    const std::int64_t now_ms = unix_time_ms();
    const auto reads_as = [&](const StreamSettings& stream) {
      return share([&](std::string_view cell) {
               const std::int64_t ms = parse_time(cell, stream, sample_.decimal_comma()).ms;
               return ms >= kEarliestMs && ms <= now_ms;
             }) >= kNearlyAll;
    };
    const bool sorted = filled_.size() >= kEnoughRows && std::ranges::is_sorted(filled_);
    if (is_numeric() && !named({"time", "timestamp", "ts", "date", "at", "epoch", "ms", "secs"}) &&
        (!sorted || named({"id"}))) {
      return false;
    }
    const bool day_first = reads_as({.date_order = DateOrder::kDayFirst});
    const bool month_first = reads_as({.date_order = DateOrder::kMonthFirst});
    std::string reading;
    if (reads_as({.unit_ms = 1}) && is_numeric()) {
      reading = " time_unit: MILLISECONDS";
    } else if (day_first != month_first) {
      reading = day_first ? " date_order: DAY_FIRST" : " date_order: MONTH_FIRST";
    } else if (!day_first) {
      return false;
    } else if (!reads_as({})) {
      guess_.why_not =
          "Its dates could be day first or month first. To make it the time_field, set date_order";
      return true;
    }
    guess_.why_not = "It is a time";
    if (2 * filled_.size() > column_.cells.size()) {
      guess_.stream = fmt::format("time_field: {}{}", config_string(column_.name), reading);
    }
    return true;
  }

  [[nodiscard]] bool is_row_id() const {
    if (rows_by_value_.size() < column_.cells.size() || column_.has_arrays) return false;
    if (lower_case(column_.name) == "id") return true;
    if (filled_.size() < kEnoughRows) return false;
    if (!is_numeric())
      return share([](auto cell) { return cell.find_first_of(" |") != cell.npos; }) < 0.5;
    const auto span = numbers_.back().value - numbers_.front().value;
    return named({"id", "key", "index"}) || numbers_.back().value > 1e15 ||
           (is_whole() && span == static_cast<double>(numbers_.size() - 1));
  }

  [[nodiscard]] bool is_category() const {
    if (named({"id", "code", "zip", "type"}) || rows_by_value_.size() <= 2) return true;
    if (label_.regression || 5 * rows_by_value_.size() > filled_.size()) return false;
    const bool counts = rows_by_value_.contains("1") && rows_by_value_.contains("2") &&
                        rows_by_value_.contains("3");
    const auto values = static_cast<double>(rows_by_value_.size());
    const bool scattered = numbers_.back().value - numbers_.front().value > 10 * values &&
                           20 * rows_by_value_.size() < filled_.size();
    return rows_by_value_.size() <= kFewValues || (scattered && !counts);
  }

  void guess_number() {
    if (is_code() || (named({"id"}) && !is_whole())) return;
    if (is_whole() && is_category()) {
      // As an integer, 7.0 and 7 are one id. -1 is how an id is missing.
      guess_.field = has_gaps() ? " input_type: INT64 default_val: \"-1\"" : " input_type: INT64";
      return;
    }
    guess_.field = " input_type: FLOAT";
    guess_.feature = "feature_type: RawFeature";
    const double low = numbers_.front().value;
    const double high = numbers_.back().value;
    if (label_.regression || numbers_.size() < 10 * kEnoughRows) {
      const bool long_tail = high > 50 * std::max(std::abs(quantile(0.5)), 1.0);
      if (long_tail) {
        guess_.feature += " normalizer_fn: \"signed_log1p\"";
      } else if (high > low) {
        guess_.feature += fmt::format(" min_val: {} max_val: {}", low, high);
      }
      return;
    }
    std::set<float> edges;
    const auto add_edge = [&](double value) {
      edges.insert(*parse_real<float>(fmt::format("{:.4g}", value)));
    };
    for (int i = 1; i < kBuckets; ++i) add_edge(quantile(static_cast<double>(i) / kBuckets));
    add_edge(quantile(kNearlyAll));
    if (has_gaps()) {
      guess_.field += " default_val: \"-inf\"";  // A bucket of its own.
      edges.insert(static_cast<float>(std::floor(low)));
    }
    guess_.feature += fmt::format(" boundaries: [{}]", fmt::join(edges, ", "));
  }

  [[nodiscard]] double quantile(double fraction) const {
    return numbers_[static_cast<std::size_t>(fraction * static_cast<double>(numbers_.size() - 1))]
        .value;
  }

  void guess_tags() {
    const auto holds = [&](char c, std::ptrdiff_t times) {
      return share([&](std::string_view cell) { return std::ranges::count(cell, c) >= times; });
    };
    char separator = '|';
    if (!column_.has_arrays && holds('|', 1) < 0.02) {
      separator = holds(';', 1) > 0.2 ? ';' : holds(',', 2) > 0.1 ? ',' : ' ';
      if (separator == ' ' && holds(' ', 4) < 0.5) return;
    }
    std::size_t tokens = 0;
    std::size_t weighted = 0;
    std::size_t fractions = 0;
    std::set<std::size_t> lengths;
    for (const std::string_view cell : filled_) {
      std::istringstream pieces{std::string(cell)};
      const std::size_t before = tokens;
      for (std::string token; std::getline(pieces, token, separator); ++tokens) {
        if (std::ranges::count(token, ':') == 1 && parse_real(token.substr(token.find(':') + 1)))
          ++weighted;
        if (token.find('.') != std::string::npos && parse_real(token)) ++fractions;
      }
      lengths.insert(tokens - before);
    }
    if (lengths.size() == 1 && 2 * fractions > tokens) {
      guess_.feature = fmt::format("feature_type: RawFeature raw_input_dim: {}", *lengths.begin());
    } else {
      guess_.feature = "feature_type: TagFeature";
      if (weighted == tokens) guess_.feature += " kv_separator: \":\"";
      if (tokens > 5 * filled_.size()) guess_.feature += " combiner: \"sqrtn\"";
    }
    if (separator != '|') guess_.feature += " separator: " + config_string({&separator, 1});
  }

  // Either each value, seen many times, goes with one label, or the label never falls as the
  // number rises, or never rises.
  [[nodiscard]] bool gives_label_away() const {
    std::set<double> labels;
    const bool pure = 5 * rows_by_value_.size() <= filled_.size();
    for (const auto& [value, rows] : rows_by_value_) {
      std::set<double> own;
      for (const std::size_t row : rows) {
        if (label_.value[row]) own.insert(*label_.value[row]);
      }
      if (own.size() > 1) return false;
      labels.merge(own);
    }
    if (filled_.size() < kEnoughRows || labels.size() < 2) return false;
    std::vector<double> in_order;
    for (const Number& number : numbers_) {
      if (label_.value[number.row]) in_order.push_back(*label_.value[number.row]);
    }
    return pure || (is_numeric() && (std::ranges::is_sorted(in_order) ||
                                     std::ranges::is_sorted(in_order, std::greater())));
  }

  const Sample& sample_;
  const SampleColumn& column_;
  const LabelGuess& label_;
  std::vector<std::string_view> filled_;
  std::unordered_map<std::string_view, std::vector<std::size_t>> rows_by_value_;
  std::vector<Number> numbers_;  // In order of value.
  ColumnGuess guess_;
};

}  // namespace

ColumnGuess guess_column(const Sample& sample, const SampleColumn& column,
                         const LabelGuess& label) {
  return Guesser(sample, column, label).guess();
}

}  // namespace freshet::cli
