#include <gmock/gmock.h>

#include "sources/kafka/kafka_source.h"
#include "tests/sources/kafka/broker.h"
#include "tests/sources/kafka/reading.h"

namespace freshet::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class KafkaAccess : public BrokerTest {
 protected:
  // Options for a topic that holds the one record "hello".
  static KafkaOptions through(const char* listener, KafkaProperties properties) {
    KafkaOptions options = bounded_options(environment(listener), create_topic(1));
    produce(servers(), options.topic, {{0, "hello"}});
    options.properties = std::move(properties);
    return options;
  }

  static KafkaOptions with_login(const std::string& password) {
    return through("FRESHET_TEST_BROKER_SASL", {{"security.protocol", "sasl_plaintext"},
                                                {"sasl.mechanisms", "PLAIN"},
                                                {"sasl.username", "freshet"},
                                                {"sasl.password", password},
                                                {"debug", "all"}});
  }
};

TEST_F(KafkaAccess, AMissingTopicIsNamedAndNotCreated) {
  const KafkaOptions options = live_options(servers(), unique_name());
  const auto open = [&] { Reading{options}; };
  EXPECT_THAT(error_of(open), HasSubstr("'" + options.topic + "' does not exist"));
  create_topic(1);  // The broker creates topics in order, so it has had its chance by now.
  EXPECT_THAT(error_of(open), HasSubstr("does not exist"));
}

TEST_F(KafkaAccess, ReadsThroughTls) {
  Reading reading(through(
      "FRESHET_TEST_BROKER_TLS",
      {{"security.protocol", "ssl"}, {"ssl.ca.location", environment("FRESHET_TEST_BROKER_CA")}}));
  EXPECT_THAT(reading.take_all(), ElementsAre("hello"));
}

TEST_F(KafkaAccess, AnUntrustedCertificateIsNamed) {
  const KafkaOptions options = through("FRESHET_TEST_BROKER_TLS", {{"security.protocol", "ssl"}});
  EXPECT_THAT(error_of([&] { Reading{options}; }),
              AllOf(HasSubstr("TLS handshake failed"), HasSubstr("certificate")));
}

TEST_F(KafkaAccess, ReadsAfterALoginWithoutShowingThePassword) {
  const std::string password = environment("FRESHET_TEST_BROKER_PASSWORD");
  Reading reading(with_login(password));
  EXPECT_THAT(reading.take_all(), ElementsAre("hello"));
  reading.close();
  EXPECT_THAT(reading.log(), AllOf(HasSubstr("SASL"), Not(HasSubstr(password))));
}

TEST_F(KafkaAccess, ARefusedLoginIsNamedWithoutThePassword) {
  std::string log;
  const Logger logger = [&](LogLevel /*level*/, std::string_view message) { log += message; };
  Positions positions;
  const auto source = make_kafka_source(with_login("hunter2"));
  EXPECT_THAT(error_of([&] { source->open(positions, logger); }),
              AllOf(HasSubstr("login was refused"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(log, AllOf(HasSubstr("SASL"), Not(HasSubstr("hunter2"))));
}

}  // namespace
}  // namespace freshet::testing
