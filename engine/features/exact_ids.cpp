// Many IdFeatures that hash a STRING column exactly, in one loop. Most records are mostly these.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "engine/features/encoders.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/features/exact_ids.cpp"
#include <hwy/foreach_target.h>

#include "engine/support/gather_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

using Vector = WordVector;

constexpr std::size_t kShortBytes = 16;

// Both versions of hash_short_cells() write a key for each `wanted` cell that is short text, in
// order, and return the cells that are long or lists.

HWY_INLINE Vector sizes_of(const Cell* cells) {
  Vector addresses;
  Vector sizes;
  hn::LoadInterleaved2(Words(), reinterpret_cast<const std::uint64_t*>(cells), addresses, sizes);
  return sizes;
}

#if FRESHET_AVX512

// These follow short_fingerprint().

HWY_INLINE Vector mix(Vector value) { return value ^ hn::ShiftRight<47>(value); }

HWY_INLINE Vector fold(Vector left, Vector right, Vector factor) {
  return mix((right ^ mix((left ^ right) * factor)) * factor) * factor;
}

// Of texts with 1 to 7 bytes.
HWY_INLINE Vector hash_part_word(Vector text, Vector size, Vector factor) {
  const auto byte_at = [&](Vector at)
                           HWY_ATTR { return (text >> hn::ShiftLeft<3>(at)) & all_words(0xFF); };
  const Vector left = (text & all_words(0xFF)) + hn::ShiftLeft<8>(byte_at(hn::ShiftRight<1>(size)));
  const Vector right = size + hn::ShiftLeft<2>(byte_at(size - all_words(1)));
  return hn::IfThenElse(size < all_words(4),
                        mix((left * all_words(kThirdPrime)) ^ (right * all_words(kFirstPrime))) *
                            all_words(kThirdPrime),
                        fold(size + hn::ShiftLeft<3>(text & all_words(0xFFFFFFFF)),
                             text >> hn::ShiftLeft<3>(size - all_words(4)), factor));
}

// Of texts with 8 to 16 bytes, from their first eight and their last.
HWY_INLINE Vector hash_two_words(Vector first, Vector last, Vector factor) {
  const Vector head = first + all_words(kThirdPrime);
  return fold(hn::RotateRight<37>(last) * factor + head,
              (hn::RotateRight<25>(head) + last) * factor, factor);
}

// Of eight cells.
struct Texts {
  Vector size;                                 // 0 for a cell that gives no key here.
  std::array<std::uint64_t, kWords> readable;  // A bit for each byte.
  Vector low;                                  // The first 16 bytes, with zeros behind the text.
  Vector high;
  Vector hash;
};

// AVX-512 can load part of a vector without touching the rest.
HWY_INLINE void load(const Cell* cells, Texts& texts) {
  const auto text = [&](std::size_t i) HWY_ATTR {
    const auto readable = static_cast<__mmask16>(texts.readable[i]);
    return hn::Vec128<std::uint64_t>{_mm_maskz_loadu_epi8(readable, cells[i].text().data())};
  };
  split_pairs(Words(), text, texts.low, texts.high);
}

HWY_INLINE Vector hash(const Texts& texts) {
  const Vector factor = all_words(kThirdPrime) + texts.size + texts.size;
  const Vector bits = hn::ShiftLeft<3>(texts.size);
  // Shifts of 64 and more give 0.
  const Vector last =
      (texts.low >> (bits - all_words(64))) | (texts.high << (all_words(128) - bits));
  const Vector hashes = hash_two_words(texts.low, last, factor);
  // A column's texts tend to be alike, so this is well predicted.
  const auto shorter = texts.size - all_words(1) < all_words(7);
  if (hn::AllFalse(Words(), shorter)) return hashes;
  return hn::IfThenElse(shorter, hash_part_word(texts.low, texts.size, factor), hashes);
}

HWY_INLINE FeatureKey* write_keys(const Texts& texts, const std::uint64_t* blanks,
                                  FeatureKey* keys) {
  const auto chosen = texts.size != all_words(0);
  // exact_key()
  const Vector sum = (texts.hash & all_words(kExactModulus)) + hn::ShiftRight<63>(texts.hash);
  store_pairs(compress(hn::Min(sum, sum - all_words(kExactModulus)), chosen),
              compress(hn::LoadU(Words(), blanks), chosen), keys);
  return keys + hn::CountTrue(Words(), chosen);
}

// Each stage is a loop of its own, as a processor overlaps short chains of work better than long.
std::uint64_t hash_short_cells(const Cell* cells, const std::uint64_t* blanks, std::uint64_t wanted,
                               FeatureKey*& next) {
  std::array<Texts, 64 / kWords> texts;
  const std::size_t used = (std::bit_width(wanted) + kWords - 1) / kWords;
  std::uint64_t left = 0;
  for (std::size_t i = 0; i < used; ++i) {
    const hn::Mask<Words> part{static_cast<std::uint8_t>(wanted >> i * kWords)};
    const Vector sizes = hn::IfThenElseZero(part, sizes_of(cells + i * kWords));
    const auto too_long = sizes > all_words(kShortBytes);
    left |= bits_of_mask(Words(), too_long) << i * kWords;
    texts[i].size = hn::IfThenZeroElse(too_long, sizes);
    hn::StoreU((all_words(1) << texts[i].size) - all_words(1), Words(), texts[i].readable.data());
  }
  for (std::size_t i = 0; i < used; ++i) load(cells + i * kWords, texts[i]);
  for (std::size_t i = 0; i < used; ++i) texts[i].hash = hash(texts[i]);
  FeatureKey* keys = next;
  for (std::size_t i = 0; i < used; ++i) keys = write_keys(texts[i], blanks + i * kWords, keys);
  next = keys;
  return left;
}

#else

// A bit for each cell.
struct SizeBits {
  std::uint64_t filled = 0;
  std::uint64_t eight = 0;
  std::uint64_t long_or_list = 0;
};

HWY_INLINE SizeBits sort_by_size(const Cell* cells, std::size_t count) {
  const hn::RebindToSigned<Words> tag;
  SizeBits bits;
  for (std::size_t at = 0; at < count; at += kWords) {
    const auto sizes = hn::BitCast(tag, sizes_of(cells + at));
    bits.filled |= bits_of_mask(tag, sizes > hn::Zero(tag)) << at;
    bits.eight |= bits_of_mask(tag, sizes == hn::Set(tag, 8)) << at;
    bits.long_or_list |= bits_of_mask(tag, sizes > hn::Set(tag, kShortBytes)) << at;
  }
  return bits;
}

// Sorting the cells by size first spares most mispredicted branches.
std::uint64_t hash_short_cells(const Cell* cells, const std::uint64_t* blanks, std::uint64_t wanted,
                               FeatureKey*& next) {
  const SizeBits sizes = sort_by_size(cells, std::bit_width(wanted));
  const std::uint64_t chosen = wanted & sizes.filled & ~sizes.long_or_list;
  FeatureKey* const keys = std::exchange(next, next + std::popcount(chosen));
  const auto hash_each = [&](std::uint64_t rest, auto size_of) HWY_ATTR {
    for (; rest != 0; rest &= rest - 1) {
      const auto at = static_cast<std::size_t>(std::countr_zero(rest));
      std::uint64_t hash = 0;
      short_fingerprint({cells[at].text().data(), size_of(cells[at])}, hash);
      FeatureKey& key = keys[std::popcount(chosen & (rest ^ (rest - 1))) - 1];
      key.key = exact_key(hash);
      std::memcpy(&key.value, &blanks[at], sizeof(blanks[at]));
    }
  };
  // A 32-bit id in hex. The size as a constant saves a third of the work.
  hash_each(chosen & sizes.eight, [](const Cell&) { return std::size_t{8}; });
  hash_each(chosen & ~sizes.eight, [](const Cell& cell) { return cell.text().size(); });
  return wanted & sizes.long_or_list;
}

#endif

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
      group->blanks[field - first] =
          std::bit_cast<std::array<std::uint64_t, 2>>(FeatureKey{0, 1, feature->table, 1})[1];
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
        if (text.empty()) continue;
        *key++ =
            std::bit_cast<FeatureKey>(std::array{exact_key(fingerprint(text)), group.blanks[at]});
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
    std::array<std::uint64_t, kGroupFields> blanks{};  // The second word of each one's FeatureKey.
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
