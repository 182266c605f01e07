#include "job/cli/init/sample.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/formats/csv_header.h"
#include "engine/support/json_text.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"
#include "freshet/error.h"
#include "sources/file/file_list.h"
#include "sources/file/framer.h"
#include "sources/file/input_buffer.h"

namespace freshet::cli {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t kSampleBytes = std::size_t{8} << 20;
constexpr std::size_t kLinesToJudge = 100;
constexpr std::size_t kMaxColumns = 4000;
constexpr std::size_t kMaxCells = 10'000'000;
constexpr int kMaxJsonDepth = 64;

struct Text {
  std::string bytes;
  bool whole;
};

Text read_start(const std::string& path) {
  InputBuffer input(path);
  while (!input.at_end() && input.pending().size() < kSampleBytes)
    input.fill(std::chrono::seconds(1));
  return {std::string(input.pending()), input.at_end()};
}

Lines cut(const Text& text, LineOptions options) {
  const auto framer = make_line_framer(std::move(options));
  std::string_view rest = text.bytes;
  rest.remove_prefix(framer->start(rest, true).value_or(0));
  Lines lines;
  RecordBatch batch;
  std::int64_t number = 0;
  do {
    batch.reset();
    rest.remove_prefix(framer->take(rest, text.whole, number, batch));
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!batch.unreadable(i)) lines.emplace_back(batch.bytes(i));
    }
  } while (batch.full());
  return lines;
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::string_view word; !(word = take_word(line)).empty();) words.push_back(word);
  return words;
}

bool looks_like_json(std::string_view line) { return trim(line).starts_with('{'); }

bool looks_like_vw(std::string_view line) {
  const std::size_t bar = line.find('|');
  const auto head = words_of(line.substr(0, bar));
  return bar != std::string_view::npos && !head.empty() && parse_real(head[0]) &&
         line[head[0].size()] == ' ' && line.substr(0, bar).find('\t') == std::string_view::npos;
}

bool looks_like_libsvm(std::string_view line) {
  const auto words = words_of(line.substr(0, line.find('#')));
  return words.size() > 1 && parse_real(words[0]) &&
         std::all_of(words.begin() + 1, words.end(), [](std::string_view word) {
           const std::size_t colon = word.find(':');
           return colon != std::string_view::npos && parse_real(word.substr(colon + 1));
         });
}

RecordFormat guess_format(std::span<const std::string> lines) {
  const auto most = [&](bool (*test)(std::string_view)) {
    return 2 * static_cast<std::size_t>(std::ranges::count_if(lines, test)) > lines.size();
  };
  if (most(looks_like_json)) return RecordFormat::kJson;
  if (most(looks_like_vw)) return RecordFormat::kVw;
  return most(looks_like_libsvm) ? RecordFormat::kLibsvm : RecordFormat::kCsv;
}

// The one that gives the most lines the same number of cells. The first lines count for more,
// since a header has no tags or decimal commas to mislead.
CsvDialect guess_dialect(std::span<const std::string> lines) {
  CsvDialect best;
  std::size_t best_votes = 0;
  CsvSplitter cells;
  for (const char separator : std::string_view("\t\x01;,|")) {
    std::map<std::size_t, std::size_t> votes;
    for (const std::string& line : lines) {
      const auto dialect = split_header(line, separator, cells);
      if (!dialect || dialect->columns < 2) continue;
      votes[dialect->columns] += &line == lines.data() ? 3 : 2;
      if (votes[dialect->columns] <= best_votes) continue;
      best_votes = votes[dialect->columns];
      best = {separator, false, dialect->columns};
    }
  }
  if (best_votes == 0) {
    throw Error(
        fmt::format("the file is not CSV, TSV, JSON lines, libsvm or VW text: it starts with {}",
                    quote(lines.front())));
  }
  return best;
}

std::optional<std::size_t> find_name(const std::vector<std::string>& names, std::string_view name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    found = std::ranges::find_if(names,
                                 [&](const auto& one) { return equal_ignoring_case(one, name); });
  }
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::vector<std::string> names_in(std::string_view line, char separator) {
  CsvSplitter cells;
  std::vector<std::string> names;
  if (!split_header(line, separator, cells)) return names;
  for (std::size_t i = 0; i < cells.size(); ++i) names.emplace_back(trim(cells[i]));
  return names;
}

[[noreturn]] void fail_label(const std::string& label, std::string_view found) {
  throw ConfigError(fmt::format("--label {} is no column's name or number; the file has {}",
                                quote(label), found));
}

// Which line is the header: the first that has the label's name or, given a number, a first line
// with no number in it above lines that have some.
std::optional<std::size_t> find_header(const Lines& lines, const CsvDialect& dialect,
                                       const std::string& label) {
  const auto has_number = [&](const std::string& line) {
    return std::ranges::any_of(names_in(line, dialect.separator), [&](const std::string& cell) {
      return parse_real(cell, dialect.separator == ';').has_value();
    });
  };
  if (parse_integer(label)) {
    const bool header = !has_number(lines.front()) && has_number(lines.back());
    return header ? std::optional<std::size_t>(0) : std::nullopt;
  }
  for (std::size_t i = 0; i < std::min(lines.size(), kLinesToJudge); ++i) {
    const auto names = names_in(lines[i], dialect.separator);
    if (names.size() == dialect.columns && find_name(names, label)) return i;
  }
  fail_label(label, quote(lines.front()));
}

void read_csv(const Text& text, CsvDialect dialect, const std::string& label, Sample& sample) {
  const Lines lines = cut(text, {.csv = dialect, .skip_bare_separators = true});
  if (lines.empty()) throw Error("the file has no records");
  const std::optional<std::size_t> header = find_header(lines, dialect, label);
  std::vector<std::string> names;
  CsvSplitter cells;
  if (header) {
    sample.header = lines[*header];
    names = names_in(sample.header, dialect.separator);
    dialect = split_header(sample.header, dialect.separator, cells).value_or(dialect);
  }
  const std::optional<std::int64_t> number = parse_integer(label);
  if (number && (*number < 0 || std::cmp_greater(*number, dialect.columns))) {
    fail_label(label, fmt::format("{} columns", dialect.columns));
  }
  sample.label = number ? std::max<std::size_t>(*number, 1) - 1 : *find_name(names, label);
  sample.separator = dialect.separator;
  for (std::size_t i = 0; i < dialect.columns; ++i) {
    std::string name = i == sample.label ? "label" : fmt::format("c{}", i + 1);
    if (header) name = i < names.size() && std::ranges::count(names, names[i]) == 1 ? names[i] : "";
    sample.columns.push_back({name, {}});
  }
  if (sample.columns[sample.label].name.empty()) fail_label(label, "that name twice, or none");
  for (const std::string& line : std::span(lines).subspan(header ? *header + 1 : 0)) {
    if (cells.split(line, dialect) != CsvSplitter::Result::kOk || cells.size() != dialect.columns) {
      continue;
    }
    for (std::size_t i = 0; i < cells.size(); ++i) sample.columns[i].cells.emplace_back(cells[i]);
  }
}

class JsonColumns {
 public:
  explicit JsonColumns(std::vector<SampleColumn>& columns) : columns_(columns) {}

  void add_row(const Json& object) {
    add(object, "");
    ++rows_;
    for (SampleColumn& column : columns_) column.cells.resize(rows_);
  }
  [[nodiscard]] std::size_t cells() const { return rows_ * columns_.size(); }

 private:
  static std::string scalar_text(const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : to_text(value);
  }

  void add(const Json& object, const std::string& prefix) {
    for (const auto& [key, value] : object.items()) {
      const std::string name = prefix + key;
      if (value.is_object()) {
        add(value, name + ".");
        continue;
      }
      if (value.is_null() || (columns_.size() == kMaxColumns && !places_.contains(name))) continue;
      const auto [place, added] = places_.emplace(name, columns_.size());
      if (added) columns_.push_back({name, {}});
      SampleColumn& column = columns_[place->second];
      column.cells.resize(rows_ + 1);
      column.has_arrays = column.has_arrays || value.is_array();
      std::vector<std::string> items;
      for (const Json& item : value) {
        if (item.is_structured()) column.name.clear();
        items.push_back(scalar_text(item));
      }
      column.cells.back() = fmt::format("{}", fmt::join(items, "|"));
    }
  }

  std::vector<SampleColumn>& columns_;
  std::map<std::string, std::size_t> places_;
  std::size_t rows_ = 0;
};

void read_json(const Lines& lines, const std::string& label, Sample& sample) {
  JsonColumns columns(sample.columns);
  const auto shallow = [](int depth, Json::parse_event_t, Json&) { return depth < kMaxJsonDepth; };
  for (const std::string& line : lines) {
    if (const Json object = Json::parse(line, shallow, false); object.is_object())
      columns.add_row(object);
    if (columns.cells() > kMaxCells) break;
  }
  if (sample.columns.empty()) throw Error("the file must have one whole JSON object a line");
  std::vector<std::string> names;
  for (const SampleColumn& column : sample.columns) names.push_back(column.name);
  const std::optional<std::size_t> found = find_name(names, label);
  if (!found) fail_label(label, quote(fmt::format("{}", fmt::join(names, ", "))));
  sample.label = *found;
}

}  // namespace

Sample read_sample(const std::string& patterns, const std::string& label) {
  const Text text = read_start(list_files(patterns).front());
  const Lines lines = cut(text, {.comment = "#"});
  if (lines.empty()) throw Error("the file has no records");
  const auto first_lines = std::span(lines).first(std::min(lines.size(), kLinesToJudge));

  Sample sample;
  sample.format = guess_format(first_lines);
  if (names_its_features(sample.format)) {
    SampleColumn& labels = sample.columns.emplace_back();
    for (std::string_view line : lines) {
      if (const std::string_view word = take_word(line); parse_real(word))
        labels.cells.emplace_back(word);
    }
    return sample;
  }
  if (label.empty())
    throw ConfigError("--label is required: the label's column, by name or number");
  if (sample.format == RecordFormat::kJson) {
    read_json(lines, label, sample);
  } else {
    read_csv(text, guess_dialect(first_lines), label, sample);
  }
  if (sample.columns.front().cells.empty()) throw Error("the file has no records below its header");
  return sample;
}

}  // namespace freshet::cli
