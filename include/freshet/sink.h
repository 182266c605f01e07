#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "freshet/export.h"
#include "freshet/source.h"

namespace freshet {

// What became of one record.
struct Outcome {
  std::string_view record;  // Empty if it could not be read.
  std::string_view origin;  // Its file or topic.
  RecordInfo info;
  float label;
  float prediction;            // From before the record was learned. NaN if it was rejected.
  std::string_view rejection;  // The cause. Empty if it was not rejected.
};

struct CheckpointInfo {
  std::string prefix;  // Of its files, as TensorFlow names a bundle.
  std::uint64_t examples = 0;
  Positions positions;
  bool is_delta = false;  // It holds only the rows that changed since the save before it.
};

// Watches a job. All calls come from the training thread, which waits for them, and views last
// only for the call. An exception fails the job. After a crash, a sink sees the records since the
// last checkpoint again.
class FRESHET_API Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // Every record comes once, in stream order.
  virtual void write(std::span<const Outcome> /*outcomes*/) {}

  // Called before each checkpoint begins, when the stream is idle, and at the end.
  virtual void flush() {}

  // Called once a checkpoint or a delta is durable.
  virtual void on_checkpoint(const CheckpointInfo& /*checkpoint*/) {}
};

}  // namespace freshet
