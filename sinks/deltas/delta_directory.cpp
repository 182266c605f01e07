#include "sinks/deltas/delta_directory.h"

#include <fmt/core.h>

#include <deque>
#include <thread>

#include "sinks/bundle/file.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeartbeatName = "heartbeat";
constexpr std::string_view kSuffix = ".freshet-delta";
// A follower needs the deltas that were written while it loaded a checkpoint, and no older ones.
constexpr std::size_t kMostKept = 100;
constexpr std::int64_t kLongestKeptMs = 600'000;
constexpr std::chrono::milliseconds kPollInterval{50};

fs::path delta_path(const fs::path& dir, const SaveMark& save) {
  return dir / fmt::format("{:016x}-{}{}", save.run, save.number, kSuffix);
}

class DirectoryWriter final : public DeltaWriter {
 public:
  explicit DirectoryWriter(fs::path dir) : dir_(std::move(dir)) {}

  void write(const SaveMark& save, std::uint32_t count, const Pieces& pieces) override {
    if (!std::exchange(in_order_, false)) start_afresh();
    if (count > 0) {
      write_file(delta_path(dir_, save), count, pieces);
      kept_.push_back(save);
    }
    // After a delta too, so that a follower which waits for a lost one finds out.
    write_file(dir_ / kHeartbeatName, 1, [&](std::uint32_t) { return encode_piece({save}); });
    while (kept_.size() > kMostKept ||
           (!kept_.empty() && save.time_ms - kept_.front().time_ms > kLongestKeptMs)) {
      remove_file(delta_path(dir_, kept_.front()));
      kept_.pop_front();
    }
    in_order_ = true;
  }

 private:
  // What an earlier run left, or what came before a failure, leads nowhere.
  void start_afresh() {
    std::error_code error;
    fs::create_directories(dir_, error);
    if (error) throw_file_error("create", dir_, error);
    for (const fs::directory_entry& entry : fs::directory_iterator(dir_)) {
      if (entry.path().extension() == kSuffix) remove_file(entry.path());
    }
    kept_.clear();
  }

  // It is not synced: checksums show what a power cut has done, and the checkpoint replaces it.
  void write_file(const fs::path& path, std::uint32_t count, const Pieces& pieces) const {
    const fs::path partial = dir_ / fmt::format("partial{}", kSuffix);
    {
      File file = File::create(partial);
      for (std::uint32_t i = 0; i < count; ++i) file.append(pieces(i));
    }
    rename_file(partial, path);
  }

  fs::path dir_;
  bool in_order_ = false;
  std::deque<SaveMark> kept_;
};

class DirectoryReader final : public DeltaReader {
 public:
  explicit DirectoryReader(fs::path dir) : dir_(std::move(dir)) {}

  void seek(const SaveMark& save) override {
    wanted_ = {save.run, save.number + 1};
    file_.reset();
    heartbeat_.clear();
  }

  std::optional<std::string> next() override {
    if (file_) return read_piece();
    // It is read first, so that any delta which it tells of is already there.
    std::string heartbeat;
    if (const fs::path path = dir_ / kHeartbeatName; is_present(path)) {
      heartbeat = File::open_for_reading(path).read_all();
    }
    if (const fs::path path = delta_path(dir_, wanted_); is_present(path)) {
      file_.emplace(File::open_for_reading(path));
      offset_ = 0;
      ++wanted_.number;
      return read_piece();
    }
    if (!heartbeat.empty() && heartbeat != heartbeat_) return heartbeat_ = heartbeat;
    std::this_thread::sleep_for(kPollInterval);
    return std::nullopt;
  }

 private:
  std::string read_piece() {
    File file = *std::exchange(file_, std::nullopt);  // After a failure it is given up.
    const std::uint64_t size = file.size();
    std::string piece(std::min<std::uint64_t>(kMaxPieceBytes, size - std::min(size, offset_)),
                      '\0');
    file.read_at(offset_, piece);
    offset_ += piece.size();
    if (offset_ < size) file_.emplace(std::move(file));
    return piece;
  }

  fs::path dir_;
  SaveMark wanted_;
  std::optional<File> file_;
  std::uint64_t offset_ = 0;
  std::string heartbeat_;  // The last that was given out.
};

}  // namespace

std::unique_ptr<DeltaWriter> make_directory_writer(fs::path dir) {
  return std::make_unique<DirectoryWriter>(std::move(dir));
}

std::unique_ptr<DeltaReader> make_directory_reader(fs::path dir) {
  return std::make_unique<DirectoryReader>(std::move(dir));
}

}  // namespace freshet
