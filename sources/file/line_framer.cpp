#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "engine/support/text.h"
#include "sources/file/framer.h"

namespace freshet {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;
constexpr std::size_t kMaxLinesToHeader = 100;

std::string_view without_carriage_returns(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

class LineFramer final : public Framer {
 public:
  explicit LineFramer(LineOptions options) : options_(std::move(options)) {}

  std::optional<std::size_t> start(std::string_view bytes, bool at_end) override {
    const bool no_more = at_end || bytes.size() > kMaxRecordBytes;
    if (bytes.find('\n') == kNotFound) {
      const std::size_t first_return = bytes.find('\r');
      const bool returns_end_lines = first_return != kNotFound && first_return + 1 < bytes.size();
      if (!returns_end_lines && !no_more) return {};
      if (returns_end_lines) line_end_ = '\r';
    }
    const std::string_view text = without_byte_order_mark(bytes);
    const std::size_t mark = bytes.size() - text.size();
    if (!options_.find_header || (at_end && trim(text).empty())) return mark;

    std::vector<std::string_view> lines;
    for (std::size_t at = 0;;) {
      const std::size_t found = text.find(line_end_, at);
      if (found == kNotFound && !no_more) return {};
      const std::size_t end = std::min(found, text.size());
      lines.push_back(without_carriage_returns(text.substr(at, end - at)));
      at = std::min(end + 1, text.size());
      const bool final = lines.size() == kMaxLinesToHeader || (no_more && at == text.size());
      if (const auto dialect = options_.find_header(lines, final)) {
        options_.csv = dialect;
        header_ = lines.back();
        header_line_ = std::ssize(lines);
        return mark + at;
      }
    }
  }

  [[nodiscard]] std::int64_t lines_before_records() const override { return header_line_; }

  std::size_t take(std::string_view bytes, bool at_end, std::int64_t& number,
                   RecordBatch& batch) override {
    batch.set_header(header_);
    std::size_t at = 0;
    std::size_t next_quote = options_.csv ? bytes.find('"') : kNotFound;
    while (at < bytes.size() && !batch.full()) {
      const std::string_view rest = bytes.substr(at);
      std::size_t length = rest.find(line_end_);
      if (length == kNotFound && !at_end) {
        // A line past the limit is dropped as it comes, between batches, and never held whole.
        if (batch.size() > 0 || (!dropping_ && rest.size() <= kMaxRecordBytes + 1)) break;
        dropping_ = true;
        return bytes.size() - 1;
      }
      length = std::min(length, rest.size());
      const RecordInfo info{.offset = number + 1};
      if (next_quote < at) next_quote = bytes.find('"', at);
      if (next_quote < at + length && !dropping_) {
        const std::optional<std::size_t> whole = quoted_length(rest, length, at_end);
        if (!whole) break;
        number += std::count(rest.begin() + length, rest.begin() + *whole, line_end_);
        length = *whole;
      }
      ++number;
      at = std::min(at + length + 1, bytes.size());

      const std::string_view line = without_carriage_returns(rest.substr(0, length));
      if (std::exchange(dropping_, false)) {
        batch.add_oversized(info);
      } else if (!is_blank_row(line)) {
        batch.add_view(line, info);
      }
    }
    return at;
  }

 private:
  // The length of a record whose first line has a quote, or nothing if that needs more bytes. It
  // spans lines only if the result is a sound record, so a stray quote costs only its own line.
  std::optional<std::size_t> quoted_length(std::string_view rest, std::size_t first_line,
                                           bool at_end) {
    const CsvDialect& dialect = *options_.csv;
    const std::string_view line = without_carriage_returns(rest.substr(0, first_line));
    if (is_simply_quoted(line, dialect.separator)) return first_line;
    std::size_t length = find_record_end(rest.substr(0, kMaxRecordBytes), dialect, line_end_);
    if (length == first_line) return length;
    if (length == kNotFound) {
      if (rest.size() > kMaxRecordBytes) return first_line;
      if (!at_end) return {};
      length = rest.size();
    }
    const bool sound =
        splitter_.split(rest.substr(0, length), dialect) == CsvSplitter::Result::kOk &&
        (dialect.columns == 0 || splitter_.size() == dialect.columns);
    return sound ? length : first_line;
  }

  [[nodiscard]] bool is_blank_row(std::string_view line) const {
    if (!options_.comment.empty() && line.starts_with(options_.comment)) return true;
    return std::ranges::all_of(line, [&](char c) {
      return options_.csv && c == options_.csv->separator ? options_.skip_bare_separators
                                                          : is_blank(c);
    });
  }

  LineOptions options_;
  char line_end_ = '\n';
  std::string header_;
  std::int64_t header_line_ = 0;
  bool dropping_ = false;
  CsvSplitter splitter_;
};

}  // namespace

std::unique_ptr<Framer> make_line_framer(LineOptions options) {
  return std::make_unique<LineFramer>(std::move(options));
}

}  // namespace freshet
