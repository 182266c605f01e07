// Many IdFeatures that hash a STRING column exactly, in one loop. Most records are mostly these.

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "engine/features/encoders.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/features/exact_ids.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Writes a key for each `wanted` cell that is short text, and returns the cells that are long or
// lists. Sorting the cells into bit masks first spares a mispredicted branch for each empty one.
std::uint64_t hash_short_cells(const Cell* cells, const FeatureKey* blanks, std::uint64_t wanted,
                               FeatureKey*& next) {
  const hn::CappedTag<std::uint64_t, 4> tag;
  const auto bits = [&](auto mask) HWY_ATTR {
    std::uint64_t word = 0;
    hn::StoreMaskBits(tag, mask, reinterpret_cast<std::uint8_t*>(&word));
    return word;
  };
  std::uint64_t empty = 0;
  std::uint64_t eight = 0;
  for (std::size_t at = 0; at < std::bit_width(wanted); at += hn::Lanes(tag)) {
    hn::Vec<decltype(tag)> addresses;
    hn::Vec<decltype(tag)> sizes;
    hn::LoadInterleaved2(tag, reinterpret_cast<const std::uint64_t*>(cells + at), addresses, sizes);
    empty |= bits(sizes == hn::Zero(tag)) << at;
    eight |= bits(sizes == hn::Set(tag, 8)) << at;
  }

  FeatureKey* key = next;
  std::uint64_t left = 0;
  // A 32-bit id in hex. The size as a constant saves a third of the work.
  for (std::uint64_t rest = wanted & eight; rest != 0; rest &= rest - 1) {
    const auto at = static_cast<std::size_t>(std::countr_zero(rest));
    *key = blanks[at];
    key++->key = exact_key(fingerprint({cells[at].text().data(), 8}));
  }
  for (std::uint64_t rest = wanted & ~eight & ~empty; rest != 0; rest &= rest - 1) {
    const auto at = static_cast<std::size_t>(std::countr_zero(rest));
    if (std::uint64_t hash = 0; short_fingerprint(cells[at].text(), hash)) [[likely]] {
      *key = blanks[at];
      key++->key = exact_key(hash);
    } else {
      left |= 1ULL << at;
    }
  }
  next = key;
  return left;
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(hash_short_cells);

namespace {

class ExactIds final : public Feature {
 public:
  ExactIds(std::span<const FeatureSettings* const> features, const DataSettings& data)
      : data_(data), count_(features.size()) {
    for (const FeatureSettings* feature : features) {
      const FieldId field = feature->inputs.front();
      const FieldId first = field / kGroupFields * kGroupFields;
      const std::uint64_t bit = 1ULL << (field - first);
      auto group = std::ranges::find_if(
          groups_, [&](const Group& one) { return one.first == first && (one.wanted & bit) == 0; });
      if (group == groups_.end()) group = groups_.insert(group, {first});
      group->wanted |= bit;
      group->blanks[field - first] = {0, 1, feature->table, 1};
    }
  }

  void emit(const Row& row, FeatureOutput& out) override {
    FeatureKey* key = out.keys.extend(count_);
    const FeatureKey* const room_end = key + count_;
    for (const Group& group : groups_) {
      std::uint64_t left = HWY_DYNAMIC_DISPATCH(hash_short_cells)(
          &row.cells[group.first], group.blanks.data(), group.wanted, key);
      for (; left != 0; left &= left - 1) {
        const auto at = static_cast<FieldId>(std::countr_zero(left));
        const std::string_view text = Column(data_, group.first + at).single(row);
        if (!text.empty()) *key++ = {exact_key(fingerprint(text)), 1, group.blanks[at].table, 1};
      }
    }
    out.keys.truncate(out.keys.size() - static_cast<std::size_t>(room_end - key));
  }

 private:
  static constexpr FieldId kGroupFields = 64;

  // Neighbouring fields, each with at most one feature.
  struct Group {
    FieldId first;
    std::uint64_t wanted = 0;
    std::array<FeatureKey, kGroupFields> blanks{};
  };

  const DataSettings& data_;
  std::size_t count_;
  std::vector<Group> groups_;
};

}  // namespace

std::unique_ptr<Feature> make_exact_ids(std::span<const FeatureSettings* const> features,
                                        const DataSettings& data) {
  return std::make_unique<ExactIds>(features, data);
}

}  // namespace freshet
#endif
