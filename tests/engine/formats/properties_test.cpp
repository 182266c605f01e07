#include <fmt/format.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "engine/config/expression.h"
#include "engine/features/splitter.h"
#include "engine/formats/csv_syntax.h"
#include "engine/formats/format.h"
#include "engine/formats/same_text.h"
#include "engine/formats/separator_scan.h"
#include "engine/support/short_decimal.h"
#include "freshet/source.h"
#include "tests/fuzz/targets.h"
#include "tests/support/decoding.h"
#include "tests/support/tf_example_writer.h"

namespace freshet::testing {
namespace {

rc::Gen<std::string> text_of(const std::string& alphabet) {
  return rc::gen::container<std::string>(rc::gen::elementOf(alphabet));
}

rc::Gen<float> finite_float() {
  return rc::gen::map(rc::gen::arbitrary<std::int32_t>(),
                      [](std::int32_t n) { return static_cast<float>(n) / 977; });
}

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",\n") == std::string::npos && !text.starts_with('"')) return text;
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

TEST(Properties, NamedFormatsGiveTheSameKeys) {
  const auto settings = [](const std::string& format) {
    return settings_of("data_config { format: " + format + R"( label_fields: "y"
      input_fields { input_name: "y" } input_fields { input_name: "s" } input_fields { input_name: "tags" }
      input_fields { input_name: "n" input_type: INT64 } input_fields { input_name: "x" input_type: FLOAT } }
      feature_configs { input_names: "s" shared_names: "n" }
      feature_configs { input_names: "tags" feature_type: TagFeature }
      feature_configs { input_names: "x" feature_type: RawFeature }
      feature_configs { input_names: ["n", "tags"] feature_name: "c" feature_type: ComboFeature
                        combo_input_seps: ["", "|"] })");
  };
  const std::array all{settings("CSV"), settings("JSON"), settings("TF_EXAMPLE")};
  EXPECT_TRUE(rc::check([&](bool label, std::int64_t n) {
    const std::string s = *text_of("ab1 ,\"\\\n\t{|");
    const auto tags =
        *rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(text_of("xy ,\"")));
    const float x = *finite_float();
    const Decoded csv =
        decode(all[0], fmt::format("{:d},{},{},{},{}", label, csv_cell(s),
                                   csv_cell(fmt::format("{}", fmt::join(tags, "|"))), n, x));
    RC_ASSERT(csv.rejection.empty());
    RC_ASSERT(std::ranges::count(csv.values, x) > 0);
    const nlohmann::json object{{"y", label}, {"s", s}, {"tags", tags}, {"n", n}, {"x", x}};
    RC_ASSERT(decode(all[1], object.dump()) == csv);

    std::string features;
    append_feature<float>(features, "y", {label ? 1.0F : 0.0F});
    append_feature<std::string>(features, "s", {s});
    append_feature(features, "tags", tags);
    append_feature<std::int64_t>(features, "n", {n});
    append_feature<float>(features, "x", {x});
    RC_ASSERT(decode(all[2], tf_example(features)) == csv);
  }));
}

TEST(Properties, SimpleQuotingIsSplitAsAnyOther) {
  std::mt19937 random(1);
  constexpr std::array kSimple{"", "ab", R"("")", R"("a,b")", R"("abcdefg")"};
  for (int trial = 0; trial < 20'000; ++trial) {
    std::vector<std::string> written(1 + random() % 40);
    for (std::string& cell : written) cell = kSimple[random() % kSimple.size()];
    std::string record = fmt::format("{}", fmt::join(written, ","));
    const bool damaged = trial % 2 == 0;
    if (damaged) record.insert(random() % (record.size() + 1), 1, "\",x\r\n"[random() % 5]);

    std::vector<Cell> cells(100);
    const std::size_t count = split_simply_quoted(record, ',', cells);
    ASSERT_EQ(is_simply_quoted(record, ','), count > 0) << record;
    ASSERT_TRUE(damaged || count == written.size()) << record;
    if (count == 0) continue;
    CsvSplitter general;
    ASSERT_EQ(general.split(record, {}), CsvSplitter::Result::kOk) << record;
    ASSERT_EQ(general.size(), count) << record;
    for (std::size_t i = 0; i < count; ++i) ASSERT_EQ(cells[i].text(), general[i]) << record;
  }
}

TEST(Properties, PlainLinesOfAnyLengthSplitAlikeOnEveryInstructionSet) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> texts(1 + random() % (round % 3 == 0 ? 2500 : 50));
    for (std::string& text : texts) {
      text.assign(random() % (round % 2 == 0 ? 2 : 1 + round * 5 / texts.size() + 12),
                  'a' + random() % 26);
    }
    std::string memory = fmt::format("{}", fmt::join(texts, ","));
    const std::size_t size = memory.size();
    memory.append(RecordBatch::kPadding, round % 5 == 0 ? '"' : ',');
    const std::string_view line(memory.data(), size);
    std::vector<Cell> cells(texts.size() + Row::kSpareCells);
    for (const auto target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      EXPECT_EQ(split_plain(line, ',', std::span(cells).subspan(1)), 0);
      EXPECT_EQ(split_plain(line, ',', cells), texts.size());
      EXPECT_TRUE(std::ranges::equal(std::span(cells).first(texts.size()), texts, {}, &Cell::text))
          << hwy::TargetName(target) << ' ' << round;
    }
    hwy::SetSupportedTargetsForTest(0);
    if (size == 0) continue;
    memory[random() % size] = '"';
    EXPECT_EQ(split_plain(line, ',', cells), 0);
  }
}

TEST(Properties, TextsDifferByAnyOneByte) {
  for (std::size_t size = 0; size < 20; ++size) {
    const std::string text(size, 'a');
    EXPECT_TRUE(SameText()(text, std::string(size, 'a')));
    EXPECT_FALSE(SameText()(text, text + 'a'));
    for (std::size_t at = 0; at < size; ++at) {
      EXPECT_FALSE(SameText()(text, std::string(text).replace(at, 1, "b"))) << size << ' ' << at;
    }
  }
}

TEST(Properties, SparseFormatsKeepEveryPair) {
  const Settings libsvm = settings_of("data_config { format: LIBSVM }");
  const Settings vw = settings_of("data_config { format: VW }");
  EXPECT_TRUE(rc::check([&](const std::vector<std::uint32_t>& indexes) {
    std::string pairs;
    std::vector<float> values;
    for (const std::uint32_t index : indexes) {
      values.push_back(*rc::gen::distinctFrom(finite_float(), 0.0F));
      pairs += fmt::format("{}{}:{}", *rc::gen::element(" ", "  ", " \t"), index, values.back());
    }
    RC_ASSERT(decode(libsvm, "1" + pairs) ==
              (Decoded{1, 1, 0, {indexes.begin(), indexes.end()}, values, ""}));
    const Decoded decoded = decode(vw, "1 |n" + pairs);
    RC_ASSERT(decoded.values == values);
    RC_ASSERT(decoded.keys == decode(vw, fmt::format("1 |n {}", fmt::join(indexes, " "))).keys);
  }));
}

TEST(Properties, ShortDecimalsAgreeWithTheCLibrary) {
  std::mt19937 random(1);
  int numbers = 0;
  for (int i = 0; i < 200'000; ++i) {
    std::string text(1 + random() % 8, ' ');
    for (char& c : text)
      c = random() % 20 == 0 ? static_cast<char>(random()) : "0123456789."[random() % 11];
    const bool plain = text.find_first_not_of("0123456789.") == std::string::npos &&
                       std::ranges::count(text, '.') <= 1 && text != ".";
    const auto decimal = ShortDecimal::read(text);
    ASSERT_EQ(decimal.has_value(), plain) << text;
    if (!plain) continue;
    ASSERT_EQ(decimal->value<float>(), std::stof(text)) << text;
    ASSERT_EQ(decimal->value<double>(), std::stod(text)) << text;
    ++numbers;
  }
  EXPECT_GT(numbers, 100'000);
}

TEST(Properties, SplittingKeepsEveryPieceAtAnyLength) {
  EXPECT_TRUE(rc::check([] {
    const auto pieces = *rc::gen::nonEmpty(
        rc::gen::container<std::vector<std::string>>(rc::gen::scale(0.2, text_of("ab"))));
    std::string text;
    for (const std::string& piece : pieces) text += piece + *rc::gen::element('|', ';');
    text.pop_back();
    std::vector<std::string> found;
    Splitter("|;").for_each_piece(text, [&](std::string_view piece) { found.emplace_back(piece); });
    RC_ASSERT(found == pieces);
  }));
}

// A random formula, with only the parentheses that precedence needs, and its value by C++.
struct Formula {
  std::string text;
  double value;
  int level;  // How tightly it binds.
};

Formula random_formula(std::mt19937& random, int depth) {
  if (depth == 0 || random() % 5 == 0) {
    return std::array<Formula, 4>{
        {{"a", 3, 5}, {"b", -4, 5}, {"-0.5", -0.5, 5}, {"0", 0, 5}}}[random() % 4];
  }
  const Formula left = random_formula(random, depth - 1);
  const Formula right = random_formula(random, depth - 1);
  const double x = left.value;
  const double y = right.value;
  const auto truth = [](bool value) { return value ? 1.0 : 0.0; };
  const Formula operation =
      std::array<Formula, 9>{{{"*", x * y, 4},
                              {"/", x / y, 4},
                              {"+", x + y, 3},
                              {"-", x - y, 3},
                              {">=", truth(x >= y), 2},
                              {"<", truth(x < y), 2},
                              {"==", truth(x == y), 2},
                              {"&", truth(x != 0 && y != 0), 1},
                              {"|", truth(x != 0 || y != 0), 0}}}[random() % 9];
  const auto side = [&](const Formula& one, bool bare_at_same_level) {
    const bool bare =
        one.level > operation.level || (one.level == operation.level && bare_at_same_level);
    return bare ? one.text : "(" + one.text + ")";
  };
  return {side(left, operation.level != 2) + operation.text + side(right, false), operation.value,
          operation.level};
}

TEST(Properties, ExpressionsAgreeWithTheCompiler) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    const Formula formula = random_formula(random, 4);
    const double value = Expression(formula.text, std::array<std::string, 2>{"a", "b"})
                             .evaluate(std::array{3.0, -4.0});
    ASSERT_TRUE(value == formula.value || (std::isnan(value) && std::isnan(formula.value)))
        << formula.text;
  }
}

TEST(Properties, DamagedInputNeverBreaksAPromise) {
  std::mt19937 random(1);
  for (const std::string_view target : kFuzzTargets) {
    const std::vector<std::string> seeds = fuzz_seeds(target);
    EXPECT_TRUE(fuzz_one(target, seeds.front())) << target;
    int accepted = 0;
    for (int i = 0; i < 3000; ++i) {
      std::string bytes = seeds[random() % seeds.size()];
      for (auto edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
        const char byte =
            random() % 2 == 0 ? bytes[random() % bytes.size()] : static_cast<char>(random());
        bytes.replace(random() % bytes.size(), random() % 3, random() % 3, byte);
      }
      accepted += fuzz_one(target, bytes) ? 1 : 0;
    }
    EXPECT_GT(accepted, 100) << target;
    EXPECT_LT(accepted, 2900) << target;
  }
}

}  // namespace
}  // namespace freshet::testing
