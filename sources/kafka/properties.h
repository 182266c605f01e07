#pragma once

#include <cstddef>
#include <string>

#include "sources/kafka/handles.h"
#include "sources/kafka/kafka_options.h"

namespace freshet::kafka {

// Sets the properties in order, so a later one wins. Throws a ConfigError that names the property,
// never its value.
Conf make_conf(const KafkaProperties& properties);

// Whether the librdkafka in use can restart a paused fetch by itself, without a long sleep.
bool has_fetch_queue_backoff();

// Each of these is Freshet's defaults, then the user's properties, then the locked ones. They
// throw a ConfigError if the user contradicts a locked property.

// For a client that asks about the topic and reads nothing.
KafkaProperties probe_properties(const KafkaOptions& options);
// For a client that reads this many partitions within options.prefetch_bytes.
KafkaProperties consumer_properties(const KafkaOptions& options, std::size_t partitions);
KafkaProperties producer_properties(const std::string& servers, const KafkaProperties& user);

}  // namespace freshet::kafka
