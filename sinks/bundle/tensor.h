#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

namespace freshet {

static_assert(std::endian::native == std::endian::little, "tensors are stored as they lie in RAM");

// TensorFlow's numbers for element types. A bundle from elsewhere may hold others, which can be
// listed but not read.
enum class DataType {
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt64 = 9,
  kUint32 = 22,
  kUint64 = 23,
};

template <class T>
inline constexpr DataType data_type_of = [] {  // NOLINT(readability-identifier-naming)
  if constexpr (std::is_same_v<T, float>) {
    return DataType::kFloat;
  } else if constexpr (std::is_same_v<T, double>) {
    return DataType::kDouble;
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return DataType::kInt32;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return DataType::kInt64;
  } else if constexpr (std::is_same_v<T, std::uint32_t>) {
    return DataType::kUint32;
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return DataType::kUint64;
  } else {
    static_assert(std::is_same_v<T, std::uint8_t> || std::is_same_v<T, char>);
    return DataType::kUint8;
  }
}();

// What a bundle's index says about one tensor.
struct TensorEntry {
  DataType type{};
  std::vector<std::int64_t> shape;  // Empty for a scalar.
  std::int32_t shard = 0;
  std::uint64_t offset = 0;  // In bytes, from the start of the shard.
  std::uint64_t size = 0;    // In bytes.
  std::uint32_t masked_crc = 0;

  bool operator==(const TensorEntry&) const = default;
};

using TensorEntries = std::map<std::string, TensorEntry, std::less<>>;

// TensorFlow's name for the type, such as "int64".
std::string type_name(DataType type);

// Whether the shape is valid and, where the type is one of ours, accounts for the size exactly.
bool shape_matches_size(const TensorEntry& entry);

}  // namespace freshet
