#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/features/column.h"
#include "engine/formats/key_buffer.h"
#include "engine/support/byte_scan.h"

namespace freshet {

// Cuts text at any one of a set of bytes. With no bytes, each byte of the text is a piece.
class Splitter {
 public:
  explicit Splitter(std::string_view delimiters) : delimiters_(delimiters) {}

  [[nodiscard]] const std::string& delimiters() const { return delimiters_; }

  // Visits each piece, empty ones too.
  template <class Visit>
  [[gnu::always_inline]] void for_each_piece(std::string_view text, Visit visit) const {
    constexpr std::size_t kBlock = 64;
    const bool every_byte = delimiters_.empty();
    const char* begin = text.begin();
    // The end of the text closes the last piece. One call of `visit` lets it be inlined.
    for (std::size_t at = 0; at <= text.size(); at += kBlock) {
      const std::size_t left = text.size() - at;
      const std::uint64_t inside = left < kBlock ? (1ULL << left) - 1 : ~0ULL;
      std::uint64_t ends =
          every_byte ? inside : find_bytes(text.substr(at), delimiters_) | (inside + 1);
      for (; ends != 0; ends &= ends - 1) {
        const char* end = text.begin() + at + std::countr_zero(ends);
        visit(std::string_view(begin, end + (every_byte ? 1 : 0)));
        begin = end + 1;
      }
    }
  }

  // Visits the pieces of a cell's text, or the items of its list, that are not empty.
  template <class Visit>
  void for_each_token(const Column& column, const Cell& cell, Visit visit) const {
    if (!cell.is_list()) {
      return for_each_piece(cell.text(), [&](std::string_view token) {
        if (!token.empty()) visit(token);
      });
    }
    for (const Cell& item : cell.items()) {
      if (const std::string_view token = column.single(item); !token.empty()) visit(token);
    }
  }

  void collect_tokens(const Column& column, const Cell& cell,
                      std::vector<std::string_view>& tokens) const {
    tokens.clear();
    for_each_token(column, cell, [&](std::string_view token) {
      if (tokens.size() == kMaxKeysPerExample) reject_too_many_keys();
      tokens.push_back(token);
    });
  }

 private:
  std::string delimiters_;
};

// Cuts a cell into tokens, and each token into a key and a value.
class PairSplitter {
 public:
  enum class Empty { kKept, kDropped };

  PairSplitter(const std::string& between, const std::string& within, Empty empty)
      : between_(between), within_(within), either_(between + within), empty_(empty) {}

  // Calls visit(key, value), and rejects a token with any other number of pieces.
  template <class Visit>
  void for_each_pair(const Column& column, const Cell& cell, Visit visit) const {
    if (!cell.is_list() && between_.delimiters().size() == 1 && within_.delimiters().size() == 1) {
      return split(column, cell.text(), either_, between_.delimiters(), visit);
    }
    between_.for_each_token(
        column, cell, [&](std::string_view token) { split(column, token, within_, "", visit); });
  }

 private:
  // One pass over all pieces. A token ends with the text, or at the byte in `token_end`.
  template <class Visit>
  void split(const Column& column, std::string_view text, const Splitter& splitter,
             std::string_view token_end, Visit& visit) const {
    const char* token = text.begin();
    std::string_view key;
    std::string_view value;
    std::size_t count = 0;
    splitter.for_each_piece(text, [&](std::string_view piece) {
      if (empty_ == Empty::kKept || !piece.empty()) {
        key = value;
        value = piece;
        ++count;
      }
      if (piece.end() != text.end() && !token_end.starts_with(*piece.end())) return;
      if (count == 2) {
        visit(key, value);
      } else if (token != piece.end()) {
        column.reject({token, piece.end()}, "is not one key and one value around kv_separator");
      }
      token = piece.end() + 1;
      count = 0;
    });
  }

  Splitter between_;
  Splitter within_;
  Splitter either_;
  Empty empty_;
};

}  // namespace freshet
