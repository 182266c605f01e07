#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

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

// Where the first `line_end` outside quoted cells is, or npos.
std::size_t find_record_end(std::string_view text, const CsvDialect& dialect, char line_end);

}  // namespace freshet
