#include "engine/table/reclaimer.h"

#include <algorithm>

namespace freshet {

Reclaimer::Reader::Reader(Reclaimer& reclaimer) : reclaimer_(reclaimer) {
  const std::scoped_lock lock(reclaimer_.mutex_);
  slot_ = reclaimer_.slots_.emplace(reclaimer_.slots_.end());
}

Reclaimer::Reader::~Reader() {
  const std::scoped_lock lock(reclaimer_.mutex_);
  reclaimer_.slots_.erase(slot_);
}

std::uint64_t Reclaimer::advance() {
  std::uint64_t oldest = epoch_.fetch_add(1) + 1;
  const std::scoped_lock lock(mutex_);
  // A write rather than a load: a reader that enters after it then sees all earlier unlinking.
  for (Slot& slot : slots_) oldest = std::min(oldest, slot.epoch.fetch_add(0));
  return oldest;
}

}  // namespace freshet
