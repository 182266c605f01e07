#include "engine/formats/formats.h"

#include <algorithm>

#include "engine/formats/bad_record.h"
#include "engine/formats/csv_header.h"
#include "engine/formats/separator_scan.h"
#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet {
namespace {

class CsvFormat final : public Format {
 public:
  CsvFormat(const DataSettings& data, Purpose purpose) : data_(data), purpose_(purpose) {
    arrange("");
  }

  void use_header(std::string_view header) override {
    if (header != header_) arrange(header);
  }

  void read(std::string_view record, Row& row) override {
    if (record.ends_with('\n')) record.remove_suffix(1);
    if (record.ends_with('\r')) record.remove_suffix(1);
    row.decimal_comma = dialect_.separator == ';';

    // Where each field is its column, the line is split straight into the row.
    std::vector<Cell>& cells = in_order_ ? row.cells : columns_;
    const std::size_t room = dialect_.columns + Row::kSpareCells;
    if (cells.size() < room) cells.resize(room);
    if (!split_quickly(record, cells)) return read_carefully(record, row);
    if (in_order_) return;
    for (const auto [field, column] : wanted_) row.cells[field] = cells[column];
  }

 private:
  struct Wanted {
    FieldId field;
    std::uint32_t column;
  };

  bool split_quickly(std::string_view record, std::span<Cell> cells) const {
    if (dialect_.spaced) return false;
    std::size_t count = split_plain(record, dialect_.separator, cells);
    if (count == 0) count = split_simply_quoted(record, dialect_.separator, cells);
    return count == dialect_.columns;
  }

  void arrange(std::string_view header) {
    const CsvLayout layout = match_header(header, data_, purpose_);
    if (!layout.problem.empty()) {
      throw Error(fmt::format("the header {} {}", quote(header), layout.problem));
    }
    header_ = header;
    dialect_ = layout.dialect;
    wanted_.clear();
    for (const FieldId field : fields_in_use(data_, purpose_)) {
      wanted_.push_back({field, static_cast<std::uint32_t>(layout.columns[field])});
    }
    in_order_ = std::ranges::all_of(wanted_, [](Wanted one) { return one.field == one.column; });
  }

  // For escapes and line breaks, and to name a fault.
  void read_carefully(std::string_view record, Row& row) {
    switch (splitter_.split(record, dialect_)) {
      case CsvSplitter::Result::kOpenQuote:
        reject("the quote that opens cell {} is never closed", splitter_.size() + 1);
      case CsvSplitter::Result::kTextAfterQuote:
        reject("cell {} has text after its closing quote", splitter_.size() + 1);
      case CsvSplitter::Result::kLineBreak:
        reject("cell {} has a line break outside quotes", splitter_.size());
      case CsvSplitter::Result::kOk:
        break;
    }
    if (splitter_.size() != dialect_.columns) {
      reject("expected {} cells, found {}{}", dialect_.columns, splitter_.size(), hint(record));
    }
    for (const auto [field, column] : wanted_) row.cells[field] = Cell(splitter_[column]);
  }

  [[nodiscard]] std::string hint(std::string_view record) const {
    if (record.starts_with('{')) return "; if it is JSON, set data_config.format: JSON";
    for (const char other : kUsualSeparators) {
      const auto cells = static_cast<std::size_t>(std::ranges::count(record, other)) + 1;
      if (other != dialect_.separator && cells == dialect_.columns) {
        return fmt::format("; data_config.separator is {}, but {} would fit",
                           quote({&dialect_.separator, 1}), quote({&other, 1}));
      }
    }
    return data_.with_header && header_.empty() ? "; name the columns in data_config.header" : "";
  }

  const DataSettings& data_;
  Purpose purpose_;
  std::string header_;
  CsvDialect dialect_;
  std::vector<Wanted> wanted_;
  bool in_order_ = false;
  std::vector<Cell> columns_;
  CsvSplitter splitter_;
};

}  // namespace

std::unique_ptr<Format> make_csv_format(const DataSettings& data, Purpose purpose) {
  return std::make_unique<CsvFormat>(data, purpose);
}

}  // namespace freshet
