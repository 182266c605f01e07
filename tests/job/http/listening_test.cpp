// The program under --listen.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>
#include <random>

#include "tests/job/http/client.h"
#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

void await_listening(const Program& program, const ReservedPort& port) {
  ASSERT_TRUE(eventually([&] { return !program.running() || port.is_served(); }));
}

constexpr const char* kJsonData = R"(
data_config {
  format: JSON
  batch_size: 16
  label_fields: "y"
  input_fields { input_name: "y" input_type: INT32 }
  input_fields { input_name: "id" input_type: INT64 }
  input_fields { input_name: "code" }
  input_fields { input_name: "at.city" }
  input_fields { input_name: "tags" }
  input_fields { input_name: "price" input_type: DOUBLE }
}
feature_config {
  features { input_names: "id" embedding_dim: 4 }
  features { input_names: "code" embedding_dim: 4 }
  features { input_names: "at.city" embedding_dim: 4 }
  features { input_names: "tags" feature_type: TagFeature embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature embedding_dim: 4 }
})";

constexpr const char* kLinear = "model_config { model_class: 'Linear' }";
constexpr const char* kNetwork = R"(
model_config {
  model_class: "DeepFM"
  ev_params {}
  feature_groups { group_name: "wide" feature_names: ["id", "code"] wide_deep: WIDE }
  feature_groups {
    group_name: "deep" feature_names: ["id", "code", "at.city", "tags", "price"] wide_deep: DEEP
  }
  deepfm { dnn { hidden_units: [8] } }
}
train_config { optimizer_config { adagrad_optimizer {
  learning_rate { constant_learning_rate { learning_rate: 0.1 } }
} } })";

// A double cannot tell these ids apart, nor these codes.
std::vector<std::string> delicate_records() {
  const std::vector<std::string> codes = {
      "1.5", "1.50", "15e-1", "18446744073709551616123", "true", "null", R"("a\"\u00e5")"};
  std::mt19937 random(1);
  std::vector<std::string> records(300);
  for (std::string& record : records) {
    const auto id = random() % 4;
    record = fmt::format(
        R"({{"y":{},"id":{},"code":{},"at":{{"city":"c{}"}},"tags":[{},"x"],"price":{}}})", id % 2,
        9'223'372'036'854'775'800 + id, codes[random() % codes.size()], random() % 3, random() % 5,
        static_cast<double>(random()) / 3e9);
  }
  return records;
}

TEST(Listening, GivesTheDigitsOfFreshetPredict) {
  const std::vector<std::string> records = delicate_records();
  for (const std::string model : {kLinear, kNetwork}) {
    const TempDir dir;
    const std::string config = dir.write("config", kJsonData + model);
    const std::string input = dir.write("input", fmt::format("{}\n", fmt::join(records, "\n")));
    const Exit trained = run({"train", config, "--model-dir", dir / "model", "--input", input});
    ASSERT_EQ(trained.status, 0) << trained.err;
    const std::vector<std::string> lines =
        read_lines(dir.write("expected", run({"predict", dir / "model", "--input", input}).out));
    ASSERT_EQ(lines.size(), records.size());

    const ReservedPort port;
    const Program program({"train", config, "--model-dir", dir / "model", "--input", "-",
                           "--listen", port.address()});
    await_listening(program, port);
    HttpClient client(port.address());
    EXPECT_EQ(client.predict(fmt::format("[{}]", fmt::join(records, ","))).body,
              fmt::format("{{\"predictions\":[{}]}}\n", fmt::join(lines, ",")));
    for (std::size_t i = 0; i < records.size() && !HasFailure(); ++i) {
      const std::string body = client.predict(records[i]).body;
      if (model == kLinear) {
        EXPECT_EQ(body, "{\"predictions\":[" + lines[i] + "]}\n");
      } else {  // The order of a matrix product's sums depends on the size of the batch.
        EXPECT_NEAR(std::stod(body.substr(body.find('[') + 1)), std::stod(lines[i]), 1e-6);
      }
    }
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs.
TEST(Listening, TakesItsTokenFromAFileOrElseTheEnvironment) {
  const TempDir dir;
  const auto expect_token = [](std::vector<std::string> arguments, std::string_view token) {
    const ReservedPort port;
    arguments.insert(arguments.end(), {"--listen", port.address()});
    Program program(arguments);
    await_listening(program, port);
    HttpClient client(port.address());
    EXPECT_EQ(client.get("/").status, 401);
    EXPECT_EQ(client.get("/", fmt::format("Authorization: Bearer {}\r\n", token)).status, 200);
    program.signal(SIGTERM);
    const Exit exit = program.wait();
    EXPECT_EQ(exit.status, 0);
    EXPECT_THAT(exit.err, HasSubstr("listening on http://" + port.address() + "/\n"));
    EXPECT_THAT(exit.err + exit.out, Not(HasSubstr(token)));
  };
  setenv("FRESHET_TOKEN", "from-the-variable", 1);
  expect_token({"demo"}, "from-the-variable");
  expect_token({"demo", "--token-file", dir.write("token", "from-the-file\n")}, "from-the-file");
  unsetenv("FRESHET_TOKEN");

  const Exit open = run({"demo", "--listen", "0.0.0.0:0"});
  EXPECT_EQ(open.status, 2);
  EXPECT_THAT(open.err, HasSubstr("--token-file or FRESHET_TOKEN"));
  EXPECT_THAT(run({"demo", "--listen", "0", "--token-file", dir.write("empty", "\n")}).err,
              HasSubstr("holds no token"));
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(Terminal, NamesAndRecordsStayText) {
  const TempDir dir;
  const std::string config = dir.write("config", R"(
    data_config {
      label_fields: "y"
      input_fields { input_name: "y" }
      input_fields { input_name: "a\033[2J\302\233" input_type: FLOAT }
    }
    feature_config { features { input_names: "a\033[2J\302\233" feature_type: RawFeature } }
    model_config { model_class: "Linear" })");
  const std::string input = dir.write("in\x1b[2J", "1,1\n0,2\n1,\x1b[2J\xc2\x9b\n");
  const std::vector<std::vector<std::string>> commands = {
      {"train", config, "--model-dir", dir / "model", "--input", "-"},
      {"check", config},
      {"predict", dir / "model", "--input", input},
  };
  for (const auto& command : commands) {
    const Exit exit = run(command, command[0] == "train" ? read_file(input) : "");
    EXPECT_THAT(exit.out + exit.err, HasSubstr("\\x1b[2J")) << command[0];
    EXPECT_EQ((exit.out + exit.err).find_first_of("\x1b\x9b"), std::string::npos) << command[0];
  }
}

}  // namespace
}  // namespace freshet::testing
