#include "sources/file/file_mark.h"

#include <fmt/format.h>

#include <algorithm>
#include <locale>
#include <sstream>

#include "engine/support/crc32c.h"

namespace freshet {
namespace {

constexpr std::string_view kStreamPrefix = "file:";

}  // namespace

Position FileMark::position() const {
  return {offset, fmt::format("pass {} line {} known {} crc {} head {} path {}", pass, line,
                              known_bytes, known_crc, head_crc, path)};
}

std::vector<FileMark> file_marks(const Positions& positions) {
  std::vector<FileMark> marks;
  for (const auto& [stream, position] : positions) {
    if (!stream.starts_with(kStreamPrefix)) continue;
    FileMark mark;
    mark.stream = stream;
    mark.offset = position.offset;
    std::istringstream check(position.check);
    check.imbue(std::locale::classic());
    std::string word;
    check >> word >> mark.pass >> word >> mark.line >> word >> mark.known_bytes >> word >>
        mark.known_crc >> word >> mark.head_crc;
    if (check) marks.push_back(std::move(mark));
  }
  return marks;
}

std::size_t first_free_file_number(const std::vector<FileMark>& marks) {
  std::size_t first_free = 0;
  for (const FileMark& mark : marks) {
    first_free = std::max(first_free, std::stoul(mark.stream.substr(kStreamPrefix.size())) + 1);
  }
  return first_free;
}

std::string file_stream(std::size_t number) { return fmt::format("{}{}", kStreamPrefix, number); }

std::uint32_t head_crc(std::string_view start, std::int64_t known_bytes) {
  return crc32c(
      start.substr(0, static_cast<std::size_t>(std::min(known_bytes, FileMark::kHeadBytes))));
}

std::string read_head(InputBuffer& input) {
  while (std::ssize(input.pending()) < FileMark::kHeadBytes && !input.at_end()) input.fill();
  return std::string(input.pending().substr(0, FileMark::kHeadBytes));
}

FileRecogniser::FileRecogniser(const std::string& path, std::vector<FileMark> marks)
    : input_(path), candidates_(std::move(marks)) {
  const std::string head = read_head(input_);
  std::erase_if(candidates_, [&](const FileMark& mark) {
    return head_crc(head, mark.known_bytes) != mark.head_crc;
  });
  // Of two copies of a file, the one that comes first in the list has got further.
  std::ranges::sort(candidates_, std::greater(), [](const FileMark& mark) {
    return std::tuple(mark.known_bytes, mark.pass, mark.offset);
  });
}

bool FileRecogniser::step() {
  if (candidates_.empty()) return true;
  if (!input_.skip_towards(candidates_.back().known_bytes)) return input_.exhausted();
  if (input_.crc() == candidates_.back().known_crc) match_ = candidates_.back();
  candidates_.pop_back();
  return candidates_.empty();
}

bool FileRecogniser::unchanged() {
  while (input_.pending().empty() && !input_.at_end()) input_.fill();
  return match_ && input_.exhausted() && input_.offset() == match_->known_bytes;
}

}  // namespace freshet
