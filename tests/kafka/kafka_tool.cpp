// Fills a topic, and reads one as fast as librdkafka can: the yardstick for the Kafka source.

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "freshet/error.h"
#include "sources/kafka/client.h"
#include "sources/kafka/kafka_producer.h"
#include "sources/kafka/topic_state.h"
#include "tests/kafka/admin.h"

namespace freshet::testing {
namespace {

constexpr std::int64_t kFirstTimeMs = 1'700'000'000'000;
constexpr std::chrono::milliseconds kPatience{30'000};

// Line i goes to partition i % partitions, a millisecond after line i - 1, so merging the
// partitions by time gives the file's order back.
std::int64_t load(const std::string& servers, const std::string& topic, int partitions,
                  const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot read " + path);
  KafkaAdmin(servers).create_topic(topic, partitions);
  KafkaProducer producer(servers, {{"linger.ms", "50"}});
  std::int64_t count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    producer.produce(topic, static_cast<std::int32_t>(count % partitions), line,
                     kFirstTimeMs + count);
  }
  producer.flush();
  return count;
}

struct Tally {
  std::int64_t records = 0;
  int ends = 0;

  static void add(rd_kafka_message_t* message, void* self) {
    auto& tally = *static_cast<Tally*>(self);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) ++tally.records;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) ++tally.ends;
  }
};

// No checksums, no merge and no look at the values. The callback call takes the whole queue under
// one lock, where the other calls contend with the fetcher for each message.
std::int64_t read(const std::string& servers, const std::string& topic) {
  const kafka::Client client(RD_KAFKA_CONSUMER,
                             {{"bootstrap.servers", servers},
                              {"group.id", "kafka_tool"},
                              {"enable.auto.commit", "false"},
                              {"enable.auto.offset.store", "false"},
                              {"enable.partition.eof", "true"},
                              {"fetch.wait.max.ms", "10"},
                              // Small fetches stay in the cache.
                              {"fetch.max.bytes", "4194304"},
                              // A queue that never fills never makes the fetcher sleep.
                              {"queued.min.messages", "10000000"},
                              {"queued.max.messages.kbytes", "2097151"}},
                             silent_reporter());
  const kafka::TopicState state = kafka::survey_topic(client, topic, kPatience);
  if (!state.ok()) throw Error(topic + ": " + rd_kafka_err2str(state.error));
  const kafka::PartitionList list(rd_kafka_topic_partition_list_new(0));
  for (const std::int32_t partition : kafka::all_partitions(state)) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset =
        state.bounds[partition].begin;
  }
  rd_kafka_assign(client.get(), list.get());

  const kafka::Queue queue(rd_kafka_queue_get_consumer(client.get()));
  Tally tally;
  while (tally.ends < list->cnt) {
    const int timeout_ms = static_cast<int>(kPatience.count());
    if (rd_kafka_consume_callback_queue(queue.get(), timeout_ms, Tally::add, &tally) <= 0) {
      throw Error("the broker stopped answering");
    }
  }
  return tally.records;
}

int run(const std::vector<std::string>& args) {
  if (args.size() == 5 && args[0] == "load") {
    fmt::print("{}\n", load(args[1], args[2], std::stoi(args[3]), args[4]));
  } else if (args.size() == 3 && args[0] == "read") {
    fmt::print("{}\n", read(args[1], args[2]));
  } else {
    fmt::print(stderr,
               "usage: kafka_tool load SERVERS TOPIC PARTITIONS FILE\n"
               "       kafka_tool read SERVERS TOPIC\n");
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace freshet::testing

int main(int argc, char** argv) {
  try {
    return freshet::testing::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kafka_tool: %s\n", error.what());
    return 1;
  }
}
