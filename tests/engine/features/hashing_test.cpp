#include "engine/support/hashing.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "engine/features/encoders.h"
#include "engine/features/plan.h"
#include "tests/support/decoding.h"
#include "tests/support/golden.h"

namespace freshet::testing {
namespace {

const Json& golden() {
  static const Json json = read_golden("hashing.json");
  return json;
}

TEST(Hashing, StringsMatchTensorFlow) {
  ASSERT_GT(golden()["strings"].size(), 200);
  for (const Json& test : golden()["strings"]) {
    const std::uint64_t hash = fingerprint(from_hex(test["hex"]));
    EXPECT_EQ(hash, as_unsigned(test["fingerprint64"]));
    for (std::size_t i = 0; i < test["buckets"].size(); ++i) {
      EXPECT_EQ(hash_bucket(hash, as_unsigned(golden()["bucket_counts"][i])),
                as_unsigned(test["buckets"][i]));
    }
  }
}

TEST(Hashing, IdColumnsOfAnyLengthMatchFarmHashOnEveryInstructionSet) {
  constexpr std::size_t kColumns = 70;
  const Settings settings = settings_of(R"(
      data_config { label_fields: "y" auto_expand_input_fields: true
                    input_fields { input_name: "c[1-70]" } input_fields { input_name: "y" } }
      feature_config { features { input_names: "c1" shared_names: "c[2-70]" } })");
  std::mt19937 random(1);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int round = 0; round < 40; ++round) {
      std::string record;
      std::vector<std::int64_t> expected;
      for (std::size_t column = 0; column < kColumns; ++column) {
        std::string id(random() % 20, ' ');
        std::ranges::generate(id, [&] { return static_cast<char>('-' + random() % 211); });
        record += id + ',';
        if (!id.empty())
          expected.push_back(static_cast<std::int64_t>(util::Fingerprint64(id) % INT64_MAX));
      }
      ASSERT_THAT(decode(settings, record + '1').keys,
                  ::testing::UnorderedElementsAreArray(expected))
          << hwy::TargetName(target);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Hashing, IdsReadNothingButTheirOwnText) {
  const Settings settings = settings_of(R"(
      data_config { label_fields: "y" input_fields { input_name: "y" } input_fields { input_name: "id" } }
      feature_config { features { input_names: "id" } })");
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* pages = mmap(nullptr, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* unreadable = static_cast<char*>(pages) + page;
  ASSERT_EQ(mprotect(unreadable, page, PROT_NONE), 0);
  // A format leaves the cells that nobody wants as they are, so they may dangle.
  Row row(settings.data.fields.size());
  std::ranges::fill(row.cells, Cell(std::string_view(unreadable, 8)));
  Plan plan(settings, Plan::Repeats::kMerge, {});
  for (std::size_t size = 1; size < 20; ++size) {
    row.cells[1] = Cell(std::string_view(unreadable - size, size));
    FeatureOutput out;
    out.keys.begin_example();
    plan.run(row, out);
    ASSERT_EQ(out.keys.size(), 1);
    EXPECT_EQ(out.keys.all()[0].key, util::Fingerprint64(std::string(size, 0)) % INT64_MAX);
  }
  munmap(pages, 2 * page);
}

TEST(Hashing, IntegerColumnsMatchTensorFlow) {
  for (std::size_t i = 0; i < golden()["bucket_counts"].size(); ++i) {
    const Settings settings = settings_of(
        fmt::format("data_config {{ label_fields: 'y' input_fields {{ input_name: 'y' }}"
                    "  input_fields {{ input_name: 'n' input_type: INT64 }} }}"
                    "feature_configs {{ input_names: 'n' hash_bucket_size: {} }}",
                    as_unsigned(golden()["bucket_counts"][i])));
    for (const Json& test : golden()["integers"]) {
      EXPECT_THAT(decode(settings, "1," + test["value"].get<std::string>()).keys,
                  ::testing::ElementsAre(as_signed(test["buckets"][i])));
    }
  }
}

TEST(Hashing, ExactKeysAreARemainderAtTheEdges) {
  for (const std::uint64_t edge : {std::uint64_t{0}, kExactModulus}) {
    for (std::uint64_t hash = edge - 3; hash != edge + 4; ++hash) {
      EXPECT_EQ(exact_key(hash), hash % kExactModulus);
    }
  }
}

TEST(Hashing, CombiningMatchesTensorFlow) {
  for (const Json& test : golden()["fingerprint_cat64"]) {
    EXPECT_EQ(combine_fingerprints(as_unsigned(test["a"]), as_unsigned(test["b"])),
              as_unsigned(test["result"]));
  }
}

// Integers cross as themselves here. A ComboFeature turns them into text first.
TEST(Hashing, CrossesMatchTensorFlow) {
  for (const Json& test : golden()["crosses"]) {
    std::vector<Json> columns = test["columns"];
    std::ranges::stable_partition(columns,
                                  [](const Json& column) { return column["dense"] == false; });
    for (const Json& result : test["results"]) {
      const std::uint64_t buckets = as_unsigned(result["num_buckets"]);
      for (std::size_t row = 0; row < result["ids"].size(); ++row) {
        std::vector<std::uint64_t> hashes{as_unsigned(result["hash_key"])};
        for (const Json& column : columns) {
          for (const std::uint64_t prefix : std::exchange(hashes, {})) {
            for (const Json& value : column["rows"][row]) {
              hashes.push_back(combine_fingerprints(
                  prefix, column["dtype"] == "string" ? fingerprint(value.get<std::string>())
                                                      : as_signed(value)));
            }
          }
        }
        ASSERT_EQ(hashes.size(), result["ids"][row].size());
        for (std::size_t i = 0; i < hashes.size(); ++i) {
          EXPECT_EQ(hash_bucket(hashes[i], buckets == 0 ? kExactModulus : buckets),
                    as_unsigned(result["ids"][row][i]));
        }
      }
    }
  }
}

TEST(Hashing, CrossesMatchThoseThatTfContribPublished) {
  for (const Json& test : golden()["published_crosses"]) {
    const auto combine = test["hash_key"].is_null() ? combine_as_tf_contrib : combine_fingerprints;
    std::uint64_t hash = kCrossHashKey;
    for (const Json& value : test["values"])
      hash = combine(hash, fingerprint(value.get<std::string>()));
    const std::uint64_t buckets = as_unsigned(test["num_buckets"]);
    EXPECT_EQ(hash_bucket(hash, buckets == 0 ? kExactModulus : buckets), as_unsigned(test["id"]));
  }
}

TEST(Hashing, BucketsMatchTensorFlow) {
  for (const Json& test : golden()["bucketize"]) {
    std::vector<float> edges;
    for (const Json& edge : test["boundaries"]) edges.push_back(as_float(edge));
    for (std::size_t i = 0; i < test["values"].size(); ++i) {
      EXPECT_EQ(bucket_of(edges, as_float(test["values"][i])), test["buckets"][i]);
    }
  }
}

}  // namespace
}  // namespace freshet::testing
