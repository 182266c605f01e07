#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/features/column.h"
#include "engine/formats/key_buffer.h"

namespace freshet {

// Cuts text at any one of a set of bytes. With no bytes, each byte of the text is a piece.
class Splitter {
 public:
  explicit Splitter(std::string_view delimiters) : every_byte_(delimiters.empty()) {
    for (const char c : delimiters) is_delimiter_[static_cast<unsigned char>(c)] = true;
  }

  // Visits each piece, empty ones too.
  template <class Visit>
  void for_each_piece(std::string_view text, Visit visit) const {
    if (every_byte_) {
      for (const char& c : text) visit(std::string_view(&c, 1));
      return;
    }
    for (const char* begin = text.begin();;) {
      const char* end = begin;
      while (end != text.end() && !is_delimiter_[static_cast<unsigned char>(*end)]) ++end;
      visit(std::string_view(begin, end));
      if (end == text.end()) return;
      begin = end + 1;
    }
  }

  // Visits the pieces of a cell's text, or the items of its list, that are not empty.
  template <class Visit>
  void for_each_token(const Column& column, const Cell& cell, Visit visit) const {
    const auto visit_filled = [&](std::string_view token) {
      if (!token.empty()) visit(token);
    };
    if (!cell.is_list()) return for_each_piece(cell.text(), visit_filled);
    for (const Cell& item : cell.items()) visit_filled(column.single(item));
  }

  void collect_tokens(const Column& column, const Cell& cell,
                      std::vector<std::string_view>& tokens) const {
    tokens.clear();
    for_each_token(column, cell, [&](std::string_view token) {
      if (tokens.size() == kMaxKeysPerExample) reject_too_many_keys();
      tokens.push_back(token);
    });
  }

  // Cuts a token into a key and a value, and rejects any other number of pieces.
  [[nodiscard]] std::array<std::string_view, 2> pair(const Column& column, std::string_view token,
                                                     bool keep_empty) const {
    std::array<std::string_view, 2> pieces;
    std::size_t count = 0;
    for_each_piece(token, [&](std::string_view piece) {
      if (keep_empty || !piece.empty()) pieces[count++ % 2] = piece;
    });
    if (count != 2) column.reject(token, "is not one key and one value around kv_separator");
    return pieces;
  }

 private:
  bool every_byte_;
  std::array<bool, 256> is_delimiter_{};
};

}  // namespace freshet
