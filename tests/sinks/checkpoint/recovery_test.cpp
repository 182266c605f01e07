// What a directory of checkpoints and deltas gives back, whole or damaged.

#include "freshet/embedding_table.h"
#include "sinks/bundle/model_dir.h"
#include "sinks/checkpoint/checkpoint.h"
#include "sinks/checkpoint/ev_writer.h"
#include "tests/sinks/checkpoint/every_kind.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

constexpr const char* kData = ".data-00000-of-00001";

std::map<std::string, std::string> files_in(const fs::path& dir) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::directory_iterator(dir)) {
    files[entry.path().filename()] = read_file(entry.path());
  }
  return files;
}

using Deltas = KindFixture;

TEST_P(Deltas, HoldWhatAFullCheckpointWould) {
  Job job = start();
  for (const std::int64_t end : {2000, 2100, 2500}) save_at(job, {end});
  EXPECT_EQ(job.durable_position(), 2500);
  const Checkpoint chain = Checkpoint::require_latest(dir_ / model_);
  ASSERT_EQ(chain.deltas(), 2);
  EXPECT_LT(fs::file_size(sink_->saves[1].prefix + kData),
            fs::file_size(sink_->saves[0].prefix + kData));
  EXPECT_THAT(read_file(dir_ / "model/checkpoint"), Not(HasSubstr("delta")));
  const std::string first_delta = sink_->saves[1].prefix;
  EXPECT_EQ(Checkpoint::open(first_delta).manifest().progress.examples(), 2100);
  EXPECT_TRUE(bits() == bits_at("full", 2500));

  const Checkpoint full = Checkpoint::require_latest(dir_ / "full");
  for (const StoredTable& table : chain.manifest().tables) {
    EXPECT_EQ(chain.count_keys(table).admitted, full.count_keys(table).admitted);
    EXPECT_EQ(chain.count_keys(table).waiting, full.count_keys(table).waiting);
  }
  const std::string record = clicks_[2499].csv();
  EXPECT_EQ(Predictor::open(dir_ / model_).predict(record), job.predictor().predict(record));
  copy_model("killed");
  EXPECT_TRUE(bits_at("killed", 3000) == bits_at("whole", 3000));
}

TEST_P(Deltas, ComeAlongInAWarmStart) {
  if (GetParam().name == std::string("sdca")) {
    config_text_.replace(config_text_.find("FORGET"), 6, "KEEP");
  }
  Job job = start();
  save_at(job, {2000, 2300});
  bits_at("full", 2300);
  const auto from = [&](const char* model) {
    return fmt::format("train_config {{ fine_tune_checkpoint: '{}' }}", dir_ / model);
  };
  EXPECT_TRUE(bits_at("from chain", 100, from("model")) == bits_at("from full", 100, from("full")));
}

INSTANTIATE_TEST_SUITE_P(, Deltas, ::testing::ValuesIn(kKinds),
                         ::testing::PrintToStringParamName());

class Saves : public PushFixture {
 protected:
  // F for a full one, d for a delta.
  [[nodiscard]] std::string pattern() const {
    std::string text;
    for (const CheckpointInfo& save : sink_->saves) text += save.is_delta ? 'd' : 'F';
    return text;
  }
};

TEST_F(Saves, AreFullOnceTheChainCostsAsMuchAndAtAStop) {
  Job job = start("train_config { keep_checkpoint_max: 1 }");
  save_at(job, {2000, 2010, 2020, 2030, 2040});
  job.stop();
  EXPECT_EQ(pattern(), "FddFdF");
  EXPECT_EQ(files_in(dir_ / model_).size(), 4);  // With `checkpoint` and the lock.
}

TEST_F(Saves, DropKeysByTheLifetimeThatWasInForce) {
  Job job = start();
  save_at(job, {2000, 3000});
  copy_model("killed");
  bits_at("full", 3000);
  const std::string longer = "model_config { ev_params { steps_to_live: 1000 } }";
  EXPECT_TRUE(bits_at("killed", 3010, longer) == bits_at("full", 3010, longer));
}

TEST_F(Saves, FallOnStreamStepsOrBatches) {
  for (const auto& [interval, expected] : std::map<std::string, std::string>{
           {"save_checkpoints_stream_steps: 10", "FFF"},
           {"incr_save_config { sparse_save_steps: 1000 dense_save_steps: 12 }", "FdF"}}) {
    model_ = expected;
    sink_->saves.clear();
    Job job = start("train_config { " + interval + " }");
    for (const std::int64_t end : {700, 1300}) {
      push_until(job, end);
      for (int i = 0; i < 10'000 && job.durable_position().value_or(0) < end - 150; ++i) {
        EXPECT_FALSE(job.wait_for(std::chrono::milliseconds(1)));
      }
    }
    push_until(job, 1310);
    job.stop();
    EXPECT_EQ(pattern(), expected);
  }
  EXPECT_THAT(error_of([&] { Job::open(config("train_config { incr_save_config {} }")); }),
              HasSubstr("needs an interval"));
}

// Writes a bundle with one table, whose keys all wait with these counts.
void write_layer(const fs::path& prefix, Manifest manifest,
                 const std::map<std::uint64_t, std::uint32_t>& counts) {
  const std::array<std::size_t, 1> row_floats{1};
  SnapshotPiece piece(row_floats, 1024);
  for (const auto& [key, count] : counts) {
    piece.add({key, stamp::make(0, stamp::kWaiting, 0), count, {}}, nullptr);
  }
  BundleWriter bundle(prefix);
  EvWriter rows(bundle, {StoredTable{RowLayout{{ColumnLayout{"t", 1, {}}}}}});
  rows.add(piece);
  manifest.tables = rows.finish();
  write_manifest(manifest, bundle);
  bundle.finish();
}

TEST(Chain, AppliesRemovalsToOlderLayersOnly) {
  const TempDir dir;
  Manifest manifest;
  manifest.id = 1;
  write_layer(dir / "model.ckpt-1", manifest, {{1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}});
  manifest.follows = manifest.id++;
  manifest.removals["t"] = {1, 2, 3};
  write_layer(dir / "model.ckpt-1.delta-1", manifest, {{2, 2}, {4, 0}});
  manifest.follows = manifest.id++;
  manifest.removals.clear();
  manifest.filters["t"] = {7, 8};
  write_layer(dir / "model.ckpt-1.delta-2", manifest, {{3, 3}});

  const Checkpoint chain = Checkpoint::require_latest(dir.path());
  const StoredTable& table = chain.manifest().tables.front();
  std::vector<std::pair<int, int>> counts;
  for (std::size_t part = 0; part < table.parts; ++part) {
    const EvKeys keys = chain.read_part(table, part).waiting;
    for (std::size_t i = 0; i < keys.keys.size(); ++i)
      counts.emplace_back(keys.keys[i], keys.counts[i]);
  }
  EXPECT_THAT(counts, UnorderedElementsAre(std::pair(2, 2), std::pair(3, 3), std::pair(5, 1)));
  EXPECT_EQ(chain.count_keys(table).waiting, 3);
  EXPECT_THAT(chain.manifest().filters.at("t"), ElementsAre(7, 8));
}

// "intact" has full checkpoints at 1000 and 1500, and deltas on the second at 1550 and 1600.
class Damage : public PushFixture {
 protected:
  Damage() {
    bits_at(model_, 1000);
    Job job = start();
    save_at(job, {1500, 1550, 1600});
    copy_model("intact");
    job.stop();
    for (const CheckpointInfo& save : sink_->saves)
      names_.push_back(fs::path(save.prefix).filename());
    reset();
  }

  void reset() {
    fs::remove_all(dir_ / model_);
    fs::copy(dir_ / "intact", dir_ / model_);
    log_.clear();
  }
  [[nodiscard]] std::string path(const std::string& name) const { return dir_ / ("model/" + name); }
  void flip_a_bit(const std::string& name) const {
    std::string bytes = read_file(path(name));
    bytes[name == "checkpoint" ? 0 : bytes.size() / 8] ^= 1;
    dir_.write("model/" + name, bytes);
  }
  void expect_refusal(const ::testing::Matcher<std::string>& cause) {
    const auto before = files_in(dir_ / model_);
    for (int attempt = 0; attempt < 2; ++attempt) EXPECT_THAT(error_of([&] { start(); }), cause);
    EXPECT_TRUE(files_in(dir_ / model_) == before);
  }

  std::vector<std::string> names_;
};

TEST_F(Damage, IsNamedAndKeptAsideAndTheSaveBeforeItIsUsed) {
  const std::string expected = bits_at("whole", 1700);
  std::map<std::string, std::int64_t> positions{{"checkpoint", 1600}};
  for (const char* suffix : {".index", kData}) {
    positions.insert(
        {{names_[1] + suffix, 1000}, {names_[2] + suffix, 1500}, {names_[3] + suffix, 1550}});
  }
  for (const auto& [name, position] : positions) {
    for (const std::string harm : {"flipped", "cut short", "gone"}) {
      if (name == "checkpoint" && harm == "gone") continue;  // Nothing is lost with it.
      SCOPED_TRACE(fmt::format("{} is {}", name, harm));
      reset();
      if (harm == "flipped") flip_a_bit(name);
      if (harm == "cut short") fs::resize_file(path(name), 10);
      if (harm == "gone") fs::remove(path(name));
      const auto damaged = files_in(dir_ / model_);
      Predictor::open(dir_ / model_);
      EXPECT_TRUE(files_in(dir_ / model_) == damaged);

      EXPECT_EQ(Job::open(config(kDeltas), options()).durable_position(), position);
      EXPECT_THAT(log_, HasSubstr(path(name)));
      log_.clear();
      EXPECT_TRUE(bits_at(model_, 1700, "train_config { keep_checkpoint_max: 1 }") == expected);
      EXPECT_THAT(log_, Not(HasSubstr("cannot")));
      if (harm == "gone") continue;
      EXPECT_TRUE(read_file(path(name + ".damaged")) == damaged.at(name));
    }
  }
}

TEST_F(Damage, IncludesADeltaOfAnotherChain) {
  for (const char* suffix : {".index", kData}) {
    fs::copy(path(names_[2] + suffix), path(names_[0] + ".delta-1" + suffix));
  }
  flip_a_bit(names_[1] + kData);
  EXPECT_EQ(start().durable_position(), 1000);
  EXPECT_THAT(log_, HasSubstr("does not follow from"));
}

TEST_F(Damage, ToAllStopsEveryStartAndMovesNothing) {
  flip_a_bit(names_[0] + kData);
  fs::remove(path(names_[1] + ".index"));
  expect_refusal(AllOf(HasSubstr(names_[0]), HasSubstr(names_[1]), HasSubstr("checksum")));
  fs::remove(path("checkpoint"));
  fs::remove(path(names_[0] + ".index"));
  expect_refusal(HasSubstr("no checkpoint in"));
}

TEST_F(Damage, StaysInPlaceIfTheOlderSaveIsRefused) {
  flip_a_bit(names_[1] + kData);
  config_text_.replace(config_text_.find(kLinear), 0, "loss_type: L2_LOSS ");
  expect_refusal(HasSubstr("was logistic and is now squared"));
}

TEST_F(Damage, IsNotANewerFormat) {
  const std::int64_t version = kFormatVersion + 1;
  BundleWriter bundle(path(names_[3]));
  bundle.add("freshet/format_version", std::span(&version, 1), {});
  bundle.finish();
  expect_refusal(AllOf(HasSubstr(fmt::format("has format version {}", version)),
                       HasSubstr(fmt::format("reads version {}", kFormatVersion))));
}

TEST_F(Damage, IsNotAFileThatCannotBeOpened) {
  const std::string index = path(names_[1] + ".index");
  fs::remove(index);
  fs::create_symlink(index, index);
  EXPECT_THAT(error_of([&] { start(); }), HasSubstr("symbolic links"));
  EXPECT_TRUE(fs::exists(path(names_[1] + kData)));
}

TEST_F(Damage, NeverTakesTheRoomOfAGoodCheckpoint) {
  flip_a_bit(names_[1] + kData);
  for (const char* suffix : {".index", kData}) {
    fs::copy(path(names_[1] + suffix), path(std::string("model.ckpt-25") + suffix));
  }
  bits_at(model_, 1100, "train_config { keep_checkpoint_max: 2 }");
  // The new one's number is above that of the damaged one.
  EXPECT_THAT(full_checkpoints(dir_ / model_), ElementsAre(path("model.ckpt-32"), path(names_[0])));
}

TEST(TableSave, IsNoModelToPredictWith) {
  const TempDir dir;
  EmbeddingTableOptions options;
  options.name = "t";
  options.width = 2;
  EmbeddingTable(options).save(dir.path());
  EXPECT_THAT(error_of([&] { Predictor::open(dir.path()); }),
              HasSubstr("save of an EmbeddingTable"));
}

}  // namespace
}  // namespace freshet::testing
