#pragma once

// A table of embeddings for a host that has a model of its own.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "freshet/bags.h"
#include "freshet/error.h"
#include "freshet/export.h"
#include "freshet/optimizer.h"

namespace freshet {

struct EmbeddingTableOptions {
  std::string name = "embedding";  // Of its tensors in a checkpoint.
  std::size_t width = 0;
  Optimizer optimizer{};
  Initializer initializer{};
  std::uint64_t seed = 0;
  std::uint32_t filter_freq = 0;    // Occurrences in apply_gradients() before a key gets a row.
  std::uint64_t steps_to_live = 0;  // A key that goes untrained for longer is gone. 0: never.
};

// A row of `values` for each key. Keys may repeat.
struct KeyGradients {
  std::vector<std::int64_t> keys;
  std::vector<float> values;
};

// One thread's lookups in a table that another may be training. They never wait, and change
// nothing. A row that is being updated may read as partly old and partly new. A reader keeps the
// table's rows alive.
class FRESHET_API EmbeddingReader {
 public:
  EmbeddingReader(EmbeddingReader&& other) noexcept;
  EmbeddingReader& operator=(EmbeddingReader&& other) noexcept;
  ~EmbeddingReader();

  // As in EmbeddingTable.
  void look_up(std::span<const std::int64_t> keys, std::span<float> output);
  void combine(const KeyBags& bags, std::span<float> output);

 private:
  friend class EmbeddingTable;
  class Impl;

  explicit EmbeddingReader(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// Rows by key, with their optimizer's state. Every 64-bit value is a key. Arrays hold rows of
// `width` floats, back to back.
//
// One thread at a time may use it, apart from reader(). A call with a bad argument throws
// ConfigError, naming the cause, and changes nothing.
class FRESHET_API EmbeddingTable {
 public:
  struct Size {
    std::uint64_t keys = 0;
    std::uint64_t waiting_keys = 0;  // Seen too rarely to have a row.
  };

  explicit EmbeddingTable(const EmbeddingTableOptions& options);
  // Goes on from the latest save in the directory. Throws ConfigError if that has another name,
  // width or kind of optimizer, and Error if there is none or it is damaged.
  static EmbeddingTable restore(const EmbeddingTableOptions& options,
                                const std::filesystem::path& dir);
  EmbeddingTable(EmbeddingTable&& other) noexcept;
  EmbeddingTable& operator=(EmbeddingTable&& other) noexcept;
  ~EmbeddingTable();

  // Any thread may call it.
  [[nodiscard]] EmbeddingReader reader() const;

  // A row for each key, or for each bag. A key without a row reads as zeros.
  void look_up(std::span<const std::int64_t> keys, std::span<float> output);
  void combine(const KeyBags& bags, std::span<float> output);

  // The same, but a key that would get its row from training on this batch reads as that row.
  // These change nothing either.
  void look_up_for_training(std::span<const std::int64_t> keys, std::span<float> output);
  void combine_for_training(const KeyBags& bags, std::span<float> output);
  // Takes a gradient back through combine_for_training().
  [[nodiscard]] KeyGradients combine_gradients(const KeyBags& bags,
                                               std::span<const float> output_gradients);

  // Counts each occurrence of a key, renews its lifetime, and gives it a row once it meets the
  // filter. Then updates each row once, by the sum of its gradients, which must be finite. Each
  // call is one step of the optimizer.
  void apply_gradients(std::span<const std::int64_t> keys, std::span<const float> gradients);
  void set_learning_rate(float rate);

  // The clock of `steps_to_live`, which starts at 0 and moves only here.
  void advance_step(std::uint64_t steps = 1);
  [[nodiscard]] std::uint64_t step() const;

  // First frees the memory of all evicted keys, which can take a pass over the table.
  [[nodiscard]] Size size();

  // Writes a TensorFlow checkpoint, atomically and durably, then deletes all but the newest `keep`
  // (0 keeps all). Throws ConfigError if the directory has the checkpoint of another table or a
  // job, and Error if it cannot write, which leaves the table and the last save intact.
  void save(const std::filesystem::path& dir, std::size_t keep = 1);

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
