#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/formats/csv_syntax.h"
#include "freshet/source.h"

namespace freshet {

// Cuts the content of one file into records. Both calls return how many bytes they used, and
// throw Error if the file as a whole cannot be read.
class Framer {
 public:
  Framer() = default;
  Framer(const Framer&) = delete;
  Framer& operator=(const Framer&) = delete;
  virtual ~Framer() = default;

  // Passes what comes before the first record. Nothing if it needs more bytes.
  virtual std::optional<std::size_t> start(std::string_view bytes, bool at_end) = 0;

  // Adds views of whole records until the batch is full. `number` is the last line or record
  // passed.
  virtual std::size_t take(std::string_view bytes, bool at_end, std::int64_t& number,
                           RecordBatch& batch) = 0;

  // How many lines start() passed.
  [[nodiscard]] virtual std::int64_t lines_before_records() const { return 0; }
};

struct LineOptions {
  // For CSV, where a quoted cell may span lines.
  std::optional<CsvDialect> csv{};
  // Whether a row of bare separators is as good as a blank line.
  bool skip_bare_separators = false;
  std::string comment{};  // If set, lines that start with it are skipped.

  // Set for files with a header line. It is given ever more of the first lines, and returns the
  // dialect once the last of them is the header. With `final` it must return one or throw Error.
  using FindHeader =
      std::function<std::optional<CsvDialect>(std::span<const std::string_view> lines, bool final)>;
  FindHeader find_header{};
};

// Lines end in LF, CRLF or, throughout a file, CR. Blank ones are skipped.
std::unique_ptr<Framer> make_line_framer(LineOptions options);

// TensorFlow's framing. A record that fails its checksum is unreadable; a damaged frame is an
// Error.
std::unique_ptr<Framer> make_tfrecord_framer();

}  // namespace freshet
