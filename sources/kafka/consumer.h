#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "freshet/source.h"
#include "sources/kafka/client.h"
#include "sources/kafka/doorbell.h"
#include "sources/kafka/kafka_options.h"
#include "sources/kafka/partition_reader.h"
#include "sources/kafka/time_merge.h"
#include "sources/kafka/topic_state.h"
#include "sources/kafka/topic_watcher.h"

namespace freshet::kafka {

using PartitionLags = std::vector<std::pair<std::int32_t, std::int64_t>>;

// Reads its shard's partitions in time order, for as long as the topic stays as it was.
//
// After any sign that it has not (new partitions, an offset out of range, an outage) the consumer
// is in doubt: it hands over nothing more, and surveys the topic. Its owner then replaces it. So
// recovery takes the same path as a restart, and nothing is ever paused, sought or reassigned.
class Consumer {
 public:
  // `plans` has an entry for each partition of `state`. Does not wait for the brokers.
  Consumer(const KafkaOptions& options, const TopicState& state,
           const std::vector<PartitionPlan>& plans, std::shared_ptr<Reporter> reporter);
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  // Can block for long if a broker hangs; see close_in_time().
  ~Consumer();

  // As Source::read(), but it also returns as soon as survey() has a value.
  bool read(RecordBatch& batch, std::chrono::steady_clock::time_point deadline);
  // Adds the position of each of its partitions to the batch.
  void report_all(RecordBatch& batch);
  // Commits those of its own partitions, and does not wait. A failure is logged.
  void commit(const Positions& positions);

  // The topic as it was found after a doubt.
  [[nodiscard]] const std::optional<TopicState>& survey() const { return survey_; }
  // What remains to be read, by partition. Those of other shards are blank.
  [[nodiscard]] std::vector<PartitionPlan> plans() const;
  // Sets the lag of each of its partitions.
  void measure_lags(PartitionLags& lags) const;
  // Why the topic, or a partition of it, cannot be read just now. Null while it can.
  [[nodiscard]] const char* trouble() const { return watcher_.trouble(); }
  // How many tombstones and empty values were passed since the last call.
  std::int64_t take_skipped();

 private:
  static void on_event(rd_kafka_t* handle, void* doorbell);
  static void on_commit(rd_kafka_t* handle, rd_kafka_resp_err_t error,
                        rd_kafka_topic_partition_list_t* offsets, void* self);

  void assign();
  void serve_events();
  void check_for_doubt();
  // Returns whether every partition has finished.
  bool merge_into(RecordBatch& batch);
  PartitionReader::Head offer_head(std::int32_t index);
  void finish_batch(RecordBatch& batch);

  const std::string topic_;
  const std::size_t topic_partitions_;
  const std::vector<std::int32_t> partitions_;  // Its own, as readers_ and merge_ count them.
  const bool until_end_;
  const std::shared_ptr<Reporter> reporter_;
  const bool fetchers_need_waking_;
  Doorbell doorbell_;
  Client client_;
  Queue events_;
  std::vector<std::unique_ptr<PartitionReader>> readers_;
  TimeMerge merge_;
  TopicWatcher watcher_;

  bool has_fetched_ = false;
  bool in_doubt_ = false;
  bool brokers_down_ = false;
  std::optional<TopicState> survey_;
  int pending_commits_ = 0;
  std::int64_t failed_commits_ = 0;
  std::chrono::steady_clock::time_point next_end_refresh_;
};

// Destroys the consumer, but waits less than four seconds for that. librdkafka offers no way to
// abandon a request, so if a broker hangs, a detached thread is left to see the timeout out.
void close_in_time(std::unique_ptr<Consumer> consumer, Reporter& reporter) noexcept;

}  // namespace freshet::kafka
