#include "tests/docs/page.h"

#include <cctype>
#include <regex>
#include <sstream>
#include <stdexcept>

#include "tests/support/files.h"

namespace freshet::testing {
namespace {

std::string anchor_of(const std::string& heading) {
  std::string anchor;
  for (const unsigned char c : heading) {
    if (c == ' ' || c == '-') anchor += '-';
    if (std::isalnum(c) != 0 || c == '_') anchor += static_cast<char>(std::tolower(c));
  }
  return anchor;
}

}  // namespace

Page read_page(const std::filesystem::path& path) {
  const std::regex fence(R"(\s*(?:```|~~~)(.*))");
  const std::regex excuse("<!-- not run: .+ -->");
  const std::regex file("<!-- file: (.+) -->");
  const std::regex heading("#+ (.+)");
  const std::regex link(R"(\]\(([^)]+)\))");

  Page page;
  page.path = path;
  page.text = read_file(path);
  std::istringstream lines(page.text);
  bool in_block = false;
  std::string above;
  int number = 1;
  for (std::string line; std::getline(lines, line); above = line, ++number) {
    std::smatch match;
    if (std::regex_match(line, match, fence)) {
      in_block = !in_block;
      if (!in_block) continue;
      Block& block = page.blocks.emplace_back();
      block.line = number;
      block.language = match[1];
      block.is_excused = std::regex_match(above, excuse);
      if (std::regex_match(above, match, file)) block.file = match[1];
    } else if (in_block) {
      page.blocks.back().text += line + "\n";
    } else if (std::regex_match(line, match, heading)) {
      page.anchors.insert(anchor_of(match[1]));
    } else {
      page.links.insert(page.links.end(),
                        std::sregex_token_iterator(line.begin(), line.end(), link, 1), {});
    }
  }
  if (in_block) throw std::runtime_error(path.string() + " ends inside a block");
  return page;
}

}  // namespace freshet::testing
