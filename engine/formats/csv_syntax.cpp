#include "engine/formats/csv_syntax.h"

namespace freshet {

CsvSplitter::Result CsvSplitter::split(std::string_view record, const CsvDialect& dialect) {
  text_.clear();
  ends_.clear();
  for (std::size_t at = 0;; ++at) {
    if (dialect.spaced && at > 0 && at < record.size() && record[at] == ' ') ++at;
    const bool quoted = at < record.size() && record[at] == '"';
    if (quoted && !take_quoted(record, at)) return Result::kOpenQuote;
    for (; at < record.size() && record[at] != dialect.separator && record[at] != '\n'; ++at) {
      if (record[at] == '\r') continue;
      if (quoted) return Result::kTextAfterQuote;
      text_ += record[at];
    }
    ends_.push_back(text_.size());
    if (at == record.size()) return Result::kOk;
    if (record[at] == '\n') return Result::kLineBreak;
  }
}

// Moves from an opening quote to just past the closing one, if there is one.
bool CsvSplitter::take_quoted(std::string_view record, std::size_t& at) {
  for (++at; at < record.size(); ++at) {
    if (record[at] == '"' && (++at == record.size() || record[at] != '"')) return true;
    if (record[at] != '\r') text_ += record[at];
  }
  return false;
}

std::size_t find_record_end(std::string_view text, const CsvDialect& dialect, char line_end) {
  bool quoted = false;
  bool may_open = true;  // At the start of a cell, or just after a closing quote.
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' && (quoted || may_open)) {
      quoted = !quoted;
      may_open = true;
    } else if (!quoted) {
      if (c == line_end) return at;
      may_open = c == dialect.separator ||
                 (dialect.spaced && c == ' ' && at > 0 && text[at - 1] == dialect.separator);
    }
  }
  return std::string_view::npos;
}

}  // namespace freshet
