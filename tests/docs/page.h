#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace freshet::testing {

// A fenced block. The line above it may be <!-- not run: REASON --> or <!-- file: PATH -->.
struct Block {
  int line = 0;
  std::string language;
  std::string text;
  bool is_excused = false;
  std::string file;  // Where the reader is told to save it.
};

// What the tests need of a Markdown page.
struct Page {
  std::filesystem::path path;
  std::string text;
  std::vector<Block> blocks;
  std::vector<std::string> links;  // Their targets, as written.
  std::set<std::string> anchors;   // As GitHub makes them from headings.
};

Page read_page(const std::filesystem::path& path);

}  // namespace freshet::testing
