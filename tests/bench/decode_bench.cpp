// The cost of each feature type and format on one thread: from bytes to keys, and from bytes to a
// trained model. A narrow record has 3 columns of the kind under test, and a wide one 300.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <functional>
#include <random>

#include "engine/config/load_settings.h"
#include "engine/features/example_decoder.h"
#include "engine/model/model.h"
#include "tests/support/tf_example_writer.h"

namespace freshet::bench {
namespace {

using Random = std::mt19937_64;
using MakeCell = std::function<std::string(Random&)>;

// Ids of mixed lengths, from a vocabulary of 5,000.
std::string id_of(std::uint64_t number) {
  return fmt::format("{:x}", (number + 1) * 0x9E3779B97F4A7C15 >> (16 + number % 6 * 4));
}
std::string id(Random& random) { return id_of(random() % 5000); }
std::string integer(Random& random) { return std::to_string(random() % 100'000); }
std::string real(Random& random) {
  return fmt::format("{:.2f}", static_cast<double>(random() % 100'000) / 100);
}
std::string weighted(Random& random) { return id(random) + ":" + real(random); }

MakeCell list_of(const MakeCell& item, int count) {
  return [=](Random& random) {
    std::string cell = item(random);
    for (int i = 1; i < count; ++i) cell += "|" + item(random);
    return cell;
  };
}

struct Case {
  std::string name;
  std::string feature;  // {0} is its column, and {1} the next.
  MakeCell cell = id;
  std::string type = "STRING";
  std::string format = "CSV";
};

std::vector<Case> all_cases() {
  std::vector<std::string> words;
  for (std::uint64_t i = 0; i < 5000; ++i) words.push_back(fmt::format("'{}'", id_of(i)));
  const std::string one = "input_names: '{0}' ";
  const std::string two = "input_names: ['{0}', '{1}'] ";
  const std::string raw = one + "feature_type: RawFeature ";
  const std::string sequence = one + "feature_type: SequenceFeature ";
  const std::string combo = two + "feature_type: ComboFeature ";
  return {
      {"id", one},
      {"id_in_buckets", one + "hash_bucket_size: 100000"},
      {"id_vocabulary",
       one + fmt::format("embedding_name: 'v' vocab_list: [{}]", fmt::join(words, ","))},
      {"id_integer", one, integer, "INT64"},
      {"tags", one + "feature_type: TagFeature", list_of(id, 8)},
      {"tags_weighted", one + "feature_type: TagFeature kv_separator: ':'", list_of(weighted, 8)},
      {"raw", raw, real, "FLOAT"},
      {"raw_log1p", raw + "normalizer_fn: 'log1p'", real, "FLOAT"},
      {"raw_buckets", raw + "boundaries: [1, 2, 5, 10, 20, 50, 100, 200, 500]", real, "FLOAT"},
      {"raw_vector", raw + "raw_input_dim: 8", list_of(real, 8)},
      {"combo", combo},
      {"combo_joined", combo + "combo_join_sep: '_'"},
      {"combo_split", combo + "combo_input_seps: ['|', '|']", list_of(id, 4)},
      {"lookup", "input_names: ['y2', '{0}'] feature_type: LookupFeature kv_separator: ':'",
       list_of(
           [](Random& random) {
             return fmt::format("{}:{}", random() % 2 == 0 ? "k" : "j", id(random));
           },
           8)},
      {"sequence", sequence, list_of(id, 8)},
      {"sequence_buckets", sequence + "sub_feature_type: RawFeature boundaries: [1, 10, 100]",
       list_of(real, 8)},
      {"expression", two + "feature_type: ExprFeature expression: '{0} * 2 > {1}'", integer,
       "INT64"},
      {"json", one, id, "STRING", "JSON"},
      {"tf_example", one, id, "STRING", "TF_EXAMPLE"},
      {"libsvm", "", [](Random& random) { return integer(random) + ":" + real(random); }, "",
       "LIBSVM"},
      {"vw", "", id, "", "VW"},
  };
}

Settings settings_for(const Case& test, int columns) {
  std::string text = fmt::format(
      "model_config {{ model_class: 'Linear' }} data_config {{ format: {} }}\n", test.format);
  if (test.feature.empty()) return load_settings(Config::from_text(text).layers());
  text +=
      "data_config { label_fields: 'y' input_fields { input_name: 'y' } input_fields { input_name: "
      "'y2' } }\n";
  for (int i = 0; i < columns; ++i) {
    const std::string name = fmt::format("c{}", i);
    text += fmt::format("data_config {{ input_fields {{ input_name: '{}' input_type: {} }} }}\n",
                        name, test.type);
    text += fmt::format(
        "feature_configs {{ feature_name: '{}' {} }}\n", name,
        fmt::format(fmt::runtime(test.feature), name, fmt::format("c{}", (i + 1) % columns)));
  }
  return load_settings(Config::from_text(text).layers());
}

std::string record_for(const Case& test, int columns, Random& random) {
  std::vector<std::string> cells(columns);
  std::ranges::generate(cells, [&] { return test.cell(random); });
  if (test.format == "CSV") return fmt::format("1,k,{}", fmt::join(cells, ","));
  if (test.feature.empty())
    return fmt::format("1 {} {}", test.format == "VW" ? "|" : "", fmt::join(cells, " "));
  std::string json = R"({"y":1)";
  std::string features;
  testing::append_feature<std::int64_t>(features, "y", {1});
  for (int i = 0; i < columns; ++i) {
    json += fmt::format(R"(,"c{}":"{}")", i, cells[i]);
    testing::append_feature<std::string>(features, fmt::format("c{}", i), {cells[i]});
  }
  return test.format == "JSON" ? json + "}" : testing::tf_example(features);
}

void decode(benchmark::State& state, const Case& test, int columns, bool learn) {
  const Settings settings = settings_for(test, columns);
  Random random(1);
  std::vector<RecordBatch> batches(4);  // More than a branch predictor can memorise.
  for (RecordBatch& records : batches) {
    while (!records.full()) records.add(record_for(test, columns, random));
  }
  ExampleDecoder decoder(settings, {});
  ExampleBatch batch;
  double keys = 0;
  for (const RecordBatch& records : batches) {
    decoder.decode(records, 0, batch);
    if (!batch.rejected.empty()) return state.SkipWithError(batch.rejected[0].cause.c_str());
    for (const FeatureKey& key : batch.features.keys.all()) keys += key.occurrences;
  }
  const std::unique_ptr<Model> model = make_model(settings);
  const auto pass = [&] {
    for (const RecordBatch& records : batches) {
      decoder.decode(records, 0, batch);
      if (!learn) continue;
      std::vector<Score> scores(batch.examples.size());
      model->learn(batch, std::vector<std::uint64_t>(scores.size()), scores);
    }
  };
  pass();
  for ([[maybe_unused]] auto iteration : state) {
    pass();
  }
  state.counters["keys"] = keys;
}

}  // namespace
}  // namespace freshet::bench

int main(int argc, char** argv) try {
  using namespace freshet::bench;
  for (const Case& test : all_cases()) {
    for (const bool learn : {false, true}) {
      for (const int columns : {3, 300}) {
        const auto name = fmt::format("{}/{}/{}", test.name, learn ? "train" : "decode", columns);
        benchmark::RegisterBenchmark(name.c_str(), decode, test, columns, learn);
      }
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "decode_bench: %s\n", error.what());
  return 1;
}
