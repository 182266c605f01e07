#include "engine/formats/csv_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/support/text.h"

namespace freshet {
namespace {

std::string folded(std::string_view name) { return lower_case(trim(name)); }

CsvLayout match_with(std::string_view line, char separator, const DataSettings& data,
                     Purpose purpose) {
  CsvLayout layout;
  CsvSplitter names;
  const std::optional<CsvDialect> dialect = split_header(line, separator, names);
  if (!dialect) return {.dialect{}, .columns{}, .problem = "has a misplaced quote"};
  layout.dialect = *dialect;
  layout.columns.resize(data.fields.size());

  std::map<std::string, std::vector<std::size_t>> by_name;
  for (std::size_t column = 0; column < names.size(); ++column) {
    by_name[folded(names[column])].push_back(column);
  }
  std::map<std::string, int> declared;
  for (const FieldSettings& field : data.fields) ++declared[folded(field.name)];

  for (FieldId field = 0; field < data.fields.size(); ++field) {
    const std::string& name = data.fields[field].name;
    std::vector<std::size_t> matches = by_name[folded(name)];
    // Letter case counts only where it is all that tells columns apart.
    if (matches.size() > 1 || declared[folded(name)] > 1) {
      std::erase_if(matches, [&](std::size_t column) { return trim(names[column]) != name; });
    }
    if (matches.size() == 1) {
      layout.columns[field] = matches.front();
      ++layout.names_found;
    } else if (layout.problem.empty() &&
               (needs_labels(purpose) || data.fields[field].feeds_feature)) {
      layout.problem =
          fmt::format("has {} column {}", matches.empty() ? "no" : "more than one", quote(name));
    }
  }
  return layout;
}

}  // namespace

std::optional<CsvDialect> split_header(std::string_view line, char separator, CsvSplitter& names) {
  const auto separators = std::ranges::count(line, separator);
  std::ptrdiff_t spaced = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    if (line[i - 1] == separator && line[i] == ' ') ++spaced;
  }
  CsvDialect dialect{separator, separators > 0 && spaced == separators};
  if (names.split(line, dialect) != CsvSplitter::Result::kOk) return {};
  dialect.columns = names.size();
  return dialect;
}

CsvLayout match_header(std::string_view line, const DataSettings& data, Purpose purpose) {
  if (line.empty()) {
    CsvLayout layout;
    layout.dialect = {data.separator, false, data.fields.size()};
    layout.columns.resize(data.fields.size());
    std::iota(layout.columns.begin(), layout.columns.end(), 0);
    return layout;
  }
  CsvLayout best = match_with(line, data.separator, data, purpose);
  for (const char separator : kUsualSeparators) {
    if (best.problem.empty()) break;
    if (separator == data.separator || line.find(separator) == std::string_view::npos) continue;
    CsvLayout other = match_with(line, separator, data, purpose);
    if (other.names_found > best.names_found) best = std::move(other);
  }
  return best;
}

}  // namespace freshet
