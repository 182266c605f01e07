#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "engine/config/load_settings.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"
#include "freshet/error.h"
#include "job/cli/init/column_guess.h"

namespace freshet::cli {
namespace {

// A value this rare is taken for a faulty record, not for a class.
constexpr std::size_t kStrayOneIn = 200;

std::optional<double> as_number(std::string_view text, const Sample& sample) {
  if (equal_ignoring_case(text, "true")) return 1;
  if (equal_ignoring_case(text, "false")) return 0;
  return parse_real(text, sample.decimal_comma());
}

// How likely a class is to be the one to predict: by its word, else the higher number.
int rank_as_positive(std::string_view text) {
  constexpr std::array<std::string_view, 6> kYes{"yes", "y", "t", "pos", "positive", "good"};
  constexpr std::array<std::string_view, 6> kNo{"no", "n", "f", "neg", "negative", "bad"};
  const auto is = [&](std::string_view word) { return equal_ignoring_case(text, word); };
  if (std::ranges::any_of(kYes, is) || text.starts_with('>')) return 1;
  return std::ranges::any_of(kNo, is) ? -1 : 0;
}

}  // namespace

LabelGuess guess_label(const Sample& sample) {
  const SampleColumn& column = sample.columns[sample.label];
  const std::size_t strays = column.cells.size() / kStrayOneIn;
  LabelGuess guess;
  std::map<std::string, std::pair<std::size_t, std::string_view>> counts;  // By lower case.
  std::size_t words = 0;
  std::size_t other_numbers = 0;
  for (const std::string& cell : column.cells) {
    const auto& number = guess.value.emplace_back(as_number(trim(cell), sample));
    if (!number && means_missing(cell)) continue;
    auto& [count, spelling] = counts[lower_case(trim(cell))];
    if (++count == 1) spelling = trim(cell);
    if (!number) ++words;
    if (number && *number != 0 && *number != 1 && *number != -1) ++other_numbers;
  }
  if (counts.empty())
    throw ConfigError(fmt::format("the label {} is always empty", quote(column.name)));
  const bool three_signs = counts.contains("-1") && counts.contains("0") && counts.contains("1");
  if (words + other_numbers <= strays && !three_signs) return guess;

  std::vector<std::pair<std::size_t, std::string_view>> classes;
  for (const auto& item : counts) classes.push_back(item.second);
  std::ranges::sort(classes, std::greater());
  std::size_t beyond_two = 0;
  for (std::size_t i = 2; i < classes.size(); ++i) beyond_two += classes[i].first;
  if (classes.size() < 2 || beyond_two > strays) {
    guess.regression = true;
    if (2 * words < column.cells.size()) return guess;
    throw ConfigError(
        fmt::format("the label {} must be numbers or two classes, but it has {} such as {}",
                    quote(column.name), classes.size(), quote(classes.front().second)));
  }

  std::string_view negative = classes[0].second;
  std::string_view positive = classes[1].second;  // The rarer, unless the words say otherwise.
  const auto rank = [&](std::string_view text) {
    return std::pair(rank_as_positive(text), as_number(text, sample));
  };
  if (rank(negative) > rank(positive)) std::swap(negative, positive);
  guess.settings = fmt::format("  positive_label: {}\n  negative_label: {}\n",
                               config_string(positive), config_string(negative));
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    guess.value[row] = equal_ignoring_case(trim(column.cells[row]), positive) ? 1 : 0;
  }
  return guess;
}

}  // namespace freshet::cli
