#include <optional>
#include <string>
#include <vector>

#include "engine/features/encoders.h"
#include "engine/features/splitter.h"

namespace freshet {
namespace {

constexpr std::size_t kMaxJoinedBytes = std::size_t{64} << 20;  // Hashed for one record.

// One key for each way to take a token from every input, the last input varying fastest.
class ComboFeature final : public Feature {
 public:
  ComboFeature(const FeatureSettings& settings, const DataSettings& data) : settings_(settings) {
    for (std::size_t i = 0; i < settings.inputs.size(); ++i) {
      const std::string& separator = settings.input_separators[i];
      inputs_.push_back({Column(data, settings.inputs[i]),
                         separator.empty() ? std::nullopt : std::optional(Splitter(separator))});
      plain_ = plain_ && separator.empty();
    }
  }

  void emit(const Row& row, FeatureOutput& out) override {
    if (plain_) {
      std::uint64_t hash = kCrossHashKey;
      for (Input& input : inputs_) {
        hash = combine_fingerprints(
            hash, fingerprint(input.column.hashed_text(row, settings_.precision)));
      }
      return out.keys.add(settings_.table, hash_bucket(hash, settings_.id.modulus));
    }
    std::size_t count = 1;
    for (Input& input : inputs_) {
      if (input.splitter) {
        input.splitter->collect_tokens(input.column, input.column.cell(row), input.tokens);
        count = std::min(count * input.tokens.size(), kMaxKeysPerExample + 1);
      } else {
        input.tokens.front() = input.column.hashed_text(row, settings_.precision);
      }
    }
    if (count == 0) return;
    const std::span keys(out.keys.extend(count), count);
    if (settings_.join_separator.empty()) {
      cross(keys);
    } else {
      join(keys);
    }
    for (FeatureKey& key : keys) {
      key = {hash_bucket(key.key, settings_.id.modulus), 1, settings_.table, 1};
    }
  }

 private:
  struct Input {
    Column column;
    std::optional<Splitter> splitter;
    std::vector<std::string_view> tokens{1};
    std::size_t at = 0;
  };

  // Spreads the hashes of the inputs so far, in place, over each input in turn.
  void cross(std::span<FeatureKey> keys) const {
    keys[0].key = kCrossHashKey;
    std::size_t prefixes = 1;
    std::size_t stride = keys.size();
    for (const Input& input : inputs_) {
      const std::size_t width = input.tokens.size();
      const std::size_t inner = width == 1 ? stride : stride / width;
      for (std::size_t token = width; token-- > 0;) {
        const std::uint64_t hash = fingerprint(input.tokens[token]);
        for (std::size_t at = 0; at < prefixes * stride; at += stride) {
          keys[at + token * inner].key = combine_fingerprints(keys[at].key, hash);
        }
      }
      prefixes *= width;
      stride = inner;
    }
  }

  void join(std::span<FeatureKey> keys) {
    for (Input& input : inputs_) input.at = 0;
    std::size_t bytes = 0;
    for (FeatureKey& key : keys) {
      const std::string& separator = settings_.join_separator;
      std::size_t size = 0;
      for (const Input& input : inputs_) size += input.tokens[input.at].size() + separator.size();
      bytes += size;
      if (bytes > kMaxJoinedBytes) {
        reject("{}: the joined texts pass {} bytes", settings_.name, kMaxJoinedBytes);
      }
      if (joined_.size() < size) joined_.resize(size);
      char* end = joined_.data();
      for (const Input& input : inputs_) {
        end = std::ranges::copy(input.tokens[input.at], end).out;
        for (const char c : separator) *end++ = c;
      }
      key.key = fingerprint({joined_.data(), size - separator.size()});
      for (std::size_t i = inputs_.size(); i-- > 0;) {
        if (++inputs_[i].at < inputs_[i].tokens.size()) break;
        inputs_[i].at = 0;
      }
    }
  }

  const FeatureSettings& settings_;
  std::vector<Input> inputs_;
  bool plain_ = settings_.join_separator.empty();  // One crossed key.
  std::vector<char> joined_;
};

}  // namespace

std::unique_ptr<Feature> make_combo_feature(const FeatureSettings& settings,
                                            const DataSettings& data) {
  return std::make_unique<ComboFeature>(settings, data);
}

}  // namespace freshet
