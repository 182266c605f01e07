#include "engine/formats/registry_prefix.h"

#include <protozero/varint.hpp>

#include "engine/formats/bad_record.h"

namespace freshet {

std::string_view without_registry_prefix(std::string_view record, const DataSettings& data) {
  if (!data.registry_prefix) {
    reject(
        "it starts with byte {}, like a value with a Confluent schema-registry prefix; if it is "
        "one, set data_config.schema_registry_prefix: true",
        static_cast<int>(record[0]));
  }
  const std::size_t length = 1 + (record[0] == 0 ? 4 : 16);  // A schema's id, or its GUID.
  if (record.size() < length) reject("its schema-registry prefix is cut short");
  record.remove_prefix(length);
  if (data.format != RecordFormat::kTfExample) return record;

  // Protobuf adds the path to its message within the schema: a count, then that many indexes.
  constexpr std::uint64_t kMaxPath = 64;
  const char* at = record.begin();
  try {
    const auto count = static_cast<std::uint64_t>(
        protozero::decode_zigzag64(protozero::decode_varint(&at, record.end())));
    if (count > kMaxPath) reject("its schema-registry prefix has a faulty message path");
    for (std::uint64_t i = 0; i < count; ++i) protozero::skip_varint(&at, record.end());
  } catch (const protozero::exception&) {
    reject("its schema-registry prefix is cut short");
  }
  return {at, record.end()};
}

}  // namespace freshet
