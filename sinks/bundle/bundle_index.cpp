#include "sinks/bundle/bundle_index.h"

#include <fmt/core.h>
#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

#include <memory>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "freshet/error.h"

namespace freshet {
namespace {

// Field numbers in TensorFlow's messages.
enum HeaderField { kShardCount = 1, kEndianness = 2, kVersion = 3 };
enum VersionField { kProducer = 1, kMinConsumer = 2 };
enum EntryField { kType = 1, kShape, kShard, kOffset, kSize, kCrc, kSlices };
enum ShapeField { kDimension = 2 };
enum DimensionField { kExtent = 1 };
enum SliceField { kSliceExtent = 1 };
enum SliceExtentField { kStart = 1, kLength = 2 };

constexpr std::int32_t kFormatVersion = 1;
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;
constexpr std::size_t kFooterBytes = 48;

// Cases for a switch on tag_and_type(), so that a field of the wrong wire type is skipped.
constexpr std::uint32_t varint_field(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t fixed32_field(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}
constexpr std::uint32_t message_field(int number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

class StringOutput final : public leveldb::WritableFile {
 public:
  explicit StringOutput(std::string& bytes) : bytes_(bytes) {}

  leveldb::Status Append(const leveldb::Slice& data) override {
    bytes_.append(data.data(), data.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

 private:
  std::string& bytes_;
};

class StringInput final : public leveldb::RandomAccessFile {
 public:
  explicit StringInput(std::string_view bytes) : bytes_(bytes) {}

  leveldb::Status Read(std::uint64_t offset, std::size_t size, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    if (offset > bytes_.size() || size > bytes_.size() - offset) {
      return leveldb::Status::Corruption("a block lies outside the file");
    }
    *result = {bytes_.data() + offset, size};
    return {};
  }

 private:
  std::string_view bytes_;
};

void check(const leveldb::Status& status) {
  if (!status.ok()) throw Error(status.ToString());
}

leveldb::Options table_options() {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  options.block_size = kBlockBytes;
  options.paranoid_checks = true;
  return options;
}

std::string encode_header(std::int32_t shards) {
  std::string bytes;
  protozero::pbf_writer header(bytes);
  header.add_int32(kShardCount, shards);
  protozero::pbf_writer(header, kVersion).add_int32(kProducer, kFormatVersion);
  return bytes;
}

// Nested messages are built apart, because protozero drops one that turns out empty.
std::string encode_shape(const std::vector<std::int64_t>& shape) {
  std::string bytes;
  for (const std::int64_t extent : shape) {
    std::string dimension;
    if (extent != 0) protozero::pbf_writer(dimension).add_int64(kExtent, extent);
    protozero::pbf_writer(bytes).add_message(kDimension, dimension);
  }
  return bytes;
}

std::string encode_entry(const TensorEntry& entry) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_enum(kType, static_cast<std::int32_t>(entry.type));
  message.add_message(kShape, encode_shape(entry.shape));
  if (entry.shard != 0) message.add_int32(kShard, entry.shard);
  if (entry.offset != 0) message.add_uint64(kOffset, entry.offset);
  if (entry.size != 0) message.add_uint64(kSize, entry.size);
  if (entry.masked_crc != 0) message.add_fixed32(kCrc, entry.masked_crc);
  return bytes;
}

// An integer field of a message, or `value` where it is absent.
std::int64_t integer_field(protozero::pbf_reader message, int number, std::int64_t value = 0) {
  while (message.next(number, protozero::pbf_wire_type::varint)) value = message.get_int64();
  return value;
}

// Returns the number of shards.
std::int32_t decode_header(protozero::pbf_reader header) {
  const auto shards = static_cast<std::int32_t>(integer_field(header, kShardCount));
  if (shards < 1) throw Error("the header names no data file");
  if (integer_field(header, kEndianness) != 0) throw Error("the bundle is big-endian");
  if (header.next(kVersion, protozero::pbf_wire_type::length_delimited) &&
      integer_field(header.get_message(), kMinConsumer) > kFormatVersion) {
    throw Error("the bundle is in a newer format");
  }
  return shards;
}

std::vector<std::int64_t> decode_shape(protozero::pbf_reader message) {
  std::vector<std::int64_t> shape;
  while (message.next(kDimension, protozero::pbf_wire_type::length_delimited)) {
    shape.push_back(integer_field(message.get_message(), kExtent));
  }
  return shape;
}

Slice decode_slice(protozero::pbf_reader message) {
  Slice slice;
  while (message.next(kSliceExtent, protozero::pbf_wire_type::length_delimited)) {
    const protozero::pbf_reader extent = message.get_message();
    slice.push_back(
        {integer_field(extent, kStart), integer_field(extent, kLength, Extent::kWhole)});
  }
  return slice;
}

// An entry with slices points at no bytes.
TensorEntry decode_entry(protozero::pbf_reader message, std::vector<Slice>& slices) {
  TensorEntry entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint_field(kType):
        entry.type = static_cast<DataType>(message.get_enum());
        break;
      case message_field(kShape):
        entry.shape = decode_shape(message.get_message());
        break;
      case varint_field(kShard):
        entry.shard = message.get_int32();
        break;
      case varint_field(kOffset):
        entry.offset = message.get_uint64();
        break;
      case varint_field(kSize):
        entry.size = message.get_uint64();
        break;
      case fixed32_field(kCrc):
        entry.masked_crc = message.get_fixed32();
        break;
      case message_field(kSlices):
        slices.push_back(decode_slice(message.get_message()));
        break;
      default:
        message.skip();
    }
  }
  return entry;
}

// The footer is the one part without a checksum, and LevelDB allocates whatever size it finds
// there. It starts with the offset and size of two blocks.
void check_footer(std::string_view bytes) {
  if (bytes.size() < kFooterBytes) throw Error("the file is too short to be an index");
  const char* end = bytes.data() + bytes.size();
  const char* cursor = end - kFooterBytes;
  for (int i = 0; i < 4; ++i) {
    if (protozero::decode_varint(&cursor, end) > bytes.size()) {
      throw Error("the footer points outside the file");
    }
  }
}

BundleIndex decode_table(leveldb::Iterator& cursor) {
  const auto value = [&] {
    return protozero::pbf_reader(cursor.value().data(), cursor.value().size());
  };
  cursor.SeekToFirst();
  check(cursor.status());
  if (!cursor.Valid() || !cursor.key().empty()) throw Error("the header is missing");
  BundleIndex index;
  index.shards = decode_header(value());
  for (cursor.Next(); cursor.Valid(); cursor.Next()) {
    std::vector<Slice> slices;
    TensorEntry entry = decode_entry(value(), slices);
    std::string name = cursor.key().ToString();
    if (!slices.empty()) {
      index.sliced[name] = {entry.type, entry.shape, std::move(slices)};
      continue;
    }
    if (entry.shard < 0 || entry.shard >= index.shards) {
      throw Error(fmt::format("tensor {} is in shard {} of {}", name, entry.shard, index.shards));
    }
    if (!shape_matches_size(entry)) {
      throw Error(fmt::format("the shape of tensor {} does not match its size", name));
    }
    index.entries.emplace_hint(index.entries.end(), std::move(name), std::move(entry));
  }
  check(cursor.status());  // The cursor steps over a damaged block, and only says so here.
  return index;
}

}  // namespace

std::string encode_index(const BundleIndex& index) {
  std::string bytes;
  StringOutput output(bytes);
  leveldb::TableBuilder builder(table_options(), &output);
  builder.Add("", encode_header(index.shards));
  for (const auto& [name, entry] : index.entries) builder.Add(name, encode_entry(entry));
  check(builder.Finish());
  return bytes;
}

BundleIndex decode_index(std::string_view bytes) {
  try {
    check_footer(bytes);
    StringInput input(bytes);
    leveldb::Table* opened = nullptr;
    check(leveldb::Table::Open(table_options(), &input, bytes.size(), &opened));
    const std::unique_ptr<leveldb::Table> table(opened);
    leveldb::ReadOptions options;
    options.verify_checksums = true;
    const std::unique_ptr<leveldb::Iterator> cursor(table->NewIterator(options));
    return decode_table(*cursor);
  } catch (const protozero::exception& error) {
    throw Error(fmt::format("malformed content ({})", error.what()));
  }
}

std::filesystem::path index_path(const std::filesystem::path& prefix) {
  return prefix.string() + ".index";
}

std::filesystem::path data_path(const std::filesystem::path& prefix, int shard, int shards) {
  return fmt::format("{}.data-{:05}-of-{:05}", prefix.string(), shard, shards);
}

}  // namespace freshet
