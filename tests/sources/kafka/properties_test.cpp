#include "sources/kafka/properties.h"

#include <gmock/gmock.h>

#include "freshet/error.h"
#include "sources/kafka/bookmark.h"
#include "sources/kafka/kafka_source.h"
#include "sources/kafka/reporter.h"
#include "tests/sources/kafka/reading.h"

namespace freshet::kafka {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Nothing in this file connects.
KafkaOptions options_with(KafkaProperties properties) {
  KafkaOptions options;
  options.servers = "broker.invalid:9092";
  options.topic = "clicks";
  options.properties = std::move(properties);
  return options;
}

std::string refusal(const KafkaOptions& options) {
  return testing::error_of([&] { check_kafka_options(options); });
}

TEST(KafkaOptions, LockedPropertiesAreRefusedByName) {
  for (const auto& [name, value] : KafkaProperties{{"enable.auto.commit", "true"},
                                                   {"auto.offset.reset", "earliest"},
                                                   {"topic.auto.offset.reset", "latest"},
                                                   {"enable.partition.eof", "false"},
                                                   {"allow.auto.create.topics", "true"},
                                                   {"internal.termination.signal", "29"},
                                                   {"group.id", "another"}}) {
    EXPECT_THAT(refusal(options_with({{name, value}})), HasSubstr("'" + name + "' cannot be set"));
    EXPECT_THROW(make_kafka_source(options_with({{name, value}})), ConfigError);
  }
}

TEST(KafkaOptions, OtherPropertiesPass) {
  EXPECT_EQ(refusal(options_with({{"enable.auto.commit", "false"},
                                  {"check.crcs", "false"},
                                  {"consume.callback.max.messages", "5"}})),
            "no error");
}

TEST(KafkaOptions, ABadPropertyIsNamedWithoutItsValue) {
  for (const std::string name : {"sasl.pasword", "security.protocol", "fetch.wait.max.ms"}) {
    EXPECT_THAT(refusal(options_with({{name, "hunter2"}})),
                AllOf(HasSubstr(name), Not(HasSubstr("hunter2"))));
  }
}

TEST(KafkaOptions, MissingAndContradictoryFieldsAreRefused) {
  EXPECT_THAT(refusal({}), HasSubstr("needs a server"));
  KafkaOptions options = options_with({});
  options.start_offsets = {{0, -2}};
  EXPECT_THAT(refusal(options), HasSubstr("negative"));
  options.start_time_ms = 1;
  EXPECT_THAT(refusal(options), HasSubstr("not both"));
}

TEST(KafkaOptions, PartitionsShareOneBudget) {
  const KafkaOptions options = options_with({});
  for (const std::size_t partitions : {1, 3, 256}) {
    std::size_t bytes = 0;
    for (const auto& [name, value] : consumer_properties(options, partitions)) {
      if (name == "queued.max.messages.kbytes") bytes += std::stoul(value) * 1024;
      if (name == "max.partition.fetch.bytes") bytes += std::stoul(value);
    }
    EXPECT_GT(bytes * partitions, options.prefetch_bytes / 8);
    EXPECT_LE(bytes * partitions, options.prefetch_bytes / 2);
  }
}

TEST(KafkaReporter, HidesSecretsAndNothingElse) {
  const Reporter reporter({}, {{"sasl.username", "ann"},
                               {"sasl.password", "ann-hidden"},
                               {"ssl.key.password", ""},
                               {"sasl.mechanisms", "PLAIN"}});
  EXPECT_EQ(reporter.redact("PLAIN: ann, ann-hidden, ann"), "PLAIN: [hidden], [hidden], [hidden]");
}

TEST(KafkaReporter, LimitsRepeatsAndContainsAThrowingLogger) {
  int calls = 0;
  Reporter reporter(
      [&](LogLevel /*level*/, std::string_view /*message*/) {
        ++calls;
        throw Error("the disk is full");
      },
      {});
  EXPECT_TRUE(reporter.due("a"));
  EXPECT_FALSE(reporter.due("a"));
  EXPECT_TRUE(reporter.due("b"));
  reporter.log(LogLevel::kInfo, "heard");
  reporter.mute();
  reporter.log(LogLevel::kInfo, "unheard");
  EXPECT_EQ(calls, 1);
}

TEST(KafkaBookmark, SurvivesAsAPosition) {
  const Bookmark bookmark{8, "cluster", Fingerprint{6, -1, 4'000'000'000}};
  EXPECT_EQ(bookmark.to_position(), (Position{8, "cluster 6 -1 4000000000"}));
  EXPECT_EQ(Bookmark::from_position(bookmark.to_position()).last, bookmark.last);
  EXPECT_EQ(Bookmark::from_position({3, ""}).to_position(), (Position{3, "-"}));
  EXPECT_EQ(Bookmark::from_position({3, "-"}).cluster_id, "");
}

TEST(KafkaBookmark, KnowsOnlyTheStreamsOfItsTopic) {
  EXPECT_EQ(stream_partition("a", stream_name("a", 12)), 12);
  for (const char* other : {"kafka:ab:1", "kafka:a:", "kafka:a:1x", "kafka:a:-1", "file:a:1"}) {
    EXPECT_EQ(stream_partition("a", other), std::nullopt) << other;
  }
}

}  // namespace
}  // namespace freshet::kafka
