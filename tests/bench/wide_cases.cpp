#include "tests/bench/wide_cases.h"

#include <fmt/format.h>

#include <array>

#include "tests/support/tf_example_writer.h"

namespace freshet::bench {
namespace {

constexpr const char* kRate = "learning_rate { constant_learning_rate { learning_rate: 0.05 } }";
constexpr const char* kLinear = "model_config { model_class: 'Linear' } ";
constexpr std::size_t kSmallColumn = 13;  // It has 1,500 values.

std::string optimizer(std::string_view name, std::string_view fields = kRate) {
  return fmt::format("train_config {{ optimizer_config {{ {}_optimizer {{ {} }} }} }} ", name,
                     fields);
}

std::string network(std::string_view name, std::string_view block,
                    std::string_view rule = "adagrad", int batch = 1024) {
  return fmt::format(R"(data_config {{ batch_size: {} }}
      model_config {{ model_class: '{}' {}
        feature_groups {{ group_name: 'wide' feature_names: 'c[1-39]' wide_deep: WIDE }}
        feature_groups {{ group_name: 'deep' feature_names: 'c[1-39]' wide_deep: DEEP }} }} {})",
                     batch, name, block, optimizer(rule));
}

std::uint64_t wide_id(CriteoRows& rows, std::size_t column) {
  return rows.draw_rank(column) * 0x9E3779B97F4A7C15U;
}
std::string small_id(CriteoRows& rows, std::size_t /*column*/) {
  return criteo_id(rows, kSmallColumn);
}
std::string uniform_id(CriteoRows& rows, std::size_t /*column*/) {
  return fmt::format("{:08x}", static_cast<std::uint32_t>(rows.uniform() * 100'000) * 0x9E3779B1U);
}
std::string uuid(CriteoRows& rows, std::size_t column) {
  return fmt::format("{0:016x}-4c-{0:016x}", wide_id(rows, column));
}
std::string url(CriteoRows& rows, std::size_t column) {
  const std::uint64_t id = wide_id(rows, column);
  return fmt::format("https://example.com/{:x<{}}/{:016x}", "", id >> 57, id);
}
std::string integer(CriteoRows& rows, std::size_t column) {
  return std::to_string(rows.draw_rank(column));
}
std::string long_integer(CriteoRows& rows, std::size_t column) {
  return std::to_string(wide_id(rows, column) >> 1);
}
std::string real(CriteoRows& rows, std::size_t /*column*/) {
  return fmt::format("{}.{}", static_cast<int>(rows.uniform() * 300),
                     static_cast<int>(rows.uniform() * 100));
}
std::string weighted_id(CriteoRows& rows, std::size_t column) {
  return criteo_id(rows, column) + ":" + real(rows, column);
}
std::string map_entry(CriteoRows& rows, std::size_t column) {
  return (rows.uniform() < 0.5 ? "k:" : "j:") + criteo_id(rows, column);
}

std::string vocabulary() {
  std::vector<std::string> words(CriteoRows::vocabulary_size(kSmallColumn));
  for (std::uint32_t i = 0; i < words.size(); ++i) append_cell(kSmallColumn, i + 1, words[i]);
  return fmt::format("embedding_name: 'words' vocab_list: ['{}']", fmt::join(words, "','"));
}

std::string feature(std::string_view type, std::string_view fields = "",
                    std::string_view inputs = "'{0}'") {
  return fmt::format("feature_type: {}Feature input_names: [{}] {}", type, inputs, fields);
}

std::vector<WideCase> shapes_and_formats() {
  return {
      {.name = "headline"},
      {.name = "headline-avx2", .avx2 = true},
      {.name = "3-columns", .columns = 3},
      {.name = "1000-columns", .columns = 1000},
      {.name = "uniform-keys", .item = uniform_id},
      {.name = "uuid-ids", .item = uuid},
      {.name = "url-ids", .item = url},
      {.name = "quoted-csv", .syntax = Syntax::kQuotedCsv},
      {.name = "json", .syntax = Syntax::kJson},
      {.name = "tf-example", .syntax = Syntax::kTfExample},
      {.name = "tf-example-integers",
       .item = integer,
       .type = "INT64",
       .syntax = Syntax::kTfExample},
      {.name = "libsvm", .item = integer, .syntax = Syntax::kLibsvm},
      {.name = "vw", .syntax = Syntax::kVw},
  };
}

std::vector<WideCase> feature_types() {
  const auto numbers = [](const char* name, std::size_t items, const std::string& text) {
    return WideCase{.name = name, .item = real, .items = items, .type = "FLOAT", .feature = text};
  };
  const auto combo = [](std::string_view fields) {
    return feature("Combo", fields, "'{0}', '{1}'");
  };
  const std::string edges = "boundaries: [1, 2, 5, 10, 20, 50, 100, 200]";
  return {
      {.name = "id-buckets", .feature = feature("Id", "hash_bucket_size: 1000000")},
      {.name = "id-vocabulary", .item = small_id, .feature = feature("Id", vocabulary())},
      {.name = "id-integer", .item = integer, .type = "INT64"},
      {.name = "id-19-digits", .item = long_integer, .type = "INT64"},
      {.name = "tags-8", .items = 8, .feature = feature("Tag")},
      {.name = "tags-500", .columns = 3, .items = 500, .feature = feature("Tag")},
      {.name = "tags-weighted",
       .item = weighted_id,
       .items = 8,
       .feature = feature("Tag", "kv_separator: ':'")},
      numbers("raw", 1, feature("Raw")),
      numbers("raw-log1p", 1, feature("Raw", "normalizer_fn: 'log1p'")),
      numbers("raw-buckets", 1, feature("Raw", edges)),
      numbers("raw-vector", 8, feature("Raw", "raw_input_dim: 8")),
      numbers("expression", 1, feature("Expr", "expression: '{0} * 2 > {1}'", "'{0}', '{1}'")),
      {.name = "combo", .feature = combo("")},
      {.name = "combo-joined", .feature = combo("combo_join_sep: '_'")},
      {.name = "combo-split", .items = 2, .feature = combo("combo_input_seps: ['|', '|']")},
      {.name = "lookup",
       .item = map_entry,
       .items = 8,
       .feature = feature("Lookup", "kv_separator: ':'", "'key', '{0}'")},
      {.name = "sequence", .items = 8, .feature = feature("Sequence")},
  };
}

std::vector<WideCase> models() {
  const std::string embedded = feature("Id", "embedding_dim: 16");
  const std::string tower = "{ dnn { hidden_units: [256, 128, 64] } }";
  const std::string fm = network("FM", "fm {}");
  const std::string deepfm = network("DeepFM", "deepfm " + tower);
  std::vector<WideCase> cases{
      {.name = "self-tuning", .model = kLinear},
      {.name = "sdca", .model = kLinear + optimizer("sdca", "target_gap: 1")},
      {.name = "fm", .feature = embedded, .model = fm},
      {.name = "fm-avx2", .feature = embedded, .model = fm, .avx2 = true},
      {.name = "fm-batch-32", .feature = embedded, .model = network("FM", "fm {}", "adagrad", 32)},
      {.name = "fm-scattered", .feature = embedded + " scattered { size: 100000 }", .model = fm},
      {.name = "fm-sequence",
       .items = 8,
       .feature = feature("Sequence", "embedding_dim: 16"),
       .model = fm},
      {.name = "fm-attention",
       .items = 8,
       .feature = feature("Sequence", "embedding_dim: 16 sequence_combiner { attention {} }"),
       .model = fm},
      {.name = "wide-and-deep",
       .feature = embedded,
       .model = network("WideAndDeep", "wide_and_deep " + tower)},
      {.name = "deepfm", .feature = embedded, .model = deepfm},
      {.name = "deepfm-avx2", .feature = embedded, .model = deepfm, .avx2 = true},
  };
  for (const std::string rule : {"adagrad", "adam", "momentum", "rms_prop"}) {
    cases.push_back({.name = "linear-" + rule, .model = kLinear + optimizer(rule)});
  }
  for (const std::string rule : {"adam", "ftrl"}) {
    cases.push_back(
        {.name = "fm-" + rule, .feature = embedded, .model = network("FM", "fm {}", rule)});
  }
  cases.push_back(
      {.name = "predictor-fm", .feature = embedded, .model = fm, .way = Way::kPredictor});
  return cases;
}

std::vector<WideCase> ways_in() {
  return {
      {.name = "gzip", .way = Way::kGzip},
      {.name = "zstd", .way = Way::kZstd},
      {.name = "stdin", .way = Way::kStdin},
      {.name = "kafka-3", .way = Way::kKafka, .batch = 3},
      {.name = "kafka-256", .way = Way::kKafka, .batch = 256},
      {.name = "push", .way = Way::kPush},
      {.name = "predictor", .way = Way::kPredictor},
      {.name = "predictor-100", .way = Way::kPredictor, .batch = 100},
      {.name = "http", .way = Way::kHttp},
      {.name = "http-100", .way = Way::kHttp, .batch = 100},
      {.name = "table-training", .way = Way::kTableTraining, .batch = 32},
      {.name = "table-lookup", .way = Way::kTableLookup, .batch = 32},
  };
}

// For the syntaxes that name their cells.
void append_named(const WideCase& test, std::size_t column, const std::string& cell,
                  std::string& text) {
  const std::string name = fmt::format("c{}", column + 1);
  if (test.syntax == Syntax::kJson) {
    text += fmt::format(R"(,"{}":"{}")", name, cell);
  } else if (test.syntax == Syntax::kVw) {
    text += fmt::format(" {}_{}", column, cell);
  } else if (test.syntax == Syntax::kLibsvm) {
    text += fmt::format(" {}{:02}:1", cell, column);
  } else if (test.type == "INT64") {
    testing::append_feature<std::int64_t>(text, name, {std::stoll(cell)});
  } else {
    testing::append_feature<std::string>(text, name, {cell});
  }
}

}  // namespace

std::string criteo_id(CriteoRows& rows, std::size_t column) {
  std::string text;
  append_cell(column, rows.draw_rank(column), text);
  return text;
}

std::string single_lane_ftrl() {
  return kLinear + optimizer("ftrl", fmt::format("{} beta: 1 l1_reg: 0.1 l2_reg: 0.5", kRate));
}

std::string WideCase::config() const {
  constexpr std::array kFormats{"CSV", "CSV", "JSON", "TF_EXAMPLE", "LIBSVM", "VW"};
  std::string text = fmt::format("{}\ndata_config {{ format: {} }}\n", model,
                                 kFormats[static_cast<std::size_t>(syntax)]);
  if (syntax == Syntax::kLibsvm || syntax == Syntax::kVw) return text;
  text += "data_config { label_fields: 'y' input_fields { input_name: 'y' } ";
  text += "input_fields { input_name: 'key' } }\n";
  for (std::size_t i = 1; i <= columns; ++i) {
    const std::string column = fmt::format("c{}", i);
    std::string fields = feature;
    for (const auto& [mark, input] :
         {std::pair("{0}", column), std::pair("{1}", fmt::format("c{}", i % columns + 1))}) {
      for (std::size_t at = 0; (at = fields.find(mark)) != std::string::npos;) {
        fields.replace(at, 3, input);
      }
    }
    text += fmt::format(
        "data_config {{ input_fields {{ input_name: '{0}' input_type: {1} }} }}\n"
        "feature_configs {{ feature_name: '{0}' {2} }}\n",
        column, type, fields);
  }
  return text;
}

std::string WideCase::record(CriteoRows& rows) const {
  const int label = rows.uniform() < 0.25 ? 1 : 0;
  const bool is_csv = syntax == Syntax::kCsv || syntax == Syntax::kQuotedCsv;
  const std::string_view quote = syntax == Syntax::kQuotedCsv ? "\"" : "";
  std::string text;
  for (std::size_t column = 0; column < columns; ++column) {
    std::string cell;
    const std::size_t count = rows.uniform() < kEmptyShare ? 0 : items;
    for (std::size_t i = 0; i < count; ++i) {
      // Ids come first, for the narrow cases.
      cell.append(i == 0 ? "" : "|").append(item(rows, (column + kCountColumns) % kColumns));
    }
    if (is_csv) {
      text.append(",").append(quote).append(cell).append(quote);
    } else if (count > 0) {
      append_named(*this, column, cell, text);
    }
  }
  if (is_csv) return fmt::format("{},k{}", label, text);
  if (syntax == Syntax::kJson) return fmt::format(R"({{"y":{}{}}})", label, text);
  if (syntax != Syntax::kTfExample) {
    return fmt::format("{}{}{}", label, syntax == Syntax::kVw ? " |" : "", text);
  }
  testing::append_feature<std::int64_t>(text, "y", {label});
  return testing::tf_example(text);
}

std::vector<WideCase> wide_cases() {
  std::vector<WideCase> all;
  for (const auto& family : {shapes_and_formats(), feature_types(), models(), ways_in()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace freshet::bench
