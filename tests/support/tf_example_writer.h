#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/support/crc32c.h"

namespace freshet::testing {

// Appends one feature to the content of a Features message.
template <class T>
void append_feature(std::string& features, std::string_view name, const std::vector<T>& values) {
  protozero::pbf_writer map(features);
  protozero::pbf_writer entry(map, 1);
  entry.add_string(1, name.data(), name.size());
  protozero::pbf_writer feature(entry, 2);
  if constexpr (std::is_same_v<T, float>) {
    protozero::pbf_writer(feature, 2).add_packed_float(1, values.begin(), values.end());
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    protozero::pbf_writer(feature, 3).add_packed_int64(1, values.begin(), values.end());
  } else {
    protozero::pbf_writer list(feature, 1);
    for (const T& value : values) list.add_bytes(1, value);
  }
}

inline std::string tf_example(const std::string& features) {
  std::string example;
  protozero::pbf_writer(example).add_message(1, features);
  return example;
}

inline std::string tfrecord_frame(std::string_view record) {
  const auto bytes_of = [](const auto& number) {
    return std::string(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  const std::string length = bytes_of(std::uint64_t{record.size()});
  return length + bytes_of(mask_crc(crc32c(length))) + std::string(record) +
         bytes_of(mask_crc(crc32c(record)));
}

}  // namespace freshet::testing
