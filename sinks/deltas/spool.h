#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "sinks/bundle/file.h"

namespace freshet {

// The body of a delta, while it waits for its save to be durable and then for its turn. All but
// the last payload lie in a file without a name, which no crash can leave behind.
class Spool {
 public:
  // The file is made in `dir`, if one is needed. Only one spool at a time may be written there.
  explicit Spool(std::filesystem::path dir) : dir_(std::move(dir)) {}

  void append(std::string_view bytes);

  [[nodiscard]] std::uint32_t payloads() const { return stored_ + 1; }
  [[nodiscard]] std::string payload(std::uint32_t index) const;

 private:
  void store_last();

  std::filesystem::path dir_;
  std::optional<File> writer_;
  std::optional<File> reader_;
  std::uint32_t stored_ = 0;
  std::string last_;
};

}  // namespace freshet
