#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/row.h"

namespace freshet {

struct CsvDialect {
  char separator = ',';
  bool spaced = false;      // A space follows each separator.
  std::size_t columns = 0;  // 0: not known.
};

// Splits a record by RFC 4180. A quote inside a bare cell is a plain byte, and carriage returns
// are dropped.
class CsvSplitter {
 public:
  enum class Result { kOk, kOpenQuote, kTextAfterQuote, kLineBreak };

  Result split(std::string_view record, const CsvDialect& dialect);

  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    const std::size_t begin = column == 0 ? 0 : ends_[column - 1];
    return std::string_view(text_).substr(begin, ends_[column] - begin);
  }

 private:
  bool take_quoted(std::string_view record, std::size_t& at);

  std::string text_;  // The cells without their quoting, back to back.
  std::vector<std::size_t> ends_;
};

// Most quoted records are simple: quotes stand only around whole cells, and there is no line
// break. These two deal with such records quickly.
bool is_simply_quoted(std::string_view record, char separator);
// Returns the number of cells, or 0 if the record is not simple or they do not fit.
std::size_t split_simply_quoted(std::string_view record, char separator, std::span<Cell> cells);

// Where the first `line_end` outside quoted cells is, or npos.
std::size_t find_record_end(std::string_view text, const CsvDialect& dialect, char line_end);

}  // namespace freshet
