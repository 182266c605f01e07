#include <rapidcheck.h>

#include <atomic>
#include <random>

#include "engine/config/load_settings.h"
#include "engine/support/crc32c.h"
#include "sinks/deltas/delta_body.h"
#include "sinks/deltas/delta_output.h"
#include "sinks/deltas/piece.h"
#include "tests/sinks/checkpoint/every_kind.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::size_t below(std::size_t end) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, end));
}

std::string little_endian(std::uint64_t number, std::size_t bytes = 8) {
  std::string text;
  for (std::size_t i = 0; i < bytes; ++i) text += static_cast<char>(number >> (8 * i));
  return text;
}

TEST(DeltaWire, APieceHasTheDocumentedLayout) {
  const std::string checked = little_endian(2, 4) + little_endian(3, 4) + little_endian(0xABCD) +
                              little_endian(8) + little_endian(7) + little_endian(1234) + "body";
  const std::string bytes = "FRDL\1\0\0\0"s + little_endian(crc32c(checked), 4) + checked;
  const Piece piece{{0xABCD, 8, 1234}, 7, 2, 3, "body"};
  EXPECT_EQ(encode_piece(piece), bytes);
  EXPECT_EQ(decode_piece(bytes), piece);
  EXPECT_EQ(bytes.size(), kPieceHeaderBytes + 4);
  EXPECT_THAT([&] { decode_piece("FRDL\2"s + bytes.substr(5)); },
              ThrowsMessage<Error>(HasSubstr("version 2, and this Freshet reads 1")));
}

TEST(DeltaWire, ACutOrDamagedPieceIsRefused) {
  EXPECT_TRUE(rc::check([](const std::string& payload, std::uint64_t run, std::uint32_t index) {
    const Piece piece{{run, 5, 6}, 4, index, index + 1, payload};
    std::string bytes = encode_piece(piece);
    RC_ASSERT(decode_piece(bytes) == piece);
    RC_ASSERT_THROWS_AS(decode_piece(bytes.substr(0, below(bytes.size()))), Error);
    char& damaged = bytes[below(bytes.size())];
    damaged = static_cast<char>(damaged ^ (1 + below(255)));
    RC_ASSERT_THROWS_AS(decode_piece(bytes), Error);
  }));
}

TEST(DeltaWire, OnlyWholeDeltasComeOutOfPiecesThatAreLostOrRepeated) {
  EXPECT_TRUE(rc::check([] {
    DeltaAssembler assembler;
    for (std::uint64_t delta = 0; delta < 8; ++delta) {
      const auto count = static_cast<std::uint32_t>(1 + below(4));
      std::string sent;
      std::optional<std::string> received;
      bool lost = false;
      for (std::uint32_t i = 0; i < count; ++i) {
        const std::string payload = fmt::format("{}.{};", delta, i);
        sent += payload;
        // Each run uses the same number.
        const Piece piece{{delta + 1, 2, 0}, 1, i, count, payload};
        const std::size_t copies = std::array{0, 1, 1, 1, 2}.at(below(5));
        lost = lost || copies == 0;
        for (std::size_t copy = 0; copy < copies; ++copy) {
          if (auto body = assembler.add(piece)) received = body;
        }
      }
      RC_ASSERT(received.value_or("nothing") == (lost ? "nothing" : sent));
    }
  }));
}

TEST(DeltaWire, ASpoolGivesBackItsBytesInFullPiecesAndLeavesNoFile) {
  const TempDir dir;
  std::mt19937 random(1);
  for (const std::size_t size : {kPayloadBytes, kPayloadBytes + 1, 3 * kPayloadBytes - 1}) {
    std::string body(size, '\0');
    for (char& byte : body) byte = static_cast<char>(random());
    Spool spool(dir.path());
    for (std::size_t at = 0; at < size; at += 70'001) spool.append(body.substr(at, 70'001));
    ASSERT_EQ(spool.payloads(), (size + kPayloadBytes - 1) / kPayloadBytes);
    for (std::uint32_t i = 0; i < spool.payloads(); ++i) {
      EXPECT_TRUE(spool.payload(i) == body.substr(i * kPayloadBytes, kPayloadBytes));
    }
    EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
  }
}

class DeltaBody : public ::testing::Test {
 protected:
  static std::string text(const std::string& bytes) { return little_endian(bytes.size()) + bytes; }

  Settings settings_ = load_settings(Config::from_text(kFtrl.config()).layers());
  // By hand, from the documented layout: step 9, a bias of 0.5, and key 77 of table 1 at 2.0.
  std::string body_ = little_endian(9) + little_endian(100) + little_endian(5) + text("a,b") +
                      little_endian(1) + text("linear_bias") + little_endian(1, 4) +
                      little_endian(1) + little_endian(0x3F000000, 4) + little_endian(77) +
                      little_endian(8 << 16 | 1) + little_endian(0x40000000, 4);
};

TEST_F(DeltaBody, HasTheDocumentedLayout) {
  const auto model = make_model(settings_);
  const ServedParts served(settings_, *model);
  const DeltaProgress progress = apply_delta(served, body_, *model);
  EXPECT_EQ(progress.examples, 100);
  EXPECT_EQ(progress.header, "a,b");
  EXPECT_EQ(model->tables().step(), 9);
  EXPECT_EQ(tensor_of<float>(model->save(), "linear_bias").front(), 0.5F);
  ASSERT_NE(model->tables().find(1, 77), nullptr);
  EXPECT_EQ(*model->tables().find(1, 77), 2.0F);

  apply_delta(served, body_ + little_endian(77) + little_endian(1 << 15 | 1), *model);
  EXPECT_EQ(model->tables().find(1, 77), nullptr);
}

TEST_F(DeltaBody, ThatIsRefusedChangesNoRow) {
  int refused = 0;
  EXPECT_TRUE(rc::check([&] {
    std::string body = body_ + body_.substr(body_.size() - 20);
    body[below(body.size())] = static_cast<char>(below(256));
    if (below(2) == 0) body.resize(below(body.size()));
    const auto model = make_model(settings_);
    try {
      apply_delta({settings_, *model}, body, *model);
    } catch (const Error&) {
      ++refused;
      RC_ASSERT(model->tables().keys_added() + model->tables().step() == 0U);
    }
  }));
  EXPECT_GT(refused, 20);
}

// A channel that takes nothing until it is opened.
class StuckWriter final : public DeltaWriter {
 public:
  void write(const SaveMark& save, std::uint32_t count, const Pieces& /*pieces*/) override {
    open.wait(false);
    if (count > 0) ++deltas;
    newest = save.number;
  }

  std::atomic<bool> open = false;
  std::atomic<int> deltas = 0;
  std::atomic<std::uint64_t> newest = 0;
};

TEST(DeltaOutputThreaded, DropsABacklogRatherThanWait) {
  const Settings settings = load_settings(Config::from_text(kFtrl.config()).layers());
  const auto model = make_model(settings);
  const ServedParts served(settings, *model);
  auto owned = std::make_unique<StuckWriter>();
  StuckWriter& writer = *owned;
  DeltaOutput output(std::move(owned), settings, [](LogLevel, std::string_view) {});
  Manifest manifest;
  manifest.tensors = model->save();
  while (++manifest.mark.number <= 100) {
    output.begin(served, manifest);
    output.end(/*durable=*/true);
  }
  EXPECT_THAT(output.health(), HasSubstr("faster than the channel"));
  writer.open = true;
  writer.open.notify_one();
  EXPECT_TRUE(eventually([&] { return writer.newest == 100 && output.health().empty(); }));
  EXPECT_LE(writer.deltas, 16 + 1);
}

}  // namespace
}  // namespace freshet::testing
