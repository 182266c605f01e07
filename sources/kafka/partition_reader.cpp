#include "sources/kafka/partition_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "engine/support/crc32c.h"
#include "freshet/error.h"

namespace freshet::kafka {
namespace {

std::string_view value_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}

[[gnu::always_inline]] inline void prefetch_bytes(const void* bytes, std::size_t size) {
  constexpr std::size_t kLine = 64;
  for (std::size_t at = 0; at < std::min(size + kLine, 8 * kLine); at += kLine) {
    __builtin_prefetch(static_cast<const char*>(bytes) + at);
  }
}

Fingerprint fingerprint_of(const rd_kafka_message_t& message) {
  return {message.offset, rd_kafka_message_timestamp(&message, nullptr), crc32c(value_of(message))};
}

}  // namespace

PartitionReader::PartitionReader(Client& client, const std::string& topic, std::int32_t partition,
                                 PartitionPlan plan, Bounds bounds, Doorbell& doorbell)
    : client_(client),
      doorbell_(doorbell),
      topic_(topic),
      partition_(partition),
      stream_(stream_name(topic, partition)),
      plan_(std::move(plan)),
      reported_offset_(plan_.bookmark.offset),
      end_offset_(bounds.end),
      queue_(rd_kafka_queue_get_partition(client.get(), topic.c_str(), partition)),
      room_messages_(client.number("queued.min.messages") / 4),
      room_bytes_(client.number("queued.max.messages.kbytes") * 1000 / 4) {
  if (!queue_) {
    throw Error(fmt::format("cannot open partition {} of Kafka topic '{}'", partition, topic));
  }
  const std::optional<Fingerprint>& last = plan_.bookmark.last;
  if (last && last->offset >= bounds.begin) unverified_ = last;
  rd_kafka_queue_forward(queue_.get(), nullptr);
  rd_kafka_queue_cb_event_enable(queue_.get(), on_arrival, this);
}

PartitionReader::~PartitionReader() {
  rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
  discard();
}

std::int64_t PartitionReader::fetch_offset() const {
  return unverified_ ? unverified_->offset : plan_.bookmark.offset;
}

PartitionReader::Head PartitionReader::peek() {
  while (!finished()) {
    if (next_ == count_ && !refill()) return at_end_ ? Head::kIdle : Head::kAwaited;
    const rd_kafka_message_t& message = *chunk_[next_];
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      handle_event(message);
    } else {
      at_end_ = false;
      if (unverified_) verify(message);
      if (plan_.stop_offset && message.offset >= *plan_.stop_offset) {
        move_to(message.offset);
      } else if (message.offset >= plan_.bookmark.offset) {
        if (message.len > 0) {
          head_time_ms_ = std::max<std::int64_t>(rd_kafka_message_timestamp(&message, nullptr), 0);
          return Head::kRecord;
        }
        ++skipped_;
        move_to(message.offset + 1);
      }
    }
    rd_kafka_message_destroy(chunk_[next_++]);
  }
  return Head::kFinished;
}

void PartitionReader::take(RecordBatch& batch) {
  last_taken_.reset(chunk_[next_++]);
  batch.add(value_of(*last_taken_), {head_time_ms_, last_taken_->offset, partition_});
  plan_.bookmark.offset = last_taken_->offset + 1;
  // The merge goes round all partitions, which is too many streams for the processor to follow.
  if (next_ + 1 < count_) prefetch_bytes(chunk_[next_ + 1], sizeof(rd_kafka_message_t) + 64);
  if (next_ < count_) prefetch_bytes(chunk_[next_]->payload, chunk_[next_]->len);
}

void PartitionReader::report(RecordBatch& batch, bool always) {
  if (last_taken_) {
    plan_.bookmark.last = fingerprint_of(*last_taken_);
    last_taken_.reset();
  }
  if (!always && plan_.bookmark.offset == reported_offset_) return;
  reported_offset_ = plan_.bookmark.offset;
  batch.advance(stream_, plan_.bookmark.to_position());
}

bool PartitionReader::take_made_room() {
  // A quarter of either limit, so that a full queue is being refilled well before it runs dry.
  if (drained_messages_ <= room_messages_ && drained_bytes_ <= room_bytes_) return false;
  drained_messages_ = 0;
  drained_bytes_ = 0;
  return true;
}

std::int64_t PartitionReader::take_skipped() { return std::exchange(skipped_, 0); }

void PartitionReader::refresh_end() {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  rd_kafka_get_watermark_offsets(client_.get(), topic_.c_str(), partition_, &begin, &end);
  end_offset_ = std::max(end_offset_, end);
}

std::int64_t PartitionReader::lag() const {
  return std::max<std::int64_t>(plan_.stop_offset.value_or(end_offset_) - plan_.bookmark.offset, 0);
}

void PartitionReader::discard() {
  last_taken_.reset();
  may_hold_messages_ = true;
  do {
    while (next_ < count_) rd_kafka_message_destroy(chunk_[next_++]);
  } while (refill());
}

// librdkafka calls this on a thread of its own when the queue stops being empty.
void PartitionReader::on_arrival(rd_kafka_t* /*handle*/, void* self) {
  auto& reader = *static_cast<PartitionReader*>(self);
  reader.may_hold_messages_ = true;
  reader.doorbell_.ring();
}

bool PartitionReader::refill() {
  // The flag is cleared before the queue is read, so an arrival in between is not missed.
  if (!may_hold_messages_.exchange(false)) return false;
  const auto count = rd_kafka_consume_batch_queue(queue_.get(), 0, chunk_.data(), chunk_.size());
  next_ = 0;
  count_ = count > 0 ? static_cast<std::size_t>(count) : 0;
  if (count_ == 0) return false;
  may_hold_messages_ = true;
  drained_messages_ += count;
  for (std::size_t i = 0; i < count_; ++i) {
    drained_bytes_ += static_cast<std::int64_t>(chunk_[i]->len);
  }
  return true;
}

bool PartitionReader::finished() const {
  return plan_.stop_offset && plan_.bookmark.offset >= *plan_.stop_offset && !unverified_;
}

void PartitionReader::verify(const rd_kafka_message_t& message) {
  if (!unverified_ || message.offset < unverified_->offset) return;
  // A later offset proves nothing, since compaction may have taken the record.
  if (message.offset == unverified_->offset && fingerprint_of(message) != *unverified_) {
    throw Error(fmt::format(
        "Kafka topic '{}' was recreated or rewritten: offset {} of partition {} no longer holds "
        "the record that was read there",
        topic_, message.offset, partition_));
  }
  unverified_.reset();
}

void PartitionReader::handle_event(const rd_kafka_message_t& message) {
  switch (message.err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      // This steps over transaction markers and aborted records at the end of the log.
      move_to(message.offset);
      unverified_.reset();
      at_end_ = true;
      return;
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
      // librdkafka would go on with the records after these.
      throw Error(fmt::format("cannot decode partition {} of Kafka topic '{}' after offset {}: {}",
                              partition_, topic_, plan_.bookmark.offset,
                              rd_kafka_err2str(message.err)));
    default:
      at_end_ = false;
      client_.note_error(message.err, fmt::format("partition {} of topic '{}': {}", partition_,
                                                  topic_, rd_kafka_message_errstr(&message)));
  }
}

void PartitionReader::move_to(std::int64_t offset) {
  const std::int64_t target = std::min(offset, plan_.stop_offset.value_or(offset));
  plan_.bookmark.offset = std::max(plan_.bookmark.offset, target);
}

}  // namespace freshet::kafka
