#include <csignal>

#include "sinks/deltas/piece.h"
#include "sources/kafka/partition_tail.h"
#include "tests/job/http/client.h"
#include "tests/job/replica/following.h"
#include "tests/kafka/admin.h"
#include "tests/sinks/checkpoint/every_kind.h"
#include "tests/sources/kafka/broker.h"

namespace freshet::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

class FollowerOnBroker : public BrokerTest {
 protected:
  static constexpr std::size_t kPerSave = 4800;  // A hundred batches.

  // So many tags that each delta has several pieces.
  FollowerOnBroker() {
    for (std::size_t i = 0; i < clicks_.size(); ++i) {
      for (std::size_t tag = 0; tag < 20; ++tag)
        clicks_[i].tags.push_back(std::to_string(i * 20 + tag));
      if (i % 16 == 0) probes_.push_back(clicks_[i]);
    }
  }

  [[nodiscard]] std::string to_topic(const std::string& address, const std::string& more) const {
    return incr_save(fmt::format("kafka {{ server: '{}' topic: '{}' {} }}", address, topic_, more));
  }

  [[nodiscard]] std::vector<std::string> train(const std::string& channel) const {
    return {"train",       dir_.write("config", config_),
            "--model-dir", dir_ / "model",
            "--input",     "-",
            "--set",       channel};
  }

  [[nodiscard]] std::string share(std::size_t save) const {
    return to_csv(clicks_, save * kPerSave, (save + 1) * kPerSave);
  }

  // Of a separate job that is never stopped and publishes nothing.
  [[nodiscard]] std::vector<float> predictions_after(std::size_t examples) const {
    const TempDir dir;
    Job job = Job::open(Config::from_text(config_)
                            .set_model_dir(dir / "model")
                            .set_input(dir.write("data", to_csv(clicks_, 0, examples))));
    job.start();
    job.wait();
    return predictions(job.predictor(), probes_);
  }

  TempDir dir_;
  std::string topic_ = unique_name();
  std::string config_ = kFtrl.config() + incr_save("sparse_save_steps: 100") +
                        "model_config { ev_params { filter_freq: 0 steps_to_live: 100 } }";
  std::vector<Click> clicks_ = make_clicks(5 * kPerSave);
  std::vector<Click> probes_;
};

TEST_F(FollowerOnBroker, EndsWithTheTrainersPredictionsAfterAKillInTheMiddleOfADelta) {
  const Follower follower = Follower::open(dir_ / "model");
  // Each piece lingers alone, which leaves time for the kill.
  Program first(train(
      to_topic(servers(), "config_global: ['queue.buffering.max.messages=1', 'linger.ms=500']")));
  for (const std::size_t save : {0, 1}) {
    first.write_input(share(save));
    ASSERT_TRUE(reaches(follower, (save + 1) * kPerSave));
  }
  EXPECT_EQ(follower.metrics().checkpoints, 1);

  KafkaOptions options;
  options.servers = servers();
  options.topic = topic_;
  kafka::PartitionTail tail(options);
  std::uint64_t killed_run = 0;
  std::uint32_t pieces_sent = 0;
  std::uint32_t pieces_due = 0;
  bool restarted = false;
  const auto read_topic = [&] {
    const auto bytes = tail.next(100ms);
    if (!bytes) return;
    EXPECT_LE(bytes->size(), 512 * 1024);
    const Piece piece = decode_piece(*bytes);
    if (killed_run == 0) killed_run = piece.save.run;
    restarted = piece.save.run != killed_run;
    if (restarted || piece.save.number != 3) return;
    ++pieces_sent;
    pieces_due = piece.count;
  };
  first.write_input(share(2));
  ASSERT_TRUE(eventually([&] { return read_topic(), pieces_sent > 0; }));
  first.signal(SIGKILL);
  ASSERT_EQ(first.wait().status, -SIGKILL);
  EXPECT_EQ(predictions(follower.predictor(), probes_), predictions_after(2 * kPerSave));

  Program second(train(to_topic(servers(), "")));
  ASSERT_TRUE(eventually([&] { return read_topic(), restarted; }));
  EXPECT_LT(pieces_sent, pieces_due) << "the whole delta reached the topic";
  ASSERT_TRUE(reaches(follower, 3 * kPerSave));
  EXPECT_EQ(predictions(follower.predictor(), probes_), predictions_after(3 * kPerSave));

  second.write_input(share(3));
  ASSERT_TRUE(reaches(follower, 4 * kPerSave));
  const std::uint64_t loads = follower.metrics().checkpoints;
  second.write_input(share(4));
  const Exit exit = second.wait();
  ASSERT_EQ(exit.status, 0) << exit.err;
  ASSERT_TRUE(reaches(follower, 5 * kPerSave));
  EXPECT_EQ(predictions(follower.predictor(), probes_), predictions_after(5 * kPerSave));
  EXPECT_EQ(follower.metrics().checkpoints, loads);
  EXPECT_EQ(follower.metrics().health, "");
}

TEST_F(FollowerOnBroker, LogsInWithItsOwnSecretsAndOutlivesTheTopic) {
  const std::string address = environment("FRESHET_TEST_BROKER_SASL");
  const std::string channel =
      to_topic(address, fmt::format("config_global: ['security.protocol=sasl_plaintext', "
                                    "'sasl.mechanisms=PLAIN', 'sasl.username=freshet', "
                                    "'sasl.password={}', 'message.timeout.ms=2000']",
                                    environment("FRESHET_TEST_BROKER_PASSWORD")));
  const Follower follower = Follower::open(dir_ / "model", {.overrides = {channel}});
  Program trainer(train(channel));
  for (const std::size_t save : {0, 1}) {
    trainer.write_input(share(save));
    ASSERT_TRUE(reaches(follower, (save + 1) * kPerSave));
  }
  EXPECT_EQ(follower.metrics().checkpoints, 1);

  KafkaAdmin(servers()).delete_topic(topic_);
  for (const std::size_t save : {2, 3}) trainer.write_input(share(save));
  ASSERT_TRUE(reaches(follower, 4 * kPerSave));
  EXPECT_TRUE(comes_to_report(follower, ""));
  EXPECT_EQ(predictions(follower.predictor(), probes_), predictions_after(4 * kPerSave));
}

TEST(Serve, FollowsATrainerAndStopsOnASignal) {
  const TempDir dir;
  const ReservedPort port;
  Program server({"serve", dir / "model", "--listen", port.address(), "--max-staleness", "2",
                  "--set", incr_save("fs { incr_save_dir: 'mounted' }")});
  ASSERT_TRUE(eventually([&] { return port.is_served(); }));
  HttpClient client(port.address());
  EXPECT_EQ(client.get("/readyz").status, 503);
  EXPECT_THAT(client.get("/healthz").body, HasSubstr("no checkpoint yet"));
  const std::string request = R"({"user": "u3", "tags": "t1|t2", "price": 1.5})";
  EXPECT_THAT(client.predict(request).body, HasSubstr("no model yet"));

  std::filesystem::create_directories(dir / "model");
  std::filesystem::create_directory_symlink("incr_save", dir / "model/mounted");
  Job job = Job::open(Config::from_text(kFtrl.config() + incr_save("sparse_save_secs: 0.25 fs {}"))
                          .set_model_dir(dir / "model"));
  job.start();
  for (const std::uint64_t seed : {1, 2}) {
    for (const Click& click : make_clicks(200, seed)) job.push(click.csv());
    job.checkpoint();
    const float expected = job.predictor().predict(",,u3,t1|t2,1.5,");
    EXPECT_TRUE(eventually([&] {
      const Reply reply = client.predict(request);
      return reply.status == 200 &&
             std::stof(reply.body.substr(reply.body.find('[') + 1)) == expected;
    }));
  }
  EXPECT_TRUE(eventually([&] { return client.get("/readyz").status == 200; }));
  job.stop();
  EXPECT_TRUE(eventually([&] { return client.get("/readyz").status == 503; }));
  EXPECT_THAT(client.get("/healthz").body, HasSubstr("stale"));
  server.signal(SIGTERM);
  EXPECT_EQ(server.wait().status, 0);
  EXPECT_EQ(run({"serve", dir / "model"}).status, 2);
}

}  // namespace
}  // namespace freshet::testing
