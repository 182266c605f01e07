#include "freshet/embedding_table.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <thread>

#include "sinks/bundle/bundle_reader.h"
#include "sinks/bundle/model_dir.h"
#include "tests/optim/golden_bags.h"

namespace freshet::testing {
namespace {

using ::testing::Each;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;
using Floats = std::vector<float>;
using Keys = std::vector<std::int64_t>;
using Kind = Optimizer::Kind;
using Splits = std::vector<std::size_t>;

constexpr Optimizer kPlainDescent{.kind = Kind::kMomentum, .learning_rate = 1, .momentum = 0};

Initializer constants(Floats values) {
  return {.kind = Initializer::Kind::kConstant, .constants = std::move(values)};
}

Keys keys_from(std::int64_t first, std::size_t count) {
  Keys keys(count);
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

template <class Call>
void expect_refusal(const char* cause, Call call) {
  EXPECT_THAT(call, ThrowsMessage<ConfigError>(HasSubstr(cause)));
}

// At a width whose rows lie beside their keys, and at one whose rows are pooled.
class HostTable : public ::testing::TestWithParam<std::size_t> {
 protected:
  Floats read(EmbeddingTable& table, const Keys& keys) const {
    Floats rows(keys.size() * width_, NAN);
    table.look_up(keys, rows);
    return rows;
  }
  Floats read_for_training(EmbeddingTable& table, const Keys& keys) const {
    Floats rows(keys.size() * width_, NAN);
    table.look_up_for_training(keys, rows);
    return rows;
  }
  // A row for each value, filled with it.
  [[nodiscard]] Floats rows_of(const Floats& values) const {
    Floats rows;
    for (const float value : values) rows.insert(rows.end(), width_, value);
    return rows;
  }
  void train(EmbeddingTable& table, const Keys& keys, float gradient) const {
    table.apply_gradients(keys, Floats(keys.size() * width_, gradient));
  }

  const std::size_t width_ = GetParam();
  TempDir dir_;
};

INSTANTIATE_TEST_SUITE_P(Widths, HostTable, ::testing::Values(2, 17));

TEST_P(HostTable, LookupsChangeNothingAndTrainingStartsFromTheRowItSaw) {
  EmbeddingTable table({.width = width_});
  const Floats initial = read_for_training(table, {4, 5});
  EXPECT_THAT(initial, Each(::testing::Ne(0)));
  EXPECT_EQ(read(table, {4, 5}), rows_of({0, 0}));
  EXPECT_EQ(table.size().keys + table.size().waiting_keys, 0);
  train(table, {5, 4}, 0);
  EXPECT_EQ(read(table, {4, 5}), initial);

  EmbeddingTable renamed({.name = "other", .width = width_});
  EmbeddingTable reseeded({.width = width_, .seed = 1});
  EXPECT_NE(read_for_training(renamed, {4, 5}), initial);
  EXPECT_NE(read_for_training(reseeded, {4, 5}), initial);
}

TEST_P(HostTable, HoldsEveryKeyValueThroughGrowthAndASave) {
  const EmbeddingTableOptions options{
      .width = width_, .optimizer = kPlainDescent, .initializer = constants({})};
  Keys keys = keys_from(-20'000, 40'000);
  keys.insert(keys.end(), {INT64_MIN, INT64_MIN + 1, INT64_MAX});
  Floats gradients(keys.size());
  std::iota(gradients.begin(), gradients.end(), 1);
  EmbeddingTable table(options);
  table.apply_gradients(keys, rows_of(gradients));
  table.save(dir_.path());

  Keys asked;
  Floats expected;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    asked.insert(asked.end(), {keys[i], keys[i] ^ 1LL << 40});
    expected.insert(expected.end(), {-gradients[i], 0});
  }
  EmbeddingTable restored = EmbeddingTable::restore(options, dir_.path());
  EXPECT_TRUE(read(table, asked) == rows_of(expected));
  EXPECT_TRUE(read(restored, asked) == rows_of(expected));
  EXPECT_EQ(restored.size().keys, keys.size());
}

TEST_P(HostTable, AddsTheGradientsOfARepeatedKeyFirst) {
  EmbeddingTable table(
      {.width = width_, .optimizer = {.initial_accumulator = 16}, .initializer = constants({1})});
  table.set_learning_rate(0.5F);
  table.apply_gradients(Keys{7, 8, 7}, rows_of({1, -3, 2}));
  // 1 - 0.5 g / sqrt(16 + g^2)
  EXPECT_THAT(read(table, {7, 8}), Pointwise(FloatNear(1e-6), rows_of({0.7F, 1.3F})));
}

TEST_P(HostTable, TheBatchThatMeetsTheFilterTrainsTheRow) {
  EmbeddingTable table({.width = width_,
                        .optimizer = kPlainDescent,
                        .initializer = constants({10}),
                        .filter_freq = 3});
  EXPECT_EQ(read_for_training(table, {1, 1}), rows_of({0, 0}));
  train(table, {1, 1}, 1);
  EXPECT_EQ(read(table, {1}), rows_of({0}));
  const Keys batch{2, 1, 2, 3, 2};
  EXPECT_EQ(read_for_training(table, batch), rows_of({10, 10, 10, 0, 10}));
  train(table, batch, 1);
  EXPECT_EQ(read(table, {1, 2, 3}), rows_of({9, 7, 0}));
  EXPECT_EQ(table.size().keys, 2);
  EXPECT_EQ(table.size().waiting_keys, 1);
}

TEST_P(HostTable, AnEvictedKeyStartsClean) {
  EmbeddingTable table({.width = width_,
                        .optimizer = {.kind = Kind::kMomentum, .learning_rate = 1},
                        .initializer = constants({10}),
                        .filter_freq = 2,
                        .steps_to_live = 5});
  train(table, {1, 1, 2}, 1);
  table.advance_step(5);
  EXPECT_EQ(read(table, {1}), rows_of({8}));
  table.advance_step();
  EXPECT_EQ(read(table, {1}), rows_of({0}));
  EXPECT_EQ(read_for_training(table, {1, 2}), rows_of({0, 0}));
  EXPECT_EQ(table.size().keys + table.size().waiting_keys, 0);
  train(table, {1, 1}, 1);
  EXPECT_EQ(read(table, {1}), rows_of({8}));
}

TEST_P(HostTable, ARestoredTableGoesOnWithTheSameBits) {
  for (const Kind kind :
       {Kind::kAdagrad, Kind::kAdam, Kind::kFtrl, Kind::kMomentum, Kind::kRmsProp}) {
    const EmbeddingTableOptions options{
        .width = width_, .optimizer = {.kind = kind}, .filter_freq = 2, .steps_to_live = 2};
    const TempDir dir;
    EmbeddingTable steady(options);
    EmbeddingTable restarted(options);
    for (int step = 0; step < 10; ++step) {
      for (EmbeddingTable* table : {&steady, &restarted}) {
        train(*table, keys_from(step * 7 % 20, 12), static_cast<float>(step - 4));
        table->advance_step();
      }
      if (step % 3 != 1) continue;
      restarted.save(dir.path());
      restarted = EmbeddingTable::restore(options, dir.path());
    }
    EXPECT_EQ(read(restarted, keys_from(0, 32)), read(steady, keys_from(0, 32)));
    EXPECT_GT(steady.size().keys, 0);
    EXPECT_EQ(restarted.size().waiting_keys, steady.size().waiting_keys);
    EXPECT_EQ(restarted.step(), 10);
  }
}

TEST_P(HostTable, SavesInDeepRecsLayoutAndKeepsTheNewest) {
  EmbeddingTable table(
      {.name = "users", .width = width_, .optimizer = kPlainDescent, .initializer = constants({})});
  for (int save = 0; save < 3; ++save) {
    train(table, {-2}, 1);
    table.save(dir_.path(), 2);
  }
  EXPECT_FALSE(std::filesystem::exists(dir_ / "model.ckpt-1.index"));
  EXPECT_TRUE(std::filesystem::exists(dir_ / "model.ckpt-2.index"));
  const BundleReader bundle(*latest_checkpoint(dir_.path()));
  EXPECT_EQ(bundle.read<std::int64_t>("users/part_0-keys"), Keys{-2});
  EXPECT_EQ(bundle.read<float>("users/part_0-values"), rows_of({-3}));
  EXPECT_EQ(bundle.read<float>("users/part_0/Momentum-values"), rows_of({1}));
}

TEST_P(HostTable, ThreadedLookupsSeeOnlyTheirOwnKeysRow) {
  constexpr std::int64_t kKeys = 3000;
  EmbeddingTable table({.width = width_,
                        .optimizer = kPlainDescent,
                        .initializer = constants({}),
                        .steps_to_live = 10});
  std::atomic<bool> done = false;
  std::atomic<std::size_t> seen = 0;
  std::atomic<std::size_t> wrong = 0;
  const auto serve = [&] {
    EmbeddingReader reader = table.reader();
    const Keys keys = keys_from(1, kKeys);
    Floats rows(keys.size() * width_);
    while (!done) {
      reader.look_up(keys, rows);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (rows[i] != 0) ++(rows[i] == static_cast<float>(keys[i / width_]) ? seen : wrong);
      }
    }
  };
  std::thread first(serve);
  std::thread second(serve);
  // Each key is trained once in each of its lives, to its own value. Keys that never return make
  // the table rebuild.
  for (std::int64_t step = 0; step < 400 || (seen == 0 && wrong == 0); ++step) {
    const Keys keys = keys_from(1 + step * 100 % kKeys, 100);
    Floats gradients;
    for (const std::int64_t key : keys) gradients.push_back(static_cast<float>(-key));
    table.apply_gradients(keys, rows_of(gradients));
    train(table, keys_from(kKeys + 1 + step * 200, 200), 1);
    table.advance_step();
  }
  done = true;
  first.join();
  second.join();
  EXPECT_EQ(wrong, 0);
}

TEST(EmbeddingTable, AReaderOutlivesItsTable) {
  auto table = std::make_unique<EmbeddingTable>(
      EmbeddingTableOptions{.width = 1, .initializer = constants({3})});
  table->apply_gradients(Keys{1}, Floats{0});
  EmbeddingReader reader = table->reader();
  table.reset();
  Floats output(1);
  reader.combine({Keys{1, 2}, Splits{0, 2}}, output);
  EXPECT_EQ(output[0], 1.5F);  // The unknown key counts in the mean.
}

TEST(EmbeddingTable, AFailedSaveSparesTheLastOneAndTheNext) {
  const TempDir dir;
  const EmbeddingTableOptions options{.width = 256};
  EmbeddingTable table(options);
  table.save(dir.path());
  const Keys keys = keys_from(0, 5000);
  table.apply_gradients(keys, Floats(keys.size() * options.width));

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1 << 20, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(table.save(dir.path()), Error);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_EQ(EmbeddingTable::restore(options, dir.path()).size().keys, 0);
  table.save(dir.path());
  EXPECT_EQ(EmbeddingTable::restore(options, dir.path()).size().keys, keys.size());
}

TEST(EmbeddingTable, RefusesAnotherTablesCheckpointWithBothValues) {
  const TempDir dir;
  EmbeddingTable({.name = "users", .width = 4}).save(dir.path());
  const auto restoring = [&](const EmbeddingTableOptions& options) {
    return [&dir, options] { EmbeddingTable::restore(options, dir.path()); };
  };
  expect_refusal("width 4, and this one has 8", restoring({.name = "users", .width = 8}));
  expect_refusal("Adagrad, and this one has Momentum",
                 restoring({.name = "users", .width = 4, .optimizer = kPlainDescent}));
  expect_refusal("users, and this one has films", restoring({.name = "films", .width = 4}));
  expect_refusal("users, and this one has films",
                 [&] { EmbeddingTable({.name = "films", .width = 4}).save(dir.path()); });
  EXPECT_NO_THROW(restoring({.name = "users", .width = 4})());
  EXPECT_THROW(EmbeddingTable::restore({.width = 4}, dir / "absent"), Error);
}

TEST(EmbeddingTable, RefusesBadArgumentsAndChangesNothing) {
  const auto making = [](const EmbeddingTableOptions& options) {
    return [options] { const EmbeddingTable table(options); };
  };
  expect_refusal("width is 0", making({}));
  expect_refusal("name", making({.name = "", .width = 1}));
  expect_refusal("beta1 is 1", making({.width = 1, .optimizer = {.beta1 = 1}}));
  expect_refusal("weight_decay", making({.width = 1, .optimizer = {.weight_decay = 0.1F}}));
  expect_refusal("stddev is nan", making({.width = 1, .initializer = {.stddev = NAN}}));

  EmbeddingTable table({.width = 2});
  const Keys keys{1, 2};
  const Splits splits{0, 2};
  Floats row(2);
  expect_refusal("output has 2 values", [&] { table.look_up(keys, row); });
  expect_refusal("gradients has 2 values", [&] { table.apply_gradients(keys, row); });
  expect_refusal("gradients[3] is nan", [&] { table.apply_gradients(keys, Floats{0, 0, 0, NAN}); });
  expect_refusal("learning_rate is -1", [&] { table.set_learning_rate(-1); });
  expect_refusal("limit", [&] { table.advance_step(UINT64_MAX); });
  expect_refusal("splits", [&] { table.combine({keys, {}}, row); });
  expect_refusal("output", [&] { table.combine({keys, Splits{0, 1, 2}}, row); });
  expect_refusal("weights has 1", [&] { table.combine({keys, splits, Floats{1}}, row); });
  expect_refusal("weights[1]", [&] { table.combine({keys, splits, Floats{1, INFINITY}}, row); });
  expect_refusal("max_norm",
                 [&] { table.combine({.keys = keys, .splits = splits, .max_norm = 0}, row); });
  EXPECT_EQ(table.size().keys + table.step(), 0);
}

// The inputs of TensorFlow's cases, less the negative ids that it drops.
class GoldenBags : public ::testing::Test {
 protected:
  GoldenBags() {
    for (std::size_t bag = 0; bag < golden_["ids"].size(); ++bag) {
      for (std::size_t i = 0; i < golden_["ids"][bag].size(); ++i) {
        if (golden_["ids"][bag][i] < 0) continue;
        keys_.push_back(golden_["ids"][bag][i]);
        weights_.push_back(golden_["weights"][bag][i]);
      }
      splits_.push_back(keys_.size());
    }
  }

  [[nodiscard]] KeyBags bags_of(const Json& test) const {
    KeyBags bags{keys_, splits_, {}, as_combiner(test["combiner"])};
    if (test["weighted"] == true) bags.weights = weights_;
    if (!test["default_id"].is_null()) bags.default_key = test["default_id"].get<std::int64_t>();
    if (!test["max_norm"].is_null()) bags.max_norm = test["max_norm"].get<float>();
    return bags;
  }
  static EmbeddingTable table_of(const Floats& rows) {
    return EmbeddingTable({.width = kWidth, .initializer = constants(rows)});
  }
  [[nodiscard]] Floats table_gradient(const KeyBags& bags) const {
    const auto [keys, values] = table_of(rows_).combine_gradients(bags, output_gradients_);
    Floats dense(rows_.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      dense[keys[i / kWidth] * kWidth + i % kWidth] += values[i];
    }
    return dense;
  }

  static constexpr std::size_t kWidth = 4;
  const Json golden_ = read_golden("combiners.json");
  const Floats rows_ = flattened<float>(golden_["table"]);
  const Floats output_gradients_ = flattened<float>(golden_["output_gradient"]);
  Keys keys_;
  Floats weights_;
  Splits splits_{0};
};

void expect_close(const Floats& got, const Json& nested) {
  const Floats expected = flattened<float>(nested);
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    EXPECT_NEAR(got[i], expected[i], 1e-6 + 1e-5 * std::abs(expected[i])) << i;
  }
}

TEST_F(GoldenBags, MatchTensorFlow) {
  ASSERT_EQ(golden_["cases"].size(), 18);
  EmbeddingTable table = table_of(rows_);
  table.apply_gradients(keys_from(0, rows_.size() / kWidth), Floats(rows_.size()));
  for (const Json& test : golden_["cases"]) {
    const KeyBags bags = bags_of(test);
    Floats output(output_gradients_.size(), NAN);
    table.combine(bags, output);
    expect_close(output, test["expected"]);
    if (!bags.max_norm) expect_close(table_gradient(bags), test["table_gradient"]);
  }
}

TEST_F(GoldenBags, GradientsMatchFiniteDifferences) {
  constexpr float kChange = 0.004F;
  for (const Json& test : golden_["cases"]) {
    const KeyBags bags = bags_of(test);
    const auto loss_after = [&](std::size_t index, float change) {
      Floats moved = rows_;
      moved[index] += change;
      Floats output(output_gradients_.size());
      table_of(moved).combine_for_training(bags, output);
      return std::inner_product(output.begin(), output.end(), output_gradients_.begin(), 0.0);
    };
    const Floats gradient = table_gradient(bags);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const double rise = loss_after(i, kChange) - loss_after(i, -kChange);
      EXPECT_NEAR(gradient[i], rise / (2 * kChange), 2e-3);
    }
  }
}

}  // namespace
}  // namespace freshet::testing
