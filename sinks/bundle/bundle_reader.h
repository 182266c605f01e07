#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sinks/bundle/file.h"
#include "sinks/bundle/slices.h"
#include "sinks/bundle/tensor.h"

namespace freshet {

// Reads a TensorFlow bundle. Damage of any kind is a DamageError. Safe from many threads.
class BundleReader {
 public:
  // Opens every file, so the reader keeps working if the bundle is then deleted.
  explicit BundleReader(std::filesystem::path prefix);

  [[nodiscard]] std::size_t shards() const { return shards_.size(); }
  // Each entry lies within its shard, and its shape agrees with its size.
  [[nodiscard]] const TensorEntries& entries() const { return entries_; }
  [[nodiscard]] bool contains(std::string_view name) const { return entries_.contains(name); }

  // The elements in row-major order. Throws if the tensor is absent, has another type, or fails
  // its checksum.
  template <class T>
  [[nodiscard]] std::vector<T> read(std::string_view name) const {
    const TensorEntry& entry = find(name, data_type_of<T>);
    std::vector<T> values(entry.size / sizeof(T));
    read_bytes(name, entry, {reinterpret_cast<char*>(values.data()), entry.size});
    return values;
  }

  // Reads all tensors, which must be of numbers, and throws if one fails its checksum.
  void verify() const;

  // The tensors that were saved in slices. Of the readers, only the two below find them.
  [[nodiscard]] const SlicedTensors& sliced() const { return sliced_; }
  // Nothing unless there is such a tensor of floats.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> float_shape(std::string_view name) const;
  // Visits a tensor of floats in order, a few whole rows at a time. A checksum can only fail after
  // the rows that it covers were visited.
  void read_rows(std::string_view name,
                 const std::function<void(std::span<const float>)>& visit) const;

 private:
  [[nodiscard]] const TensorEntry& find(std::string_view name, DataType type) const;
  void read_bytes(std::string_view name, const TensorEntry& entry, std::span<char> bytes) const;
  void check_crc(std::string_view name, const TensorEntry& entry, std::uint32_t crc) const;

  std::filesystem::path prefix_;
  TensorEntries entries_;
  SlicedTensors sliced_;
  std::vector<File> shards_;
};

}  // namespace freshet
