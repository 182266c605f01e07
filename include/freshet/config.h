#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "freshet/export.h"

namespace freshet {

// A job's config, in protobuf text format. It is validated by Job::open() and describe(), which
// throw ConfigError with the line and the field.
class FRESHET_API Config {
 public:
  struct Layer {
    std::string name;  // What messages call it.
    std::string text;
  };

  // Throws ConfigError if the file cannot be read.
  static Config from_file(const std::string& path);
  static Config from_text(std::string text, std::string name = "config");

  // Lays more text on top: a single value replaces, a message merges and a list appends. An
  // optimizer_config merges into the one there is.
  Config& merge(std::string text, std::string name = "override");

  Config& set_model_dir(std::string_view path);
  // Comma-separated files or globs, or "-" for standard input. It replaces a Kafka input. With
  // no input at all, the host pushes the records.
  Config& set_input(std::string_view paths);

  // What a job would do, for people. Opens no input.
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }

 private:
  Config() = default;

  std::vector<Layer> layers_;
};

}  // namespace freshet
