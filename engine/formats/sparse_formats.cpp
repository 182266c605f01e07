// libsvm and Vowpal Wabbit text. They name their own features, so all of those stay in one cell,
// for engine/features/sparse_features.cpp to read.

#include <array>

#include "engine/formats/bad_record.h"
#include "engine/formats/formats.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"

namespace freshet {
namespace {

// label [qid:N] index:value ... [# comment]
class LibsvmFormat final : public Format {
 public:
  void read(std::string_view record, Row& row) override {
    record = record.substr(0, record.find('#'));
    std::string_view rest = record;
    const std::string_view first = take_word(rest);
    const bool labelled = first.find(':') == std::string_view::npos;
    row.cells[kSparseLabel] = labelled ? Cell(first) : Cell();
    row.cells[kSparseFeatures] = Cell(labelled ? rest : record);
  }
};

// [label [importance [base]]] [tag]|namespace feature ... |namespace feature ...
class VwFormat final : public Format {
 public:
  explicit VwFormat(Purpose purpose) : purpose_(purpose) {}

  void read(std::string_view record, Row& row) override {
    const std::size_t bar = record.find('|');
    if (bar == std::string_view::npos) reject("there is no | before the features");
    std::string_view head = record.substr(0, bar);
    std::array<std::string_view, 3> numbers;
    std::size_t count = 0;
    for (std::string_view word; !(word = take_word(head)).empty();) {
      // A tag starts with an apostrophe, or touches the bar.
      if (word.starts_with('\'') || head.empty()) {
        if (count == 0 && needs_labels(purpose_) && parse_real(word)) {
          reject("{} touches the |, which makes it a tag; put a space after a label", quote(word));
        }
        break;
      }
      if (count == numbers.size()) reject("{} is one word too many before the |", quote(word));
      numbers[count++] = word;
    }
    if (count == 3 && parse_real(numbers[2]) != 0) {
      reject("a base prediction ({}) is not supported", quote(numbers[2]));
    }
    row.cells[kSparseLabel] = Cell(numbers[0]);
    row.cells[kSparseWeight] = Cell(count > 1 ? numbers[1] : "1");
    row.cells[kSparseFeatures] = Cell(record.substr(bar));
  }

 private:
  Purpose purpose_;
};

}  // namespace

std::unique_ptr<Format> make_libsvm_format(const DataSettings& /*data*/, Purpose /*purpose*/) {
  return std::make_unique<LibsvmFormat>();
}

std::unique_ptr<Format> make_vw_format(const DataSettings& /*data*/, Purpose purpose) {
  return std::make_unique<VwFormat>(purpose);
}

}  // namespace freshet
