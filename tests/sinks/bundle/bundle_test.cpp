#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "engine/support/crc32c.h"
#include "freshet/error.h"
#include "sinks/bundle/bundle_index.h"
#include "sinks/bundle/bundle_reader.h"
#include "sinks/bundle/bundle_writer.h"
#include "tests/support/files.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::read_file;
using testing::TempDir;

using Shape = std::vector<std::int64_t>;

auto fails_with(const std::string& text) {
  return ::testing::ThrowsMessage<Error>(HasSubstr(text));
}

fs::path golden_prefix() { return testing::golden_path("ev-bundle/model.ckpt-100"); }

json golden_tensors() {
  return json::parse(read_file(testing::golden_path("ev-bundle/expected.json"))).at("tensors");
}

// Calls `visit` with a golden tensor's elements, as a vector of their own type.
void visit_values(const json& tensor, const auto& visit) {
  const json& data = tensor.at("data");
  if (tensor.at("dtype") == "int64") {
    std::vector<std::int64_t> values;
    for (const json& text : data) values.push_back(std::stoll(text.get<std::string>()));
    visit(values);
  } else if (tensor.at("dtype") == "int32") {
    visit(data.get<std::vector<std::int32_t>>());
  } else {
    visit(data.get<std::vector<float>>());
  }
}

template <class T>
TensorEntry add_vector(BundleWriter& writer, const std::string& name,
                       const std::vector<T>& values) {
  return writer.add<T>(name, values, {std::ssize(values)});
}

TEST(Bundle, ReadsWhatTensorFlowWrote) {
  const BundleReader reader(golden_prefix());
  const json tensors = golden_tensors();
  ASSERT_EQ(reader.entries().size(), tensors.size());
  for (const auto& item : tensors.items()) {
    SCOPED_TRACE(item.key());
    const json& tensor = item.value();
    const TensorEntry& entry = reader.entries().at(item.key());
    EXPECT_EQ(entry.shape, tensor.at("shape").get<Shape>());
    EXPECT_EQ(entry.shard, tensor.at("shard_id").get<int>());
    EXPECT_EQ(entry.offset, tensor.at("offset").get<std::uint64_t>());
    EXPECT_EQ(entry.size, tensor.at("size").get<std::uint64_t>());
    EXPECT_EQ(entry.masked_crc, tensor.at("crc32c_masked").get<std::uint32_t>());
    visit_values(tensor, [&]<class T>(const std::vector<T>& values) {
      EXPECT_EQ(reader.read<T>(item.key()), values);
    });
  }
}

TEST(Bundle, WritesTheSameBytesAsTensorFlow) {
  const json tensors = golden_tensors();
  std::vector<std::tuple<std::int64_t, std::int64_t, std::string>> layout;
  for (const auto& item : tensors.items()) {
    layout.emplace_back(item.value().at("offset"), item.value().at("size"), item.key());
  }
  std::ranges::sort(layout);

  const TempDir dir;
  BundleWriter writer(dir / "copy");
  for (const auto& place : layout) {
    const auto& name = std::get<std::string>(place);
    visit_values(tensors.at(name), [&]<class T>(const std::vector<T>& values) {
      writer.add<T>(name, values, tensors.at(name).at("shape").get<Shape>());
    });
  }
  writer.finish();
  EXPECT_EQ(read_file(dir / "copy.index"), read_file(index_path(golden_prefix())));
  EXPECT_EQ(read_file(dir / "copy.data-00000-of-00001"),
            read_file(data_path(golden_prefix(), 0, 1)));
}

TEST(Bundle, AnyTensorsSurviveARoundTrip) {
  using Tensors = std::map<std::string, std::pair<std::vector<std::int64_t>, std::vector<char>>>;
  const TempDir dir;
  EXPECT_TRUE(rc::check([&](const Tensors& tensors) {
    BundleWriter writer(dir / "b");
    for (const auto& [name, values] : tensors) {
      add_vector(writer, "numbers/" + name, values.first);
      writer.alias("alias/" + name, add_vector(writer, "bytes/" + name, values.second));
    }
    writer.finish();
    const BundleReader reader(dir / "b");
    RC_ASSERT(reader.entries().size() == 3 * tensors.size());
    for (const auto& [name, values] : tensors) {
      RC_ASSERT(reader.read<std::int64_t>("numbers/" + name) == values.first);
      RC_ASSERT(reader.read<char>("bytes/" + name) == values.second);
      RC_ASSERT(reader.read<char>("alias/" + name) == values.second);
    }
  }));
}

TEST(Bundle, MixesSmallAndLargeTensors) {
  const TempDir dir;
  BundleWriter writer(dir / "b");
  std::vector<std::vector<std::int32_t>> tensors;
  for (const std::size_t size : {3, 8192, 8193, 0, 65536, 1, 65537, 1'200'000, 5}) {
    std::vector<std::int32_t>& values = tensors.emplace_back(size);
    std::iota(values.begin(), values.end(), static_cast<int>(size));
    add_vector(writer, std::to_string(size), values);
  }
  writer.finish();
  const BundleReader reader(dir / "b");
  for (const auto& values : tensors) {
    EXPECT_EQ(reader.read<std::int32_t>(std::to_string(values.size())), values);
  }
}

TEST(Bundle, NoticesDamageInTheMiddleOfALongIndex) {
  constexpr std::int64_t kTensors = 30'000;  // Enough for several blocks.
  const TempDir dir;
  BundleWriter writer(dir / "b");
  for (std::int64_t i = 0; i < kTensors; ++i) add_vector(writer, std::to_string(i), Shape{i});
  writer.finish();
  EXPECT_EQ(BundleReader(dir / "b").entries().size(), kTensors);
  EXPECT_THAT(BundleReader(dir / "b").read<std::int64_t>("9999"), ElementsAre(9999));

  std::string index = read_file(dir / "b.index");
  index[index.size() / 2] ^= 1;
  dir.write("b.index", index);
  EXPECT_THAT([&] { return BundleReader(dir / "b"); }, fails_with("checksum"));
}

TEST(Bundle, AnAliasTakesNoSpace) {
  const TempDir dir;
  BundleWriter writer(dir / "b");
  writer.alias("second", add_vector<float>(writer, "first", {1, 2}));
  writer.finish();
  EXPECT_EQ(fs::file_size(dir / "b.data-00000-of-00001"), 8);
  EXPECT_THAT(BundleReader(dir / "b").read<float>("second"), ElementsAre(1, 2));
}

TEST(Bundle, AnUnfinishedWriterLeavesNothing) {
  const TempDir dir;
  {
    BundleWriter writer(dir / "b");
    add_vector(writer, "t", std::vector<float>(100'000));
    EXPECT_FALSE(fs::exists(dir / "b.data-00000-of-00001"));
  }
  EXPECT_TRUE(fs::is_empty(dir.path()));
}

TEST(Bundle, AFullDiskEndsTheWriter) {
  const TempDir dir;
  fs::create_symlink("/dev/full", dir / "b.data-00000-of-00001.tmp");
  {
    BundleWriter writer(dir / "b");
    EXPECT_THAT([&] { add_vector(writer, "t", std::vector<float>(100'000)); },
                fails_with("No space left"));
    EXPECT_THAT([&] { writer.finish(); }, fails_with("has failed"));
  }
  EXPECT_TRUE(fs::is_empty(dir.path()));
}

TEST(Bundle, TheWriterRefusesMisuse) {
  const TempDir dir;
  EXPECT_THAT([&] { return BundleWriter(dir / "absent/b"); }, fails_with("No such file"));
  BundleWriter writer(dir / "b");
  const std::vector<float> values{1, 2};
  TensorEntry entry = add_vector(writer, "t", values);
  EXPECT_THAT([&] { add_vector(writer, "t", values); }, fails_with("name is taken"));
  EXPECT_THAT([&] { add_vector(writer, "", values); }, fails_with("name is empty"));
  EXPECT_THAT([&] { writer.add<float>("u", values, {3}); }, fails_with("shape"));
  EXPECT_THAT([&] { writer.add<float>("u", values, {-1, -2}); }, fails_with("shape"));
  entry.offset = 1;
  EXPECT_THAT([&] { writer.alias("u", entry); }, fails_with("not in this bundle"));
  writer.finish();
  EXPECT_THAT([&] { add_vector(writer, "u", values); }, fails_with("finished"));
  EXPECT_EQ(BundleReader(dir / "b").entries().size(), 1);
}

TEST(Bundle, TheReaderNamesWhatIsWrong) {
  const BundleReader reader(golden_prefix());
  EXPECT_TRUE(reader.contains("global_step"));
  EXPECT_FALSE(reader.contains("absent"));
  EXPECT_THAT([&] { return reader.read<float>("absent"); }, fails_with("has no tensor absent"));
  EXPECT_THAT([&] { return reader.read<float>("global_step"); }, fails_with("int64, not float32"));
  const TempDir dir;
  EXPECT_THAT([&] { return BundleReader(dir / "b"); }, fails_with("b.index: No such file"));
}

TEST(Bundle, AReaderOutlivesTheFiles) {
  const TempDir dir;
  BundleWriter writer(dir / "b");
  add_vector<float>(writer, "t", {4});
  writer.finish();
  const BundleReader reader(dir / "b");
  fs::remove_all(dir.path());
  EXPECT_THAT(reader.read<float>("t"), ElementsAre(4));
}

TEST(Bundle, ReadsSeveralShardsWithGaps) {
  const TempDir dir;
  dir.write("b.data-00000-of-00002", "ab");
  dir.write("b.data-00001-of-00002", "...cd.");
  const TensorEntries entries{{"x", {DataType::kUint8, {2}, 0, 0, 2, mask_crc(crc32c("ab"))}},
                              {"y", {DataType::kUint8, {2}, 1, 3, 2, mask_crc(crc32c("cd"))}}};
  dir.write("b.index", encode_index({2, entries}));
  const BundleReader reader(dir / "b");
  EXPECT_THAT(reader.read<char>("x"), ElementsAre('a', 'b'));
  EXPECT_THAT(reader.read<char>("y"), ElementsAre('c', 'd'));
}

TEST(Bundle, RefusesEntriesThatCannotBeTrue) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  const TempDir dir;
  dir.write("b.data-00000-of-00001", "abcd");
  const auto opening = [&](const TensorEntry& entry) {
    dir.write("b.index", encode_index({1, {{"t", entry}}}));
    return [&] { return BundleReader(dir / "b"); };
  };
  EXPECT_THAT(opening({DataType::kUint8, {kHuge}, 0, 0, kHuge}), fails_with("too short"));
  EXPECT_THAT(opening({DataType::kUint8, {2}, 0, ~std::uint64_t{0}, 2}), fails_with("too short"));
  EXPECT_THAT(opening({DataType::kFloat, {kHuge}, 0, 0, 0}), fails_with("shape"));
  EXPECT_THAT(opening({DataType::kFloat, {2}, 0, 0, 4}), fails_with("shape"));
  EXPECT_THAT(opening({DataType::kFloat, {1}, 1, 0, 4}), fails_with("shard 1 of 1"));
  EXPECT_THAT(opening({DataType::kFloat, {1}, -1, 0, 4}), fails_with("shard -1 of 1"));
}

class DamagedBundle : public ::testing::TestWithParam<const char*> {
 protected:
  DamagedBundle() {
    BundleWriter writer(dir_ / "b");
    add_vector<std::int64_t>(writer, "keys", {7, -9});
    add_vector<float>(writer, "values", {0.5});
    writer.finish();
    entries_ = BundleReader(dir_ / "b").entries();
  }

  [[nodiscard]] std::string intact_bytes() const { return read_file(dir_ / GetParam()); }

  // Replaces the file. If the bundle still reads, it must read as it was written.
  bool is_refused(std::string_view bytes) const {
    fs::remove(dir_ / GetParam());  // Overwriting would make some file systems flush each time.
    dir_.write(GetParam(), bytes);
    try {
      const BundleReader reader(dir_ / "b");
      EXPECT_EQ(reader.entries(), entries_);
      EXPECT_THAT(reader.read<std::int64_t>("keys"), ElementsAre(7, -9));
      EXPECT_THAT(reader.read<float>("values"), ElementsAre(0.5));
      return false;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(dir_ / GetParam()));
      return true;
    }
  }

 private:
  TempDir dir_;
  TensorEntries entries_;
};

TEST_P(DamagedBundle, EveryTruncationIsAnError) {
  const std::string bytes = intact_bytes();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(is_refused(bytes.substr(0, size))) << size;
  }
  EXPECT_FALSE(is_refused(bytes));
}

TEST_P(DamagedBundle, EveryBitFlipIsAnErrorOrHarmless) {
  const std::string intact = intact_bytes();
  std::size_t refused = 0;
  for (std::size_t bit = 0; bit < 8 * intact.size(); ++bit) {
    SCOPED_TRACE(bit);
    std::string bytes = intact;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << bit % 8));
    if (is_refused(bytes)) ++refused;
  }
  EXPECT_GT(refused, 4 * intact.size());  // Only padding and an unused block go unchecked.
}

INSTANTIATE_TEST_SUITE_P(Files, DamagedBundle,
                         ::testing::Values("b.index", "b.data-00000-of-00001"));

TEST(Bundle, AHugeBlockSizeInTheFooterIsAnError) {
  std::string index = read_file(index_path(golden_prefix()));
  index.replace(index.size() - 48, 10, "\x01\x01\x01\xff\xff\xff\xff\xff\xff\x7f");
  EXPECT_THAT([&] { return decode_index(index); }, fails_with("outside the file"));
}

}  // namespace
}  // namespace freshet
