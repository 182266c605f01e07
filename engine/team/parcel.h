#pragma once

// Messages between the ranks of one job. They run one build, so values go as their bytes.

#include <cstddef>
#include <cstring>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

namespace freshet {

class ParcelWriter {
 public:
  template <class T>
    requires std::is_trivially_copyable_v<T>
  void put(const T& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
  template <std::ranges::contiguous_range Range>
  void put_all(const Range& items) {
    static_assert(std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>);
    put<std::size_t>(items.size());
    bytes_.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0]));
  }

  void clear() { bytes_.clear(); }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Takes values out in the order, and with the types, that they were put in.
class ParcelReader {
 public:
  explicit ParcelReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  template <class T>
  T take() {
    T value{};
    take_bytes(&value, sizeof(T));
    return value;
  }
  // Appends to a vector or a string.
  template <class Container>
  void append_to(Container& items) {
    const auto count = take<std::size_t>();
    items.resize(items.size() + count);
    take_bytes(items.data() + items.size() - count, count * sizeof(items[0]));
  }
  template <class Container>
  Container take_all() {
    Container items;
    append_to(items);
    return items;
  }

 private:
  void take_bytes(void* to, std::size_t bytes) {
    rest_.remove_prefix(rest_.copy(static_cast<char*>(to), bytes));
  }

  std::string_view rest_;
};

}  // namespace freshet
