#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "freshet/sink.h"

namespace freshet {

// Writes each rejected record as a JSON object: origin, partition, offset, cause and record. A
// record that is not UTF-8 is record_hex instead, and one that is too long is marked as cut.
class RejectedLog final : public Sink {
 public:
  struct Output {
    std::function<void(std::string_view json)> write;
    std::function<void()> flush;
    std::size_t max_record_bytes = kMaxRecordBytes;
  };

  // Appends a line for each.
  static Output to_file(const std::string& path);

  explicit RejectedLog(Output output) : output_(std::move(output)) {}

  void write(std::span<const Outcome> outcomes) override;
  void flush() override;

 private:
  Output output_;
  bool unflushed_ = false;
};

}  // namespace freshet
