#include "sinks/deltas/spool.h"

#include "sinks/deltas/piece.h"

namespace freshet {

void Spool::append(std::string_view bytes) {
  while (!bytes.empty()) {
    if (last_.size() == kPayloadBytes) store_last();
    const std::string_view fitting = bytes.substr(0, kPayloadBytes - last_.size());
    last_ += fitting;
    bytes.remove_prefix(fitting.size());
  }
}

std::string Spool::payload(std::uint32_t index) const {
  if (index == stored_) return last_;
  std::string bytes(kPayloadBytes, '\0');
  reader_->read_at(index * kPayloadBytes, bytes);
  return bytes;
}

void Spool::store_last() {
  if (!writer_) {
    const std::filesystem::path path = (dir_ / ".spool") += kTemporarySuffix;
    writer_.emplace(File::create(path));
    reader_.emplace(File::open_for_reading(path));
    remove_file(path);
  }
  writer_->append(last_);
  last_.clear();
  ++stored_;
}

}  // namespace freshet
