#include "engine/formats/csv_syntax.h"

#include <bit>

#include "engine/support/byte_scan.h"

namespace freshet {
namespace {

constexpr std::size_t kBlock = 64;

// Each bit becomes the parity of those up to it.
std::uint64_t running_parity(std::uint64_t bits) {
#pragma GCC unroll 6
  for (std::size_t shift = 1; shift < kBlock; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Calls visit(block, bits) with a bit for each byte at which a cell ends, the record's end
// included. Returns false as soon as the record proves not to be simple.
template <class Visit>
bool for_each_cell_end(std::string_view record, char separator, Visit visit) {
  // What the last byte of the block before was.
  std::uint64_t was_inside = 0;
  std::uint64_t was_end = 1;
  std::uint64_t was_closing = 0;
  for (std::size_t at = 0; at <= record.size(); at += kBlock) {
    const std::string_view rest = record.substr(at);
    const std::uint64_t quotes = find_bytes(rest, "\"");
    const std::uint64_t inside = running_parity(quotes ^ was_inside);  // From an opening quote on.
    const std::uint64_t closing = quotes & ~inside;
    const std::uint64_t last = rest.size() < kBlock ? 1ULL << rest.size() : 0;
    const std::uint64_t ends = (find_bytes(rest, {&separator, 1}) | last) & ~inside;
    const std::uint64_t faults = (quotes & inside & ~(ends << 1 | was_end)) |
                                 ((closing << 1 | was_closing) & ~ends) | (last & inside);
    if (faults != 0 || find_bytes(rest, "\r\n") != 0) return false;
    visit(rest.data(), ends);
    was_inside = inside >> (kBlock - 1);
    was_end = ends >> (kBlock - 1);
    was_closing = closing >> (kBlock - 1);
  }
  return true;
}

}  // namespace

bool is_simply_quoted(std::string_view record, char separator) {
  return for_each_cell_end(record, separator, [](const char*, std::uint64_t) {});
}

std::size_t split_simply_quoted(std::string_view record, char separator, std::span<Cell> cells) {
  const char* begin = record.data();
  std::size_t count = 0;
  const auto cut = [&](const char* block, std::uint64_t ends) {
    for (; ends != 0; ends &= ends - 1, ++count) {
      const char* end = block + std::countr_zero(ends);
      const int quote = begin != end && *begin == '"' ? 1 : 0;
      if (count < cells.size()) cells[count] = Cell(std::string_view(begin + quote, end - quote));
      begin = end + 1;
    }
  };
  return for_each_cell_end(record, separator, cut) && count <= cells.size() ? count : 0;
}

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
