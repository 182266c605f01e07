#include "sources/push_source.h"

#include <fmt/format.h>

namespace freshet {
namespace {

// Waiting this long for company saves a busy host a wake-up for each record.
constexpr std::chrono::milliseconds kLinger{1};

}  // namespace

PushSource::Result PushSource::push(std::string_view record, const PushOptions& options,
                                    bool wait) {
  std::unique_lock lock(mutex_);
  if (wait) has_room_.wait(lock, [&] { return closed_ || !filling_.records.full(); });
  if (closed_) return Result::kClosed;
  if (filling_.records.full()) return Result::kFull;
  if (options.position) {
    if (last_position_ && *options.position <= *last_position_) {
      throw ConfigError(fmt::format(
          "position {} is not above {}, which is already pushed; go on after durable_position()",
          *options.position, *last_position_));
    }
    last_position_ = options.position;
  }
  const auto number = static_cast<std::int64_t>(++pushed_);
  filling_.records.add(record, {options.time_ms, options.position.value_or(number)});
  filling_.positions.push_back(options.position);
  if (filling_.records.size() == 1 || filling_.records.full()) has_records_.notify_one();
  return Result::kQueued;
}

void PushSource::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  has_records_.notify_one();
  has_room_.notify_all();
}

std::uint64_t PushSource::pushed() const {
  const std::scoped_lock lock(mutex_);
  return pushed_;
}

void PushSource::open(Positions& positions, const Logger& /*log*/) {
  if (const auto found = positions.find(kStream); found != positions.end()) {
    last_position_ = found->second.offset;
  }
}

bool PushSource::read(RecordBatch& batch, std::chrono::milliseconds max_wait) {
  if (drained_ == draining_.records.size()) {
    draining_.records.reset();
    draining_.positions.clear();
    drained_ = 0;
    std::unique_lock lock(mutex_);
    has_records_.wait_for(lock, max_wait, [&] { return closed_ || filling_.records.size() > 0; });
    if (filling_.records.size() == 0) return !closed_;
    has_records_.wait_for(lock, kLinger, [&] { return closed_ || filling_.records.full(); });
    std::swap(filling_, draining_);
    has_room_.notify_all();
  }

  const RecordBatch& records = draining_.records;
  std::optional<std::int64_t> position;
  for (; drained_ < records.size() && !batch.full(); ++drained_) {
    if (records.unreadable(drained_)) {
      batch.add_unreadable(records.bytes(drained_), records.info(drained_));
    } else {
      batch.add(records.bytes(drained_), records.info(drained_));
    }
    if (draining_.positions[drained_]) position = draining_.positions[drained_];
  }
  batch.set_origin(kStream);
  if (position) batch.advance(std::string(kStream), {*position, ""});
  return true;
}

std::optional<std::int64_t> PushSource::lag() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<std::int64_t>(filling_.records.size());
}

}  // namespace freshet
