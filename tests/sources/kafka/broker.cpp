#include "tests/sources/kafka/broker.h"

#include <fmt/format.h>

#include <cstdlib>
#include <random>

#include "tests/kafka/admin.h"

namespace freshet::testing {

void BrokerTest::SetUp() {
  if (!servers().empty()) return;
  constexpr const char* kAdvice = "FRESHET_TEST_BROKER is unset; run under tests/kafka/broker";
  if (environment("CI") == "true") FAIL() << kAdvice;
  GTEST_SKIP() << kAdvice;
}

std::string BrokerTest::servers() { return environment("FRESHET_TEST_BROKER"); }

std::string BrokerTest::unique_name() {
  std::random_device random;
  return fmt::format("test-{:08x}{:08x}", random(), random());
}

std::string BrokerTest::create_topic(int partitions) {
  std::string topic = unique_name();
  KafkaAdmin(servers()).create_topic(topic, partitions);
  return topic;
}

}  // namespace freshet::testing
