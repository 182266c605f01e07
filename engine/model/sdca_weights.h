#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/model.h"
#include "engine/support/huge_pages.h"
#include "optim/sdca.h"

namespace freshet {

enum SdcaRowPart { kShrunk, kUnshrunk, kPlace, kSdcaRowFloats };

// SDCA's v for the keys that its window uses: a compact array in double precision, which revisits
// reach without hashing. The rows of the tables follow it.
//
// A place belongs to one life of a key. If the key is evicted, older examples keep the place to
// themselves, and if it returns it gets another. So no sum ever loses a term.
class SdcaWeights {
 public:
  static constexpr std::uint32_t kBiasPlace = 0;
  static constexpr const char* kBiasTensor = "linear_bias";

  SdcaWeights(TableSet& tables, const SdcaRule& rule, bool forgets);

  static void initialize_row(float* row);
  // Infinite while the window uses the key, whose row then lags behind v, so that it cannot fade.
  static double squared_norm(const float* row);
  [[nodiscard]] std::span<double> v() { return v_; }
  [[nodiscard]] std::span<const double> v() const { return v_; }
  [[nodiscard]] const float* bias_row() const { return &bias_; }

  // Asks for what acquire() and a first visit will need. A row may be null.
  void prefetch(std::span<float* const> rows) const;
  // Counts one more use of a key that has just been touched, and returns its place.
  std::uint32_t acquire(const FeatureKey& key, float* row);
  // Counts one use fewer. Call free_unused() before the next acquire().
  void release(std::span<const std::uint32_t> places);
  void free_unused();

  void note_changed(std::span<const std::uint32_t> places);
  void note_all_changed();
  // Brings the rows of the changed places up to date.
  void publish();

  void save(Tensors& tensors) const;
  // `places` are those of all the window's examples. v is multiplied by `scale`, in every row.
  void restore(const Tensors& tensors, std::span<const std::uint32_t> places, double scale);
  // Takes the bias alone, while scorers read it.
  void serve(const Tensors& tensors);

 private:
  struct Owner {
    std::uint64_t key = 0;
    TableId table = 0;
  };

  // Null if the key's life has ended.
  float* row_of(std::uint32_t place);
  void write_row(double unshrunk, float* row) const;
  [[nodiscard]] float weight_of(double unshrunk) const;
  void resize(std::size_t places);

  TableSet& tables_;
  const SdcaRule& rule_;
  bool forgets_;
  HugeVector<double> v_;
  HugeVector<Owner> owners_;
  HugeVector<std::uint32_t> uses_;
  std::vector<std::uint32_t> free_;
  std::vector<std::uint32_t> unused_;

  std::vector<std::uint8_t> is_changed_;
  std::vector<std::uint32_t> changed_;  // Its first `changed_count_`. One longer than v.
  std::size_t changed_count_ = 0;
  alignas(64) float bias_ = 0;
};

}  // namespace freshet
