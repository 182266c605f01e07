// The default optimizer against Vowpal Wabbit 9.10, on the same encodings of public data.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <span>
#include <sstream>

#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using Cells = std::vector<std::string>;

Cells split(const std::string& text, char separator) {
  Cells cells;
  std::istringstream stream(text);
  for (std::string cell; std::getline(stream, cell, separator);) cells.push_back(cell);
  return cells;
}

// Each of these makes a feature, in Vowpal Wabbit's text, of a cell that is not empty.
using Encode = std::string (*)(std::size_t column, const std::string& cell);

std::string category(std::size_t column, const std::string& cell) {
  return fmt::format(" c{}={}", column, cell);
}
std::string bucket(std::size_t column, const std::string& cell) {
  const double x = std::stod(cell);
  return category(column,
                  x > 2 ? fmt::format("b{}", std::floor(std::pow(std::log(x), 2))) : "s" + cell);
}
std::string logarithm(std::size_t column, const std::string& cell) {
  const double x = std::stod(cell);
  return fmt::format(" c{}:{:.6f}", column, std::copysign(std::log1p(std::abs(x)), x));
}
std::string raw(std::size_t column, const std::string& cell) {
  return fmt::format(" c{}:{}", column, cell);
}

template <Encode kCount>
std::string criteo(const Cells& cells) {
  std::string line = cells[0] + " |f";
  for (std::size_t i = 1; i < cells.size(); ++i) {
    if (!cells[i].empty()) line += (i <= 13 ? kCount : category)(i, cells[i]);
  }
  return line;
}

std::string avazu(const Cells& cells) {
  std::string line = cells[1] + " |f";
  for (std::size_t i = 3; i < cells.size(); ++i) line += category(i, cells[i]);
  return line;
}

std::string movielens(const Cells& cells) {
  std::string line = cells[0] + " |f" + category(2, cells[2]) + category(3, cells[3]);
  for (const std::string& genre : split(cells[4], '|')) line += category(4, genre);
  return line;
}

std::string movielens_with_history(const Cells& cells) {
  std::string line = movielens(cells);
  const Cells history = split(cells[5], '|');
  for (const std::string& movie : history) {
    line += fmt::format("{}:{}", category(5, movie), 1 / static_cast<double>(history.size()));
  }
  return line;
}

std::string adult(const Cells& cells) {
  std::string line = cells[14] == ">50K" ? "1 |f" : "0 |f";
  for (std::size_t i = 0; i < 14; ++i) {
    const bool numeric = i == 0 || i == 2 || (i >= 10 && i <= 12);
    line += (numeric ? bucket : category)(i, cells[i]);
  }
  return line;
}

struct Baseline {
  const char* name;
  std::string file;
  std::string (*encode)(const Cells&);  // Null if Freshet reads the file as it is.
  int rows;
  double limit;
};

// The limit is the best loss of 102 tuned settings plus this; or else the loss of the defaults.
constexpr double kSlack = 0.003;

const std::array kBaselines{
    Baseline{"Criteo10kBucket", "criteo_10k.tsv", criteo<bucket>, 10'000, 0.4678 + kSlack},
    Baseline{"Criteo10kLog", "criteo_10k.tsv", criteo<logarithm>, 10'000, 0.4637 + kSlack},
    Baseline{"Criteo10kRaw", "criteo_10k.tsv", criteo<raw>, 10'000, 0.4831 + kSlack},
    Baseline{"Criteo46kBucket", "criteo_46k_7cat.csv", criteo<bucket>, 45'840, 0.5120 + kSlack},
    Baseline{"Criteo46kLog", "criteo_46k_7cat.csv", criteo<logarithm>, 45'840, 0.5107 + kSlack},
    Baseline{"Criteo46kRaw", "criteo_46k_7cat.csv", criteo<raw>, 45'840, 0.5243},
    Baseline{"Avazu", "avazu_25k.csv", avazu, 24'999, 0.4190 + kSlack},
    Baseline{"MovieLens", "movielens_small.csv", movielens_with_history, 100'004, 0.5593 + kSlack},
    Baseline{"MovieLensNoHistory", "movielens_small.csv", movielens, 100'004, 0.5604 + kSlack},
    Baseline{"Adult", "adult_train.csv", adult, 32'561, 0.3096 + kSlack},
    Baseline{"A9a", "a9a.libsvm", nullptr, 32'561, 0.3322 + kSlack},
    Baseline{"Rcv1", "rcv1_1k.vw", nullptr, 1000, 0.4294},
};

std::string encode_file(const Baseline& set, const std::string& path) {
  const bool csv = set.file.ends_with(".csv");
  const std::vector<std::string> lines = read_lines(path);
  std::string text;
  for (const std::string& line : std::span(lines).subspan(csv ? 1 : 0)) {
    text += set.encode(split(line, csv ? ',' : '\t')) + "\n";
  }
  return text;
}

// Nothing if the data is absent.
std::optional<Exit> train_on(const Baseline& set, const std::string& more) {
  const auto path = shared_file("data/" + set.file + ".gz");
  if (!path) return std::nullopt;
  const TempDir dir;
  const std::string config =
      fmt::format("data_config {{ format: {} }} model_config {{ model_class: 'Linear' }} {}",
                  set.file.ends_with(".libsvm") ? "LIBSVM" : "VW", more);
  const std::string input =
      set.encode != nullptr ? dir.write("data", encode_file(set, *path)) : *path;
  const Exit exit =
      run({"train", dir.write("config", config), "--input", input, "--model-dir", dir / "model"});
  EXPECT_EQ(exit.number("examples"), set.rows);
  return exit;
}

TEST(DefaultSdca, StaysNearTunedFtrlOnClicks) {
  for (const std::size_t clicks : {0, 1, 3, 4, 6}) {
    const Baseline& set = kBaselines.at(clicks);
    const auto exit = train_on(set, "train_config { optimizer_config { sdca_optimizer {} } }");
    if (!exit) return;
    EXPECT_LE(exit->number("loss"), set.limit - kSlack + 0.02) << set.name;
  }
}

class DefaultOptimizer : public ::testing::TestWithParam<Baseline> {};

TEST_P(DefaultOptimizer, KeepsUpWithTunedVowpalWabbit) {
  const auto exit = train_on(GetParam(), "");
  if (!exit) return;
  EXPECT_LE(exit->number("loss"), GetParam().limit);
  fmt::print("loss {:.4f}, leading rate {}\n", exit->number("loss"), exit->number("leading_rate"));
}

INSTANTIATE_TEST_SUITE_P(PublicData, DefaultOptimizer, ::testing::ValuesIn(kBaselines),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace freshet::testing
