#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "freshet/metrics.h"
#include "freshet/source.h"

namespace freshet {

class Pipeline;

// What the training thread and the host's threads tell each other. The mutex guards it all.
struct JobBoard {
  std::mutex mutex;
  std::condition_variable changed;

  // From the host. It then calls on the pipeline, if there is one, to be noticed.
  bool stop_requested = false;
  std::int64_t records_to_save = -1;  // Asks for a checkpoint with this many of this run's records.

  // From the training thread.
  Pipeline* pipeline = nullptr;
  std::shared_ptr<const Metrics> metrics;  // Shared, so that nobody copies it under the mutex.
  std::int64_t records_consumed = 0;
  std::int64_t records_saved = -1;  // -1: not even the state at the start is on disk.
  Positions durable_positions;
  std::optional<std::chrono::steady_clock::time_point> saved_at;
  std::uint64_t failed_saves = 0;
  std::string save_failure;  // Of the last save.
  bool finished = false;
  std::exception_ptr failure;
};

}  // namespace freshet
