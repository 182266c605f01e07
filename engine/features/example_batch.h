#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/features/feature.h"
#include "engine/features/record_time.h"
#include "optim/loss.h"

namespace freshet {

struct Example {
  RecordTime time;
  std::uint32_t record = 0;    // Its index in the RecordBatch.
  std::uint32_t keys_end = 0;  // Its keys begin where those of the example before it end.
  float label = 0;
  float weight = 1;
};

using ExampleId = std::array<std::int64_t, 2>;
inline constexpr ExampleId kNoExampleId{};

struct RejectedRecord {
  std::uint32_t record;
  std::string cause;
};

// What the records from `first_record` up to `end_record` of a RecordBatch turned into.
struct ExampleBatch {
  std::size_t first_record = 0;
  std::size_t end_record = 0;
  std::vector<Example> examples;
  std::vector<ExampleId> ids;  // One for each example, if the config has an example_id_field.
  // When evaluating: for each example, a hash of each of DataSettings::metric_groups.
  std::vector<std::uint64_t> groups;
  FeatureOutput features;
  std::vector<RejectedRecord> rejected;
  std::vector<Score> scores;  // One for each example, from a pipeline that has a model.
  std::string faulty_time;    // The text of the first time that has a fault.

  [[nodiscard]] std::span<const FeatureKey> keys_of(std::size_t example) const {
    const std::size_t begin = example == 0 ? 0 : examples[example - 1].keys_end;
    return features.keys.all().subspan(begin, examples[example].keys_end - begin);
  }

  // Adds some examples of another batch, with their keys and ids.
  void append(const ExampleBatch& from, std::size_t begin, std::size_t end);

  void reset(std::size_t first) {
    first_record = end_record = first;
    examples.clear();
    ids.clear();
    groups.clear();
    features.keys.truncate(0);
    features.unknown_ids = 0;
    rejected.clear();
    faulty_time.clear();
  }
};

}  // namespace freshet
