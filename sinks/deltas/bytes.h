#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <string_view>

#include "freshet/error.h"

namespace freshet {

static_assert(std::endian::native == std::endian::little, "numbers are sent as they lie in RAM");

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// `Out` has append(std::string_view).
template <class Out, class... Numbers>
void put_numbers(Out& out, const Numbers&... numbers) {
  (out.append(bytes_of(std::span(&numbers, 1))), ...);
}

// These take from the front of `bytes`, and throw Error if there are too few.
inline std::string_view take_bytes(std::string_view& bytes, std::size_t count,
                                   std::size_t size = 1) {
  if (count > bytes.size() / size) throw Error("a delta is cut short");
  const std::string_view taken = bytes.substr(0, count * size);
  bytes.remove_prefix(taken.size());
  return taken;
}

template <class T>
T take_number(std::string_view& bytes) {
  T number;
  std::memcpy(&number, take_bytes(bytes, sizeof(T)).data(), sizeof(T));
  return number;
}

}  // namespace freshet
