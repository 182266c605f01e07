#include "sources/kafka/kafka_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "freshet/error.h"
#include "sources/kafka/consumer.h"
#include "sources/kafka/properties.h"

namespace freshet {
namespace kafka {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Decides where each partition is read from, on opening and again whenever a consumer is in doubt.
class KafkaSource final : public Source {
 public:
  explicit KafkaSource(KafkaOptions options) : options_(std::move(options)) {}

  ~KafkaSource() override {
    if (!reporter_) return;
    close_in_time(std::move(consumer_), *reporter_);
    reporter_->mute();
  }

  void open(Positions& positions, const Logger& log) override {
    const KafkaProperties properties = probe_properties(options_);
    reporter_ = std::make_shared<Reporter>(log, properties);
    // The consumer's memory limits depend on the number of partitions, so another client asks.
    Client probe(RD_KAFKA_CONSUMER, properties, reporter_);
    const auto deadline = steady_clock::now() + options_.open_timeout;
    TopicState state = insist(probe, deadline, [&](milliseconds timeout) {
      TopicState answer = survey_topic(probe, options_.topic, timeout);
      check_not_denied(answer, "does not exist");
      return answer;
    });

    std::vector<PartitionPlan> plans = restored_plans(positions, state);
    if (plans.empty()) plans = first_plans(probe, deadline, state);
    fit_to_topic(plans, state);
    const std::vector<std::int32_t> own = own_partitions(state, options_.shard);
    for (const std::int32_t partition : own) {
      if (options_.until_end) plans[partition].stop_offset = state.bounds[partition].end;
      positions[stream_name(options_.topic, partition)] = plans[partition].bookmark.to_position();
    }
    consumer_ = std::make_unique<Consumer>(options_, state, plans, reporter_);
    note_status();
    const std::string share = options_.shard.ranks > 1 ? fmt::format("{} of ", own.size()) : "";
    reporter_->log(
        LogLevel::kInfo,
        fmt::format("reading Kafka topic '{}' (partitions: {}{}, lag: {}, librdkafka {})",
                    options_.topic, share, plans.size(), lag().value_or(0),
                    rd_kafka_version_str()));
  }

  bool read(RecordBatch& batch, milliseconds max_wait) override {
    batch.set_origin(options_.topic);
    if (const std::optional<TopicState> state = consumer_->survey()) {
      replace_consumer(*state);
      consumer_->report_all(batch);
      note_status();
      return true;
    }
    const bool more = consumer_->read(batch, steady_clock::now() + max_wait);
    note_status();
    log_skipped(!more);
    return more;
  }

  void commit(const Positions& durable) override {
    if (consumer_ && !options_.group.empty()) consumer_->commit(durable);
  }

  [[nodiscard]] std::optional<std::int64_t> lag() const override {
    const std::scoped_lock lock(status_mutex_);
    if (lags_.empty()) return std::nullopt;
    std::int64_t sum = 0;
    for (const auto& [partition, lag] : lags_) sum += lag;
    return sum;
  }

  [[nodiscard]] SourceStatus status() const override {
    SourceStatus status;
    const std::scoped_lock lock(status_mutex_);
    status.lag_by_partition.insert(lags_.begin(), lags_.end());
    if (trouble_ != nullptr) {
      status.problem = fmt::format("cannot reach Kafka topic '{}' at {}: {}", options_.topic,
                                   options_.servers, trouble_);
    }
    return status;
  }

 private:
  void note_status() {
    const std::scoped_lock lock(status_mutex_);
    consumer_->measure_lags(lags_);
    trouble_ = consumer_->trouble();
  }

  // Repeats a request until it succeeds. The first tries are short, to notice a refusal early.
  template <typename Request>
  std::invoke_result_t<Request, milliseconds> insist(Client& client,
                                                     steady_clock::time_point deadline,
                                                     const Request& request) const {
    constexpr milliseconds kPause{50};
    for (milliseconds timeout{250};; timeout *= 2) {
      const auto left = std::chrono::ceil<milliseconds>(deadline - steady_clock::now());
      timeout = std::max(std::min(timeout, left), kPause);
      auto answer = request(timeout);
      client.poll();
      if (answer.error == RD_KAFKA_RESP_ERR_NO_ERROR) return answer;
      if (client.refused() || steady_clock::now() >= deadline) {
        throw Error(
            fmt::format("cannot reach Kafka topic '{}' at {}: {}", options_.topic, options_.servers,
                        client.cause().empty() ? rd_kafka_err2str(answer.error) : client.cause()));
      }
      std::this_thread::sleep_for(kPause);
    }
  }

  void check_not_denied(const TopicState& state, std::string_view if_missing) const {
    if (!state.denied) return;
    if (state.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      throw Error(
          fmt::format("Kafka topic '{}' {} at {}", options_.topic, if_missing, options_.servers));
    }
    throw Error(fmt::format("cannot read Kafka topic '{}' at {}: {}", options_.topic,
                            options_.servers, rd_kafka_err2str(state.error)));
  }

  // Empty if the positions do not know the topic.
  [[nodiscard]] std::vector<PartitionPlan> restored_plans(const Positions& positions,
                                                          const TopicState& state) const {
    std::vector<PartitionPlan> plans;
    for (const auto& [stream, position] : positions) {
      const std::optional<std::int32_t> partition = stream_partition(options_.topic, stream);
      if (!partition) continue;
      const Bookmark bookmark = Bookmark::from_position(position);
      check_same_topic(bookmark, *partition, state);
      plans.resize(std::max<std::size_t>(plans.size(), *partition + 1));
      plans[*partition].bookmark = bookmark;
    }
    return plans;
  }

  // Turns the configured start into offsets.
  std::vector<PartitionPlan> first_plans(Client& probe, steady_clock::time_point deadline,
                                         TopicState& state) const {
    const std::vector<std::int32_t> partitions = all_partitions(state);
    std::vector<PartitionPlan> plans(partitions.size());
    for (const std::int32_t partition : partitions) {
      plans[partition].bookmark.offset = state.bounds[partition].begin;
    }
    for (const auto& [partition, offset] : options_.start_offsets) {
      if (std::cmp_greater_equal(partition, plans.size())) {
        throw ConfigError(fmt::format("offset_info names partition {}, but Kafka topic '{}' has {}",
                                      partition, options_.topic, plans.size()));
      }
      if (offset > state.bounds[partition].end) {
        throw ConfigError(fmt::format(
            "offset_info starts partition {} of Kafka topic '{}' at {}, past its end at {}",
            partition, options_.topic, offset, state.bounds[partition].end));
      }
      plans[partition].bookmark.offset = offset;
    }
    if (options_.start_time_ms) {
      const std::int64_t time_ms = *options_.start_time_ms;
      const FoundOffsets found = insist(probe, deadline, [&](milliseconds timeout) {
        return find_offsets(probe, options_.topic, partitions, time_ms, timeout);
      });
      for (const std::int32_t partition : partitions) {
        const std::int64_t offset = found.offsets[partition];
        std::int64_t& end = state.bounds[partition].end;
        end = std::max(end, offset);  // The partition may have grown since the survey.
        plans[partition].bookmark.offset = offset < 0 ? end : offset;
      }
    }
    return plans;
  }

  void check_same_topic(const Bookmark& bookmark, std::int32_t partition,
                        const TopicState& state) const {
    if (!bookmark.cluster_id.empty() && bookmark.cluster_id != state.cluster_id) {
      throw Error(fmt::format("Kafka topic '{}' was read from cluster {}, but {} is cluster {}",
                              options_.topic, bookmark.cluster_id, options_.servers,
                              state.cluster_id));
    }
    if (std::cmp_greater_equal(partition, state.bounds.size())) {
      throw Error(fmt::format("Kafka topic '{}' was recreated: partition {} no longer exists",
                              options_.topic, partition));
    }
    if (bookmark.offset > state.bounds[partition].end) {
      throw Error(fmt::format(
          "Kafka topic '{}' was recreated or truncated: partition {} was read up to offset {}, but "
          "now ends at {}",
          options_.topic, partition, bookmark.offset, state.bounds[partition].end));
    }
  }

  // Adds new partitions from their first offset, and deals with offsets that are gone.
  void fit_to_topic(std::vector<PartitionPlan>& plans, const TopicState& state) const {
    if (plans.size() < state.bounds.size()) {
      reporter_->log(LogLevel::kInfo,
                     fmt::format("Kafka topic '{}' has grown from {} to {} partitions",
                                 options_.topic, plans.size(), state.bounds.size()));
      PartitionPlan added;
      if (options_.until_end) added.stop_offset = 0;
      plans.resize(state.bounds.size(), added);
    }
    std::int64_t lost = 0;
    std::string example;
    for (const std::int32_t partition : own_partitions(state, options_.shard)) {
      Bookmark& bookmark = plans[partition].bookmark;
      bookmark.cluster_id = state.cluster_id;
      const std::int64_t begin = state.bounds[partition].begin;
      if (bookmark.offset >= begin) continue;
      if (lost == 0) {
        example = fmt::format("partition {} was to go on at {}, but now begins at {}", partition,
                              bookmark.offset, begin);
      }
      lost += begin - bookmark.offset;
      bookmark.offset = begin;
    }
    if (lost == 0) return;
    const std::string loss = fmt::format(
        "Kafka topic '{}' lost {} unread offsets to retention ({})", options_.topic, lost, example);
    if (!options_.skip_lost_offsets) throw Error(loss + "; set skip_lost_offsets to go on");
    reporter_->log(LogLevel::kWarning, loss + "; skipping them");
  }

  void replace_consumer(const TopicState& state) {
    check_not_denied(state, "was deleted");
    std::vector<PartitionPlan> plans = consumer_->plans();
    for (std::int32_t partition = 0; std::cmp_less(partition, plans.size()); ++partition) {
      check_same_topic(plans[partition].bookmark, partition, state);
    }
    fit_to_topic(plans, state);
    close_in_time(std::move(consumer_), *reporter_);
    consumer_ = std::make_unique<Consumer>(options_, state, plans, reporter_);
    reporter_->log(LogLevel::kInfo, fmt::format("reading Kafka topic '{}' again", options_.topic));
  }

  void log_skipped(bool ended) {
    skipped_ += consumer_->take_skipped();
    if (skipped_ == logged_skipped_ || !(ended || reporter_->due("skipped"))) return;
    logged_skipped_ = skipped_;
    reporter_->log(LogLevel::kInfo,
                   fmt::format("Kafka topic '{}': tombstones and empty values skipped so far: {}",
                               options_.topic, skipped_));
  }

  const KafkaOptions options_;
  std::shared_ptr<Reporter> reporter_;
  std::unique_ptr<Consumer> consumer_;
  std::int64_t skipped_ = 0;
  std::int64_t logged_skipped_ = 0;

  // What other threads may know of the consumer.
  mutable std::mutex status_mutex_;
  PartitionLags lags_;
  const char* trouble_ = nullptr;
};

}  // namespace
}  // namespace kafka

void check_kafka_options(const KafkaOptions& options) {
  if (options.servers.empty()) throw ConfigError("a Kafka input needs a server");
  if (options.topic.empty()) throw ConfigError("a Kafka input needs a topic");
  if (!options.start_offsets.empty() && options.start_time_ms) {
    throw ConfigError("a Kafka input takes offset_info or offset_time, not both");
  }
  for (const auto& [partition, offset] : options.start_offsets) {
    if (partition < 0 || offset < 0) throw ConfigError("offset_info holds a negative number");
  }
  if (options.start_time_ms.value_or(0) < 0) throw ConfigError("offset_time is before 1970");
  kafka::make_conf(kafka::consumer_properties(options, 1));
}

std::unique_ptr<Source> make_kafka_source(KafkaOptions options) {
  check_kafka_options(options);
  return std::make_unique<kafka::KafkaSource>(std::move(options));
}

}  // namespace freshet
