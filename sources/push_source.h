#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "freshet/job.h"
#include "freshet/source.h"

namespace freshet {

// A bounded queue of records from the host. Any number of threads may push.
class PushSource final : public Source {
 public:
  static constexpr std::string_view kStream = "push";

  enum class Result { kQueued, kFull, kClosed };

  // Throws ConfigError for a position that is not above the last.
  Result push(std::string_view record, const PushOptions& options, bool wait);
  // Refuses further records. The input ends once the queued ones are read.
  void close();
  // How many records have been queued since opening.
  [[nodiscard]] std::uint64_t pushed() const;

  void open(Positions& positions, const Logger& log) override;
  bool read(RecordBatch& batch, std::chrono::milliseconds max_wait) override;
  [[nodiscard]] std::optional<std::int64_t> lag() const override;

 private:
  struct Queue {
    RecordBatch records;
    std::vector<std::optional<std::int64_t>> positions;
  };

  mutable std::mutex mutex_;
  std::condition_variable has_records_;
  std::condition_variable has_room_;
  Queue filling_;
  std::uint64_t pushed_ = 0;
  std::optional<std::int64_t> last_position_;
  bool closed_ = false;

  // The reader's.
  Queue draining_;
  std::size_t drained_ = 0;
};

}  // namespace freshet
