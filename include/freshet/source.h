#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "freshet/export.h"
#include "freshet/log.h"

namespace freshet {

// A longer record is rejected, from every source.
inline constexpr std::size_t kMaxRecordBytes = std::size_t{4} << 20;

// How far one stream (a partition, a file) has been read.
struct Position {
  std::int64_t offset = 0;  // Where reading goes on.
  std::string check;        // Any text by which the source recognises the stream again.

  bool operator==(const Position&) const = default;
};

// Positions by stream name. Every checkpoint holds them, from the same instant as the weights.
using Positions = std::map<std::string, Position, std::less<>>;

// What a source knows about a record besides its bytes.
struct RecordInfo {
  std::int64_t time_ms = 0;     // Since the Unix epoch; 0 if there is none.
  std::int64_t offset = 0;      // The offset or line number that messages give.
  std::int32_t partition = -1;  // -1 if the input has no partitions.
};

// Records in stream order, and the positions that hold once all of them are learned.
class FRESHET_API RecordBatch {
 public:
  // This many bytes after the end of any record may be read.
  static constexpr std::size_t kPadding = 64;

  // Copies a record in. Call it only while the batch is not full().
  void add(std::string_view bytes, const RecordInfo& info = {});
  // Adds a record without copying it. It must lie, with kPadding to spare, in memory that the
  // batch holds.
  void add_view(std::string_view bytes, const RecordInfo& info = {}) {
    if (bytes.size() > kMaxRecordBytes) return add_oversized(info);
    records_.push_back({info, bytes.data(), 0, static_cast<std::uint32_t>(bytes.size()), false});
    __builtin_prefetch(&records_.back() + 32, 1);  // Another core last read that memory.
    total_bytes_ += bytes.size();
  }
  // Keeps memory alive until the batch is learned. It is let go on the thread that calls read().
  void hold(std::shared_ptr<const void> memory) { held_.push_back(std::move(memory)); }
  // Stands in for a record that could not be read. It is counted as rejected, with this cause.
  void add_unreadable(std::string_view cause, const RecordInfo& info = {});
  // Stands in for a record over kMaxRecordBytes that the source did not keep.
  void add_oversized(const RecordInfo& info = {});
  // Reports where `stream` goes on after this batch. A batch without records may do so too.
  void advance(std::string stream, Position position);
  // Names the input in messages: a path or a topic.
  void set_origin(std::string_view origin) { origin_ = origin; }
  // Gives the header line that names the columns of these records.
  void set_header(std::string_view header) { header_ = header; }

  [[nodiscard]] bool full() const { return size() >= max_records_ || total_bytes_ >= kTargetBytes; }
  [[nodiscard]] std::size_t size() const { return records_.size(); }
  // The record, or the cause if it is unreadable().
  [[nodiscard]] std::string_view bytes(std::size_t index) const {
    const Record& record = records_[index];
    return {record.view != nullptr ? record.view : storage_.data() + record.begin, record.size};
  }
  [[nodiscard]] bool unreadable(std::size_t index) const { return records_[index].unreadable; }
  [[nodiscard]] const RecordInfo& info(std::size_t index) const { return records_[index].info; }
  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] const std::string& header() const { return header_; }
  [[nodiscard]] const std::vector<std::pair<std::string, Position>>& advances() const {
    return advances_;
  }

  // Empties the batch and keeps its memory. It is then full() at `max_records` at the latest.
  void reset(std::size_t max_records = kTargetRecords);

 private:
  static constexpr std::size_t kTargetBytes = std::size_t{256} << 10;
  static constexpr std::size_t kTargetRecords = 4096;

  struct Record {
    RecordInfo info;
    const char* view;     // Null for a copy,
    std::uint32_t begin;  // which is here in the storage.
    std::uint32_t size;
    bool unreadable;
  };

  void append(std::string_view bytes, const RecordInfo& info, bool unreadable);

  std::vector<char> storage_;
  std::size_t used_ = 0;
  std::size_t total_bytes_ = 0;
  std::vector<std::shared_ptr<const void>> held_;
  std::size_t max_records_ = kTargetRecords;
  std::vector<Record> records_;
  std::vector<std::pair<std::string, Position>> advances_;
  std::string origin_;
  std::string header_;
};

struct SourceStatus {
  std::string problem{};  // Empty while the input can be read.
  std::map<std::int32_t, std::int64_t> lag_by_partition{};
};

// Where records come from. A job calls open(), then read() and commit() in any order, then the
// destructor, never two at once. An exception from open() or read() fails the job.
class FRESHET_API Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Prepares to read on from `positions`, which come from the newest checkpoint and may include
  // other sources' streams. A source whose start could move (the end of a topic, say) adds that
  // start here, and the job checkpoints it at once. `log` outlives the source.
  virtual void open(Positions& positions, const Logger& log) = 0;

  // Adds records to an empty batch until it is full() or no more are ready, waiting at most
  // `max_wait` for the first. Returns false once the input has ended; that last batch still counts.
  virtual bool read(RecordBatch& batch, std::chrono::milliseconds max_wait) = 0;

  // Says that a checkpoint with these positions is on disk.
  virtual void commit(const Positions& /*durable*/) {}

  // Unlike the rest, any thread may call these at any time. lag() is the records that wait to be
  // read, if known.
  [[nodiscard]] virtual std::optional<std::int64_t> lag() const { return std::nullopt; }
  [[nodiscard]] virtual SourceStatus status() const { return {}; }
};

}  // namespace freshet
