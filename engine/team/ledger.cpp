#include "engine/team/ledger.h"

#include <fmt/format.h>

#include <ranges>

namespace freshet {
namespace {

void put_position(ParcelWriter& parcel, std::string_view stream, const Position& position) {
  parcel.put_all(stream);
  parcel.put(position.offset);
  parcel.put_all(position.check);
}

std::pair<std::string, Position> take_position(ParcelReader& parcel) {
  return {parcel.take_all<std::string>(),
          {parcel.take<std::int64_t>(), parcel.take_all<std::string>()}};
}

}  // namespace

Ledger::Ledger(Team& team, Progress& progress, Tally& tally, Timekeeper& timekeeper,
               bool same_input)
    : team_(team),
      progress_(progress),
      tally_(tally),
      timekeeper_(timekeeper),
      same_input_(same_input) {}

void Ledger::note(const RecordBatch& records, const ExampleBatch& batch) {
  notes_.put_all(records.origin());
  notes_.put_all(records.header());
  notes_.put_all(batch.faulty_time);
  notes_.put(batch.features.unknown_ids);
  notes_.put(batch.end_record - batch.first_record);
  auto rejected = batch.rejected.begin();
  auto example = batch.examples.begin();
  for (std::size_t record = batch.first_record; record < batch.end_record; ++record) {
    const bool good = rejected == batch.rejected.end() || rejected->record != record;
    notes_.put(records.info(record));
    notes_.put(good);
    if (good) {
      notes_.put(*example++);
    } else {
      notes_.put_all(rejected++->cause);
      notes_.put_all(records.unreadable(record) ? "" : records.bytes(record));
    }
  }
  const std::size_t advances = batch.end_record == records.size() ? records.advances().size() : 0;
  notes_.put(advances);
  for (const auto& [stream, position] : std::span(records.advances()).first(advances)) {
    put_position(notes_, stream, position);
    if (stream != kEndOfBlock) noted_positions_[stream] = position;
  }
}

void Ledger::read_entry(ParcelReader& notes, Entry& entry) {
  auto& [records, batch] = entry;
  records.reset();
  batch.reset(0);
  records.set_origin(notes.take_all<std::string>());
  records.set_header(notes.take_all<std::string>());
  notes.append_to(batch.faulty_time);
  batch.features.unknown_ids = notes.take<std::uint64_t>();
  batch.end_record = notes.take<std::size_t>();
  for (std::uint32_t record = 0; record < batch.end_record; ++record) {
    const auto info = notes.take<RecordInfo>();
    if (notes.take<bool>()) {
      batch.examples.emplace_back(notes.take<Example>()).record = record;
      records.add_view("", info);
    } else {
      batch.rejected.push_back({record, notes.take_all<std::string>()});
      records.add(notes.take_all<std::string>(), info);
    }
  }
  for (auto left = notes.take<std::size_t>(); left > 0; --left) {
    auto [stream, position] = take_position(notes);
    records.advance(std::move(stream), std::move(position));
  }
}

std::span<const std::uint64_t> Ledger::open_batch(bool takes_part) {
  const std::vector<std::string> notes = team_.gather(takes_part ? notes_.bytes() : "");
  if (takes_part) {
    notes_.clear();
    // Each rank commits its own positions to its source.
    for (auto& [stream, position] : noted_positions_)
      progress_.positions[stream] = std::move(position);
    noted_positions_.clear();
  }
  steps_.clear();
  try {
    if (team_.shard().leads()) enter(notes);
  } catch (const UnfitInput&) {
    for (const auto& [records, batch] : entries_ | std::views::take(entered_)) {
      tally_.write_rejections(records, batch);
    }
    throw;
  }
  ParcelWriter own;
  own.put(progress_.clock.step);
  own.put_all(steps_);
  const std::string of_first = team_.broadcast(own.bytes());
  ParcelReader answer(of_first);
  progress_.clock.step = answer.take<std::uint64_t>();
  steps_ = answer.take_all<std::vector<std::uint64_t> >();
  return steps_;
}

void Ledger::enter(std::span<const std::string> notes) {
  std::vector<std::int64_t> come_past(notes.size());
  entered_ = 0;
  for (std::size_t rank = 0; rank < notes.size(); ++rank) {
    for (ParcelReader reader(notes[rank]); !reader.empty();) {
      if (entered_ == entries_.size()) entries_.emplace_back();
      read_entry(reader, entries_[entered_]);
      const auto& [records, batch] = entries_[entered_++];
      if (!records.header().empty()) progress_.header = records.header();
      tally_.judge_rejections(records, batch);
      steps_.resize(steps_.size() + batch.examples.size());
      timekeeper_.assign_steps(records, batch, std::span(steps_).last(batch.examples.size()));
      for (const auto& [stream, position] : records.advances()) {
        if (stream == kEndOfBlock) {
          come_past[rank] = position.offset;
        } else {
          progress_.positions[stream] = position;
        }
      }
    }
    if (same_input_ && come_past[rank] != come_past.front()) {
      throw Error(
          fmt::format("rank 0 found {} records in the input, but rank {} found {}; all ranks "
                      "must see the same files, and those must not grow meanwhile",
                      come_past.front(), rank, come_past[rank]));
    }
  }
}

void Ledger::close_batch(std::span<const Score> scores) {
  ParcelWriter own;
  own.put_all(scores);
  std::vector<Score> all;
  for (const std::string& part : team_.gather(own.bytes())) ParcelReader(part).append_to(all);
  std::span<const Score> rest = all;
  for (std::size_t i = 0; i < entered_; ++i) {
    const auto& [records, batch] = entries_[i];
    tally_.count_scores(records, batch, rest.first(batch.examples.size()));
    rest = rest.subspan(batch.examples.size());
  }
}

void share_positions(Team& team, const Positions& before, Positions& positions) {
  ParcelWriter changes;
  for (const auto& [stream, position] : positions) {
    const auto found = before.find(stream);
    if (found == before.end() || found->second != position) put_position(changes, stream, position);
  }
  for (const std::string& part : team.gather_all(changes.bytes())) {
    for (ParcelReader reader(part); !reader.empty();) {
      auto [stream, position] = take_position(reader);
      positions[stream] = std::move(position);
    }
  }
}

}  // namespace freshet
