// Features whose keys are ids: IdFeature, TagFeature and LookupFeature.

#include <vector>

#include "engine/features/encoders.h"
#include "engine/features/splitter.h"
#include "engine/formats/same_text.h"

namespace freshet {
namespace {

class IdFeature final : public Feature {
 public:
  IdFeature(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings), column_(data, settings.inputs.front()) {}

  void emit(const Row& row, FeatureOutput& out) override {
    constexpr std::int64_t kMissing = -1;
    if (settings_.id.mode == IdSettings::Mode::kIdentity) {
      const std::int64_t value = column_.integer(row);
      if (value != kMissing) out.keys.add(settings_.table, identity_key(settings_.id, value, out));
    } else if (const auto text = column_.hashed_text(row, settings_.precision); !text.empty()) {
      out.keys.add(settings_.table, token_key(settings_.id, text, column_, row, out));
    }
  }

 private:
  const FeatureSettings& settings_;
  Column column_;
};

class TagFeature final : public Feature {
 public:
  TagFeature(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings),
        tags_(data, settings.inputs.front()),
        weights_(data, settings.inputs.back()),
        splitter_(settings.separator),
        pairs_(settings.separator, settings.kv_separator.value_or(""), PairSplitter::Empty::kKept) {
  }

  void emit(const Row& row, FeatureOutput& out) override {
    const auto key = [&](std::string_view tag) {
      return token_key(settings_.id, tag, tags_, row, out);
    };
    const Cell& cell = tags_.cell(row);
    if (settings_.kv_separator) {
      pairs_.for_each_pair(tags_, cell, [&](std::string_view tag, std::string_view weight) {
        emit_weighted(settings_, key(tag), tags_.real<float>(weight, row), out);
      });
    } else if (settings_.inputs.size() == 1) {
      splitter_.for_each_token(
          tags_, cell, [&](std::string_view tag) { out.keys.add(settings_.table, key(tag)); });
    } else {
      splitter_.collect_tokens(tags_, cell, tag_tokens_);
      splitter_.collect_tokens(weights_, weights_.cell(row), weight_tokens_);
      if (tag_tokens_.size() != weight_tokens_.size()) {
        reject("{}: {} tags have {} weights", settings_.name, tag_tokens_.size(),
               weight_tokens_.size());
      }
      for (std::size_t i = 0; i < tag_tokens_.size(); ++i) {
        emit_weighted(settings_, key(tag_tokens_[i]), weights_.real<float>(weight_tokens_[i], row),
                      out);
      }
    }
  }

 private:
  const FeatureSettings& settings_;
  Column tags_;
  Column weights_;
  Splitter splitter_;
  PairSplitter pairs_;
  std::vector<std::string_view> tag_tokens_;
  std::vector<std::string_view> weight_tokens_;
};

class LookupFeature final : public Feature {
 public:
  LookupFeature(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings),
        key_(data, settings.inputs.front()),
        map_(data, settings.inputs.back()),
        pairs_(settings.separator, settings.kv_separator.value_or(""),
               PairSplitter::Empty::kDropped) {}

  void emit(const Row& row, FeatureOutput& out) override {
    const std::string_view wanted = key_.single(row);
    std::size_t matches = 0;
    pairs_.for_each_pair(map_, map_.cell(row), [&](std::string_view key, std::string_view value) {
      if (SameText()(key, wanted) && matches++ < settings_.max_elements) {
        out.keys.add(settings_.table, token_key(settings_.id, value, map_, row, out));
      }
    });
  }

 private:
  const FeatureSettings& settings_;
  Column key_;
  Column map_;
  PairSplitter pairs_;
};

}  // namespace

std::unique_ptr<Feature> make_id_feature(const FeatureSettings& settings,
                                         const DataSettings& data) {
  return std::make_unique<IdFeature>(settings, data);
}

std::unique_ptr<Feature> make_tag_feature(const FeatureSettings& settings,
                                          const DataSettings& data) {
  return std::make_unique<TagFeature>(settings, data);
}

std::unique_ptr<Feature> make_lookup_feature(const FeatureSettings& settings,
                                             const DataSettings& data) {
  return std::make_unique<LookupFeature>(settings, data);
}

}  // namespace freshet
