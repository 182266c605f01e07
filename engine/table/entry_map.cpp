#include "engine/table/entry_map.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "engine/support/prefetch.h"

namespace freshet {
namespace {

constexpr std::size_t kMinSlots = 64;  // In a segment.
constexpr std::size_t kMaxSlotBytes = 64;

constexpr double kRoomyLoadAfter = 0.45;
constexpr double kRoomyLoadBefore = 0.6;
constexpr double kTightLoadAfter = 0.72;
// Just past the roomy sizes, the rest of the process still counts for several bytes a key.
constexpr double kFirstTightLoadAfter = 0.81;
constexpr double kTightLoadBefore = 0.86;
// A rebuild is spread over the arrival of new keys for this share of the slots.
constexpr double kRebuildSpread = 0.02;
// Of the keys at which a roomy map grows: from here on, another thread readies the new memory.
constexpr double kPrepareShare = 0.8;
// Any other map readies only this many segments ahead of its rebuild.
constexpr std::size_t kSegmentsReadied = 6;

constexpr std::uint32_t kMaxRareCount = 1;
constexpr std::size_t kLinesAhead = 48;  // Processors do not prefetch across pages.

std::size_t scaled(std::size_t count, double factor) {
  return static_cast<std::size_t>(static_cast<double>(count) * factor);
}

EntryMap::Hasher random_hasher() {
  std::random_device device;
  constexpr std::uint32_t kLargeAndOdd = 0x80000001;
  return {std::uniform_int_distribution<std::uint64_t>()(device), device() | kLargeAndOdd};
}

// Entries are a few words long, which a library call copies slowly. They have three sizes.
void copy_words(void* to, const void* from, std::size_t bytes) {
  if (bytes == entry_bytes(3)) {
    std::memcpy(to, from, entry_bytes(3));
  } else if (bytes == sizeof(Entry)) {
    std::memcpy(to, from, sizeof(Entry));
  } else {
    std::memcpy(to, from, kMaxSlotBytes);
  }
}

// A bit for each slot of a segment that is being filled. It finds a free one without a branch for
// each.
class FreeSlots {
 public:
  explicit FreeSlots(std::size_t slots) : words_(slots / 64 + 1, ~std::uint64_t{0}) {
    words_.back() = (std::uint64_t{1} << slots % 64) - 1;
  }

  // The first from `slot` on, going round. There must be one.
  std::size_t take_from(std::size_t slot) {
    std::size_t word = slot / 64;
    std::uint64_t free = words_[word] & ~std::uint64_t{0} << slot % 64;
    while (free == 0) free = words_[word = word + 1 < words_.size() ? word + 1 : 0];
    words_[word] ^= free & -free;
    return word * 64 + std::countr_zero(free);
  }

 private:
  std::vector<std::uint64_t> words_;
};

struct alignas(Entry) SlotBuffer {
  std::array<std::byte, kMaxSlotBytes> bytes;

  Entry& entry() { return *reinterpret_cast<Entry*>(bytes.data()); }
};

}  // namespace

EntryMap::EntryMap(std::size_t slot_bytes, std::size_t roomy_slots, bool readies_memory,
                   Reclaimer& reclaimer)
    : hasher_(random_hasher()),
      slot_bytes_(slot_bytes),
      roomy_slots_(roomy_slots / kSegments + 1),
      readies_memory_(readies_memory),
      reclaimer_(reclaimer),
      current_(std::make_shared<Generation>(slots_for(0), slot_bytes)) {
  for (std::size_t number = 0; number < kSegments; ++number) {
    segments_[number] = current_->segment(number);
    owners_[number] = current_;
    published_[number] = current_.get();
  }
  schedule();
}

void EntryMap::reserve(std::size_t keys) {
  while (rebuilding()) move_next_segment();
  if (keys < next_work_at_) return;
  begin_rebuild(slots_for(keys));
  current_->populate();
  while (rebuilding()) move_next_segment();
}

bool EntryMap::load(Entry& entry, std::size_t live) {
  const TableId table = stamp::table(entry.stamp);
  const std::uint64_t hash = hasher()(table, entry.key);
  if (find(table, entry.key, hash)->stamp != stamp::kEmpty) return false;
  make_room(hash, live);
  place(segments_[segment_number(hash)], entry, hash);
  return true;
}

void EntryMap::find_homes(std::span<const FeatureKey> keys, const Entry** homes) const {
  for (const FeatureKey& key : keys) *homes++ = home(key.table, key.key);
}

void EntryMap::clear() {
  while (rebuilding()) move_next_segment();
  std::memset(current_->pages.data(), 0, kSegments * current_->segment_bytes);
  used_.fill(0);
  used_total_ = 0;
  prepare_at_ = 0;
}

std::size_t EntryMap::tidy(std::size_t live) {
  if (!rebuilding()) {
    if (slots_for(live) > current_->slots / (roomy() ? 6 : 2)) return 0;
    begin_rebuild(slots_for(live));
  }
  const std::size_t slots = segments_[next_].slots;
  move_next_segment();
  return slots;
}

void EntryMap::reclaim(std::uint64_t safe_epoch) {
  vacated_.release_before(safe_epoch, [](Vacated& vacated) {
    vacated.generation->pages.release_front((vacated.segment + 1) *
                                            vacated.generation->segment_bytes);
  });
}

// A roomy map can go on for a while, until the memory for its growth is ready.
bool EntryMap::awaits_memory() const {
  return prepared_ && prepared_->pages.populating() &&
         used_total_ < scaled(current_->slots * kSegments, kTightLoadAfter);
}

std::size_t EntryMap::slots_for(std::size_t live) const {
  // The roomy sizes are the largest, divided by three again and again.
  std::size_t roomy = roomy_slots_;
  while (roomy / 3 >= std::max(kMinSlots, scaled(live, 1 / kRoomyLoadAfter) / kSegments))
    roomy /= 3;
  const double most_roomy = kTightLoadBefore * static_cast<double>(roomy_slots_ * kSegments);
  const double load = std::lerp(kTightLoadAfter, kFirstTightLoadAfter,
                                most_roomy / std::max(static_cast<double>(live), most_roomy));
  return std::max(roomy, scaled(live, 1 / load) / kSegments + 1);
}

void EntryMap::work(std::size_t number, std::size_t live) {
  if (awaits_memory() && !overfull(used_[number], segments_[number].slots)) {
    next_work_at_ = used_total_ + current_->slots;
    return;
  }
  do {
    if (!rebuilding()) {
      // A segment that fills ahead of the rest sets the size for all.
      const bool crowded = used_total_ < next_work_at_;
      begin_rebuild(slots_for(crowded ? std::max(live, used_[number] * kSegments) : live));
    }
    move_next_segment();
  } while (overfull(used_[number], segments_[number].slots));
}

void EntryMap::begin_rebuild(std::size_t slots) {
  const bool prepared = prepared_ && prepared_->slots == slots;
  current_ = prepared ? prepared_ : std::make_shared<Generation>(slots, slot_bytes_);
  prepared_.reset();
  next_ = 0;
  whole_ = {};
}

// Only a roomy map does so. In any other, new memory comes only as fast as the old is given back.
void EntryMap::prepare_growth() {
  const std::size_t slots = slots_for(next_work_at_);
  if (!readies_memory_ || rebuilding() || slots > roomy_slots_ || slots <= current_->slots) return;
  prepared_ = std::make_shared<Generation>(slots, slot_bytes_);
  // The rest comes as the old memory goes, so the peak is the new size.
  prepared_->populate(0, kSegments - kSegments * current_->slots / slots);
}

void EntryMap::move_next_segment() {
  const Segment from = segments_[next_];
  const std::span<const std::uint32_t> order = frequent_first(from);
  const std::size_t live = order.size();
  if (overfull(live, current_->slots)) return begin_rebuild(slots_for(live * kSegments));

  const Segment to = current_->segment(next_);
  if (readies_memory_) current_->populate(next_ + 1, next_ + 1 + kSegmentsReadied);
  FreeSlots free(to.slots);
  for (const std::uint32_t i : order) {
    const Entry& entry = slot(from, i);
    const std::uint64_t hash = hasher_(stamp::table(entry.stamp), entry.key);
    Entry& place = slot(to, free.take_from(multiply_high(hash * kSegments, to.slots)));
    prefetch_line(&place, kLinesAhead);
    copy_words(&place, &entry, slot_bytes_);
  }
  used_total_ = used_total_ - std::exchange(used_[next_], live) + live;
  segments_[next_] = to;
  published_[next_].store(current_.get(), std::memory_order_release);
  ++moves_;

  vacated_.push(reclaimer_.epoch(), {std::exchange(owners_[next_], current_), next_});
  ++next_;
  reclaim(reclaimer_.advance());
  schedule();
}

// The slots of the keys that are not evicted, by the length of their counts. Those that are placed
// first lie at home, so nearly every lookup ends at the first slot.
std::span<const std::uint32_t> EntryMap::frequent_first(Segment segment) {
  order_.resize(3 * segment.slots);
  std::uint32_t* const sorted = order_.data();
  std::uint32_t* const rare = sorted + segment.slots;
  std::uint32_t* const frequent = rare + segment.slots;
  // Most keys are rare, and their order matters little. Parting them takes no branch.
  std::uint32_t* rare_end = rare;
  std::uint32_t* frequent_end = frequent;
  for (std::uint32_t i = 0; i < segment.slots; ++i) {
    prefetch_line(&slot(segment, i), kLinesAhead);
    const std::uint32_t count = slot(segment, i).count;
    *rare_end = *frequent_end = i;
    rare_end += std::size_t{count - 1 < kMaxRareCount};
    frequent_end += std::size_t{count > kMaxRareCount};
  }

  std::array<std::uint32_t, 32> starts{};
  for (const std::uint32_t i : std::span(frequent, frequent_end))
    ++starts[std::countl_zero(slot(segment, i).count)];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  for (const std::uint32_t i : std::span(frequent, frequent_end))
    sorted[starts[std::countl_zero(slot(segment, i).count)]++] = i;
  const auto rare_keys = static_cast<std::size_t>(rare_end - rare);
  std::uint32_t* const tail = sorted + (frequent_end - frequent);
  std::memmove(tail, rare, rare_keys * sizeof(*rare));
  return {sorted, tail + rare_keys};
}

void EntryMap::schedule() {
  const std::size_t slots = current_->slots;
  if (rebuilding()) {
    next_work_at_ = used_total_ + scaled(std::min(slots, segments_[next_].slots), kRebuildSpread);
  } else {
    if (std::in_range<std::uint32_t>(slots * kSegments))
      whole_ = {current_->pages.data(), slots * kSegments};
    next_work_at_ = scaled(slots * kSegments, roomy() ? kRoomyLoadBefore : kTightLoadBefore);
    prepare_at_ = roomy() ? scaled(next_work_at_, kPrepareShare) : 0;
  }
}

// As in a rebuild, the more frequent key takes the earlier slot. `entry` is used up.
void EntryMap::place(Segment segment, Entry& entry, std::uint64_t hash) const {
  Entry* slot = segment.home(hash, slot_bytes_);
  for (; slot->stamp != stamp::kEmpty; slot = after(segment, slot)) {
    if (slot->count >= entry.count) continue;
    SlotBuffer displaced;
    copy_words(&displaced, slot, slot_bytes_);
    copy_words(slot, &entry, slot_bytes_);
    copy_words(&entry, &displaced, slot_bytes_);
  }
  copy_words(slot, &entry, slot_bytes_);
}

}  // namespace freshet
