#include "sources/file/file_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "freshet/error.h"
#include "sources/file/file_list.h"
#include "sources/file/file_mark.h"

namespace freshet {
namespace {

// One pass over one file, from its mark on.
class FileReader {
 public:
  FileReader(FileMark& mark, std::unique_ptr<Framer> framer, const Logger& log)
      : mark_(mark),
        name_(display_name(mark.path)),
        input_(mark.path),
        framer_(std::move(framer)),
        log_(log) {
    if (input_.replayable()) head_ = read_head(input_);
  }

  // Returns false once the file has ended. It waits at most once, and may add nothing.
  bool read(RecordBatch& batch, std::chrono::milliseconds max_wait) {
    if (starved_) input_.fill(max_wait);
    starved_ = true;
    if (!started_ && !start()) return true;
    if (!input_.skip_towards(mark_.offset)) {
      starved_ = false;
      return !input_.exhausted();
    }

    input_.consume(with_name(
        [&] { return framer_->take(input_.pending(), input_.at_end(), mark_.line, batch); }));
    starved_ = !batch.full();
    if (batch.size() > 0) report(batch);
    return !input_.exhausted();
  }

 private:
  template <class Call>
  auto with_name(Call call) -> decltype(call()) {
    try {
      return call();
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", name_, error.what()));
    }
  }

  bool start() {
    const auto used = with_name([&] { return framer_->start(input_.pending(), input_.at_end()); });
    if (!used) return false;
    input_.consume(*used);
    const std::int64_t lines = framer_->lines_before_records();
    if (mark_.offset == 0) mark_.line = lines;
    if (lines > 1 && mark_.known_bytes == 0) {
      log_(LogLevel::kInfo,
           fmt::format("{}: the header is on line {}; the lines above are skipped", name_, lines));
    }
    started_ = true;
    return true;
  }

  void report(RecordBatch& batch) {
    batch.set_origin(name_);
    batch.hold(input_.memory());
    mark_.offset = input_.offset();
    if (!input_.replayable()) return;
    if (mark_.offset > mark_.known_bytes) {
      mark_.known_bytes = mark_.offset;
      mark_.known_crc = input_.crc();
      mark_.head_crc = head_crc(head_, mark_.known_bytes);
    }
    batch.advance(mark_.stream, mark_.position());
  }

  FileMark& mark_;
  std::string name_;
  InputBuffer input_;
  std::unique_ptr<Framer> framer_;
  const Logger& log_;
  std::string head_;
  bool started_ = false;
  bool starved_ = false;
};

class FileSource final : public Source {
 public:
  explicit FileSource(FileOptions options) : options_(std::move(options)) {}

  void open(Positions& positions, const Logger& log) override {
    log_ = &log;
    unclaimed_ = file_marks(positions);
    const std::size_t first_number = first_free_file_number(unclaimed_);
    for (std::string& path : list_files(options_.patterns)) {
      File& file = files_.emplace_back();
      file.mark.stream = file_stream(first_number + files_.size() - 1);
      file.replayable = path != "-" && std::filesystem::is_regular_file(path);
      file.mark.path = std::move(path);
    }
  }

  bool read(RecordBatch& batch, std::chrono::milliseconds max_wait) override {
    if (!reader_ && !prepare(files_[index_])) return true;
    const bool more = reader_ && reader_->read(batch, max_wait);
    pass_has_records_ = pass_has_records_ || batch.size() > 0;
    return more || next_file();
  }

 private:
  struct File {
    FileMark mark;
    bool replayable = false;
  };

  // Returns false while it is still working. Leaves no reader if this pass has nothing to read.
  bool prepare(File& file) {
    FileMark& mark = file.mark;
    bool finished = pass_ > 0 && !file.replayable;
    if (pass_ == 0 && file.replayable && !unclaimed_.empty()) {
      if (!recogniser_) recogniser_.emplace(mark.path, unclaimed_);
      if (!recogniser_->step()) return false;
      if (recogniser_->match()) finished = claim(mark);
      recogniser_.reset();
    }
    if (mark.pass < pass_) {
      mark.pass = pass_;
      mark.offset = 0;
    }
    pass_has_records_ = pass_has_records_ || (file.replayable && mark.pass > pass_) ||
                        (file.replayable && mark.offset > 0);
    if (!finished && mark.pass == pass_) reader_.emplace(mark, options_.make_framer(), *log_);
    return true;
  }

  // Takes over the stored mark that knows this file. Returns whether its pass reached the end.
  bool claim(FileMark& mark) {
    const std::string path = mark.path;
    mark = *recogniser_->match();
    mark.path = path;
    std::erase_if(unclaimed_, [&](const FileMark& other) { return other.stream == mark.stream; });
    const bool finished = mark.offset == mark.known_bytes && recogniser_->unchanged();
    const std::string epoch = options_.passes > 1 ? fmt::format(" in epoch {}", mark.pass + 1) : "";
    (*log_)(LogLevel::kInfo,
            finished ? fmt::format("{} was already read to its end{}", path, epoch)
                     : fmt::format("{} goes on after line {}{}", path, mark.line, epoch));
    return finished;
  }

  bool next_file() {
    reader_.reset();
    if (++index_ < files_.size()) return true;
    index_ = 0;
    return std::exchange(pass_has_records_, false) && ++pass_ < options_.passes;
  }

  FileOptions options_;
  const Logger* log_ = nullptr;
  std::vector<File> files_;
  std::vector<FileMark> unclaimed_;  // Each stored mark can be claimed by one file.
  std::uint64_t pass_ = 0;
  std::size_t index_ = 0;
  bool pass_has_records_ = false;
  std::optional<FileRecogniser> recogniser_;
  std::optional<FileReader> reader_;
};

}  // namespace

std::unique_ptr<Source> make_file_source(FileOptions options) {
  return std::make_unique<FileSource>(std::move(options));
}

}  // namespace freshet
