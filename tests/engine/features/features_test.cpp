// The expected keys are those of EasyRec's own feature code, but where Freshet departs on purpose.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "engine/features/example_decoder.h"
#include "tests/support/decoding.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;
using Keys = std::vector<std::int64_t>;

// One feature over the columns a and b, and a record of "1<tab>a<tab>b".
class Under {
 public:
  Under(const std::string& feature, const std::string& a = "", const std::string& b = "")
      : settings_(settings_of(fmt::format(
            "data_config {{ separator: '\\t' label_fields: 'y' input_fields {{ input_name: 'y' }}"
            "  input_fields {{ input_name: 'a' {} }} input_fields {{ input_name: 'b' {} }} }}"
            "feature_configs {{ feature_name: 'f' {} }}",
            a, b, feature))) {}

  Decoded operator()(const std::string& a, const std::string& b = "") const {
    return decode(settings_, "1\t" + a + "\t" + b);
  }

  void expect(const std::vector<std::pair<std::string, Keys>>& cases) const {
    for (const auto& [cell, keys] : cases) {
      const Decoded decoded = (*this)(cell);
      EXPECT_EQ(decoded.rejection, "") << cell;
      EXPECT_EQ(decoded.keys, keys) << cell;
    }
  }

  void expect_rejected(const std::vector<std::string>& cells, const std::string& cause) const {
    for (const std::string& cell : cells)
      EXPECT_THAT((*this)(cell).rejection, HasSubstr(cause)) << cell;
  }

 private:
  Settings settings_;
};

const std::string kId = "input_names: 'a' ";
const std::string kTag = kId + "feature_type: TagFeature ";
const std::string kRaw = kId + "feature_type: RawFeature ";
const std::string kSequence = kId + "feature_type: SequenceFeature ";
const std::string kBoth = "input_names: ['a', 'b'] ";
const std::string kCombo = kBoth + "feature_type: ComboFeature ";
const std::string kHashed = "hash_bucket_size: 1000 ";
const std::string kExact = "ev_params {} ";
const std::string kInt = "input_type: INT64";
const std::string kFloat = "input_type: FLOAT";

TEST(IdFeature, HashesText) {
  const std::vector<std::tuple<std::string, int, std::int64_t>> table{
      {"a", 939, 3694432073954588132},
      {"b", 822, 2572224033622389015},
      {"x", 970, 4719488438812764163},
      {"0", 735, 5975597238397796928},
      {"-1", 430, 7333874265151076430},
      {"123", 931, 6000784015536866124},
      {"abc", 385, 2640714258260161385},
      {"1.50", 519, 8120704075806534712},
      {"0123456789", 803, 3244036785122165996},
      {"abcdefghijklmnopqrstuvwxyz", 597, 6822236678030897597},
      {std::string(40, 'a'), 711, 2168401864796137711},
      {std::string(100, 'a'), 618, 3930626154289304811}};
  for (const auto& [text, bucket, exact] : table) {
    Under(kId + kHashed).expect({{text, {bucket}}});
    Under(kId + kHashed + kExact).expect({{text, {exact}}});
    Under(kId).expect({{text, {exact}}});
  }
  Under(kId + kHashed).expect({{"007", {884}}, {"", {}}, {"\"\"", {}}});
  Under(kId + kHashed, "default_val: 'abc'").expect({{"", {385}}});
  EXPECT_EQ(Under(kId)("68fd1e64").keys,
            Under(kId + "hash_bucket_size: 9223372036854775807 ")("68fd1e64").keys);
  EXPECT_EQ(Under(kId)("68fd1e64").keys, Under(kTag)("68fd1e64").keys);
}

TEST(IdFeature, HashesNumbersInOneSpelling) {
  const Under integer(kId + kHashed, kInt);
  integer.expect({{"123", {931}},
                  {"007", {88}},
                  {"-1", {430}},
                  {"", {735}},
                  {" +123 ", {931}},
                  {"123.0", {931}},
                  {"1.23e2", {931}},
                  {"NA", {735}},
                  {"null", {735}}});
  integer.expect_rejected({"1.5", "0x10", "9223372036854775808", "1.23457E+11", "12 kg"},
                          "is not a 64-bit integer");
  Under(kId + kHashed, "input_type: INT32").expect_rejected({"2147483648"}, "INT32");

  const Under real(kId + kHashed + "precision: 2", kFloat);
  real.expect({{"1.5", {519}}, {"1.499", {519}}});
  for (const auto& [cell, text] :
       {std::pair("0.125", "0.12"), {"2.675", "2.67"}, {"-0.001", "-0.00"}}) {
    EXPECT_EQ(real(cell).keys, Under(kId + kHashed)(text).keys);
  }
}

TEST(IdFeature, NumbersAVocabulary) {
  Under(kId + "vocab_list: ['x', 'y']").expect({{"x", {0}}, {"y", {1}}, {"z", {0}}, {"", {}}});
}

TEST(IdFeature, TakesAnIntegerAsItIs) {
  Under(kId + "num_buckets: 10", kInt)
      .expect({{"3", {3}}, {"10", {0}}, {"-2", {0}}, {"-1", {}}, {"", {0}}});
  Under(kId + kExact, kInt).expect({{"3", {3}}, {"10", {10}}, {"-2", {-2}}, {"-1", {}}, {"", {0}}});
  const Under text(kId + kExact + "num_buckets: 10");
  text.expect({{"5000000000", {5'000'000'000}}});
  text.expect_rejected({"", "x"}, "a: ");
}

TEST(TagFeature, SplitsAtAnyOfItsBytes) {
  Under(kTag + kHashed).expect({{"a||b|", {939, 822}}, {"a|a", {939, 939}}, {"", {}}});
  Under(kTag + kHashed + "separator: '|;'").expect({{"a|b;x", {939, 822, 970}}});
  Under(kTag + kHashed + "separator: ''").expect({{"ab", {939, 822}}});
  Under(kTag + "num_buckets: 10").expect({{"3|-1|12", {3, 0, 0}}});
  Under(kTag + "num_buckets: 10 " + kExact).expect({{"3|-1|12", {3, -1, 12}}});
}

TEST(TagFeature, PairsEachTagWithOneWeight) {
  const Under pairs(kTag + kHashed + "kv_separator: ':'");
  pairs.expect({{"a:0.5|b:2", {939, 822}}, {":3", {263}}});
  EXPECT_THAT(pairs("a:0.5|b:2|x:0x10").values, ElementsAre(0.5, 2, 16));
  pairs.expect_rejected({"1|2", "a:1:2"}, "one key and one value");
  pairs.expect_rejected({"a:"}, "is not a number");
  pairs.expect_rejected({"a:nan", "a:1e99"}, "not finite");

  const Under columns(kBoth + kHashed + "feature_type: TagFeature");
  EXPECT_THAT(columns("a|b", "0.5|2").values, ElementsAre(0.5, 2));
  EXPECT_THAT(columns("a|b", "0.5").rejection, HasSubstr("2 tags have 1 weights"));
}

TEST(TagFeature, IsPooledByItsCombiner) {
  const auto pooled = [](const std::string& combiner, const std::string& cell) {
    const Decoded decoded =
        Under(kTag + "num_buckets: 2 kv_separator: ':' combiner: '" + combiner + "'")(cell);
    const std::array<std::array<float, 2>, 2> rows{{{1, 2}, {3, 4}}};
    std::array<float, 2> sum{};
    for (std::size_t i = 0; i < decoded.keys.size(); ++i) {
      for (const int j : {0, 1}) sum[j] += decoded.values[i] * rows[decoded.keys[i]][j];
    }
    return sum;
  };
  EXPECT_THAT(pooled("sum", "0:3|1:4"), ElementsAre(15, 22));
  EXPECT_THAT(pooled("mean", "0:3|1:4"), ElementsAre(FloatEq(2.142857), FloatEq(3.142857)));
  EXPECT_THAT(pooled("sqrtn", "0:3|1:4"), ElementsAre(FloatEq(3), FloatEq(4.4)));
  EXPECT_THAT(pooled("sum", "0:3|1:-1"), ElementsAre(0, 2));
  EXPECT_THAT(pooled("mean", "0:3|1:-1"), ElementsAre(1, 2));
  EXPECT_THAT(pooled("sqrtn", "0:3|1:-1"), ElementsAre(1, 2));
}

TEST(RawFeature, CutsAtBoundaries) {
  Under(kRaw + "boundaries: [10, 0, 1]", kFloat)
      .expect({{"-1", {0}},
               {"0", {1}},
               {"0.5", {1}},
               {"1", {2}},
               {"10", {3}},
               {"nan", {3}},
               {"1e99", {3}}});
  Under(kRaw + "num_buckets: 4 max_val: 100", kFloat)
      .expect({{"-5", {0}}, {"0", {1}}, {"25", {2}}, {"99", {4}}, {"500", {4}}});
  Under(kRaw + "boundaries: [0, 1] raw_input_dim: 2").expect({{"0.5|7", {1, 5}}});
  Under(kRaw + "boundaries: [10, 50] max_val: 100", kFloat).expect({{"70", {0}}});
  Under(kRaw + "boundaries: 16777217", kInt).expect({{"16777216", {1}}});
}

TEST(RawFeature, ProjectsNumbers) {
  EXPECT_THAT(Under(kRaw + "max_val: 10 normalizer_fn: 'tf.math.log1p'", kFloat)("5").values,
              ElementsAre(FloatEq(0.4054651)));
  EXPECT_THAT(Under(kRaw + "normalizer_fn: 'signed_log1p'")("-1").values,
              ElementsAre(FloatEq(-std::log(2.0F))));
  EXPECT_THAT(Under(kRaw, kFloat + " default_val: '7'")("N/A").values, ElementsAre(7));
  Under(kRaw).expect_rejected({""}, "default_val");
  Under(kRaw).expect_rejected({"inf", "nan", "2e15"}, "not finite");

  const Under vector(kRaw + "raw_input_dim: 3");
  vector.expect({{"1|2", {0, 1, 2}}});
  EXPECT_THAT(vector("1|2").values, ElementsAre(1, 2, 0));
  EXPECT_THAT(vector("").values, ElementsAre(0, 0, 0));
  vector.expect_rejected({"1||3"}, "position 2");
  vector.expect_rejected({"1|2|3|4"}, "more than raw_input_dim");
}

TEST(RawFeature, PoolsParts) {
  const std::string parts = kRaw + "seq_multi_sep: ';' ";
  EXPECT_THAT(Under(parts + "combiner: 'mean'")("1;3").values, ElementsAre(2));
  EXPECT_THAT(Under(parts + "combiner: 'mean'")("").values, ElementsAre(0));
  for (const auto& [name, first, second] :
       {std::tuple("sum", -4, 7), {"max", -1, 5}, {"min", -3, 2}}) {
    const Under pooled(parts + "raw_input_dim: 2 combiner: '" + name + "'");
    EXPECT_THAT(pooled("-1|2;-3|5").values, ElementsAre(first, second));
    pooled.expect_rejected({"1|2;3"}, "fewer");
  }
}

TEST(ComboFeature, CrossesAndJoins) {
  const std::vector<std::tuple<std::string, std::string, std::string, int, std::int64_t>> table{
      {"", "a", "x", 892, 1484974617627318892},
      {"", "x", "a", 37, 1572144039769455230},
      {"", "a", "", 550, 8787454649283027743},
      {"", "", "", 373, 8014510072541202566},
      {"", "123", "x", 881, 8123945557318244074},
      {"combo_join_sep: 'X' ", "a", "x", 621, 3865920306229850814},
      {"combo_join_sep: 'X' combo_input_seps: ['|', ''] ", "a", "x", 398, 860817533216864398}};
  for (const auto& [more, a, b, bucket, exact] : table) {
    EXPECT_THAT(Under(kCombo + kHashed + more)(a, b).keys, ElementsAre(bucket));
    EXPECT_THAT(Under(kCombo + kHashed + more + kExact)(a, b).keys, ElementsAre(exact));
  }
  EXPECT_THAT(Under(kCombo + kHashed, kInt)("123", "x").keys, ElementsAre(881));
}

TEST(ComboFeature, GivesTheProductOfSplitInputs) {
  const std::string split = kCombo + kHashed + "combo_input_seps: ['|', '|'] ";
  EXPECT_THAT(Under(split)("a|b", "x|y").keys, ElementsAre(892, 747, 4, 805));
  EXPECT_EQ(Under(split)("a|b", "|"), Under(kId)(""));
  EXPECT_EQ(Under(split + "combo_join_sep: '#'")("a|b", "x|y").keys,
            Under(kTag + kHashed)("a_X_x|a_X_y|b_X_x|b_X_y").keys);
}

TEST(ComboFeature, RejectsAnExplosionAtOnce) {
  std::string tags;
  for (int i = 0; i < 60'000; ++i) tags += "t|";
  const Under split(kCombo + "combo_input_seps: ['|', '|']");
  EXPECT_EQ(split(tags, "x").keys.size(), 60'000);
  EXPECT_THAT(split(tags, tags).rejection, HasSubstr("more than 65535 keys"));
  Under(kTag).expect_rejected({tags + tags}, "more than 65535 keys");
}

TEST(LookupFeature, HashesTheValuesOfItsKey) {
  const std::string lookup = kBoth + kHashed + "feature_type: LookupFeature kv_separator: ':' ";
  EXPECT_THAT(Under(lookup)("k", "k:a|j:x|k:b").keys, ElementsAre(939, 822));
  EXPECT_THAT(Under(lookup + "lookup_max_sel_elem_num: 1")("k", "k:a|k:b").keys, ElementsAre(939));
  for (const auto& [key, map] : {std::pair("q", "k:a"), {"", "k:a"}, {"k", ""}}) {
    EXPECT_EQ(Under(lookup)(key, map), Under(kId)(""));
  }
  EXPECT_THAT(Under(lookup)("k", "k:|a:").rejection, HasSubstr("one key and one value"));
}

TEST(SequenceFeature, KeepsEmptySteps) {
  const std::string ids = kSequence + kHashed;
  Under(ids).expect({{"a||b", {939, 263, 822}}, {"", {263}}});
  Under(ids + "seq_multi_sep: '#'")
      .expect({{"a#b|x", {939, 822, 970}}, {"a||b|", {939, 822}}, {"", {}}});
  Under(ids + "separator: '|;'")
      .expect({{"a|;b", {939, 822}}, {"a|b", Under(kId + kHashed)("a|b").keys}});
  Under(ids + "separator: ''").expect({{" a  b", {939, 822}}});
  Under(ids + "max_seq_len: 2").expect({{"a|b|x", {939, 822}}});
  Under(kSequence + "num_buckets: 10").expect({{"3|-1", {3, 0}}});
  Under(kSequence + "num_buckets: 10").expect_rejected({"3||4"}, "integer");
}

TEST(SequenceFeature, ReadsNumbers) {
  const std::string numbers = kSequence + "sub_feature_type: RawFeature ";
  Under(numbers + "boundaries: [0, 1] max_val: 100").expect({{"-1|0.5|7", {0, 1, 2}}});
  Under(numbers + "num_buckets: 4 max_val: 100").expect({{"25|99", {2, 4}}});
  const Under plain(numbers + "sequence_length: 3");
  plain.expect({{"2|5", {0, 0, 0}}});
  EXPECT_THAT(plain("2|5").values, ElementsAre(2, 5, 0));
  plain.expect_rejected({"1|2|3|4"}, "sequence_length");
}

TEST(ExprFeature, FollowsOrdinaryPrecedence) {
  const auto under = [](const std::string& text) {
    return Under(kBoth + "feature_type: ExprFeature expression: '" + text + "'", "", kInt);
  };
  const std::vector<std::pair<std::string, float>> table{
      {"a+b*2", 11},    {"a<(b+5)", 1},       {"(a>1) & (b<2)", 0}, {"a*(b+1)", 15},
      {"a-(b-1)", 0},   {"(a+b)/(a-b)", -7},  {"(a+b)*2", 14},      {"((a>1)|(b>1))&(a>5)", 0},
      {"a>1 & b<2", 0}, {"1<a", 1},           {"-a*-b", 12},        {"a/b", 0.75},
      {"a-b-1e-0", -2}, {"a>=3|b==0&b<=0", 1}};
  for (const auto& [text, value] : table)
    EXPECT_THAT(under(text)("3", "4").values, ElementsAre(value)) << text;
  EXPECT_THAT(under("a/b")("3", "0").rejection, HasSubstr("not finite"));
  EXPECT_THAT(under("a/b")("", "1").rejection, HasSubstr("is not a number"));
  for (const auto& [text, cause] : {std::pair<std::string, std::string>("a != b", "character 3"),
                                    {"abs(a)", "\"abs\" is not in input_names"},
                                    {"(a", "expected )"},
                                    {"", "expected a name"},
                                    {"a<b<1", "join comparisons"},
                                    {std::string(100'000, '('), "nested over 64 deep"}}) {
    EXPECT_THAT(error_of([&, text = text] { under(text); }), HasSubstr(cause));
  }
}

TEST(Plan, MergesRepeatsWithinAndAcrossFeatures) {
  const Settings settings = settings_of(R"(
    data_config { label_fields: "y" input_fields { input_name: "y" } input_fields { input_name: "a" }
                  input_fields { input_name: "b" } }
    feature_configs { input_names: "a" embedding_name: "s" }
    feature_configs { input_names: "a" feature_name: "again" }
    feature_configs { input_names: "b" embedding_name: "s" feature_type: TagFeature kv_separator: ":" })");
  RecordBatch records;
  for (int i = 0; i < 2; ++i) records.add("1,k,k:2|j:1|k:0.5");
  ExampleBatch batch;
  ExampleDecoder(settings, {}).decode(records, 0, batch);
  std::vector<std::tuple<int, float, int>> keys;
  for (const FeatureKey& key : batch.features.keys.from(3))
    keys.emplace_back(key.table, key.value, key.occurrences);
  EXPECT_THAT(keys, ::testing::UnorderedElementsAre(std::tuple(0, 3.5, 3), std::tuple(0, 1, 1),
                                                    std::tuple(1, 1, 1)));
}

TEST(RecordTime, ReadsTheUsualSpellings) {
  constexpr std::int64_t kMidnight = 1'706'659'200'000;  // 2024-01-31, by `date -u +%s`.
  for (const char* text :
       {"1706659200", " 1.7066592e9 ", "2024-01-31", "2024/1/31", "31.01.2024", "31/01/2024",
        "1/31/2024", "31 Jan 2024", "31-JAN-2024", "January 31, 2024", "2024-01-31T00:00:00Z",
        "2024-01-31 05:30+05:30", "2024-01-30T19:00:00.000000-0500", "2024-01-31 01:00:00 +01",
        "Jan 31, 2024 12:00 AM", "2024-01-31 00:00:00 UTC"}) {
    EXPECT_EQ(parse_time(text, {}).ms, kMidnight) << text;
  }
  EXPECT_EQ(parse_time("1/31/2024 3:04:05.5 pm", {}).ms, kMidnight + 54'245'500);
  EXPECT_EQ(parse_time("02/01/2024", {.date_order = DateOrder::kMonthFirst}).ms,
            kMidnight + 86'400'000);
  EXPECT_EQ(parse_time("02/01/2024", {}).fault, RecordTime::Fault::kAmbiguous);
  EXPECT_EQ(parse_time("NULL", {}).fault, RecordTime::Fault::kNone);
  for (const char* text : {"2024-02-30", "31/01/24", "2024-01-31 25:00", "2024-01-31 10:00 CET",
                           "1/257/2024", "soon"}) {
    EXPECT_EQ(parse_time(text, {}).fault, RecordTime::Fault::kUnreadable) << text;
  }
}

}  // namespace
}  // namespace freshet::testing
