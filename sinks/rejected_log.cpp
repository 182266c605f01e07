#include "sinks/rejected_log.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <utility>

#include "engine/support/json_text.h"
#include "sinks/output_file.h"

namespace freshet {

RejectedLog::Output RejectedLog::to_file(const std::string& path) {
  const auto file = std::make_shared<OutputFile>(path, OutputFile::Mode::kAppend);
  return {[file](std::string_view json) { file->write(std::string(json) + "\n"); },
          [file] { file->flush(); }};
}

void RejectedLog::write(std::span<const Outcome> outcomes) {
  for (const Outcome& outcome : outcomes) {
    if (outcome.rejection.empty()) continue;
    Json json{{"origin", outcome.origin}};
    if (outcome.info.partition >= 0) json["partition"] = outcome.info.partition;
    json["offset"] = outcome.info.offset;
    json["cause"] = outcome.rejection;
    const std::string_view record = outcome.record.substr(0, output_.max_record_bytes);
    if (simdjson::validate_utf8(record)) {
      json["record"] = record;
    } else {
      json["record_hex"] = fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(record)), ""));
    }
    if (record.size() < outcome.record.size()) json["cut"] = true;
    output_.write(to_text(json));
    unflushed_ = true;
  }
}

void RejectedLog::flush() {
  if (std::exchange(unflushed_, false)) output_.flush();
}

}  // namespace freshet
