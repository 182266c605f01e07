#include "freshet/scattered.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "tests/optim/golden_bags.h"

namespace freshet::testing {
namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;
using Floats = std::vector<float>;
using Integers = std::vector<std::int64_t>;
using Splits = std::vector<std::size_t>;

ScatteredLookup golden_lookup(const Json& test) {
  const bool has_text = test["dtype"] == "string";
  const auto cells = flattened<std::string>(test["rows"]);
  const std::vector<std::string_view> texts(cells.begin(), cells.end());
  Integers integers;
  for (const std::string& cell : cells) integers.push_back(has_text ? 0 : std::stoll(cell));
  const auto values = has_text ? ScatteredValues(texts) : ScatteredValues(integers);
  Splits splits{0};
  for (const Json& row : test["rows"]) splits.push_back(splits.back() + row.size());

  const auto candidates = flattened<std::int64_t>(test.value("sampled_candidates", Json::array()));
  const bool legacy = test["hash_key"].is_null();
  const ScatteredOptions options{.size = test["params"].size(),
                                 .dimension = test["expected"][0].size(),
                                 .sampled_candidates = candidates,
                                 .with_sign_hash = test.value("with_sign_hash", false),
                                 .hash_key = legacy ? 0 : as_unsigned(test["hash_key"]),
                                 .legacy_tf_contrib_hash = legacy};
  if (test["function"] == "sampled_lookup_sparse") {
    return ScatteredLookup::summed(options, values, splits);
  }
  if (test["function"] != "lookup_sparse") return ScatteredLookup::each(options, values);
  const std::string stand_in = test.value("default_value", "");
  std::optional<ScatteredValue> default_value;
  if (!stand_in.empty()) {
    default_value = has_text ? ScatteredValue(stand_in) : ScatteredValue(as_signed(stand_in));
  }
  return ScatteredLookup::combined(options, values, splits, as_combiner(test["combiner"]),
                                   default_value);
}

Floats random_floats(std::size_t count) {
  std::mt19937 random(count);
  Floats floats(count);
  for (float& value : floats) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return floats;
}

TEST(Scattered, MatchesTensorFlow) {
  const Json golden = read_golden("scattered.json");
  ASSERT_EQ(golden["cases"].size(), 32);
  for (const Json& test : golden["cases"]) {
    SCOPED_TRACE(test["name"].get<std::string>());
    const ScatteredLookup lookup = golden_lookup(test);
    EXPECT_EQ(std::vector(lookup.indices().begin(), lookup.indices().end()),
              flattened<std::uint64_t>(test["slots"]));
    EXPECT_THAT(lookup.read(test["params"].get<Floats>()),
                Pointwise(FloatNear(1e-6), flattened<float>(test["expected"])));
  }
}

TEST(Scattered, GradientsMatchFiniteDifferences) {
  const Json golden = read_golden("scattered.json");
  for (const Json& test : golden["cases"]) {
    SCOPED_TRACE(test["name"].get<std::string>());
    const ScatteredLookup lookup = golden_lookup(test);
    const auto params = test["params"].get<Floats>();
    const Floats output_gradients = random_floats(lookup.read(params).size());
    const auto loss_after = [&](std::size_t index, float change) {
      Floats moved = params;
      moved[index] += change;
      const Floats output = lookup.read(moved);
      return std::inner_product(output.begin(), output.end(), output_gradients.begin(), 0.0);
    };
    const auto [indices, values] = lookup.gradient(output_gradients);
    EXPECT_EQ(std::ranges::adjacent_find(indices, std::greater_equal()), indices.end());
    Floats dense(params.size());
    for (std::size_t i = 0; i < indices.size(); ++i) dense.at(indices[i]) = values[i];
    for (std::size_t i = 0; i < params.size(); ++i) {
      EXPECT_NEAR(dense[i], loss_after(i, 0.5F) - loss_after(i, -0.5F), 1e-5);
    }
  }
}

TEST(Scattered, TheSumOfAUnionIsTheSumOfItsParts) {
  const Floats params = random_floats(11);
  const auto sum = [&](const Integers& values) {
    return ScatteredLookup::summed({.size = 11, .dimension = 6, .with_sign_hash = true}, values,
                                   Splits{0, values.size()})
        .read(params);
  };
  Floats parts = sum({4, -1});
  std::ranges::transform(parts, sum({9, 4, 0}), parts.begin(), std::plus());
  EXPECT_THAT(sum({4, -1, 9, 4, 0}), Pointwise(FloatNear(1e-6), parts));
  EXPECT_NE(parts, Floats(6));
}

TEST(Scattered, PiecesActAsTheirConcatenation) {
  constexpr std::size_t kSize = 14;
  const Floats params = random_floats(kSize);
  const auto lookup = ScatteredLookup::each({.size = kSize, .dimension = 200}, Integers{7});
  for (std::size_t count = 1; count < kSize + 3; ++count) {
    std::vector<Floats> copies;
    auto next = params.begin();
    for (std::size_t piece = 0; piece < count; ++piece) {
      const auto length = static_cast<std::ptrdiff_t>((kSize + count - piece - 1) / count);
      copies.emplace_back(next, next + length);
      next += length;
    }
    const std::vector<std::span<const float>> pieces(copies.begin(), copies.end());
    EXPECT_EQ(lookup.read(pieces), lookup.read(params)) << count;
  }
}

TEST(Scattered, OnlyTheLegacyHashMakesDistantIntegersCollide) {
  const auto collide = [](ScatteredOptions options) {
    options.size = 1024;
    options.dimension = 8;
    return std::ranges::equal(ScatteredLookup::each(options, Integers{5}).indices(),
                              ScatteredLookup::each(options, Integers{1029}).indices());
  };
  EXPECT_TRUE(collide({.legacy_tf_contrib_hash = true}));
  EXPECT_FALSE(collide({}));
  EXPECT_FALSE(collide({.hash_key = 0}));
}

TEST(Scattered, RefusesMisshapenArguments) {
  const auto refuses = [](const char* cause, auto call) {
    EXPECT_THAT(call, ThrowsMessage<ConfigError>(HasSubstr(cause)));
  };
  const Integers two{1, 2};
  const ScatteredOptions options{.size = 3, .dimension = 2};
  refuses("size", [&] { ScatteredLookup::each({.dimension = 2}, two); });
  refuses("dimension", [&] { ScatteredLookup::each({.size = 3}, two); });
  refuses("sampled_candidates", [&] { ScatteredLookup::each({3, 2, two}, two); });
  for (const Splits& splits : {Splits{}, {1, 2}, {0, 1}, {0, 3, 2}}) {
    refuses("splits", [&] { ScatteredLookup::summed(options, two, splits); });
    refuses("splits", [&] { ScatteredLookup::combined(options, two, splits); });
  }
  refuses("default_value", [&] {
    ScatteredLookup::combined(options, two, Splits{0, 2}, BagCombiner::kSum, "a");
  });
  const auto lookup = ScatteredLookup::each(options, two);
  const Floats params(3);
  const std::vector shorter_first{std::span(params).first(1), std::span(params).last(2)};
  refuses("piece 0 of params has 1", [&] { return lookup.read(shorter_first); });
  refuses("has 4 floats", [&] { return lookup.read(Floats(4)); });
  refuses("output_gradients", [&] { return lookup.gradient(params); });
}

}  // namespace
}  // namespace freshet::testing
