#include "sinks/bundle/tensor.h"

#include <algorithm>
#include <array>

namespace freshet {
namespace {

struct TypeInfo {
  DataType type;
  const char* name;
  std::uint64_t bytes;
};

constexpr std::array<TypeInfo, 7> kTypes{{
    {DataType::kFloat, "float32", 4},
    {DataType::kDouble, "float64", 8},
    {DataType::kInt32, "int32", 4},
    {DataType::kUint8, "uint8", 1},
    {DataType::kInt64, "int64", 8},
    {DataType::kUint32, "uint32", 4},
    {DataType::kUint64, "uint64", 8},
}};

const TypeInfo* find_type(DataType type) {
  const auto* found = std::ranges::find(kTypes, type, &TypeInfo::type);
  return found == kTypes.end() ? nullptr : found;
}

}  // namespace

std::string type_name(DataType type) {
  const TypeInfo* info = find_type(type);
  return info != nullptr ? info->name : "type " + std::to_string(static_cast<int>(type));
}

bool shape_matches_size(const TensorEntry& entry) {
  if (std::ranges::any_of(entry.shape, [](std::int64_t extent) { return extent < 0; })) {
    return false;
  }
  const TypeInfo* info = find_type(entry.type);
  if (info == nullptr) return true;
  std::uint64_t bytes = info->bytes;
  for (const std::int64_t extent : entry.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) return false;
  }
  return bytes == entry.size;
}

}  // namespace freshet
