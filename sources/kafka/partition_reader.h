#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "freshet/source.h"
#include "sources/kafka/bookmark.h"
#include "sources/kafka/client.h"
#include "sources/kafka/doorbell.h"
#include "sources/kafka/topic_state.h"

namespace freshet::kafka {

// What to read of one partition.
struct PartitionPlan {
  Bookmark bookmark;
  std::optional<std::int64_t> stop_offset;  // The first offset not to read.
};

// Turns the messages in one partition's queue into records and positions. It never blocks.
class PartitionReader {
 public:
  enum class Head {
    kRecord,    // One is ready.
    kAwaited,   // The broker may hold more.
    kIdle,      // The broker had no more.
    kFinished,  // The stop offset is reached.
  };

  // Make it before the partition is assigned. `doorbell` rings when messages arrive.
  PartitionReader(Client& client, const std::string& topic, std::int32_t partition,
                  PartitionPlan plan, Bounds bounds, Doorbell& doorbell);
  PartitionReader(const PartitionReader&) = delete;
  PartitionReader& operator=(const PartitionReader&) = delete;
  ~PartitionReader();

  [[nodiscard]] std::int32_t partition() const { return partition_; }
  // Where fetching must start: at the last record read, if it is retained, to recognise the log.
  [[nodiscard]] std::int64_t fetch_offset() const;

  // Moves on to the next record. Throws Error if the log is damaged or is not the one read before.
  Head peek();
  // These two need a peek() that gave kRecord.
  [[nodiscard]] std::int64_t head_time_ms() const { return head_time_ms_; }
  void take(RecordBatch& batch);

  // Gives the batch the position, if it has moved or `always`. This brings plan() up to date.
  void report(RecordBatch& batch, bool always);
  [[nodiscard]] const PartitionPlan& plan() const { return plan_; }

  // Whether enough has left the queue, since the last true, that its fetcher should look again.
  bool take_made_room();
  // How many tombstones and empty values were passed since the last call.
  std::int64_t take_skipped();

  // Picks up the partition's end from the latest fetch.
  void refresh_end();
  [[nodiscard]] std::int64_t lag() const;

  // Drops every message that has arrived.
  void discard();

 private:
  static constexpr std::size_t kChunkMessages = 64;

  static void on_arrival(rd_kafka_t* handle, void* self);

  bool refill();
  [[nodiscard]] bool finished() const;
  void verify(const rd_kafka_message_t& message);
  void handle_event(const rd_kafka_message_t& message);
  void move_to(std::int64_t offset);

  Client& client_;
  Doorbell& doorbell_;
  const std::string topic_;
  const std::int32_t partition_;
  const std::string stream_;
  PartitionPlan plan_;
  std::int64_t reported_offset_;
  std::int64_t end_offset_;
  std::optional<Fingerprint> unverified_;
  bool at_end_ = false;
  std::int64_t skipped_ = 0;

  Queue queue_;
  std::atomic<bool> may_hold_messages_ = true;
  // Owns the messages from next_ up to count_.
  std::array<rd_kafka_message_t*, kChunkMessages> chunk_{};
  std::size_t next_ = 0;
  std::size_t count_ = 0;
  std::int64_t head_time_ms_ = 0;
  Message last_taken_;  // Kept until report(), so that only one record a batch is hashed.

  // What has left the queue, and how much of that counts as room.
  std::int64_t drained_messages_ = 0;
  std::int64_t drained_bytes_ = 0;
  const std::int64_t room_messages_;
  const std::int64_t room_bytes_;
};

}  // namespace freshet::kafka
