// Kills, failed file operations and power cuts. With FRESHET_SOAK set they run in full; without it,
// a seeded sample does.

#include <iostream>
#include <set>

#include "sinks/checkpoint/checkpoint.h"
#include "tests/sinks/checkpoint/every_kind.h"
#include "tests/sinks/checkpoint/faulty_disk.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AnyOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

bool in_full() { return !environment("FRESHET_SOAK").empty(); }

using SoakKills = KindFixture;

TEST_P(SoakKills, ChangeNoBit) {
  const int wanted = in_full() ? 1000 / static_cast<int>(kKinds.size()) : 4;
  static const std::string rows = to_csv(make_clicks(in_full() ? 400'000 : 150'000));
  const std::string config = dir_.write("config", config_text_);
  const std::string data = dir_.write("data", rows);
  const auto training = [&](const std::string& model, const char* saves) {
    return std::vector<std::string>{"train",       config, "--input", data,
                                    "--model-dir", model,  "--set",   saves};
  };
  ASSERT_EQ(run(training(dir_ / "whole", "")).status, 0);
  const std::string expected = model_bits(dir_ / "whole");

  const std::string killed = dir_ / "killed";
  const auto often = training(
      killed, "train_config { keep_checkpoint_max: 2 incr_save_config { sparse_save_steps: 1 } }");
  int landed = 0;
  int on_deltas = 0;
  const auto count_deltas = [&] {
    const auto checkpoint = Checkpoint::open_latest(killed);
    if (checkpoint && checkpoint->deltas() > 0) ++on_deltas;
  };
  for (unsigned round = 1; landed < wanted || on_deltas == 0; ++round) {
    ASSERT_LT(round, 1000) << "too few kills land";
    fs::remove_all(killed);
    landed += train_with_kills(often, killed, std::clamp(wanted - landed, 4, 25),
                               {.seed = round, .most_saves = 3, .after_kill = count_deltas});
    ASSERT_TRUE(model_bits(killed) == expected) << "round " << round;
  }
  std::cout << landed << " kills landed, " << on_deltas << " of them on a chain with deltas\n";
}

// The saves are a full one, two deltas, a full one that prunes those, a delta, and the stop's.
class SoakFaults : public KindFixture {
 protected:
  static constexpr std::array<std::int64_t, 5> kSaves{1400, 1450, 1500, 1550, 1600};
  static constexpr std::int64_t kEnd = 1650;
  static constexpr const char* kKeepOne = "train_config { keep_checkpoint_max: 1 }";

  // The sample has all of one kind, which is enough for the files, and a little of the others.
  static std::size_t stride() {
    return in_full() || GetParam().name == std::string("ftrl") ? 1 : 13;
  }

  void empty_model() const {
    fs::remove_all(dir_ / model_);
    fs::create_directory(dir_ / model_);
  }

  void expect_whole(std::int64_t durable) const {
    const auto checkpoint = Checkpoint::open_latest(dir_ / model_);
    EXPECT_GE(checkpoint ? checkpoint->manifest().progress.examples() : 0, durable);
    if (checkpoint) checkpoint->require_no_damage();
  }

  // Returns whether a save failed in a way that the host could see.
  bool train_through_failure(Job& job) {
    bool seen = false;
    for (const std::int64_t end : kSaves) {
      const std::int64_t durable = pushed_;
      push_until(job, end);
      const std::string error = error_of([&] { job.checkpoint(); });
      if (error == "no error") continue;
      seen = true;
      EXPECT_THAT(error, AnyOf(HasSubstr("No space left"), HasSubstr("Input/output error")));
      EXPECT_EQ(job.metrics().health, error);
      EXPECT_EQ(job.durable_position().value_or(0), durable);
      expect_whole(durable);
      job.checkpoint();
      EXPECT_FALSE(sink_->saves.back().is_delta);
      EXPECT_EQ(job.metrics().health, "");
    }
    push_until(job, kEnd);
    return error_of([&] { job.stop(); }) != "no error" || seen;
  }

  const std::string expected_ = bits_at("whole", kEnd);
};

TEST_P(SoakFaults, AFailedOperationLosesNothing) {
  std::set<std::string> verbs;
  std::size_t faults = 0;
  for (std::size_t number = 0; !HasFailure(); number += stride(), ++faults) {
    empty_model();
    FaultyDisk disk(dir_ / model_);
    Job job = start(kKeepOne);
    disk.fail_operation(number);
    const bool seen = train_through_failure(job);
    const std::string operation = disk.failed_operation();
    if (operation.empty()) break;
    SCOPED_TRACE(fmt::format("operation {}: {}", number, operation));
    verbs.insert(operation.substr(0, operation.find(' ')));
    EXPECT_TRUE(seen);
    expect_whole(kSaves.back());
    EXPECT_TRUE(bits_at(model_, kEnd, kKeepOne) == expected_);
  }
  if (stride() == 1) {
    EXPECT_THAT(verbs, ElementsAre("fsync", "open", "rename", "unlink", "write"));
  }
  std::cout << faults << " operations failed\n";
}

TEST_P(SoakFaults, APowerCutLosesNothingThatWasPromised) {
  empty_model();
  FaultyDisk disk(dir_ / model_);
  disk.record_cuts(1);
  sink_->saves.clear();
  Job job = start(kKeepOne);
  for (const std::int64_t end : kSaves) {
    save_at(job, {end});
    disk.promise(end);
  }
  push_until(job, kEnd);
  job.stop();
  disk.promise(kEnd);
  EXPECT_GE(std::ranges::count(sink_->saves, true, &CheckpointInfo::is_delta), 3);

  model_ = "cut";
  std::size_t cuts = 0;
  for (std::size_t number = 0; const auto& [image, promised] : disk.cuts()) {
    if (number++ % stride() != 0 || HasFailure()) continue;
    ++cuts;
    empty_model();
    std::string listing;
    for (const auto& [name, content] : image) {
      dir_.write("cut/" + name, content);
      listing += fmt::format("{} ({} bytes) ", name, content.size());
    }
    SCOPED_TRACE(listing);
    log_.clear();
    Job restarted = start(kKeepOne);
    EXPECT_GE(pushed_, promised);
    // A delta may have been cut off between its two files, but no file is ever torn.
    EXPECT_THAT(
        log_, Not(ContainsRegex("cannot read|names no|cannot open [^ ]*(data|ckpt-[0-9]+.index)")));
    push_until(restarted, kEnd);
    restarted.stop();
    EXPECT_TRUE(bits() == expected_);
  }
  std::cout << cuts << " states after a power cut\n";
}

INSTANTIATE_TEST_SUITE_P(, SoakKills, ::testing::ValuesIn(kKinds),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, SoakFaults, ::testing::ValuesIn(kKinds),
                         ::testing::PrintToStringParamName());

using FailedSave = PushFixture;

TEST_F(FailedSave, IsRetriedUnasked) {
  fs::create_directory(dir_ / model_);
  FaultyDisk disk(dir_ / model_);
  Job job = start("train_config { incr_save_config { dense_save_secs: 0.01 } }");
  disk.fail_operation(0);
  push_until(job, 1);
  EXPECT_TRUE(eventually([&] { return job.durable_position() == 1; }));
  job.stop();
  EXPECT_THAT(log_, HasSubstr("No space left"));
}

}  // namespace
}  // namespace freshet::testing
