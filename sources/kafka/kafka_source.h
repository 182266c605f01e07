#pragma once

#include <memory>

#include "freshet/source.h"
#include "sources/kafka/kafka_options.h"

namespace freshet {

// Throws a ConfigError if the options or their properties are unusable. Connects to nothing.
void check_kafka_options(const KafkaOptions& options);

// A source that merges the partitions of one topic by timestamp; see docs/kafka.md. Its streams
// are named "kafka:TOPIC:PARTITION". It checks the options at once, and connects in open().
std::unique_ptr<Source> make_kafka_source(KafkaOptions options);

}  // namespace freshet
