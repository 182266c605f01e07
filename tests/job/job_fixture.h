#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "freshet/job.h"
#include "tests/support/clicks.h"
#include "tests/support/decoding.h"
#include "tests/support/files.h"

namespace freshet::testing {

struct RecordingSink : Sink {
  void write(std::span<const Outcome> outcomes) override {
    for (const Outcome& outcome : outcomes) {
      predictions.push_back(outcome.prediction);
      if (!outcome.rejection.empty()) rejected.emplace_back(outcome.record);
    }
  }
  void on_checkpoint(const CheckpointInfo& checkpoint) override { saves.push_back(checkpoint); }

  std::vector<float> predictions;
  std::vector<std::string> rejected;
  std::vector<CheckpointInfo> saves;
};

class JobFixture : public ::testing::Test {
 protected:
  [[nodiscard]] Config config(const std::string& more = "") const {
    return Config::from_text(config_text_).set_model_dir(dir_ / model_).merge(more);
  }

  JobOptions options(int threads = 0) {
    return {.threads = threads,
            .log = [this](LogLevel, std::string_view message) { (log_ += message) += '\n'; },
            .sinks = {sink_}};
  }

  // Trains on a file with this content, to its end.
  Metrics train(const std::string& content, const std::string& more = "", int threads = 0) {
    Job job = Job::open(config(more).set_input(dir_.write("data.csv", content)), options(threads));
    job.start();
    job.wait();
    return job.metrics();
  }

  [[nodiscard]] std::string bits() const { return model_bits(dir_ / model_); }

  // The bits of a separate model that is trained in one go.
  std::string bits_after(const std::string& content, const std::string& more = "",
                         int threads = 0) {
    const std::string own = std::exchange(model_, "other" + std::to_string(++others_));
    train(content, more, threads);
    std::string result = bits();
    model_ = own;
    return result;
  }

  std::string config_text_ = kClickConfig;
  TempDir dir_;
  std::string model_ = "model";
  int others_ = 0;
  std::string log_;
  std::shared_ptr<RecordingSink> sink_ = std::make_shared<RecordingSink>();
};

}  // namespace freshet::testing
