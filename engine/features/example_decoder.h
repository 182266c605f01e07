#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/features/column.h"
#include "engine/features/example_batch.h"
#include "engine/features/plan.h"
#include "engine/formats/format.h"
#include "freshet/predictor.h"
#include "freshet/source.h"

namespace freshet {

class FieldReader;

// A batch with this many keys takes no more examples, which bounds its memory.
inline constexpr std::size_t kEnoughKeys = std::size_t{1} << 18;

struct DecodeOptions {
  Purpose purpose = Purpose::kLearn;
  Plan::Repeats repeats = Plan::Repeats::kMerge;
  std::string header{};                  // For batches that bring none.
  std::vector<bool> skipped_features{};  // By feature. Empty: none is.
};

// Turns records into examples. Each thread has its own, and the settings must outlive it.
class ExampleDecoder {
 public:
  ExampleDecoder(const Settings& settings, DecodeOptions options);

  // Replaces `out` with the records from `first` on. It stops early once it holds `enough_keys`.
  // Throws Error for a header that lacks a column.
  void decode(const RecordBatch& records, std::size_t first, ExampleBatch& out,
              std::size_t enough_keys = kEnoughKeys);

  // Adds a host's request as one more record.
  void add(FieldReader& reader, Fields fields, ExampleBatch& out);

 private:
  template <class ReadRow>
  void add_example(std::int64_t source_time_ms, ExampleBatch& out, ReadRow read_row);
  [[nodiscard]] float label() const;
  [[nodiscard]] float class_label(std::string_view text) const;
  [[nodiscard]] float weight(const Column& column) const;
  ExampleId example_id();
  std::uint64_t group(Column& column) const;

  const Settings& settings_;
  DecodeOptions options_;
  std::unique_ptr<Format> format_;
  Plan plan_;
  Row row_;
  std::vector<FieldId> defaulted_;
  Column label_;
  std::optional<Column> weight_;
  std::optional<Column> id_;
  std::vector<Column> groups_;
};

}  // namespace freshet
