#include "sources/kafka/consumer.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <span>
#include <thread>
#include <utility>

#include "engine/support/unix_time.h"
#include "freshet/error.h"
#include "sources/kafka/properties.h"

namespace freshet::kafka {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;
using Head = PartitionReader::Head;

constexpr milliseconds kEndRefreshInterval{100};
constexpr milliseconds kLastCommitWait{2500};
constexpr milliseconds kDrainTime{200};
constexpr milliseconds kCloseLimit{3500};
constexpr milliseconds kClosingPoll{10};

}  // namespace

Consumer::Consumer(const KafkaOptions& options, const TopicState& state,
                   const std::vector<PartitionPlan>& plans, std::shared_ptr<Reporter> reporter)
    : topic_(options.topic),
      topic_partitions_(plans.size()),
      partitions_(own_partitions(state, options.shard)),
      until_end_(options.until_end),
      reporter_(std::move(reporter)),
      fetchers_need_waking_(!has_fetch_queue_backoff()),
      client_(RD_KAFKA_CONSUMER,
              consumer_properties(options, std::max<std::size_t>(partitions_.size(), 1)),
              reporter_),
      events_(rd_kafka_queue_get_main(client_.get())),
      merge_(partitions_.size()),
      watcher_(client_, topic_, state, options.watch_interval, doorbell_) {
  rd_kafka_queue_cb_event_enable(events_.get(), on_event, &doorbell_);
  for (const std::int32_t partition : partitions_) {
    readers_.push_back(std::make_unique<PartitionReader>(
        client_, topic_, partition, plans[partition], state.bounds[partition], doorbell_));
  }
  assign();
}

Consumer::~Consumer() {
  watcher_.stop();
  const auto commit_deadline = steady_clock::now() + kLastCommitWait;
  while (pending_commits_ > 0 && steady_clock::now() < commit_deadline) client_.poll(kClosingPoll);

  // Destroying a 2.0.2 client hangs if records of a deleted topic are still queued anywhere.
  rd_kafka_assign(client_.get(), nullptr);
  const auto drain_deadline = steady_clock::now() + kDrainTime;
  while (steady_clock::now() < drain_deadline) {
    for (const auto& reader : readers_) reader->discard();
    while (const Message message{rd_kafka_consumer_poll(client_.get(), 0)}) {
    }
    client_.poll(kClosingPoll);
  }
  readers_.clear();
  rd_kafka_queue_cb_event_enable(events_.get(), nullptr, nullptr);
  rd_kafka_consumer_close(client_.get());
}

bool Consumer::read(RecordBatch& batch, steady_clock::time_point deadline) {
  bool ended = false;
  do {
    serve_events();
    if (!in_doubt_) ended = merge_into(batch);
    check_for_doubt();
  } while (batch.size() == 0 && !ended && !survey_ && steady_clock::now() < deadline &&
           doorbell_.wait_until(deadline));
  finish_batch(batch);
  return !ended;
}

void Consumer::report_all(RecordBatch& batch) {
  for (const auto& reader : readers_) reader->report(batch, true);
}

void Consumer::commit(const Positions& positions) {
  serve_events();
  if (brokers_down_) return;  // It could only fail, and would hold up closing until it had.
  const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(readers_.size())));
  for (const auto& [stream, position] : positions) {
    const auto partition = stream_partition(topic_, stream);
    if (partition && std::ranges::binary_search(partitions_, *partition)) {
      rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), *partition)->offset =
          position.offset;
    }
  }
  if (list->cnt == 0) return;
  ++pending_commits_;
  const auto error =
      rd_kafka_commit_queue(client_.get(), list.get(), events_.get(), on_commit, this);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) on_commit(client_.get(), error, nullptr, this);
}

std::vector<PartitionPlan> Consumer::plans() const {
  std::vector<PartitionPlan> plans(topic_partitions_);
  for (const auto& reader : readers_) plans[reader->partition()] = reader->plan();
  return plans;
}

void Consumer::measure_lags(PartitionLags& lags) const {
  lags.clear();
  for (const auto& reader : readers_) lags.emplace_back(reader->partition(), reader->lag());
}

std::int64_t Consumer::take_skipped() {
  std::int64_t sum = 0;
  for (const auto& reader : readers_) sum += reader->take_skipped();
  return sum;
}

void Consumer::on_event(rd_kafka_t* /*handle*/, void* doorbell) {
  static_cast<Doorbell*>(doorbell)->ring();
}

void Consumer::on_commit(rd_kafka_t* /*handle*/, rd_kafka_resp_err_t error,
                         rd_kafka_topic_partition_list_t* offsets, void* self) {
  auto& consumer = *static_cast<Consumer*>(self);
  --consumer.pending_commits_;
  if (offsets != nullptr) {
    for (const auto& entry : std::span(offsets->elems, offsets->cnt)) {
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = entry.err;
    }
  }
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  ++consumer.failed_commits_;
  try {
    if (!consumer.reporter_->due("commit")) return;
    consumer.reporter_->log(
        LogLevel::kWarning,
        fmt::format("Kafka: a group commit failed ({} so far), which only affects lag monitors: {}",
                    consumer.failed_commits_, rd_kafka_err2str(error)));
  } catch (...) {
    // Out of memory. The line is lost, but nothing may be thrown into C.
  }
}

void Consumer::assign() {
  const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(readers_.size())));
  for (const auto& reader : readers_) {
    rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), reader->partition())->offset =
        reader->fetch_offset();
  }
  const auto error = rd_kafka_assign(client_.get(), list.get());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw Error(fmt::format("cannot read Kafka topic '{}': {}", topic_, rd_kafka_err2str(error)));
  }
}

void Consumer::serve_events() {
  client_.poll();
  // Records bypass this queue. It carries errors about the group and the topic as a whole.
  while (const Message message{rd_kafka_consumer_poll(client_.get(), 0)}) {
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      client_.note_error(message->err, rd_kafka_message_errstr(message.get()));
    }
  }
  if (client_.take_error(RD_KAFKA_RESP_ERR__FATAL)) {
    throw Error(fmt::format("the client of Kafka topic '{}' failed: {}", topic_, client_.cause()));
  }
  // A first connection may fail on its way through a host's addresses; that is no outage.
  if (client_.take_error(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) && has_fetched_) brokers_down_ = true;
  check_for_doubt();
}

void Consumer::check_for_doubt() {
  if (in_doubt_) {
    if (!survey_) survey_ = watcher_.take_survey();
    return;
  }
  in_doubt_ = brokers_down_ || watcher_.changed() ||
              client_.take_error(RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) ||
              client_.take_error(RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION) ||
              client_.take_error(RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC) ||
              client_.take_error(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  if (in_doubt_) watcher_.start_survey();
}

bool Consumer::merge_into(RecordBatch& batch) {
  merge_.set_now(unix_time_ms());
  const auto partitions = static_cast<std::int32_t>(readers_.size());
  std::int32_t finished = 0;
  for (std::int32_t index = 0; index < partitions; ++index) {
    if (merge_.offered(index)) continue;
    const Head head = offer_head(index);
    if (head == Head::kFinished) ++finished;
    if (head == Head::kRecord || head == Head::kIdle) has_fetched_ = true;
  }
  while (!batch.full()) {
    const std::optional<std::int32_t> index = merge_.take();
    if (!index) break;
    readers_[*index]->take(batch);
    if (offer_head(*index) == Head::kFinished) ++finished;
  }

  bool made_room = false;
  for (const auto& reader : readers_) made_room = reader->take_made_room() || made_room;
  if (made_room && fetchers_need_waking_) watcher_.wake_fetchers();
  return until_end_ && finished == partitions;
}

Head Consumer::offer_head(std::int32_t index) {
  PartitionReader& reader = *readers_[index];
  const Head head = reader.peek();
  if (head == Head::kRecord) {
    merge_.offer(index, reader.head_time_ms());
  } else if (head == Head::kAwaited) {
    merge_.set_awaited(index);
  } else {
    merge_.set_idle(index);
  }
  return head;
}

void Consumer::finish_batch(RecordBatch& batch) {
  for (const auto& reader : readers_) reader->report(batch, false);
  const auto now = steady_clock::now();
  if (now < next_end_refresh_) return;
  next_end_refresh_ = now + kEndRefreshInterval;
  for (const auto& reader : readers_) reader->refresh_end();
}

void close_in_time(std::unique_ptr<Consumer> consumer, Reporter& reporter) noexcept {
  if (!consumer) return;
  try {
    std::packaged_task<void()> close([owned = std::move(consumer)]() mutable { owned.reset(); });
    const std::future<void> closed = close.get_future();
    std::thread closer(std::move(close));
    if (closed.wait_for(kCloseLimit) == std::future_status::ready) {
      closer.join();
    } else {
      closer.detach();
      reporter.log(LogLevel::kWarning, "Kafka: no answer from a broker; closing in the background");
    }
  } catch (...) {
    // No thread could be started, so unwinding has destroyed the consumer on this one.
  }
}

}  // namespace freshet::kafka
