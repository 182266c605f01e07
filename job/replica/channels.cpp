#include "job/replica/channels.h"

#include "sinks/deltas/delta_directory.h"
#include "sources/kafka/kafka_producer.h"
#include "sources/kafka/partition_tail.h"

namespace freshet {
namespace {

using namespace std::chrono_literals;

class TopicWriter final : public DeltaWriter {
 public:
  explicit TopicWriter(KafkaSettings kafka) : kafka_(std::move(kafka)), producer_(connect()) {}

  // A failure may be fatal to an idempotent producer, or mean that the topic is gone, so each one
  // is followed by a fresh start.
  void write(const SaveMark& save, std::uint32_t count, const Pieces& pieces) override {
    std::unique_ptr<KafkaProducer> producer = producer_ ? std::move(producer_) : connect();
    if (!std::exchange(has_topic_, false)) {
      producer->ensure_topic(
          kafka_.topic,
          {{"cleanup.policy", "delete"}, {"retention.ms", "3600000"}, {"segment.ms", "600000"}});
    }
    const auto produce = [&](const std::string& piece) {
      producer->produce(kafka_.topic, 0, piece, save.time_ms);
    };
    if (count == 0) produce(encode_piece({save}));
    for (std::uint32_t i = 0; i < count; ++i) produce(pieces(i));
    producer->flush();
    producer_ = std::move(producer);
    has_topic_ = true;
  }

  void cancel() override { stop_.request_stop(); }

 private:
  // Its errors carry their causes, so it need not log.
  [[nodiscard]] std::unique_ptr<KafkaProducer> connect() const {
    KafkaProperties properties{{"message.timeout.ms", "10000"}};
    properties.insert(properties.end(), kafka_.properties.begin(), kafka_.properties.end());
    return std::make_unique<KafkaProducer>(kafka_.servers, properties, nullptr, stop_.get_token());
  }

  KafkaSettings kafka_;
  std::stop_source stop_;
  std::unique_ptr<KafkaProducer> producer_;
  bool has_topic_ = false;
};

class TopicReader final : public DeltaReader {
 public:
  explicit TopicReader(const KafkaSettings& kafka) : tail_({kafka}) {}

  // The margin is for a topic whose broker sets the timestamps, by its own clock.
  void seek(const SaveMark& save) override { tail_.seek(save.time_ms - kMarginMs); }
  std::optional<std::string> next() override { return tail_.next(100ms); }

 private:
  static constexpr std::int64_t kMarginMs = 2000;

  kafka::PartitionTail tail_;
};

}  // namespace

std::unique_ptr<DeltaWriter> make_delta_writer(const Settings& settings) {
  if (settings.delta_kafka) return std::make_unique<TopicWriter>(*settings.delta_kafka);
  return settings.delta_dir.empty() ? nullptr : make_directory_writer(settings.delta_dir);
}

std::unique_ptr<DeltaReader> make_delta_reader(const Settings& settings) {
  if (settings.delta_kafka) return std::make_unique<TopicReader>(*settings.delta_kafka);
  return settings.delta_dir.empty() ? nullptr : make_directory_reader(settings.delta_dir);
}

bool same_channel(const Settings& left, const Settings& right) {
  if (left.delta_kafka || right.delta_kafka) return same_topic(left.delta_kafka, right.delta_kafka);
  return left.delta_dir == right.delta_dir;
}

}  // namespace freshet
