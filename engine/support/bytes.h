#pragma once

// Values as they lie in RAM, one after another. A list is a 64-bit count and then its items.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "freshet/error.h"

namespace freshet {

static_assert(std::endian::native == std::endian::little, "deltas are specified as little-endian");

template <std::ranges::contiguous_range Range>
  requires std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>
std::string_view bytes_of(const Range& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0])};
}

// `Out` has append(std::string_view).
template <class Out, class... Values>
void put_values(Out& out, const Values&... values) {
  (out.append(bytes_of(std::span(&values, 1))), ...);
}

template <class Out, std::ranges::contiguous_range Range>
void put_list(Out& out, const Range& items) {
  put_values(out, std::uint64_t{items.size()});
  out.append(bytes_of(items));
}

// Takes values out in the order, and with the types, that they were put in. Throws Error if the
// bytes run out.
class ByteReader {
 public:
  // `subject` is what that Error calls them.
  ByteReader(std::string_view bytes, const char* subject) : rest_(bytes), subject_(subject) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take_bytes(std::size_t count, std::size_t size = 1) {
    if (count > rest_.size() / size) fail();
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class T>
  T take() {
    T value{};
    take_bytes(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  // Appends a list to a vector or a string.
  template <class Container>
  void append_to(Container& items) {
    const auto count = take<std::uint64_t>();
    const std::string_view bytes = take_bytes(count, sizeof(items[0]));
    items.resize(items.size() + count);
    bytes.copy(reinterpret_cast<char*>(items.data() + items.size() - count), bytes.size());
  }

  template <class Container>
  Container take_all() {
    Container items;
    append_to(items);
    return items;
  }

 private:
  [[noreturn, gnu::cold]] void fail() const {
    throw Error(std::string(subject_) + " is cut short");
  }

  std::string_view rest_;
  const char* subject_;
};

}  // namespace freshet
