#pragma once

// The two ends of what carries pieces from a trainer to its followers. Each is for one thread.

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "engine/config/settings.h"
#include "sinks/deltas/piece.h"

namespace freshet {

// The longest that a trainer which is well stays silent.
inline std::chrono::duration<double> heartbeat_interval(const TrainSettings& train) {
  constexpr double kShortest = 0.25;
  constexpr double kLongest = 5;
  return std::chrono::duration<double>(
      train.delta_secs == 0 ? kLongest : std::clamp(train.delta_secs, kShortest, kLongest));
}

class DeltaWriter {
 public:
  // Gives the encoded piece with this index.
  using Pieces = std::function<std::string(std::uint32_t index)>;

  DeltaWriter() = default;
  DeltaWriter(const DeltaWriter&) = delete;
  DeltaWriter& operator=(const DeltaWriter&) = delete;
  virtual ~DeltaWriter() = default;

  // Sends `count` pieces, or with 0 a heartbeat. Returns once followers can read them all, or
  // throws Error. It may be called again after that.
  virtual void write(const SaveMark& save, std::uint32_t count, const Pieces& pieces) = 0;
  // Any thread may call it. From then on write() throws rather than wait.
  virtual void cancel() {}
};

class DeltaReader {
 public:
  DeltaReader() = default;
  DeltaReader(const DeltaReader&) = delete;
  DeltaReader& operator=(const DeltaReader&) = delete;
  virtual ~DeltaReader() = default;

  // Goes to what was sent after this save, or a little before. It does not wait.
  virtual void seek(const SaveMark& save) = 0;
  // The next encoded piece, or nothing after a short wait. Throws Error while the channel cannot
  // be read, and may be called again after that.
  virtual std::optional<std::string> next() = 0;
};

}  // namespace freshet
