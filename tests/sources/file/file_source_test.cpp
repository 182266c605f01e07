#include "sources/file/file_source.h"

#include <gmock/gmock.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <random>

#include "tests/support/decoding.h"
#include "tests/support/files.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Records = std::vector<std::string>;

std::string gzip(std::string text) {
  std::string packed(2 * text.size() + 100, '\0');
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->gzip_flag = IGZIP_GZIP;
  stream->next_in = reinterpret_cast<std::uint8_t*>(text.data());
  stream->avail_in = text.size();
  stream->next_out = reinterpret_cast<std::uint8_t*>(packed.data());
  stream->avail_out = packed.size();
  isal_deflate_stateless(stream.get());
  return packed.substr(0, stream->total_out);
}

std::string zstd(const std::string& text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  return packed.substr(0, ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
}

std::string numbered_lines(int begin, int end) {
  std::string text;
  for (int i = begin; i < end; ++i) text += std::to_string(i) + "," + std::string(90, 'x') + "\n";
  return text;
}

class Files : public ::testing::Test {
 protected:
  // One run of a job: it reads on from the positions that earlier calls reached.
  Records read(const std::string& patterns, std::size_t limit = SIZE_MAX) {
    const auto source =
        make_file_source({patterns, passes_, [&] { return make_line_framer(lines_); }});
    source->open(positions_, log_);
    Records records;
    RecordBatch batch;
    for (bool more = true; more && records.size() < limit;) {
      batch.reset(limit - records.size());
      more = source->read(batch, {});
      for (std::size_t i = 0; i < batch.size(); ++i) {
        records.emplace_back(batch.unreadable(i) ? "unreadable" : batch.bytes(i));
        last_line_ = batch.info(i).offset;
      }
      for (const auto& [stream, position] : batch.advances()) positions_[stream] = position;
    }
    return records;
  }

  Records read_afresh(const std::string& content) {
    positions_.clear();
    return read(dir_.write("data", content));
  }

  TempDir dir_;
  LineOptions lines_{.csv = CsvDialect{.columns = 2}, .skip_bare_separators = true};
  std::uint64_t passes_ = 1;
  Positions positions_;
  std::int64_t last_line_ = 0;
  Logger log_ = [](LogLevel, std::string_view) {};
};

TEST_F(Files, GiveTheSameRecordsHoweverLinesEnd) {
  for (const char* content :
       {"1,a\n2,b\n", "1,a\n2,b", "1,a\r\n2,b\r\n", "1,a\r2,b\r", "1,a\r\n2,b\n",
        "\357\273\2771,a\n2,b\n", "\n1,a\n \t\n,\n2,b\n\n\n"}) {
    EXPECT_THAT(read_afresh(content), ElementsAre("1,a", "2,b")) << content;
  }
  EXPECT_THAT(read_afresh(""), IsEmpty());
}

TEST_F(Files, KeepAQuotedLineBreakInItsRecord) {
  EXPECT_THAT(read_afresh("1,\"a\n\"\"\nb\"\n2,5\" disk\n3,c\n"),
              ElementsAre("1,\"a\n\"\"\nb\"", "2,5\" disk", "3,c"));
  EXPECT_EQ(last_line_, 5);
}

TEST_F(Files, LoseOnlyItsOwnLineToAStrayQuote) {
  EXPECT_THAT(read_afresh("1,\"a\n2,b\n3,\"c\"\n"), ElementsAre("1,\"a", "2,b", "3,\"c\""));
  EXPECT_EQ(read_afresh("1,\"a\n" + numbered_lines(0, 50'000)).size(), 50'001);
}

TEST_F(Files, PassOverALineBeyondTheLimit) {
  const std::string huge(3 * kMaxRecordBytes, 'x');
  EXPECT_THAT(read_afresh("1,a\n" + huge + "\n2,b\n" + huge),
              ElementsAre("1,a", "unreadable", "2,b", "unreadable"));
  EXPECT_EQ(last_line_, 4);
}

TEST_F(Files, UnpackEveryMemberWhateverTheName) {
  const Records expected = read_afresh(numbered_lines(0, 9000));
  EXPECT_EQ(read_afresh(gzip(numbered_lines(0, 5000)) + gzip(numbered_lines(5000, 9000))),
            expected);
  EXPECT_EQ(read_afresh(zstd(numbered_lines(0, 5000)) + zstd(numbered_lines(5000, 9000))),
            expected);
}

TEST_F(Files, ReportCompressedDataThatIsCutOrDamaged) {
  for (const std::string& packed : {gzip(numbered_lines(0, 99)), zstd(numbered_lines(0, 99))}) {
    EXPECT_THAT(error_of([&] { read_afresh(packed.substr(0, packed.size() - 3)); }),
                HasSubstr("data: the compressed data is cut short"));
    EXPECT_THAT(error_of([&] { read_afresh(packed + "trailing junk"); }), HasSubstr("damaged"));
  }
}

TEST_F(Files, ContinueWhenAppendedOrRenamedAndStartOverWhenReplaced) {
  EXPECT_EQ(read(dir_.write("a", numbered_lines(0, 100))).size(), 100);
  EXPECT_THAT(read(dir_ / "a"), IsEmpty());
  EXPECT_EQ(read(dir_.write("b.gz", gzip(numbered_lines(0, 130)))).size(), 30);
  EXPECT_EQ(last_line_, 130);
  std::string edited = numbered_lines(0, 130);
  edited[9000] = 'y';
  EXPECT_EQ(read(dir_.write("a", edited)).size(), 130);
  EXPECT_THAT(read(dir_ / "*"), IsEmpty());
}

TEST_F(Files, ResumeAnywhereInAnyPassOverAnyFiles) {
  dir_.write("1", numbered_lines(0, 60));
  dir_.write("2", numbered_lines(0, 60));
  dir_.write("3", gzip(numbered_lines(0, 90)));
  dir_.write("4", "");
  dir_.write("5", numbered_lines(0, 20) + "\n\n");
  dir_.write("_SUCCESS", "not,data");
  passes_ = 3;
  const Records whole = read(dir_ / "*");
  ASSERT_EQ(whole.size(), 3 * 230);
  std::mt19937 random(1);
  for (int trial = 0; trial < 10; ++trial) {
    positions_.clear();
    Records pieces;
    for (Records piece; !(piece = read(dir_ / "*", 1 + random() % 70)).empty();) {
      pieces.insert(pieces.end(), piece.begin(), piece.end());
    }
    ASSERT_EQ(pieces, whole);
  }
}

TEST_F(Files, EndEndlessPassesOverNothing) {
  passes_ = UINT64_MAX;
  EXPECT_THAT(read_afresh("\n"), IsEmpty());
}

TEST_F(Files, AreNamedByListsGlobsOrAnyLiteralPath) {
  const std::string odd = dir_.write("a [1], b", "1,a\n");
  EXPECT_THAT(read(odd), ElementsAre("1,a"));
  EXPECT_THAT(read(dir_.write("y", "2,y\n") + "," + dir_.write("x", "3,x\n")),
              ElementsAre("2,y", "3,x"));
  EXPECT_THAT(error_of([&] { read(dir_ / "nope"); }), HasSubstr("nope: No such file"));
  EXPECT_THAT(error_of([&] { read(dir_ / "*.csv"); }), HasSubstr("no file matches"));
  EXPECT_THAT(error_of([&] { read(dir_.path()); }), HasSubstr("is a directory"));
}

}  // namespace
}  // namespace freshet::testing
