#pragma once

#include <cstdint>
#include <filesystem>
#include <future>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/table/shard.h"
#include "sinks/bundle/bundle_index.h"
#include "sinks/bundle/file.h"
#include "sinks/bundle/tensor.h"

namespace freshet {

// Streams tensors into one shard of a TensorFlow bundle. Nothing appears under the bundle's names
// before finish(), and a writer that is destroyed sooner leaves no file. After a failed write,
// every call throws. For one thread at a time.
class BundleWriter {
 public:
  explicit BundleWriter(std::filesystem::path prefix, Shard shard = {});

  // `values` are in row-major order, and need not outlive the call. Names are unique, not empty,
  // and may come in any order.
  template <class T>
  TensorEntry add(std::string name, std::span<const T> values, std::vector<std::int64_t> shape) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    return add_bytes(std::move(name), data_type_of<T>, bytes, std::move(shape));
  }

  // Gives a second name to bytes that add() has written, or a name to those of another shard.
  void alias(std::string name, const TensorEntry& entry);

  // Ends a shard other than the first, and returns its entries. Its bytes are then durable under a
  // temporary name. Keep the writer until the first shard's has finished, or failed.
  const BundleIndex& seal();

  // Ends the first shard, once the others are sealed, and gives them all their names.
  // Returns once the bundle is durable. The index appears last, so it marks a complete bundle.
  void finish();

  // In bytes, so far.
  [[nodiscard]] std::uint64_t data_size() const { return written_ + buffer_.size(); }

 private:
  TensorEntry add_bytes(std::string name, DataType type, std::string_view bytes,
                        std::vector<std::int64_t> shape);
  void check_open() const;
  void check_new_entry(const std::string& name, const TensorEntry& entry) const;
  void flush();

  std::filesystem::path prefix_;
  std::int32_t shard_;
  BundleIndex index_;
  PendingFile data_;
  std::string buffer_;  // Gathers the next write.
  std::uint64_t written_ = 0;
  std::uint64_t synced_ = 0;
  bool open_ = true;
  std::future<void> sync_;  // Last, so that it ends before the file closes.
};

}  // namespace freshet
