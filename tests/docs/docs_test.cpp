// Runs the manual. FRESHET_PROGRAM is the script `shell` beside this file.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <regex>

#include "engine/config/freshet_config.pb.h"
#include "engine/support/json_text.h"
#include "tests/docs/page.h"
#include "tests/job/http/client.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;
using ::testing::AnyOf;

constexpr int kSkipped = 77;

// The names that the manual's fragments of C++ take for granted.
constexpr const char* kHostNames = R"(
#include <freshet/job.h>
extern freshet::Job job;
extern std::vector<std::string> records;
extern std::vector<std::int64_t> keys;
extern std::vector<float> rows, gradients, params;
extern std::vector<std::string_view> words;
extern std::vector<std::size_t> splits;
)";

fs::path root() { return FRESHET_SOURCE_DIR; }

std::vector<fs::path> page_paths() {
  std::vector<fs::path> paths{root() / "README.md"};
  for (const auto& entry : fs::directory_iterator(root() / "docs")) {
    if (entry.path().extension() == ".md") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<Block> blocks_in(const Page& page, std::string_view language) {
  std::vector<Block> blocks = page.blocks;
  std::erase_if(blocks,
                [&](const Block& block) { return block.is_excused || block.language != language; });
  return blocks;
}

std::string commands_of(const Page& page) {
  std::string script;
  for (const Block& block : blocks_in(page, "sh")) script += block.text;
  return script;
}

// Every page goes on from the README's commands.
class Shell {
 public:
  [[nodiscard]] Exit run(const std::string& commands) const {
    const ReservedPort reserved;
    const std::string port = reserved.address().substr(reserved.address().find(':') + 1);
    const std::string script = commands_of(read_page(root() / "README.md")) + commands;
    return testing::run({dir_ / ""}, std::regex_replace(script, std::regex("\\b8080\\b"), port));
  }

  void save(const std::string& name, const std::string& text) const {
    fs::create_directories(fs::path(dir_ / name).parent_path());
    std::ignore = dir_.write(name, text);
  }

 private:
  TempDir dir_;
};

class EachPage : public ::testing::TestWithParam<fs::path> {
 protected:
  const Page page_ = read_page(GetParam());
  Shell shell_;
};

TEST_P(EachPage, EveryBlockIsCheckedOrExcused) {
  for (const Block& block : page_.blocks) {
    if (block.is_excused) continue;
    SCOPED_TRACE(fmt::format("line {}", block.line));
    if (block.file.empty()) {
      EXPECT_THAT(block.language, AnyOf("sh", "textproto", "cpp", "json"));
    } else {
      const std::string folder = fs::path(block.file).begin()->string();
      EXPECT_THAT(commands_of(page_), ::testing::HasSubstr(folder));
    }
    if (block.language == "json") {
      EXPECT_TRUE(Json::accept(block.text));
    }
  }
}

TEST_P(EachPage, ShellBlocksRun) {
  for (const Block& block : page_.blocks) {
    if (!block.file.empty()) shell_.save(block.file, block.text);
  }
  const Exit exit = shell_.run(page_.path.stem() == "README" ? "" : commands_of(page_));
  if (exit.status == kSkipped) GTEST_SKIP() << exit.err;
  EXPECT_EQ(exit.status, 0) << exit.err;
}

// A block that has no columns of its own is merged into the README's config.
TEST_P(EachPage, ConfigBlocksPassTheCheck) {
  for (const Block& block : blocks_in(page_, "textproto")) {
    shell_.save("block", block.text);
    const bool is_whole = std::regex_search(block.text, std::regex("input_fields|format:"));
    const Exit exit = shell_.run(is_whole ? "freshet check block"
                                          : R"sh(freshet check ctr.config --set "$(<block)")sh");
    EXPECT_EQ(exit.status, 0) << "line " << block.line << "\n" << exit.err;
  }
}

TEST_P(EachPage, LinksResolve) {
  for (const std::string& link : page_.links) {
    if (link.find("://") != std::string::npos) continue;
    const std::size_t hash = link.find('#');
    const fs::path target =
        hash == 0 ? page_.path : page_.path.parent_path() / link.substr(0, hash);
    EXPECT_TRUE(fs::exists(target) && (hash == std::string::npos ||
                                       read_page(target).anchors.contains(link.substr(hash + 1))))
        << link;
  }
}

INSTANTIATE_TEST_SUITE_P(Manual, EachPage, ::testing::ValuesIn(page_paths()), [](const auto& each) {
  return std::regex_replace(each.param.stem().string(), std::regex("\\W"), "_");
});

TEST(Manual, CppBlocksCompile) {
  const std::regex include("#include.*");
  std::string includes;
  std::string functions;
  for (const fs::path& path : page_paths()) {
    for (const Block& block : blocks_in(read_page(path), "cpp")) {
      if (!block.file.empty()) continue;  // Its page builds it.
      std::for_each(std::sregex_token_iterator(block.text.begin(), block.text.end(), include), {},
                    [&](const auto& line) { includes += line.str() + "\n"; });
      functions += fmt::format("void block_{}() {{\n#line {} \"{}\"\n{}}}\n", functions.size(),
                               block.line + 1, path.filename().string(),
                               std::regex_replace(block.text, include, ""));
    }
  }
  ASSERT_FALSE(functions.empty());
  const Shell shell;
  shell.save("blocks.cpp", includes + kHostNames + functions);
  const Exit exit = shell.run(
      fmt::format("c++ -std=c++20 -fsyntax-only -I '{}/include' blocks.cpp", root().string()));
  EXPECT_EQ(exit.status, 0) << exit.err;
}

TEST(Manual, AFailingCommandFailsItsPage) { EXPECT_EQ(Shell().run("false | cat\ntrue").status, 1); }

TEST(Manual, AFilterEndsQuietlyWhenItsReaderLeaves) {
  for (const char* filter : {"predict model", "features ctr.config"}) {
    const Exit exit = Shell().run(fmt::format(R"(
      (cat examples/clicks.csv; yes 1,ann,skis,news,2) | freshet {} --input - 2>errors | head -n 1 ||
        test "${{PIPESTATUS[1]}}" = 141
      test ! -s errors)",
                                              filter));
    EXPECT_EQ(exit.status, 0) << exit.err;
  }
}

TEST(Manual, TheReadmeLinksEveryPage) {
  const Page readme = read_page(root() / "README.md");
  for (const fs::path& path : page_paths()) {
    if (path == readme.path) continue;
    EXPECT_THAT(readme.links, ::testing::Contains("docs/" + path.filename().string()));
  }
}

TEST(Manual, TheConfigReferenceNamesEveryImplementedField) {
  constexpr int kFirstUnimplemented = 100;
  const std::string text = read_page(root() / "docs/config.md").text;
  const std::regex code("`[^`\n]+`");
  const std::regex word("\\w+");
  std::string spans;
  std::for_each(std::sregex_token_iterator(text.begin(), text.end(), code), {},
                [&](const auto& span) { spans += span.str(); });
  const std::set<std::string> named(std::sregex_token_iterator(spans.begin(), spans.end(), word),
                                    {});

  for (std::vector<const pb::Descriptor*> open{proto::Config::descriptor()}; !open.empty();) {
    const pb::Descriptor* message = open.back();
    open.pop_back();
    for (int i = 0; i < message->field_count(); ++i) {
      const pb::FieldDescriptor* field = message->field(i);
      if (field->number() >= kFirstUnimplemented) continue;
      EXPECT_TRUE(named.contains(field->name())) << field->full_name();
      if (field->message_type() != nullptr) open.push_back(field->message_type());
    }
  }
}

}  // namespace
}  // namespace freshet::testing
