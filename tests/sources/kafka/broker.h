#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tests/support/files.h"

namespace freshet::testing {

// The fixture of tests that need the real broker of tests/kafka/broker. Without one they are
// skipped, or fail if CI=true. A fixture that overrides SetUp() must call this one first, and
// return if IsSkipped() or HasFatalFailure().
class BrokerTest : public ::testing::Test {
 protected:
  void SetUp() override;

  // The plain-text listener, as host:port.
  static std::string servers();
  // A name that no other topic or group has.
  static std::string unique_name();
  // Creates an empty topic and returns its name.
  static std::string create_topic(int partitions);
};

}  // namespace freshet::testing
