#include "sources/kafka/properties.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "freshet/error.h"

namespace freshet::kafka {
namespace {

struct Lock {
  std::string_view name;
  std::string_view reason;
};

constexpr std::string_view kCheckpointRules = "the checkpoint alone decides where reading goes on";
constexpr std::string_view kHostRules = "it would disturb the host process";

constexpr std::array kLocks = {
    Lock{"allow.auto.create.topics", "a misspelt topic must be an error"},
    Lock{"auto.commit.enable", kCheckpointRules},
    Lock{"auto.offset.reset", "lost records must not pass unnoticed; see skip_lost_offsets"},
    Lock{"bootstrap.servers", "the field 'server' gives it"},
    Lock{"enable.auto.commit", kCheckpointRules},
    Lock{"enable.auto.offset.store", kCheckpointRules},
    Lock{"enable.partition.eof", "merging partitions depends on it"},
    Lock{"enable.random.seed", kHostRules},
    Lock{"group.id", "the field 'group' gives it"},
    Lock{"internal.termination.signal", kHostRules},
    Lock{"log.queue", kHostRules},
    Lock{"metadata.broker.list", "the field 'server' gives it"},
};

void append(KafkaProperties& to, const KafkaProperties& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// A locked property may only be repeated with the value that it has anyway.
void check_unlocked(std::string_view name, const std::string& value,
                    const KafkaProperties& locked) {
  // librdkafka also knows each topic property under this prefix.
  constexpr std::string_view kPrefix = "topic.";
  const std::string bare(name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name);
  const auto* lock = std::ranges::find(kLocks, bare, &Lock::name);
  if (lock == kLocks.end()) return;
  if (std::ranges::find(locked, std::pair(bare, value)) != locked.end()) return;
  throw ConfigError(fmt::format("the Kafka property '{}' cannot be set: {}", name, lock->reason));
}

KafkaProperties layer(KafkaProperties defaults, const KafkaProperties& user,
                      const KafkaProperties& locked) {
  for (const auto& [name, value] : user) check_unlocked(name, value, locked);
  append(defaults, {{"client.id", "freshet"}, {"reconnect.backoff.max.ms", "2000"}});
  append(defaults, user);
  append(defaults, locked);
  return defaults;
}

KafkaProperties source_properties(const KafkaOptions& options, KafkaProperties defaults) {
  return layer(std::move(defaults), options.properties,
               {{"bootstrap.servers", options.servers},
                // Assigning partitions needs a group, even one that is never committed to.
                {"group.id", options.group.empty() ? "freshet" : options.group},
                {"allow.auto.create.topics", "false"},
                {"auto.offset.reset", "error"},
                {"enable.auto.commit", "false"},
                {"enable.auto.offset.store", "false"},
                {"enable.partition.eof", "true"}});
}

}  // namespace

Conf make_conf(const KafkaProperties& properties) {
  Conf conf(rd_kafka_conf_new());
  for (const auto& [name, value] : properties) {
    // librdkafka's explanation is dropped, because it quotes the value.
    std::array<char, 512> unused{};
    const auto result =
        rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), unused.data(), unused.size());
    if (result == RD_KAFKA_CONF_UNKNOWN) {
      throw ConfigError(
          fmt::format("librdkafka {} has no property '{}'", rd_kafka_version_str(), name));
    }
    if (result != RD_KAFKA_CONF_OK) {
      throw ConfigError(fmt::format("librdkafka {} does not accept the value of the property '{}'",
                                    rd_kafka_version_str(), name));
    }
  }
  return conf;
}

bool has_fetch_queue_backoff() {
  const Conf conf(rd_kafka_conf_new());
  std::size_t size = 0;
  return rd_kafka_conf_get(conf.get(), "fetch.queue.backoff.ms", nullptr, &size) ==
         RD_KAFKA_CONF_OK;
}

KafkaProperties probe_properties(const KafkaOptions& options) {
  KafkaProperties properties = source_properties(options, {});
  // With a group, the client would go looking for its coordinator.
  std::erase_if(properties, [](const auto& property) { return property.first == "group.id"; });
  return properties;
}

KafkaProperties consumer_properties(const KafkaOptions& options, std::size_t partitions) {
  // librdkafka applies its limits to each partition. A partition's share has four equal parts:
  // queued values, their bookkeeping, and the same again for the fetch that may land on top.
  constexpr std::size_t kBookkeepingBytes = 256;
  constexpr std::size_t kKiB = 1024;
  constexpr std::size_t kMiB = kKiB * kKiB;
  const std::size_t part = std::clamp(options.prefetch_bytes / partitions / 4, kKiB, 256 * kMiB);
  KafkaProperties defaults = {
      {"queued.max.messages.kbytes", std::to_string(part / kKiB)},
      {"queued.min.messages", std::to_string(part / kBookkeepingBytes)},
      {"max.partition.fetch.bytes", std::to_string(std::min(part, kMiB))},
      {"check.crcs", "true"},
      // A broker serves one fetch at a time, so idle partitions can delay a busy one by this much.
      {"fetch.wait.max.ms", "100"},
      // The group is never joined. This only limits how long a commit waits for the coordinator.
      {"session.timeout.ms", "2000"},
      {"topic.metadata.refresh.interval.ms", "30000"},
  };
  if (has_fetch_queue_backoff()) defaults.emplace_back("fetch.queue.backoff.ms", "10");
  return source_properties(options, std::move(defaults));
}

KafkaProperties producer_properties(const std::string& servers, const KafkaProperties& user) {
  return layer({{"enable.idempotence", "true"},
                {"message.timeout.ms", "30000"},
                {"queue.buffering.max.kbytes", "32768"}},
               user, {{"bootstrap.servers", servers}, {"allow.auto.create.topics", "false"}});
}

}  // namespace freshet::kafka
