#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "engine/config/freshet_config.pb.h"
#include "engine/config/load_settings.h"

namespace freshet {

// A field of one message in the document. With no name, the message itself.
struct ConfigField {
  const google::protobuf::Message& message;
  std::string_view name{};
  int index = -1;
};

std::string one_line(const google::protobuf::Message& message);

// The merged layers of a config, and where each field was written.
class ConfigDocument {
 public:
  // Throws ConfigError for a syntax error or an unknown field.
  explicit ConfigDocument(std::span<const ConfigText> layers);
  ConfigDocument(const ConfigDocument&) = delete;
  ConfigDocument& operator=(const ConfigDocument&) = delete;

  [[nodiscard]] const proto::Config& config() const { return config_; }

  // "file:line: path.of.field: problem"
  [[nodiscard]] std::string describe(const ConfigField& field, std::string_view problem) const;
  [[noreturn]] void fail(const ConfigField& field, std::string_view problem) const;
  void require(bool condition, const ConfigField& field, std::string_view problem) const {
    if (!condition) fail(field, problem);
  }
  // Returns the value, unless it is out of range or NaN.
  template <class T>
  T within(const ConfigField& field, T value, std::type_identity_t<T> low,
           std::type_identity_t<T> high) const {
    require_within(field, value, low, high);
    return value;
  }

  // The entries of a vocabulary file. It is read once, so that the model and the config in its
  // checkpoints cannot see two versions of it. Throws ConfigError.
  const std::vector<std::string>& vocabulary_file(const std::string& path) const;

  // Fails on the first field that is not implemented, and lists those that have no effect.
  [[nodiscard]] std::vector<std::string> check_support() const;

 private:
  struct Place {
    std::string line;  // "file:line"
    std::string path;
  };
  class Recorder;

  void require_within(const ConfigField& field, double value, double low, double high) const;
  void merge(const ConfigText& layer);
  void check_support(const google::protobuf::Message& message,
                     std::vector<std::string>& ignored) const;

  proto::Config config_;
  std::string name_;
  std::map<std::tuple<const void*, std::string, int>, Place> places_;
  mutable std::map<std::string, std::vector<std::string>> vocabulary_files_;
};

}  // namespace freshet
