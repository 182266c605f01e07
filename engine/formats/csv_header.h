#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/config/settings.h"
#include "engine/formats/csv_syntax.h"
#include "engine/formats/format.h"

namespace freshet {

// The separators that a header may reveal, besides the configured one.
inline constexpr std::string_view kUsualSeparators = ",\t;|";

struct CsvLayout {
  CsvDialect dialect;
  std::vector<std::size_t> columns;  // By FieldId; meaningful for the fields in use.
  std::size_t names_found = 0;
  std::string problem;  // Why the line is no header. Empty if it is one.
};

// The dialect of a header line that has this separator, with its names left in `names`.
std::optional<CsvDialect> split_header(std::string_view line, char separator, CsvSplitter& names);

// Finds the declared columns in a header line, whatever their order, letter case and surrounding
// spaces. An empty line gives the declared order.
CsvLayout match_header(std::string_view line, const DataSettings& data, Purpose purpose);

}  // namespace freshet
