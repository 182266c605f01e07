#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "engine/formats/bad_record.h"
#include "engine/formats/key_buffer.h"
#include "engine/formats/row.h"

namespace freshet {

// Holds the items of one record's lists, and keeps its memory for the next.
class CellLists {
 public:
  void clear() { used_ = items_ = 0; }

  // A new, empty list. It stays where it is while others are opened.
  std::vector<Cell>& open() {
    count_item();
    if (used_ == lists_.size()) lists_.emplace_back();
    lists_[used_].clear();
    return lists_[used_++];
  }

  void append(std::vector<Cell>& list, Cell item) {
    count_item();
    list.push_back(item);
  }

 private:
  static constexpr std::size_t kMaxItems = 4 * kMaxKeysPerExample;

  void count_item() {
    if (++items_ > kMaxItems) reject("the record's lists have more than {} items", kMaxItems);
  }

  std::deque<std::vector<Cell>> lists_;
  std::size_t used_ = 0;
  std::size_t items_ = 0;
};

}  // namespace freshet
