#include "sinks/deltas/delta_output.h"

#include "engine/support/unix_time.h"

namespace freshet {
namespace {

constexpr std::size_t kMaxQueued = 16;
constexpr std::chrono::seconds kLastWait{5};

}  // namespace

DeltaOutput::DeltaOutput(std::unique_ptr<DeltaWriter> writer, const Settings& settings, Logger log)
    : writer_(std::move(writer)),
      model_dir_(settings.model_dir),
      heartbeat_interval_(heartbeat_interval(settings.train)),
      log_(std::move(log)) {
  queue_.emplace_back();
  thread_ = std::thread([this] { send_until_closed(); });
}

DeltaOutput::~DeltaOutput() {
  {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kLastWait,
                      [&] { return (queue_.empty() && !sending_) || !failure_.empty(); });
    closed_ = true;
  }
  changed_.notify_all();
  writer_->cancel();
  thread_.join();
}

std::string DeltaOutput::health() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

template <class Write>
void DeltaOutput::write_body(Write write) {
  try {
    if (current_.body) write(*current_.body);
  } catch (const std::exception& error) {
    current_.body.reset();
    set_failure(error.what());
  }
}

// The first save of a run has nothing to build on, and nor has the one after a failure, since the
// tables have forgotten which rows that took.
void DeltaOutput::begin(const ServedParts& served, const Manifest& manifest) {
  served_ = &served;
  current_ = {manifest.mark.number, has_base_ ? std::make_unique<Spool>(model_dir_) : nullptr};
  write_body([&](Spool& body) { write_delta_start(served, manifest, body); });
}

void DeltaOutput::add(const SnapshotPiece& entries) {
  write_body([&](Spool& body) { write_delta_rows(*served_, entries, body); });
}

void DeltaOutput::end(bool durable) {
  Message message = std::exchange(current_, {});
  has_base_ = durable;
  bool overflows = false;
  {
    const std::scoped_lock lock(mutex_);
    saves_fail_ = !durable;
    if (!durable) return;
    overflows = queue_.size() == kMaxQueued;
    if (overflows) queue_.clear();
    queue_.push_back(std::move(message));
  }
  changed_.notify_all();
  if (overflows) set_failure("they come faster than the channel takes them");
}

void DeltaOutput::send_until_closed() {
  std::uint64_t number = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait_for(lock, heartbeat_interval_, [&] { return closed_ || !queue_.empty(); });
    if (closed_) return;
    // Followers of a trainer that cannot save are falling behind, and should come to know it.
    if (queue_.empty() && saves_fail_) continue;
    Message message{number};
    if (!queue_.empty()) {
      message = std::move(queue_.front());
      queue_.pop_front();
    }
    number = message.number;
    sending_ = true;
    lock.unlock();
    send(message);
    message.body.reset();
    lock.lock();
    sending_ = false;
    changed_.notify_all();
  }
}

void DeltaOutput::send(const Message& message) {
  const SaveMark save{run_, message.number, unix_time_ms()};
  const std::uint32_t count = message.body ? message.body->payloads() : 0;
  try {
    writer_->write(save, count, [&](std::uint32_t index) {
      return encode_piece({save, save.number - 1, index, count, message.body->payload(index)});
    });
    set_failure("");
  } catch (const std::exception& error) {
    set_failure(error.what());
  }
}

// Only the start and the end of a spell of failures are logged.
void DeltaOutput::set_failure(const std::string& cause) {
  const std::string failure = cause.empty() ? "" : "cannot publish deltas: " + cause;
  std::unique_lock lock(mutex_);
  if (std::exchange(failure_, failure).empty() == failure.empty()) return;
  lock.unlock();
  if (failure.empty()) return log_(LogLevel::kInfo, "deltas are published again");
  log_(LogLevel::kError, failure);
}

}  // namespace freshet
