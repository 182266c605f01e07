// Many IdFeatures that hash a STRING column exactly, in one loop. Most records are mostly these.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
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

HWY_INLINE Vector sizes_of(const Cell* cells) {
  Vector addresses;
  Vector sizes;
  hn::LoadInterleaved2(Words(), reinterpret_cast<const std::uint64_t*>(cells), addresses, sizes);
  return sizes;
}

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

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

// exact_key() of short_fingerprint(), for texts that are given as two words with zeros behind. The
// three ranges of sizes share their multiplications.
HWY_INLINE Vector short_keys(Vector low, Vector high, Vector size) {
  const auto mix = [](Vector value) HWY_ATTR { return value ^ hn::ShiftRight<47>(value); };
  const auto tiny = size < all_words(4);
  const auto small = size < all_words(8);
  const Vector bits = hn::ShiftLeft<3>(size);
  const auto byte_at = [&](Vector bit) HWY_ATTR { return (low >> bit) & all_words(0xFF); };
  const Vector factor =
      hn::IfThenElse(tiny, all_words(kThirdPrime), all_words(kThirdPrime) + size + size);
  const Vector head = low + all_words(kThirdPrime);
  // Shifts of 64 and more give 0.
  const Vector tail = (low >> (bits - all_words(64))) | (high << (all_words(128) - bits));

  const Vector tiny_left = (low & all_words(0xFF)) +
                           hn::ShiftLeft<8>(byte_at(hn::ShiftLeft<3>(hn::ShiftRight<1>(size))));
  const Vector tiny_right = size + hn::ShiftLeft<2>(byte_at(bits - all_words(8)));
  const Vector first = hn::IfThenElse(tiny, tiny_left, hn::RotateRight<37>(tail)) * factor;
  const Vector second = hn::IfThenElse(tiny, tiny_right, hn::RotateRight<25>(head) + tail) *
                        hn::IfThenElse(tiny, all_words(kFirstPrime), factor);
  const Vector left =
      hn::IfThenElse(small, size + hn::ShiftLeft<3>(low & all_words(0xFFFFFFFF)), first + head);
  const Vector right = hn::IfThenElse(small, low >> (bits - all_words(32)), second);
  const Vector folded = (right ^ mix((left ^ right) * factor)) * factor;
  const Vector hash = mix(hn::IfThenElse(tiny, first ^ second, folded)) * factor;
  const Vector sum = (hash & all_words(kExactModulus)) + hn::ShiftRight<63>(hash);
  return hn::Min(sum, sum - all_words(kExactModulus));
}

// AVX-512 can load part of a vector without touching the rest, and multiply words.
HWY_INLINE void hash_cells(const Cell* cells, const std::uint64_t* blanks, std::uint64_t chosen,
                           std::uint64_t /*eight*/, FeatureKey* key) {
  const Words tag;
  const hn::Full128<std::uint8_t> bytes;
  for (; chosen != 0; chosen >>= 8, cells += 8, blanks += 8) {
    const std::uint64_t part = chosen & 0xFF;
    if (part == 0) continue;
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&part));
    // Highway compresses whole words through a table, and their halves in one instruction.
    const auto compress = [&](Vector words) HWY_ATTR {
      const hn::Repartition<std::uint32_t, Words> halves;
      const auto kept = hn::MaskFromVec(hn::BitCast(halves, hn::VecFromMask(tag, mask)));
      return hn::BitCast(tag, hn::Compress(hn::BitCast(halves, words), kept));
    };
    // Nothing is read of a cell that is not chosen.
    const auto text = [&](std::size_t i) HWY_ATTR {
      const std::string_view own = cells[i].text();
      const auto readable =
          hn::FirstN(bytes, static_cast<std::uint8_t>(own.size() * (part >> i & 1)));
      const auto* begin = reinterpret_cast<const std::uint8_t*>(own.data());
      return hn::BitCast(hn::Full128<std::uint64_t>(), hn::MaskedLoad(readable, bytes, begin));
    };
    Vector low;
    Vector high;
    split_pairs(tag, text, low, high);
    const Vector keys = short_keys(low, high, sizes_of(cells));
    hn::StoreInterleaved2(compress(keys), compress(hn::LoadU(tag, blanks)), tag, &key->key);
    key += std::popcount(part);
  }
}

#else

// Sorting the cells by size first spares most mispredicted branches.
HWY_INLINE void hash_cells(const Cell* cells, const std::uint64_t* blanks, std::uint64_t chosen,
                           std::uint64_t eight, FeatureKey* keys) {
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
  hash_each(chosen & eight, [](const Cell&) { return std::size_t{8}; });
  hash_each(chosen & ~eight, [](const Cell& cell) { return cell.text().size(); });
}

#endif

// Writes a key for each `wanted` cell that is short text, in order, and returns the cells that are
// long or lists.
std::uint64_t hash_short_cells(const Cell* cells, const std::uint64_t* blanks, std::uint64_t wanted,
                               FeatureKey*& next) {
  const SizeBits sizes = sort_by_size(cells, std::bit_width(wanted));
  const std::uint64_t chosen = wanted & sizes.filled & ~sizes.long_or_list;
  hash_cells(cells, blanks, chosen, sizes.eight, next);
  next += std::popcount(chosen);
  return wanted & sizes.long_or_list;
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
