#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>

#include "engine/pipeline/tally.h"
#include "engine/pipeline/timekeeper.h"
#include "engine/team/parcel.h"
#include "engine/team/team.h"

namespace freshet {

// No stream: a source advances it to say that a rank has its whole part of a batch. The offset is
// the number of records that the source has come past.
inline constexpr const char* kEndOfBlock = "end of block";

// The first rank keeps the books for a whole team: clock, counts, quality, rejections and
// positions. So a rank tells it all about its records but their keys, and the bytes of the good
// ones.
class Ledger {
 public:
  // All must outlive it. With `same_input`, every rank comes past the same records.
  Ledger(Team& team, Progress& progress, Tally& tally, Timekeeper& timekeeper, bool same_input);

  void note(const RecordBatch& records, const ExampleBatch& batch);

  // These are collective, and come before and after a batch is learned. A rank that does not take
  // part keeps its notes for a later batch.
  // open_batch() returns the steps of all ranks' examples.
  std::span<const std::uint64_t> open_batch(bool takes_part);
  void close_batch(std::span<const Score> scores);

 private:
  struct Entry {
    RecordBatch records;
    ExampleBatch batch;
  };

  static void read_entry(ParcelReader& notes, Entry& entry);
  void enter(std::span<const std::string> notes);

  Team& team_;
  Progress& progress_;
  Tally& tally_;
  Timekeeper& timekeeper_;
  bool same_input_;
  ParcelWriter notes_;
  Positions noted_positions_;

  std::deque<Entry> entries_;  // The first `entered_` are of the open batch.
  std::size_t entered_ = 0;
  std::vector<std::uint64_t> steps_;
};

// Gives every rank the positions that any of them has changed since `before`.
void share_positions(Team& team, const Positions& before, Positions& positions);

}  // namespace freshet
