#include "job/outputs.h"

#include "job/replica/channels.h"
#include "sinks/deltas/delta_output.h"
#include "sinks/rejected_log.h"
#include "sources/kafka/kafka_producer.h"

namespace freshet {

std::shared_ptr<Sink> make_rejected_output(const Settings& settings, const Logger& log) {
  if (!settings.rejected_path.empty()) {
    return std::make_shared<RejectedLog>(RejectedLog::to_file(settings.rejected_path));
  }
  if (!settings.rejected_kafka) return nullptr;

  // Escaped as JSON, this much still fits a broker's default limit on a message.
  constexpr std::size_t kMaxRecordBytesInTopic = std::size_t{128} << 10;
  const KafkaSettings& kafka = *settings.rejected_kafka;
  const auto producer = std::make_shared<KafkaProducer>(kafka.servers, kafka.properties, log);
  return std::make_shared<RejectedLog>(
      RejectedLog::Output{[producer, topic = kafka.topic](std::string_view json) {
                            producer->produce(topic, KafkaProducer::kAnyPartition, json);
                          },
                          [producer] { producer->flush(); }, kMaxRecordBytesInTopic});
}

std::shared_ptr<DeltaOutput> make_delta_output(const Settings& settings, const Logger& log) {
  std::unique_ptr<DeltaWriter> writer = make_delta_writer(settings);
  if (!writer) return nullptr;
  return std::make_shared<DeltaOutput>(std::move(writer), settings, log);
}

}  // namespace freshet
