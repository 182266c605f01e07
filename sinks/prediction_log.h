#pragma once

#include <string>

#include "freshet/sink.h"
#include "sinks/output_file.h"

namespace freshet {

// Writes one prediction a line. A rejected record gives "nan", so lines match records.
class PredictionLog final : public Sink {
 public:
  explicit PredictionLog(std::string path) : file_(std::move(path), OutputFile::Mode::kReplace) {}

  void write(std::span<const Outcome> outcomes) override;
  void flush() override { file_.flush(); }

 private:
  OutputFile file_;
};

}  // namespace freshet
