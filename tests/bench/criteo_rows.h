#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace freshet::bench {

inline constexpr std::size_t kCountColumns = 13;
inline constexpr std::size_t kColumns = 39;
inline constexpr double kEmptyShare = 0.12;

// A label, 13 counts and 26 ids, in the shape of Criteo's click logs.
struct CriteoRow {
  bool clicked = false;
  // The rank of each cell's value in its column: 1 is the commonest, and 0 an empty cell.
  std::array<std::uint32_t, kColumns> ranks{};
};

// An endless stream of rows that depends on the seed alone. Values follow a Zipf law with exponent
// 1.1, and 12% of cells are empty. Labels come from a logistic model with a hidden weight for each
// value. The values and the model are the same for every seed, so a second seed gives a test set.
class CriteoRows {
 public:
  explicit CriteoRows(std::uint64_t seed);

  CriteoRow next();
  // What rows are made of: a number from 0 up to 1, and the rank of a value in a column.
  double uniform();
  std::uint32_t draw_rank(std::size_t column);

  // The highest rank that a column can hold.
  static std::uint32_t vocabulary_size(std::size_t column);

 private:
  std::uint64_t state_;
  std::array<double, kColumns> tail_ends_{};
};

// Appends the text of a cell that is not empty: a count in decimal, or an id as eight hex digits.
// Within a column, different ranks have different text.
void append_cell(std::size_t column, std::uint32_t rank, std::string& text);

// Each appends one record, with its line end or frame. Empty cells are left out where they can be.
void append_tsv(const CriteoRow& row, std::string& text);
void append_vw(const CriteoRow& row, std::string& text);
void append_json(const CriteoRow& row, std::string& text);
void append_tfrecord(const CriteoRow& row, std::string& text);

}  // namespace freshet::bench
