// It replaces operator new, and so is not among the tests that run under the sanitizers.

#include <cstdlib>
#include <new>

#include "tests/sinks/checkpoint/every_kind.h"

namespace {

thread_local std::size_t allocations = 0;

void* counted(void* memory) {
  ++allocations;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

// NOLINTBEGIN: the standard library's operator delete calls free().
void* operator new(std::size_t bytes) { return counted(std::malloc(bytes)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return counted(std::aligned_alloc(static_cast<std::size_t>(alignment), bytes));
}
// NOLINTEND

namespace freshet::testing {
namespace {

using SteadyPredicting = KindFixture;

TEST_P(SteadyPredicting, AMillionUnseenIdsAllocateNothingAndChangeNoBit) {
  Job job = start();
  save_at(job, {2000});
  Predictor predictor = job.predictor();
  std::vector<std::array<Field, 2>> requests(1000);
  const std::vector<Fields> batch(requests.begin(), requests.end());
  const std::array<Field, 1> context{{{"tags", "t1|t2"}}};
  std::vector<float> predictions(batch.size());
  const std::string record = clicks_[1999].csv();
  std::uint64_t id = 0;
  const auto predict_round = [&] {
    for (auto& request : requests) request = {{{"user", ++id}, {"price", 0.5}}};
    predictor.predict(batch, predictions);
    predictor.rank(context, batch, predictions);
    return predictor.predict(record) + predictor.predict(batch.front()) + predictions.back();
  };

  const std::size_t at_first = allocations;
  float sum = predict_round() + predict_round();
  const std::size_t when_warm = allocations;
  while (id < 1'000'000) sum += predict_round();
  EXPECT_EQ(allocations - when_warm, 0);
  EXPECT_GT(when_warm, at_first);
  EXPECT_GT(sum, 0);

  push_until(job, 3000);
  job.stop();
  EXPECT_TRUE(bits() == bits_at("alone", 3000));
}

INSTANTIATE_TEST_SUITE_P(Kinds, SteadyPredicting, ::testing::ValuesIn(kKinds));

}  // namespace
}  // namespace freshet::testing
