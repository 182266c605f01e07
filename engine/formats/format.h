#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "engine/config/settings.h"
#include "engine/formats/row.h"

namespace freshet {

enum class Purpose {
  kLearn,
  kEvaluate,  // The columns that metrics group by are read too.
  kPredict,   // Only the features are read.
};

constexpr bool needs_labels(Purpose purpose) { return purpose != Purpose::kPredict; }

// Turns the bytes of a record into cells. Each thread has its own.
class Format {
 public:
  Format() = default;
  Format(const Format&) = delete;
  Format& operator=(const Format&) = delete;
  virtual ~Format() = default;

  // Names the columns of the records that follow; empty means the declared order. Throws Error
  // if a column is missing.
  virtual void use_header(std::string_view /*header*/) {}

  // Sets the cell of every field in use. RecordBatch::kPadding bytes after the record must be
  // readable. Throws BadRecord.
  virtual void read(std::string_view record, Row& row) = 0;
};

// `data` must outlive the format.
std::unique_ptr<Format> make_format(const DataSettings& data, Purpose purpose);

// The fields that anything reads. A format may skip the others.
std::vector<FieldId> fields_in_use(const DataSettings& data, Purpose purpose);

}  // namespace freshet
