#include <algorithm>
#include <ctime>
#include <limits>
#include <nlohmann/json.hpp>

#include "engine/config/sections.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"

namespace freshet {
namespace {

std::map<std::int32_t, std::int64_t> read_offsets(const ConfigDocument& document,
                                                  const proto::KafkaServer& kafka) {
  const auto require = [&](bool condition) {
    document.require(condition, {kafka, "offset_info"},
                     R"(must map partitions to offsets, like '{"0": 5, "1": 10}')");
  };
  const auto json = nlohmann::json::parse(kafka.offset_info(), nullptr, false);
  require(json.is_object());
  std::map<std::int32_t, std::int64_t> offsets;
  for (const auto& [name, offset] : json.items()) {
    const std::int64_t partition = parse_integer(name).value_or(-1);
    require(partition >= 0 && partition <= std::numeric_limits<std::int32_t>::max() &&
            offset.is_number_unsigned() && offset.get<std::int64_t>() >= 0);
    offsets[static_cast<std::int32_t>(partition)] = offset.get<std::int64_t>();
  }
  return offsets;
}

std::int64_t read_time_ms(const ConfigDocument& document, const proto::KafkaServer& kafka) {
  const std::string& text = kafka.offset_time();
  if (text.size() == 10 && text.find_first_not_of("0123456789") == std::string::npos) {
    return std::stoll(text) * 1000;
  }
  std::tm local{};
  local.tm_isdst = -1;
  const char* end = strptime(text.c_str(), "%Y%m%d %H:%M:%S", &local);
  document.require(text.size() == 17 && end == text.c_str() + text.size(), {kafka, "offset_time"},
                   "must be 10 digits of Unix seconds, or YYYYMMDD HH:MM:SS in local time");
  return std::int64_t{std::mktime(&local)} * 1000;
}

// A message never repeats a property, which may be a secret.
void read_properties(const ConfigDocument& document, const google::protobuf::Message& kafka,
                     std::string_view field,
                     const google::protobuf::RepeatedPtrField<std::string>& written,
                     KafkaProperties& properties) {
  for (int i = 0; i < written.size(); ++i) {
    const std::string_view property = written[i];
    const std::size_t equals = property.find('=');
    document.require(equals != std::string_view::npos && equals > 0, {kafka, field, i},
                     "must have the form key=value");
    properties.emplace_back(trim(property.substr(0, equals)), property.substr(equals + 1));
  }
}

template <class Message>
KafkaSettings read_topic(const ConfigDocument& document, const Message& kafka) {
  document.require(!kafka.server().empty(), {kafka, "server"}, "is missing");
  document.require(!kafka.topic().empty(), {kafka, "topic"}, "is missing");
  KafkaSettings settings;
  settings.servers = kafka.server();
  settings.topic = kafka.topic();
  read_properties(document, kafka, "config_global", kafka.config_global(), settings.properties);
  read_properties(document, kafka, "config_topic", kafka.config_topic(), settings.properties);
  return settings;
}

}  // namespace

KafkaSettings read_kafka(const ConfigDocument& document, const proto::KafkaServer& kafka) {
  KafkaSettings settings = read_topic(document, kafka);
  settings.group = kafka.group();
  if (kafka.has_offset_info()) settings.start_offsets = read_offsets(document, kafka);
  if (kafka.has_offset_time()) settings.start_time_ms = read_time_ms(document, kafka);
  settings.skip_lost_offsets = kafka.skip_lost_offsets();
  return settings;
}

KafkaSettings read_kafka(const ConfigDocument& document,
                         const proto::IncrementalSave::Kafka& kafka) {
  return read_topic(document, kafka);
}

}  // namespace freshet
