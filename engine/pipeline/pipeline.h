#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>

#include "engine/features/example_decoder.h"
#include "freshet/source.h"

namespace freshet {

class Model;

inline constexpr int kMaxDefaultThreads = 8;  // More than this outrun the one learner.

struct PipelineOptions {
  DecodeOptions decode{};
  int threads = 0;  // The consumer included. 0: one for each core.
  // If set, each batch is also scored, by the thread that decodes it.
  const Model* model = nullptr;
  // Reading ends once exactly this many examples have been decoded.
  std::uint64_t max_examples = std::numeric_limits<std::uint64_t>::max();
};

// Reads a source on a thread of its own, decodes the batches in parallel on oneTBB, and hands them
// to one consumer in stream order, through a ring of fixed size. The consumer decodes whenever it
// would otherwise wait, so the pipeline moves even if the host keeps all of oneTBB's workers busy.
class Pipeline {
 public:
  using Consumer = std::function<void(const RecordBatch&, const ExampleBatch&)>;

  enum class Status {
    kConsumed,
    kIdle,
    kEnded,   // All that was read is consumed, and no more will come.
    kFailed,  // Likewise, but because reading or decoding threw.
  };

  // The source is open. It and the settings must outlive the pipeline.
  Pipeline(Source& source, const Settings& settings, const PipelineOptions& options);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // Passes the next batch of records to `consumer`, in one part or several. Waits up to
  // `max_wait` for one, or until wake().
  Status consume(const Consumer& consumer, std::chrono::milliseconds max_wait);
  [[noreturn]] void rethrow_failure() const;
  // Runs the consumer's work so that its parallel loops share the decoders' threads.
  void in_arena(const std::function<void()>& work);

  // Any thread may call these.
  void wake();
  void stop_reading();
  // Passes durable positions to the source, from the reading thread. The last of them reach it
  // before the destructor returns.
  void commit(Positions positions);

 private:
  class Ring;

  std::unique_ptr<Ring> ring_;
};

}  // namespace freshet
