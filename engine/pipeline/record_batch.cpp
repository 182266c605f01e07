#include <fmt/format.h>

#include <algorithm>

#include "engine/support/prefetch.h"
#include "freshet/source.h"

namespace freshet {

void RecordBatch::add(std::string_view bytes, const RecordInfo& info) {
  if (bytes.size() > kMaxRecordBytes) {
    add_oversized(info);
  } else {
    append(bytes, info, false);
  }
}

void RecordBatch::add_unreadable(std::string_view cause, const RecordInfo& info) {
  append(cause, info, true);
}

void RecordBatch::add_oversized(const RecordInfo& info) {
  add_unreadable(fmt::format("the record is over the limit of {} bytes", kMaxRecordBytes), info);
}

void RecordBatch::advance(std::string stream, Position position) {
  advances_.emplace_back(std::move(stream), std::move(position));
}

void RecordBatch::reset(std::size_t max_records) {
  max_records_ = std::min(max_records, kTargetRecords);
  used_ = total_bytes_ = 0;
  held_.clear();
  records_.clear();
  advances_.clear();
  origin_.clear();
  header_.clear();
}

void RecordBatch::append(std::string_view bytes, const RecordInfo& info, bool unreadable) {
  const std::size_t needed = used_ + bytes.size() + kPadding;
  if (needed > storage_.size()) storage_.resize(needed + needed / 2);
  claim_ahead(storage_.data() + used_, bytes.size());
  std::copy(bytes.begin(), bytes.end(), storage_.data() + used_);
  records_.push_back({info, nullptr, static_cast<std::uint32_t>(used_),
                      static_cast<std::uint32_t>(bytes.size()), unreadable});
  claim_ahead(&records_.back(), 1);
  used_ += bytes.size();
  total_bytes_ += bytes.size();
}

}  // namespace freshet
