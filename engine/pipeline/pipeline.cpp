#include "engine/pipeline/pipeline.h"

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/model/model.h"
#include "optim/parallel.h"

namespace freshet {
namespace {

constexpr std::chrono::milliseconds kReadWait{100};  // Also how long a stop may take to notice.
// The consumer decodes for itself in parts this small, which leave the model's rows in the cache.
constexpr std::size_t kKeysInCache = 4096;

// One thread's.
class Decoder {
 public:
  Decoder(const Settings& settings, const PipelineOptions& options)
      : decoder_(settings, options.decode),
        scorer_(options.model != nullptr ? options.model->scorer() : nullptr) {}

  void decode(const RecordBatch& records, std::size_t first, ExampleBatch& out,
              std::size_t enough_keys) {
    if (!scorer_) return decoder_.decode(records, first, out, enough_keys);
    // A network's last digits depend on where a batch ends, so that may not depend on the thread.
    decoder_.decode(records, first, out);
    out.scores.resize(out.examples.size());
    scorer_->score(out, out.scores);
  }

 private:
  ExampleDecoder decoder_;
  std::unique_ptr<Scorer> scorer_;
};

}  // namespace

// Batch n lives in block n modulo the ring's size, and passes three counters in turn: read,
// claimed for decoding, and consumed.
class Pipeline::Ring {
 public:
  Ring(Source& source, const Settings& settings, const PipelineOptions& options)
      : source_(source),
        workers_(usable_threads(options.threads > 0 ? options.threads : kMaxDefaultThreads) - 1),
        arena_(workers_ + 1),
        blocks_(14 + 2 * static_cast<std::size_t>(workers_)),
        records_allowed_(options.max_examples) {
    for (int i = 0; i <= workers_; ++i) {
      idle_decoders_.push_back(&decoders_.emplace_back(settings, options));
    }
    own_decoder_ = idle_decoders_.back();
    idle_decoders_.pop_back();
    reader_ = std::thread([this] { serve_source(); });
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  ~Ring() {
    signal(reader_wakeup_, [&] { closing_ = true; });
    reader_.join();
    if (workers_ > 0) arena_.execute([&] { tasks_.wait(); });
    const std::scoped_lock after_the_last_task(mutex_);
  }

  Status consume(const Consumer& consumer, std::chrono::milliseconds max_wait) {
    std::unique_lock lock(mutex_);
    const auto deadline = std::chrono::steady_clock::now() + max_wait;
    Block& block = blocks_[consumed_ % blocks_.size()];
    while (consumed_ == read_ || !block.decoded) {
      if (claimed_ < read_) {
        decode_next(lock, *own_decoder_, claimed_ == consumed_ ? kKeysInCache : kEnoughKeys);
      } else if (consumed_ < read_) {
        consumer_wakeup_.wait(lock);
      } else if (!reading_ || records_allowed_ == 0) {
        return failure_ ? Status::kFailed : Status::kEnded;
      } else if (max_wait.count() == 0 ||  // A poll leaves a wake-up for the wait that follows.
                 std::exchange(woken_, false) ||
                 consumer_wakeup_.wait_until(lock, deadline) == std::cv_status::timeout) {
        return Status::kIdle;
      }
    }
    if (block.failure) {
      failure_ = block.failure;
      return Status::kFailed;
    }

    lock.unlock();
    std::size_t rejected = 0;
    while (true) {
      consumer(block.records, block.examples);
      rejected += block.examples.rejected.size();
      if (block.examples.end_record == block.records.size()) break;
      own_decoder_->decode(block.records, block.examples.end_record, block.examples, kKeysInCache);
    }
    lock.lock();
    block.decoded = false;
    ++consumed_;
    records_allowed_ += rejected;
    // Waking the reader for each free block would cost a system call a batch.
    if (read_ - consumed_ <= blocks_.size() / 2) reader_wakeup_.notify_one();
    return Status::kConsumed;
  }

  [[noreturn]] void rethrow_failure() {
    const std::scoped_lock lock(mutex_);
    std::rethrow_exception(failure_);
  }

  void in_arena(const std::function<void()>& work) { arena_.execute(work); }

  void wake() {
    signal(consumer_wakeup_, [&] { woken_ = true; });
  }
  void stop_reading() {
    signal(reader_wakeup_, [&] { stop_requested_ = true; });
  }
  void commit(Positions positions) {
    signal(reader_wakeup_, [&] { to_commit_ = std::move(positions); });
  }

 private:
  struct Block {
    RecordBatch records;
    ExampleBatch examples;
    bool decoded = false;
    std::exception_ptr failure;
  };

  template <class Change>
  void signal(std::condition_variable& wakeup, Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    wakeup.notify_one();
  }

  // The reading thread. It outlives the input, to pass on the last commit.
  void serve_source() {
    std::unique_lock lock(mutex_);
    while (to_commit_ || !closing_) {
      try {
        if (to_commit_) {
          const Positions positions = *std::exchange(to_commit_, std::nullopt);
          lock.unlock();
          source_.commit(positions);
          lock.lock();
        } else if (reading_ && stop_requested_) {
          end_reading();
        } else if (reading_ && records_allowed_ > 0 && read_ - consumed_ < blocks_.size()) {
          read_next(lock);
        } else {
          reader_wakeup_.wait(lock);
        }
      } catch (...) {
        if (!lock) lock.lock();
        if (!failure_) failure_ = std::current_exception();
        end_reading();
      }
    }
  }

  void end_reading() {
    reading_ = false;
    consumer_wakeup_.notify_one();
  }

  void read_next(std::unique_lock<std::mutex>& lock) {
    RecordBatch& records = blocks_[read_ % blocks_.size()].records;
    records.reset(records_allowed_);
    lock.unlock();
    const bool more = source_.read(records, kReadWait);
    lock.lock();
    if (!more) end_reading();
    if (records.size() == 0 && records.advances().empty()) return;

    ++read_;
    records_allowed_ -= std::min<std::uint64_t>(records.size(), records_allowed_);
    consumer_wakeup_.notify_one();
    // A lone batch is quicker left to the consumer, which is waiting for it.
    if (idle_decoders_.empty() || read_ - consumed_ == 1) return;
    Decoder* decoder = idle_decoders_.back();
    idle_decoders_.pop_back();
    lock.unlock();
    tbb::task_handle task = tasks_.defer([this, decoder] {
      note_task_taken();
      decode_all(*decoder);
    });
    note_task_given();
    arena_.enqueue(std::move(task));
    lock.lock();
  }

  void decode_all(Decoder& decoder) {
    std::unique_lock lock(mutex_);
    while (claimed_ < read_ && !closing_) {
      decode_next(lock, decoder, kEnoughKeys);
      consumer_wakeup_.notify_one();
    }
    idle_decoders_.push_back(&decoder);
  }

  void decode_next(std::unique_lock<std::mutex>& lock, Decoder& decoder, std::size_t enough_keys) {
    Block& block = blocks_[claimed_++ % blocks_.size()];
    lock.unlock();
    try {
      decoder.decode(block.records, 0, block.examples, enough_keys);
    } catch (...) {
      block.failure = std::current_exception();
    }
    lock.lock();
    block.decoded = true;
  }

  Source& source_;
  int workers_;
  tbb::task_arena arena_;
  tbb::task_group tasks_;
  std::deque<Decoder> decoders_;
  Decoder* own_decoder_;
  std::vector<Block> blocks_;

  std::mutex mutex_;
  std::condition_variable reader_wakeup_;
  std::condition_variable consumer_wakeup_;
  std::vector<Decoder*> idle_decoders_;
  std::uint64_t read_ = 0;
  std::uint64_t claimed_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t records_allowed_;  // A rejected record gives its place back.
  bool reading_ = true;
  bool stop_requested_ = false;
  bool woken_ = false;
  bool closing_ = false;
  std::optional<Positions> to_commit_;
  std::exception_ptr failure_;

  std::thread reader_;
};

Pipeline::Pipeline(Source& source, const Settings& settings, const PipelineOptions& options)
    : ring_(std::make_unique<Ring>(source, settings, options)) {}

Pipeline::~Pipeline() = default;

Pipeline::Status Pipeline::consume(const Consumer& consumer, std::chrono::milliseconds max_wait) {
  return ring_->consume(consumer, max_wait);
}

void Pipeline::rethrow_failure() const { ring_->rethrow_failure(); }
void Pipeline::in_arena(const std::function<void()>& work) { ring_->in_arena(work); }
void Pipeline::wake() { ring_->wake(); }
void Pipeline::stop_reading() { ring_->stop_reading(); }
void Pipeline::commit(Positions positions) { ring_->commit(std::move(positions)); }

}  // namespace freshet
