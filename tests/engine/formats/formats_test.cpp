#include <fmt/format.h>
#include <gmock/gmock.h>

#include "engine/formats/bad_record.h"
#include "engine/formats/format.h"
#include "engine/support/numbers.h"
#include "job/inputs.h"
#include "tests/support/decoding.h"
#include "tests/support/golden.h"
#include "tests/support/tf_example_writer.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_literals;

Settings named(const std::string& data) {
  return settings_of("data_config { " + data + R"( label_fields: "y"
    input_fields { input_name: "y" } input_fields { input_name: "user.id" }
    input_fields { input_name: "tags" } input_fields { input_name: "price" input_type: FLOAT } }
    feature_configs { input_names: "user.id" hash_bucket_size: 1000 }
    feature_configs { input_names: "price" feature_type: RawFeature }
    feature_configs { input_names: "tags" feature_type: TagFeature hash_bucket_size: 1000 })");
}

Decoded example() { return {1, 1, 0, {385, 0, 939, 822}, {1, 2.5, 1, 1}, ""}; }

TEST(Csv, ReadsTheSameExampleHoweverItIsWritten) {
  const Settings settings = named("");
  for (const char* record : {"1,abc,a|b,2.5", "+1,abc,a|b, 2.5 \r\n",
                             "TRUE,\"abc\",\"a|b\",25e-1\n", "1.0,abc,a|b,2.50"}) {
    EXPECT_EQ(decode(settings, record), example()) << record;
  }
  for (const auto& [header, record] :
       {std::pair("price,extra,tags,user.id,y", "2.5,x,a|b,abc,1"),
        {" Y ,USER.ID,Tags ,price,", "1,abc,a|b,2.5,"},
        {"y;user.id;tags;price", "1;abc;a|b;2,5"},
        {"y\tuser.id\ttags\tprice", "1\tabc\ta|b\t2.5"},
        {"\"y\", \"user.id\", tags, price", "1, \"abc\", a|b, 2.5"}}) {
    EXPECT_EQ(decode(settings, record, header), example()) << header;
  }
  EXPECT_EQ(decode(named("header: ['price', 'tags', 'user.id', 'y']"), "2.5,a|b,abc,1"), example());
  EXPECT_EQ(decode(settings, "1,\"a\r\nb\",,"), decode(settings, "1,\"a\nb\",,"));
  EXPECT_EQ(decode(settings, "1,5\" disk,,"), decode(settings, "1,\"5\"\" disk\",,"));
}

TEST(Csv, NamesWhatIsWrong) {
  const Settings settings = named("");
  for (const auto& [record, cause] : {std::pair("1,a,b", "expected 4 cells, found 3"),
                                      {"1\ta\tb\t2", "\"\\t\" would fit"},
                                      {"{\"y\": 1}", "format: JSON"},
                                      {"1,\"a,b,2", "never closed"},
                                      {"1,\"a\"x,b,2", "after its closing quote"},
                                      {"1,a\n,b,2", "line break"},
                                      {"1,a,b,\"1,234.5\"", "price: \"1,234.5\" is not a number"},
                                      {"yes,a,b,2", "positive_label"},
                                      {"y,user.id,tags,price", "is a header"},
                                      {"4,a,b,2", "L2_LOSS"},
                                      {",a,b,2", "the label is missing"}}) {
    EXPECT_THAT(decode(settings, record).rejection, HasSubstr(cause));
  }
  EXPECT_THAT(decode(settings, std::string(kMaxRecordBytes + 1, ',')).rejection,
              HasSubstr("over the limit"));
  EXPECT_THAT(error_of([&] { decode(settings, "", "y,tags,price"); }),
              HasSubstr("no column \"user.id\""));
  EXPECT_THAT(error_of([&] { decode(settings, "", "y,user.id,tags,price,price"); }),
              HasSubstr("more than one"));
}

TEST(Csv, ReadsClassesByName) {
  const Settings settings = named("positive_label: '>50K' negative_label: '<=50K'");
  EXPECT_EQ(decode(settings, " >50k,a,b,2").label, 1);
  EXPECT_EQ(decode(settings, "<=50K,a,b,2"), decode(named(""), "-1,a,b,2"));
  EXPECT_THAT(decode(settings, ">50K.,a,b,2").rejection, HasSubstr("neither"));
  EXPECT_EQ(decode(named("positive_label: '2'"), "1,a,b,2").label, 0);
}

TEST(Numbers, RefuseWhatCouldBeGroupedThousands) {
  EXPECT_EQ(parse_integer("12,0", true), 12);
  EXPECT_EQ(parse_integer("12.000", false), 12);
  EXPECT_EQ(parse_integer("12.000", true), std::nullopt);
  EXPECT_EQ(parse_real("1.234,5", true), std::nullopt);
  EXPECT_EQ(parse_real("1,5", false), std::nullopt);
}

TEST(JsonFormat, ReadsTheSameExampleHoweverItIsWritten) {
  const Settings settings = named("format: JSON");
  for (
      const char* record :
      {R"({"y":1,"user":{"id":"abc"},"tags":["a","b"],"price":2.5})",
       R"( { "price" : "2.5" , "tags" : "a|b" , "user.id" : "abc" , "y" : true } )",
       R"({"y":1,"z":[{"y":0},NaN],"us\u0065r":{"x":{"id":1},"id":["\u0061bc"]},"tags":["a",null,"b"],"price":25e-1})"}) {
    EXPECT_EQ(decode(settings, record), example()) << record;
  }
  for (const char* record : {R"({"y":0})", R"({"y":0,"user":null,"tags":[],"price":null})"}) {
    EXPECT_EQ(decode(settings, record), decode(named(""), "0,,,")) << record;
  }
  EXPECT_EQ(decode(settings, R"({"y":0,"user.id":123456789012345678901234,"tags":[1.50]})"),
            decode(named(""), "0,123456789012345678901234,1.50,"));
}

TEST(JsonFormat, NamesWhatIsWrong) {
  const Settings settings = named("format: JSON");
  const std::string deep = R"({"y":1,"z":)" + std::string(64, '[') + std::string(64, ']') + "}";
  for (const auto& [record, cause] :
       {std::pair<std::string, std::string>(R"([{"y":1}])", "one whole object a line"),
        {R"({"y":1},)", "commas"},
        {R"({"y":1}{"y":0})", "more after"},
        {R"({"y":1,})", "not valid JSON"},
        {R"({"y":1,"z":oops})", "\"oops\""},
        {R"({"y":1,"z":"a":2})", "not valid JSON"},
        {R"({"y":1,"z":[1 2]})", "not valid JSON"},
        {"{\"y\":1,\"z\":\"\xFF\"}", "UTF-8"},
        {R"({"y":1,"price":[1,2]})", "price: found a list of 2"},
        {R"({"y":1,"tags":{"a":1}})", "tags: found an object"},
        {R"({"y":1,"user":[{"id":1}]})", "not an object"},
        {deep, "more than 64 deep"}}) {
    EXPECT_THAT(decode(settings, record).rejection, HasSubstr(cause)) << record;
  }
}

TEST(RegistryPrefix, IsTakenOffOnlyWhenAskedFor) {
  const std::string prefix = "\0\0\0\0\7"s;
  const std::string json = R"({"y":1,"user.id":"abc","tags":"a|b","price":2.5})";
  EXPECT_THAT(decode(named("format: JSON"), prefix + json).rejection,
              HasSubstr("schema_registry_prefix: true"));
  for (const std::string& start : {prefix, "\1" + std::string(16, 'g'), ""s}) {
    EXPECT_EQ(decode(named("format: JSON schema_registry_prefix: true"), start + json), example());
  }

  std::string features;
  append_feature<std::int64_t>(features, "y", {1});
  append_feature<std::string>(features, "user.id", {"abc"});
  append_feature<std::string>(features, "tags", {"a", "b"});
  append_feature<float>(features, "price", {2.5});
  const Settings settings = named("format: TF_EXAMPLE schema_registry_prefix: true");
  for (const std::string& path : {"\0"s, "\2\0"s, "\4\2\6"s}) {
    EXPECT_EQ(decode(settings, prefix + path + tf_example(features)), example());
  }
  EXPECT_THAT(decode(settings, "\0\0"s).rejection, HasSubstr("cut short"));
  EXPECT_THAT(decode(settings, prefix + "\x7F").rejection, HasSubstr("message path"));
}

class TfExample : public ::testing::Test {
 protected:
  TfExample() {
    data_.format = RecordFormat::kTfExample;
    for (const auto& [name, kind] : golden_["schema"].items()) {
      data_.fields.push_back({.name = name, .feeds_feature = true});
    }
  }

  void expect_features(std::string_view record, const Json& features) const {
    const auto format = make_format(data_, Purpose::kPredict);
    Row row(data_.fields.size());
    format->read(record, row);
    for (std::size_t field = 0; field < data_.fields.size(); ++field) {
      const Json feature = features.value(data_.fields[field].name, Json{{"none", Json::array()}});
      const Json& values = feature.front();
      const Cell& cell = row.cells[field];
      ASSERT_EQ(cell.is_list() ? cell.items().size() : 1, std::max<std::size_t>(values.size(), 1));
      EXPECT_TRUE(!values.empty() || cell.empty());
      for (std::size_t i = 0; i < values.size(); ++i) {
        const std::string text((cell.is_list() ? cell.items()[i] : cell).text());
        if (feature.contains("float")) {
          EXPECT_EQ(fmt::format("{}", parse_real<float>(text).value()),
                    fmt::format("{}", as_float(values[i])));
        } else {
          EXPECT_EQ(text,
                    feature.contains("bytes") ? from_hex(values[i]) : values[i].get<std::string>());
        }
      }
    }
  }

  // The records of a TFRecord file, or "unreadable", and at last any error.
  [[nodiscard]] std::vector<std::string> records_in(const std::string& content) const {
    const TempDir dir;
    const auto source = make_file_input(data_, dir.write("data", content), Purpose::kPredict);
    const Logger log;
    Positions positions;
    source->open(positions, log);
    std::vector<std::string> records;
    const std::string error = error_of([&] {
      for (bool more = true; more;) {
        RecordBatch batch;
        more = source->read(batch, {});
        for (std::size_t i = 0; i < batch.size(); ++i) {
          records.emplace_back(batch.unreadable(i) ? "unreadable" : batch.bytes(i));
        }
      }
    });
    if (error != "no error") records.push_back(error);
    return records;
  }

  const Json golden_ = read_golden("tf-example/expected.json");
  DataSettings data_;
};

TEST_F(TfExample, ReadsWhatTensorFlowWrote) {
  const auto records = records_in(read_file(golden_path("tf-example/examples.tfrecord")));
  ASSERT_EQ(records.size(), 50);
  for (std::size_t i = 0; i < records.size(); ++i)
    expect_features(records[i], golden_["records"][i]["features"]);
}

TEST_F(TfExample, FollowsProtobufOnUnusualMessages) {
  for (const Json& test : golden_["unusual"]) {
    SCOPED_TRACE(test["name"].get<std::string>());
    if (test["protobuf"].is_null()) {
      EXPECT_THROW(expect_features(from_hex(test["hex"]), Json::object()), BadRecord);
    } else {
      expect_features(from_hex(test["hex"]), test["protobuf"]);
    }
  }
}

TEST_F(TfExample, LosesOnlyTheRecordThatIsDamagedOrTooLong) {
  const std::string good = tfrecord_frame("good");
  std::string damaged = good;
  damaged[13] = 'x';
  EXPECT_THAT(
      records_in(good + damaged + tfrecord_frame(std::string(kMaxRecordBytes + 1, 'x')) + good),
      ElementsAre("good", "unreadable", "unreadable", "good"));
  EXPECT_THAT(records_in(good + good.substr(0, 15)),
              ElementsAre("good", HasSubstr("record 2 is cut short")));
  EXPECT_THAT(records_in("label,user\n1,ann\n"), ElementsAre(HasSubstr("no TFRecord file")));
}

TEST(Libsvm, TakesEachIndexAsAKey) {
  const Settings settings = settings_of("data_config { format: LIBSVM }");
  const Decoded expected{1, 1, 0, {3, 11}, {1, -0.25}, ""};
  for (const char* record : {"+1 3:1 11:-0.25", "1\tqid:4 3:1.0  7:0 11:-2.5e-1 # note 5:1\r\n"}) {
    EXPECT_EQ(decode(settings, record), expected) << record;
  }
  for (const auto& [record, cause] : {std::pair("3:1", "label is missing"),
                                      {"1 x:1", "not index:value"},
                                      {"1 3", "not index:value"},
                                      {"1 3:", "not a number"},
                                      {"1 3:inf", "not finite"}}) {
    EXPECT_THAT(decode(settings, record).rejection, HasSubstr(cause));
  }
  EXPECT_THAT(error_of([] { named("format: LIBSVM"); }), HasSubstr("names its own features"));
}

TEST(Vw, ReadsLabelImportanceTagAndNamespaces) {
  const Settings settings = settings_of("data_config { format: VW }");
  const auto read = [&](const char* record) { return decode(settings, record); };
  EXPECT_EQ(read("1 | a b"),
            (Decoded{1, 1, 0, {3694432073954588132, 2572224033622389015}, {1, 1}, ""}));
  for (const char* record :
       {"-1 0.5 |n a:2 b", "0 0.5 'tag |n a:2 b:1 c:0", "-1 0.5 0 7|n:2 a |n b\n"}) {
    EXPECT_EQ(read(record), (Decoded{0, 0.5, 0, read("1 |n a b").keys, {2, 1}, ""})) << record;
  }
  std::vector<std::int64_t> keys = read("1 | a |a a b |b a |c a a:x a:y").keys;
  std::ranges::sort(keys);
  EXPECT_EQ(std::ranges::unique(keys).size(), 0);
  EXPECT_EQ(keys.size(), 7);
  for (const auto& [record, cause] : {std::pair("1 a b", "no |"),
                                      {"1|n a", "makes it a tag"},
                                      {"1 1 0.3 | a", "base"},
                                      {"| a", "label is missing"},
                                      {"1 -2 | a", "sample weight"},
                                      {"1 | a:", "name:value"}}) {
    EXPECT_THAT(read(record).rejection, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace freshet::testing
