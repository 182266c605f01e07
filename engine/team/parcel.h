#pragma once

// Messages between the ranks of one job. They run one build, so values go as their bytes.

#include <string>
#include <string_view>

#include "engine/support/bytes.h"

namespace freshet {

class ParcelWriter {
 public:
  template <class T>
  void put(const T& value) {
    put_values(bytes_, value);
  }
  template <class Range>
  void put_all(const Range& items) {
    put_list(bytes_, items);
  }

  void clear() { bytes_.clear(); }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class ParcelReader : public ByteReader {
 public:
  explicit ParcelReader(std::string_view bytes) : ByteReader(bytes, "a message between ranks") {}
};

}  // namespace freshet
