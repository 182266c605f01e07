#include "tests/bench/criteo_rows.h"

#include <charconv>
#include <cmath>
#include <string_view>

#include "tests/support/tf_example_writer.h"

namespace freshet::bench {
namespace {

// Chosen so that 5 million rows hold about 4 million distinct keys.
constexpr std::array<std::uint32_t, kColumns> kVocabularySizes{
    // Counts
    600, 9'000, 14'000, 500, 200'000, 11'000, 4'500, 1'200, 7'000, 12, 200, 500, 1'400,
    // Ids
    1'500, 600, 10'000'000, 2'000'000, 300, 24, 12'000, 650, 3, 100'000, 5'500, 8'000'000, 3'000,
    27, 15'000, 5'000'000, 10, 5'500, 2'000, 4, 7'000'000, 18, 15, 10'000'000, 100, 300'000};

constexpr double kHiddenBias = -1.5;
constexpr double kHiddenWeightLimit = 0.3;

// SplitMix64's output function.
std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31);
}

double to_unit_interval(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

double hidden_weight(std::size_t column, std::uint32_t rank) {
  return kHiddenWeightLimit * (2 * to_unit_interval(mix((column << 32) | rank)) - 1);
}

// Every step can be undone, so no two ranks of a column share an id.
std::uint32_t id_of(std::size_t column, std::uint32_t rank) {
  std::uint32_t id = (rank + static_cast<std::uint32_t>(mix(column))) * 0x9E3779B1U;
  id = (id ^ (id >> 15)) * 0x85EBCA6BU;
  return id ^ (id >> 13);
}

std::string column_name(std::size_t column) {
  return column < kCountColumns ? "count" + std::to_string(column + 1)
                                : "id" + std::to_string(column + 1 - kCountColumns);
}

// The area under x^-1.1 from `x` to infinity, over 10.
double tail(double x) { return std::pow(x, -0.1); }

double inverse_tail(double area) {
  const double square = area * area;
  const double fourth = square * square;
  return 1 / (fourth * fourth * square);
}

}  // namespace

CriteoRows::CriteoRows(std::uint64_t seed) : state_(mix(seed)) {
  for (std::size_t column = 0; column < kColumns; ++column) {
    tail_ends_[column] = tail(kVocabularySizes[column] + 0.5);
  }
}

std::uint32_t CriteoRows::vocabulary_size(std::size_t column) { return kVocabularySizes[column]; }

double CriteoRows::uniform() { return to_unit_interval(mix(state_ += 0x9E3779B97F4A7C15U)); }

// Rejection-inversion: draw x from the density x^-1.1 and round it. The stretch that rounds to k
// has a little more area than k^-1.1, and draws in that excess, at its left end, are rejected.
std::uint32_t CriteoRows::draw_rank(std::size_t column) {
  constexpr double kNeverInExcess = 0.45;  // How far left of k a draw needs no test.
  const double first = tail(1.5) + 0.1;    // Gives rank 1 an area of exactly 1.
  while (true) {
    const double area = first + (tail_ends_[column] - first) * uniform();
    const double x = inverse_tail(area);
    const auto rank = static_cast<std::uint32_t>(std::lrint(x));
    if (rank > kVocabularySizes[column]) continue;
    if (rank - x <= kNeverInExcess || area <= tail(rank + 0.5) + 0.1 * tail(rank) / rank) {
      return rank;
    }
  }
}

CriteoRow CriteoRows::next() {
  CriteoRow row;
  double logit = kHiddenBias;
  for (std::size_t column = 0; column < kColumns; ++column) {
    if (uniform() < kEmptyShare) continue;
    row.ranks[column] = draw_rank(column);
    logit += hidden_weight(column, row.ranks[column]);
  }
  row.clicked = uniform() < 1 / (1 + std::exp(-logit));
  return row;
}

void append_cell(std::size_t column, std::uint32_t rank, std::string& text) {
  std::array<char, 8> digits{};
  char* end = digits.data();
  if (column < kCountColumns) {
    end = std::to_chars(end, end + digits.size(), rank - 1).ptr;
  } else {
    const std::uint32_t id = id_of(column, rank);
    for (int shift = 28; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[(id >> shift) & 15];
  }
  text.append(digits.data(), end - digits.data());
}

void append_tsv(const CriteoRow& row, std::string& text) {
  text += row.clicked ? '1' : '0';
  for (std::size_t column = 0; column < kColumns; ++column) {
    text += '\t';
    if (row.ranks[column] != 0) append_cell(column, row.ranks[column], text);
  }
  text += '\n';
}

// One namespace is the form that Vowpal Wabbit parses fastest, and one letter is the shortest mark
// that keeps equal values of different columns apart.
void append_vw(const CriteoRow& row, std::string& text) {
  constexpr std::string_view kMarks = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLM";
  static_assert(kMarks.size() == kColumns);
  text += row.clicked ? "1 |" : "-1 |";
  for (std::size_t column = 0; column < kColumns; ++column) {
    if (row.ranks[column] == 0) continue;
    text += ' ';
    text += kMarks[column];
    append_cell(column, row.ranks[column], text);
  }
  text += '\n';
}

void append_json(const CriteoRow& row, std::string& text) {
  text += row.clicked ? R"({"clicked":1)" : R"({"clicked":0)";
  for (std::size_t column = 0; column < kColumns; ++column) {
    if (row.ranks[column] == 0) continue;
    const std::string_view quote = column < kCountColumns ? "" : "\"";
    text.append(",\"").append(column_name(column)).append("\":").append(quote);
    append_cell(column, row.ranks[column], text);
    text += quote;
  }
  text += "}\n";
}

void append_tfrecord(const CriteoRow& row, std::string& text) {
  std::string features;
  testing::append_feature<std::int64_t>(features, "clicked", {row.clicked ? 1 : 0});
  for (std::size_t column = 0; column < kColumns; ++column) {
    if (row.ranks[column] == 0) continue;
    std::string cell;
    append_cell(column, row.ranks[column], cell);
    if (column < kCountColumns) {
      testing::append_feature<std::int64_t>(features, column_name(column), {std::stoll(cell)});
    } else {
      testing::append_feature<std::string>(features, column_name(column), {cell});
    }
  }
  text += testing::tfrecord_frame(testing::tf_example(features));
}

}  // namespace freshet::bench
