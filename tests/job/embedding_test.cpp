// A job as its host sees it: pushing, predicting, and sources and sinks of the host's own.

#include <atomic>
#include <barrier>
#include <cmath>
#include <future>
#include <thread>

#include "tests/job/job_fixture.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;

using ThreadedHost = JobFixture;

class ListSource : public Source {
 public:
  ListSource(std::vector<Click> clicks, std::int64_t fail_at)
      : clicks_(std::move(clicks)), fail_at_(fail_at) {}

  void open(Positions& positions, const Logger&) override { next_ = positions["list"].offset; }
  bool read(RecordBatch& batch, std::chrono::milliseconds) override {
    if (next_ == fail_at_) throw std::runtime_error("the list is on fire");
    for (int i = 0; i < 100 && !batch.full(); ++i) batch.add(clicks_.at(next_++).csv());
    batch.advance("list", {next_, ""});
    return next_ < std::ssize(clicks_);
  }
  void commit(const Positions& durable) override { committed = durable.at("list").offset; }

  std::int64_t committed = -1;

 private:
  std::vector<Click> clicks_;
  std::int64_t fail_at_;
  std::int64_t next_ = 0;
};

TEST_F(ThreadedHost, PushesGiveTheModelOfTheFile) {
  const std::vector<Click> clicks = make_clicks(12'000);
  for (const std::int64_t end : {5000, 12'000}) {
    Job job = Job::open(config(), options());
    job.start();
    for (std::int64_t i = job.durable_position().value_or(-1) + 1; i < end; ++i) {
      job.push(clicks[i].csv(), {.position = i});
    }
    EXPECT_THROW(job.push(clicks[0].csv(), {.position = 0}), ConfigError);
    job.stop();
    EXPECT_EQ(job.durable_position(), end - 1);
    EXPECT_THAT(error_of([&] { job.push("late"); }), HasSubstr("stopped"));
  }
  EXPECT_TRUE(bits() == bits_after(to_csv(clicks)));
}

TEST_F(ThreadedHost, AFullQueuePushesBack) {
  struct SlowSink : Sink {
    void write(std::span<const Outcome>) override { gate.wait(); }
    std::shared_future<void> gate;
  };
  std::promise<void> open_gate;
  const auto sink = std::make_shared<SlowSink>();
  sink->gate = open_gate.get_future();
  Job job = Job::open(config(), {.sinks = {sink}});
  job.start();
  const std::string record = make_clicks(1)[0].csv();
  std::uint64_t accepted = 0;
  while (accepted < 1'000'000 && job.try_push(record)) ++accepted;
  open_gate.set_value();
  job.stop();
  EXPECT_LT(accepted, 1'000'000);
  EXPECT_EQ(job.metrics().examples, accepted);
}

TEST_F(ThreadedHost, CheckpointsOnRequestAndWhileIdle) {
  const std::string record = make_clicks(1)[0].csv();
  Job job = Job::open(config(), options());
  job.start();
  job.push(record, {.position = 1});
  EXPECT_EQ(job.durable_position(), std::nullopt);
  job.checkpoint();
  EXPECT_EQ(job.durable_position(), 1);
  job.stop();

  job = Job::open(config("train_config { save_checkpoints_secs: 0.05 }"), options());
  job.start();
  job.push(record, {.position = 2});
  EXPECT_TRUE(eventually([&] { return job.durable_position() == 2; }));
}

TEST_F(ThreadedHost, ReportsAFailedSaveAndRecovers) {
  Job job = Job::open(config(), options());
  job.start();
  job.push(make_clicks(1)[0].csv(), {.position = 1});
  std::filesystem::rename(dir_ / model_, dir_ / "away");
  EXPECT_THAT(error_of([&] { job.checkpoint(); }), HasSubstr("cannot write a checkpoint"));
  EXPECT_THAT(job.metrics().health, HasSubstr("cannot write a checkpoint"));
  std::filesystem::rename(dir_ / "away", dir_ / model_);
  job.checkpoint();
  EXPECT_EQ(job.durable_position(), 1);
  EXPECT_EQ(job.metrics().health, "");
}

TEST_F(ThreadedHost, LocksModelDirUntilItStops) {
  Job job = Job::open(config());
  EXPECT_THAT(error_of([&] { Job::open(config()); }), HasSubstr("locked"));
  job.stop();
  EXPECT_NO_THROW(Job::open(config()));
}

TEST_F(ThreadedHost, AJobThatAnotherThreadIsStoppingDoesNotStart) {
  struct SlowToClose : ListSource {
    explicit SlowToClose(std::barrier<>& meeting) : ListSource({}, 0), meeting(meeting) {}
    ~SlowToClose() override {
      meeting.arrive_and_wait();
      meeting.arrive_and_wait();
    }
    std::barrier<>& meeting;
  };
  std::barrier<> meeting(2);
  Job job = Job::open(config(), {.source = std::make_shared<SlowToClose>(meeting)});
  const std::jthread stopper([&] { job.stop(); });
  meeting.arrive_and_wait();
  EXPECT_THROW(job.start(), ConfigError);
  EXPECT_FALSE(job.wait_for(std::chrono::milliseconds(0)));
  meeting.arrive_and_wait();
}

TEST_F(ThreadedHost, AFailingSourceLosesNothing) {
  const std::vector<Click> clicks = make_clicks(1000);
  for (const std::int64_t fail_at : {600, -1}) {
    const auto source = std::make_shared<ListSource>(clicks, fail_at);
    Job job = Job::open(config(), {.source = source});
    job.start();
    EXPECT_EQ(error_of([&] { job.wait(); }), fail_at < 0 ? "no error" : "the list is on fire");
    EXPECT_EQ(source->committed, fail_at < 0 ? 1000 : fail_at);
  }
  EXPECT_TRUE(bits() == bits_after(to_csv(clicks)));
}

TEST_F(ThreadedHost, APredictorGivesWhatTrainingWouldScoreNext) {
  std::vector<Click> clicks = make_clicks(2000);
  clicks.push_back({1, clicks.back().time, "stranger", {"t1", "t7", "t1"}, 1.5, 1});
  const double expected = reference_run(clicks).predictions.back();
  const Predictor orphan = [&] {
    Job job = Job::open(config().set_input(dir_.write("input", to_csv(clicks, 0, 2000))));
    job.start();
    job.wait();
    return job.predictor();
  }();
  for (Predictor predictor : {orphan, Predictor::open(dir_ / model_)}) {
    EXPECT_NEAR(predictor.predict(",,stranger,t1|t7|t1,1.5,\n"), expected, 1e-5);
    EXPECT_NEAR(predictor.predict({{"price", "1.5"}, {"tags", "t1|t7|t1"}}), expected, 1e-5);
    EXPECT_EQ(predictor.rejection(), "");
    EXPECT_TRUE(std::isnan(predictor.predict("short")));
    EXPECT_THAT(std::string(predictor.rejection()), HasSubstr("expected 6 cells"));
    EXPECT_TRUE(std::isnan(predictor.predict({{"prize", "1"}})));
    EXPECT_THAT(std::string(predictor.rejection()), HasSubstr("\"prize\""));
  }
}

TEST_F(ThreadedHost, TheLastHeaderReadNamesTheColumnsOfBareRecords) {
  const std::string with_header = "data_config { with_header: true }";
  train("extra,weight,price,tags,user,time,label\n" + std::string("x,1,2,t,u,5,1\nx,1,2,t,u,5,1\n"),
        with_header);
  Predictor predictor = Predictor::open(dir_ / model_);
  EXPECT_EQ(predictor.predict("x,,2,t,u,,"),
            predictor.predict({{"price", "2"}, {"tags", "t"}, {"user", "u"}}));
  Job job = Job::open(config(with_header));
  job.start();
  job.push("x,1,2,t,u,5,1");
  job.stop();
  EXPECT_EQ(job.metrics().examples, 3);
}

}  // namespace
}  // namespace freshet::testing
