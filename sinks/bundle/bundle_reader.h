#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "sinks/bundle/file.h"
#include "sinks/bundle/tensor.h"

namespace freshet {

// Reads a TensorFlow bundle. Damage of any kind is an Error. Safe from many threads.
class BundleReader {
 public:
  // Opens every file, so the reader keeps working if the bundle is then deleted.
  explicit BundleReader(std::filesystem::path prefix);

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

 private:
  [[nodiscard]] const TensorEntry& find(std::string_view name, DataType type) const;
  void read_bytes(std::string_view name, const TensorEntry& entry, std::span<char> bytes) const;

  std::filesystem::path prefix_;
  TensorEntries entries_;
  std::vector<File> shards_;
};

}  // namespace freshet
