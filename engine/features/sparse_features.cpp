// The features of libsvm and Vowpal Wabbit text, which name themselves.

#include <charconv>
#include <vector>

#include "engine/features/encoders.h"
#include "engine/features/splitter.h"
#include "engine/support/numbers.h"

namespace freshet {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::size_t kNotFound = std::string_view::npos;

// Each index is its own key.
class LibsvmFeatures final : public Feature {
 public:
  LibsvmFeatures(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings), column_(data, kSparseFeatures) {}

  void emit(const Row& row, FeatureOutput& out) override {
    words_.for_each_token(column_, column_.cell(row), [&](std::string_view word) {
      std::uint64_t index = 0;
      const auto [colon, error] = std::from_chars(word.begin(), word.end(), index);
      if (error != std::errc() || colon == word.end() || *colon != ':') {
        if (word.starts_with("qid:")) return;
        column_.reject(word, "is not index:value");
      }
      const std::string_view text(colon + 1, word.end());
      const float value = text == "1" ? 1 : column_.real<float>(text, row);
      if (value != 0) emit_weighted(settings_, index, value, out);
    });
  }

 private:
  const FeatureSettings& settings_;
  Column column_;
  Splitter words_{kBlanks};
};

// A key is the hash of a feature's name, mixed with that of its namespace if it has one.
class VwFeatures final : public Feature {
 public:
  VwFeatures(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings), column_(data, kSparseFeatures) {}

  void emit(const Row& row, FeatureOutput& out) override {
    std::string_view rest = column_.single(row);
    if (!rest.starts_with('|')) column_.reject(rest, "does not start with |");
    while (!rest.empty()) {
      const std::size_t end = std::min(rest.find('|', 1), rest.size());
      emit_namespace(rest.substr(1, end - 1), row, out);
      rest.remove_prefix(end);
    }
  }

 private:
  void emit_namespace(std::string_view text, const Row& row, FeatureOutput& out) const {
    const std::string_view head = text.substr(0, text.find_first_of(kBlanks));
    const std::size_t colon = head.find(':');
    const std::string_view name = head.substr(0, colon);
    const std::uint64_t space =
        name.empty() ? 0 : combine_fingerprints(kCrossHashKey, fingerprint(name));
    const float scale = colon == kNotFound ? 1 : column_.real<float>(head.substr(colon + 1), row);
    text.remove_prefix(head.size());

    // Bare names with spaces between them are the common case, and need no check for each key.
    constexpr std::size_t kMaxPlainBytes = 4096;
    const std::size_t most = text.size() / 2 + 1;
    const auto lacks = [&](char c) { return text.find(c) == kNotFound; };
    if (scale == 1 && text.size() <= kMaxPlainBytes && most <= out.keys.left() && lacks(':') &&
        lacks('\t') && lacks('\r') && lacks('\n')) {
      const TableId table = settings_.table;
      FeatureKey* key = out.keys.extend(most);
      const FeatureKey* const room_end = key + most;
      spaces_.for_each_piece(
          text, [&](std::string_view word) __attribute__((always_inline)) {
            if (!word.empty()) *key++ = {exact_key(fingerprint(word) ^ space), 1, table, 1};
          });
      return out.keys.truncate(out.keys.size() - static_cast<std::size_t>(room_end - key));
    }
    words_.for_each_token(column_, Cell(text), [&](std::string_view word) {
      const auto [hash, value] = read_word(word);
      if (value * scale != 0) emit_weighted(settings_, exact_key(hash ^ space), value * scale, out);
    });
  }

  // name, name:number, or name:text, which is a feature of its own with the value 1.
  [[nodiscard]] std::pair<std::uint64_t, float> read_word(std::string_view word) const {
    const std::string_view name(word.begin(), std::ranges::find(word, ':'));
    if (name.size() == word.size()) return {fingerprint(word), 1};
    if (name.empty() || name.size() + 1 == word.size()) column_.reject(word, "is not name:value");
    const auto number = parse_real<float>(word.substr(name.size() + 1));
    return {fingerprint(number ? name : word), number.value_or(1)};
  }

  const FeatureSettings& settings_;
  Column column_;
  Splitter spaces_{" "};
  Splitter words_{kBlanks};
};

}  // namespace

std::unique_ptr<Feature> make_libsvm_features(const FeatureSettings& settings,
                                              const DataSettings& data) {
  return std::make_unique<LibsvmFeatures>(settings, data);
}

std::unique_ptr<Feature> make_vw_features(const FeatureSettings& settings,
                                          const DataSettings& data) {
  return std::make_unique<VwFeatures>(settings, data);
}

}  // namespace freshet
