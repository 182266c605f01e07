#include "engine/model/sdca_weights.h"

#include <bit>
#include <limits>
#include <numeric>

#include "freshet/error.h"

namespace freshet {
namespace {

constexpr const char* kUnshrunkTensor = "sdca/unshrunk";
constexpr const char* kFreeTensor = "sdca/free_places";
constexpr double kMaxWeight = 1e15;

// A row holds place n as the nth float after 1. No key has the bias's place, so that means none.
constexpr auto kFirstFloat = std::bit_cast<std::uint32_t>(1.0F);
constexpr std::uint32_t kMaxPlaces = 1'000'000'000;
constexpr std::uint32_t kNoPlace = SdcaWeights::kBiasPlace;

std::uint32_t place_of(const float* row) {
  return std::bit_cast<std::uint32_t>(load_shared(row[kPlace])) - kFirstFloat;
}

void set_place(float* row, std::uint32_t place) {
  store_shared(row[kPlace], std::bit_cast<float>(kFirstFloat + place));
}

}  // namespace

SdcaWeights::SdcaWeights(TableSet& tables, const SdcaRule& rule, bool forgets)
    : tables_(tables), rule_(rule), forgets_(forgets) {
  resize(1);
}

void SdcaWeights::initialize_row(float* row) {
  row[kShrunk] = row[kUnshrunk] = 0;
  set_place(row, kNoPlace);
}

double SdcaWeights::squared_norm(const float* row) {
  return place_of(row) == kNoPlace ? sum_of_squares(row + kShrunk, 1)
                                   : std::numeric_limits<double>::infinity();
}

void SdcaWeights::prefetch(std::span<float* const> rows) const {
  for (const float* row : rows) {
    if (row == nullptr) continue;
    const std::uint32_t place = place_of(row);
    __builtin_prefetch(&uses_[place], 1);
    __builtin_prefetch(&v_[place], 1);
  }
}

std::uint32_t SdcaWeights::acquire(const FeatureKey& key, float* row) {
  std::uint32_t place = place_of(row);
  if (place == kNoPlace) {
    if (free_.empty()) {
      if (v_.size() == kMaxPlaces) throw Error("SDCA's window holds a billion keys; shorten it");
      free_.push_back(static_cast<std::uint32_t>(v_.size()));
      resize(v_.size() + 1);
    }
    place = free_.back();
    free_.pop_back();
    set_place(row, place);
    owners_[place] = {key.key, key.table};
    v_[place] = row[kUnshrunk];
  }
  ++uses_[place];
  return place;
}

void SdcaWeights::release(std::span<const std::uint32_t> places) {
  for (const std::uint32_t place : places) {
    if (place == kBiasPlace || --uses_[place] != 0) continue;
    unused_.push_back(place);
    tables_.prefetch(owners_[place].table, owners_[place].key);
  }
}

void SdcaWeights::free_unused() {
  for (const std::uint32_t place : unused_) {
    if (float* row = row_of(place)) {
      write_row(forgets_ ? 0 : v_[place], row);
      set_place(row, kNoPlace);
      tables_.note_shrunk(owners_[place].table, owners_[place].key);
    }
    v_[place] = 0;
    free_.push_back(place);
  }
  unused_.clear();
}

void SdcaWeights::note_changed(std::span<const std::uint32_t> places) {
  std::uint8_t* is_changed = is_changed_.data();
  std::uint32_t* next = &changed_[changed_count_];
  for (const std::uint32_t place : places) {
    *next = place;
    next += 1 - std::exchange(is_changed[place], 1);
  }
  changed_count_ = static_cast<std::size_t>(next - changed_.data());
}

void SdcaWeights::note_all_changed() {
  std::iota(changed_.begin(), changed_.end(), 0);
  std::ranges::fill(is_changed_, 1);
  changed_count_ = v_.size();
}

void SdcaWeights::publish() {
  constexpr std::size_t kLead = 16;
  for (std::size_t i = 0; i < changed_count_; ++i) {
    if (i + 2 * kLead < changed_count_) {
      __builtin_prefetch(&owners_[changed_[i + 2 * kLead]]);
      __builtin_prefetch(&v_[changed_[i + kLead]]);
      const Owner& ahead = owners_[changed_[i + kLead]];
      tables_.prefetch(ahead.table, ahead.key);
    }
    const std::uint32_t place = changed_[i];
    is_changed_[place] = 0;
    if (place == kBiasPlace) {
      store_shared(bias_, weight_of(v_[place]));
    } else if (float* row = row_of(place)) {
      write_row(v_[place], row);
    }
  }
  changed_count_ = 0;
}

void SdcaWeights::save(Tensors& tensors) const {
  tensors[kBiasTensor] = std::vector{bias_};
  tensors[kUnshrunkTensor] = std::vector(v_.begin(), v_.end());
  tensors[kFreeTensor] = free_;
}

void SdcaWeights::restore(const Tensors& tensors, std::span<const std::uint32_t> places,
                          double scale) {
  const auto& stored = tensor_of<double>(tensors, kUnshrunkTensor);
  v_.assign(stored.begin(), stored.end());
  free_ = tensor_of<std::uint32_t>(tensors, kFreeTensor);
  resize(v_.size());
  const auto checked = [&](std::uint32_t place) {
    if (place >= v_.size()) fail_tensor(kUnshrunkTensor);
    return place;
  };
  for (double& unshrunk : v_) unshrunk *= scale;
  for (const std::uint32_t place : places) ++uses_[checked(place)];
  for (const std::uint32_t place : free_) checked(place);
  bias_ = weight_of(v_[checked(kBiasPlace)]);
  tables_.for_each_row([&](TableId table, std::uint64_t key, float* row) {
    const std::uint32_t place = checked(place_of(row));
    if (place != kNoPlace) owners_[place] = {key, table};
    write_row(place != kNoPlace ? v_[place] : row[kUnshrunk] * scale, row);
  });
}

void SdcaWeights::serve(const Tensors& tensors) {
  store_shared(bias_, tensor_of<float>(tensors, kBiasTensor, 1).front());
}

float* SdcaWeights::row_of(std::uint32_t place) {
  float* row = tables_.edit(owners_[place].table, owners_[place].key);
  return row != nullptr && place_of(row) == place ? row : nullptr;
}

void SdcaWeights::write_row(double unshrunk, float* row) const {
  row[kUnshrunk] = bounded_float(unshrunk);
  store_shared(row[kShrunk], weight_of(row[kUnshrunk]));
}

float SdcaWeights::weight_of(double unshrunk) const {
  return static_cast<float>(std::clamp(rule_.weight_of(unshrunk), -kMaxWeight, kMaxWeight));
}

void SdcaWeights::resize(std::size_t places) {
  v_.resize(places);
  owners_.resize(places);
  uses_.resize(places);
  is_changed_.resize(places);
  changed_.resize(places + 1);
}

}  // namespace freshet
