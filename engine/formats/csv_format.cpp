#include "engine/formats/csv_format.h"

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

    // Cell c lies between bounds c and c + 1; the first bound is -1.
    const std::span<std::uint32_t> ends = std::span(bounds_).subspan(1);
    if (dialect_.spaced ||
        find_separators(record, dialect_.separator, ends) + 1 != dialect_.columns) {
      return read_carefully(record, row);
    }
    bounds_[dialect_.columns] = static_cast<std::uint32_t>(record.size());
    const std::uint32_t* bounds = bounds_.data();
    Cell* cells = row.cells.data();
    for (const auto [field, column] : wanted_) {
      const std::uint32_t begin = bounds[column] + 1;
      cells[field] = Cell(std::string_view(record.data() + begin, bounds[column + 1] - begin));
    }
  }

 private:
  struct Wanted {
    FieldId field;
    std::uint32_t column;
  };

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
    bounds_.assign(1 + dialect_.columns + kScanSlack, ~std::uint32_t{0});
  }

  // For quoted cells, and to name a fault.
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
    if (record.starts_with('{')) return "; the record looks like JSON";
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
  std::vector<std::uint32_t> bounds_;
  CsvSplitter splitter_;
};

}  // namespace

std::unique_ptr<Format> make_csv_format(const DataSettings& data, Purpose purpose) {
  return std::make_unique<CsvFormat>(data, purpose);
}

}  // namespace freshet
