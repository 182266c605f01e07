#include "tests/fuzz/targets.h"

#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

#include "engine/config/expression.h"
#include "engine/config/load_settings.h"
#include "engine/features/example_decoder.h"
#include "freshet/error.h"
#include "sources/file/framer.h"
#include "tests/support/tf_example_writer.h"

namespace freshet::testing {
namespace {

constexpr const char* kNamedFields = R"config(
data_config {
  label_fields: "y" sample_weight: "w"
  input_fields { input_name: "y" } input_fields { input_name: "w" input_type: FLOAT }
  input_fields { input_name: "t" } input_fields { input_name: "a" }
  input_fields { input_name: "b.c" } input_fields { input_name: "n" input_type: INT32 }
  input_fields { input_name: "v" default_val: "1" }
}
stream_config { time_field: "t" step_secs: 1 }
feature_config {
  features { input_names: "a" shared_names: "n" }
  features { input_names: "w" hash_bucket_size: 9 precision: 2 }
  features { input_names: "b.c" feature_type: TagFeature kv_separator: ":" combiner: "sqrtn" }
  features { input_names: "v" feature_type: RawFeature raw_input_dim: 3 normalizer_fn: "log1p" }
  features { input_names: "v" feature_name: "s" feature_type: SequenceFeature seq_multi_sep: "#"
             sub_feature_type: RawFeature boundaries: [0, 1] }
  features { input_names: ["a", "b.c", "v"] feature_name: "x" feature_type: ComboFeature
             combo_input_seps: ["", "|", "|"] }
  features { input_names: ["a", "b.c"] feature_name: "l" feature_type: LookupFeature kv_separator: ":" }
  features { input_names: ["n", "w"] feature_name: "e" feature_type: ExprFeature expression: "n / (w + 1)" }
})config";

void require(bool promise, const char* what) {
  if (!promise) throw std::logic_error(what);
}

class Target {
 public:
  explicit Target(const std::string& format)
      : settings_(load_settings(
            Config::from_text((format == "LIBSVM" || format == "VW" ? "" : kNamedFields) +
                              ("model_config { model_class: 'Linear' } data_config { "
                               "schema_registry_prefix: true format: " +
                               format + " }"))
                .layers())),
        decoder_(settings_, {}) {}

  bool decode_record(std::string_view bytes) {
    RecordBatch records;
    records.add(bytes);
    return decode(records) == 1;
  }

  void decode_file(std::string_view bytes) {
    std::vector<char> padded(bytes.size() + RecordBatch::kPadding);
    std::ranges::copy(bytes, padded.begin());
    std::string_view rest(padded.data(), bytes.size());
    const auto framer = settings_.data.format == RecordFormat::kTfExample
                            ? make_tfrecord_framer()
                            : make_line_framer({.csv = CsvDialect{.columns = 7}});
    rest.remove_prefix(framer->start(rest, true).value());
    for (std::int64_t number = 0; !rest.empty();) {
      RecordBatch records;
      const std::size_t used = framer->take(rest, true, number, records);
      require(used > 0, "the framer is stuck");
      rest.remove_prefix(used);
      decode(records);
    }
  }

 private:
  std::size_t decode(const RecordBatch& records) {
    decoder_.decode(records, 0, batch_);
    require(batch_.examples.size() + batch_.rejected.size() == batch_.end_record,
            "a record is lost");
    std::size_t at = 0;
    for (const Example& example : batch_.examples) {
      require(std::isfinite(example.label) && std::isfinite(example.weight),
              "a label is not finite");
      std::set<std::pair<TableId, std::uint64_t>> seen;
      for (; at < example.keys_end; ++at) {
        const FeatureKey& key = batch_.features.keys.all()[at];
        require(std::isfinite(key.value), "a value is not finite");
        require(key.table < settings_.tables.size() && key.occurrences > 0, "a key is malformed");
        require(seen.emplace(key.table, key.key).second, "a key repeats");
      }
    }
    return batch_.examples.size();
  }

  Settings settings_;
  ExampleDecoder decoder_;
  ExampleBatch batch_;
};

}  // namespace

std::vector<std::string> fuzz_seeds(std::string_view target) {
  if (target == "CSV")
    return {"1,0.5,2024-01-31T10:00:00+01:00,k,k:1|j:2,7,1|2", "0,,5,\"a,\"\"b\",,1.0,"};
  if (target == "JSON") {
    return {
        R"({"y":1,"w":0.5,"t":"31 Jan 2024 3:04 PM","a":"k","b":{"c":["k:1","j:2"]},"n":7,"v":[1,2]})",
        R"({"y":true,"a":"\u00e9\n","z":[{"q":null},[1e3,"s"]],"b.c":"k:1"})"};
  }
  if (target == "LIBSVM") return {"+1 qid:3 1:0.5 7:1 7:-2e-3 # note"};
  if (target == "VW") return {"1 2 'tag|a:0.5 x y:2 z:w |b x | x", "-1 | a b a"};
  if (target == "expression") return {"((a > 1) | (b >= -2.5e1)) & a * (b + 1) / 2 == 3"};
  std::string features;
  append_feature<std::int64_t>(features, "y", {1});
  append_feature<std::int64_t>(features, "n", {-7});
  append_feature<float>(features, "v", {0.5F, 2});
  append_feature<std::string>(features, "b.c", {"k:1", "j:2"});
  return {tf_example(features), std::string(6, '\0') + tf_example(features),
          tfrecord_frame(tf_example(features))};
}

bool fuzz_one(std::string_view target, std::string_view bytes) {
  if (target == "expression") {
    try {
      Expression(bytes, std::array<std::string, 2>{"a", "b"}).evaluate(std::array{3.0, 4.0});
      return true;
    } catch (const ConfigError&) {
      return false;
    }
  }
  static std::map<std::string, Target> targets;
  Target& decoder = targets.try_emplace(std::string(target), std::string(target)).first->second;
  const bool accepted = decoder.decode_record(bytes);
  try {
    decoder.decode_file(bytes);
  } catch (const Error&) {  // A file may be refused as a whole.
  }
  return accepted;
}

}  // namespace freshet::testing
