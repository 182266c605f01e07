// Writes Criteo-shaped rows in one format, and describes them in one line of JSON.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "freshet/error.h"
#include "tests/bench/criteo_rows.h"

namespace freshet::bench {
namespace {

class Output {
 public:
  explicit Output(std::string path) : path_(std::move(path)), file_(path_, std::ios::binary) {
    flush();
  }

  std::string& text() { return text_; }

  void flush() {
    if (!(file_ << text_ << std::flush)) throw Error("cannot write " + path_);
    text_.clear();
  }

 private:
  std::string path_;
  std::ofstream file_;
  std::string text_;
};

class Census {
 public:
  Census() {
    for (std::size_t column = 0; column < kColumns; ++column) {
      numbers_.emplace_back(CriteoRows::vocabulary_size(column) + 1);
    }
  }

  void count(const CriteoRow& row) {
    ++rows_;
    if (row.clicked) ++clicks_;
    for (std::size_t column = 0; column < kColumns; ++column) {
      const std::uint32_t rank = row.ranks[column];
      if (rank == 0) {
        ++empty_cells_;
      } else if (numbers_[column][rank] == 0) {
        numbers_[column][rank] = ++keys_;
      }
    }
  }

  // For a row that has been counted. Keys are numbered without gaps, as LIBLINEAR likes them.
  void append_libsvm(const CriteoRow& row, std::string& text) const {
    std::vector<std::uint32_t> indices;
    for (std::size_t column = 0; column < kColumns; ++column) {
      if (row.ranks[column] != 0) indices.push_back(numbers_[column][row.ranks[column]]);
    }
    std::ranges::sort(indices);
    text += row.clicked ? "1" : "-1";
    for (const std::uint32_t index : indices) text += fmt::format(" {}:1", index);
    text += '\n';
  }

  [[nodiscard]] std::string json() const {
    return fmt::format(R"({{"rows": {}, "keys": {}, "clicks": {}, "empty_cells": {}}})", rows_,
                       keys_, clicks_, empty_cells_);
  }

 private:
  std::vector<std::vector<std::uint32_t>> numbers_;  // By column and rank. 0: not yet seen.
  std::uint64_t rows_ = 0;
  std::uint32_t keys_ = 0;
  std::uint64_t clicks_ = 0;
  std::uint64_t empty_cells_ = 0;
};

std::uint64_t parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  if (result.ec != std::errc() || result.ptr != end) {
    throw Error(fmt::format("'{}' is not a whole number", text));
  }
  return number;
}

void generate(std::uint64_t count, std::uint64_t seed, const std::string& format,
              const char* path) {
  constexpr std::uint64_t kRowsPerWrite = 2048;
  Census census;
  const std::map<std::string, std::function<void(const CriteoRow&, std::string&)>> writers{
      {"libsvm", std::bind_front(&Census::append_libsvm, &census)},
      {"tsv", append_tsv},
      {"vw", append_vw},
      {"json", append_json},
      {"tfrecord", append_tfrecord}};
  if (!writers.contains(format)) throw Error("there is no format " + format);
  const auto& append = writers.at(format);
  CriteoRows rows(seed);
  Output output(path);
  for (std::uint64_t done = 1; done <= count; ++done) {
    const CriteoRow row = rows.next();
    census.count(row);
    append(row, output.text());
    if (done % kRowsPerWrite == 0 || done == count) output.flush();
  }
  fmt::print("{}\n", census.json());
}

}  // namespace
}  // namespace freshet::bench

int main(int argc, char** argv) {
  using freshet::bench::parse_number;
  if (argc != 5) {
    std::fputs("usage: generate_criteo ROWS SEED tsv|vw|libsvm|json|tfrecord FILE\n", stderr);
    return 2;
  }
  try {
    freshet::bench::generate(parse_number(argv[1]), parse_number(argv[2]), argv[3], argv[4]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "generate_criteo: %s\n", error.what());
    return 1;
  }
}
