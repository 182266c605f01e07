#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sinks/checkpoint/ev_reader.h"

namespace freshet {

class Checkpoint;
struct StoredTable;

// An embedding variable, or one of its slots, as any program may have saved it: in DeepRec's layout
// with any number of parts or none, or as a fixed table whose row numbers are the keys.
class StoredVariable {
 public:
  struct Rows {
    std::span<const std::int64_t> keys;
    std::span<const std::int64_t> counts;
    std::span<const float> values;
  };

  // `suffix` is a slot's, such as "/Adagrad". The bundle must outlive the result.
  static std::optional<StoredVariable> find(const BundleReader& bundle, const std::string& name,
                                            const std::string& suffix = "");
  // Likewise, over a checkpoint and its deltas.
  static std::optional<StoredVariable> find(const Checkpoint& chain, const std::string& name,
                                            const std::string& suffix = "");

  [[nodiscard]] bool is_fixed() const { return parts_.empty() && chain_ == nullptr; }
  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  // Whether every key with a row is from 0 to below `bound`.
  [[nodiscard]] bool has_keys_below(std::uint64_t bound) const;

  // Visits a few rows at a time, which have passed check_values().
  void read_rows(const std::function<void(const Rows&)>& visit) const;
  void read_waiting(const std::function<void(const EvKeys&)>& visit) const;

 private:
  StoredVariable(const BundleReader& bundle, std::string name)
      : bundle_(&bundle), name_(std::move(name)) {}
  void add_part(const std::string& part);
  void read_chain(const std::function<void(const EvPart&)>& visit) const;

  const BundleReader* bundle_;
  std::string name_;
  std::vector<std::string> parts_;
  std::uint64_t rows_ = 0;
  std::size_t width_ = 0;

  // In place of `parts_`: its table in a chain, and its place in a row of that.
  const Checkpoint* chain_ = nullptr;
  const StoredTable* table_ = nullptr;
  std::size_t offset_ = 0;
};

// Throws Error for a value that is not finite, or is negative in a slot that sums squares.
void check_values(const std::string& variable, std::span<const float> values);

// The variable that a tensor holds the values of, with its slot and without its part. Nothing for
// the keys and other bookkeeping of DeepRec's layout, or for a slice.
std::optional<std::string> variable_of(std::string tensor);

}  // namespace freshet
