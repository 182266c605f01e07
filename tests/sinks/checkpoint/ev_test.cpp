#include <gmock/gmock.h>

#include <random>

#include "freshet/error.h"
#include "sinks/checkpoint/ev_reader.h"
#include "sinks/checkpoint/ev_writer.h"
#include "tests/support/golden.h"

namespace freshet::testing {
namespace {

TEST(EvLayout, ReadsTheBundleThatTensorFlowWrote) {
  const BundleReader bundle(golden_path("ev-bundle/model.ckpt-100"));
  const Json expected = read_golden("ev-bundle/expected.json")["tables"]["emb"];
  std::size_t keys = 0;
  for (std::size_t i = 0; i < 2; ++i) {
    const EvPart part = read_ev_part(bundle, ev_part_suffix(i), {{{"emb", 4, {{"Adagrad", 4}}}}});
    for (const auto& [found, kind] :
         {std::pair(&part.admitted, "admitted"), {&part.waiting, "filtered"}}) {
      for (std::size_t row = 0; row < found->keys.size(); ++row, ++keys) {
        const Json& key = expected[kind].at(std::to_string(found->keys[row]));
        EXPECT_EQ(found->counts[row], as_signed(key["freq"]));
        EXPECT_EQ(found->versions[row], as_signed(key["version"]));
        if (found == &part.waiting) continue;
        const auto values = part.rows.begin() + static_cast<std::ptrdiff_t>(row * 8);
        EXPECT_EQ(std::vector(values, values + 4), key["value"].get<std::vector<float>>());
        EXPECT_EQ(std::vector(values + 4, values + 8), key["Adagrad"].get<std::vector<float>>());
      }
    }
  }
  EXPECT_EQ(keys, 16);
  EXPECT_TRUE(read_ev_part(bundle, "/part_0", {{{"var", 8, {}}}}).admitted.keys.empty());
  EXPECT_THROW(read_ev_part(bundle, "/part_0", {{{"emb", 3, {}}}}), Error);
  EXPECT_THROW(read_ev_part(bundle, "/part_0", {{{"emb", 4, {{"Ftrl", 4}}}}}), Error);
}

TEST(EvLayout, WritesBucketedPartsThatReadBack) {
  const RowLayout layout{{{"full", 5, {{"A", 1}}}, {"beside", 9, {}}}};
  const TempDir dir;
  BundleWriter bundle(dir / "ckpt");
  EvWriter writer(bundle, {{layout}, {{{{"empty", 2, {{"A", 1}, {"B", 9}}}}}}});
  std::mt19937_64 random(1);
  constexpr std::size_t kKeys = 40'000;
  const std::array row_floats{layout.floats()};
  SnapshotPiece piece(row_floats, kKeys * entry_bytes(layout.floats()));
  for (std::uint32_t i = 1; i <= kKeys; ++i) {
    std::vector<float> row(layout.floats());
    std::iota(row.begin(), row.end(), static_cast<float>(i));
    piece.add({random(), stamp::make(i + 7, i % 3 == 0 ? stamp::kWaiting : 0, 0), i, {}},
              row.data());
  }
  writer.add(piece);
  const std::vector<StoredTable> tables = writer.finish();
  bundle.finish();
  EXPECT_GT(tables[0].parts, 1);
  EXPECT_EQ(tables[1].parts, 1);

  const BundleReader reader(dir / "ckpt");
  EXPECT_EQ(reader.entries().size(), (tables[0].parts + 1) * 3 * 9);
  EXPECT_THAT(reader.entries().at("empty/part_0/B-values").shape, ::testing::ElementsAre(0, 9));
  std::size_t keys = 0;
  for (std::size_t i = 0; i < tables[0].parts; ++i) {
    const std::string name = "beside" + ev_part_suffix(i);
    const auto [admitted, waiting, rows] = read_ev_part(reader, ev_part_suffix(i), layout);
    const auto offsets = reader.read<std::int32_t>(name + "-partition_offset");
    ASSERT_EQ(offsets.at(1000), admitted.keys.size());
    for (std::int32_t row = 0; row < offsets[1000]; ++row) {
      const std::int64_t bucket = (admitted.keys[row] % 1000 + 1000) % 1000;
      ASSERT_TRUE(offsets[bucket] <= row && row < offsets[bucket + 1]);
      ASSERT_EQ(admitted.versions[row], admitted.counts[row] + 7);
      for (int at = 0; at < 15; ++at) ASSERT_EQ(rows[row * 15 + at], admitted.counts[row] + at);
    }
    for (const std::int64_t count : waiting.counts) ASSERT_EQ(count % 3, 0);
    keys += admitted.keys.size() + waiting.keys.size();
  }
  EXPECT_EQ(keys, kKeys);
}

}  // namespace
}  // namespace freshet::testing
