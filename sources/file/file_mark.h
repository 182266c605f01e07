#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "freshet/source.h"
#include "sources/file/input_buffer.h"

namespace freshet {

// Which file this is, by its content, and how far it has been read.
struct FileMark {
  static constexpr std::int64_t kHeadBytes = 4096;

  std::string stream;  // Its name among the positions.
  std::string path;    // Only for people.

  std::int64_t known_bytes = 0;  // The most that any pass has read.
  std::uint32_t known_crc = 0;
  std::uint32_t head_crc = 0;  // Of the first known bytes, up to kHeadBytes: a quick way to differ.

  std::uint64_t pass = 0;
  std::int64_t offset = 0;
  std::int64_t line = 0;

  [[nodiscard]] Position position() const;
};

// The marks among these positions.
std::vector<FileMark> file_marks(const Positions& positions);

// Files are numbered, and a number is never given to another.
std::size_t first_free_file_number(const std::vector<FileMark>& marks);
std::string file_stream(std::size_t number);

// The CRC for FileMark::head_crc. `start` is the beginning of the file's content.
std::uint32_t head_crc(std::string_view start, std::int64_t known_bytes);

// Fills a new buffer of a replayable file until it holds the head, and returns that.
std::string read_head(InputBuffer& input);

// Finds the mark that knows the most of a file's content. It works in short steps, since that may
// mean reading the whole file.
class FileRecogniser {
 public:
  FileRecogniser(const std::string& path, std::vector<FileMark> marks);

  // Returns whether match() is now final.
  bool step();
  [[nodiscard]] const std::optional<FileMark>& match() const { return match_; }
  // Whether the file ends where the match's knowledge does.
  [[nodiscard]] bool unchanged();

 private:
  InputBuffer input_;
  std::vector<FileMark> candidates_;  // The shortest last.
  std::optional<FileMark> match_;
};

}  // namespace freshet
