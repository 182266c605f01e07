#include "sinks/bundle/model_dir.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "freshet/error.h"
#include "sinks/bundle/bundle_writer.h"
#include "tests/support/files.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TempDir;
using ::testing::ThrowsMessage;

void save(ModelDir& model_dir, std::int64_t batches, std::size_t keep_max) {
  const fs::path prefix = model_dir.next_prefix(batches);
  BundleWriter(prefix).finish();
  model_dir.publish(prefix, keep_max);
}

std::set<std::string> visible_names(const TempDir& dir) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(dir.path()))
    names.insert(entry.path().filename());
  names.erase(".lock");
  return names;
}

TEST(LatestCheckpoint, IsNothingWithoutAModel) {
  const TempDir dir;
  EXPECT_EQ(latest_checkpoint(dir / "absent"), std::nullopt);
  dir.write("model.ckpt-3.data-00000-of-00001", "");
  dir.write("model.ckpt-3.index.tmp", "");
  EXPECT_EQ(latest_checkpoint(dir.path()), std::nullopt);
}

TEST(LatestCheckpoint, FollowsTheStateFile) {
  EXPECT_EQ(latest_checkpoint(testing::golden_path("ev-bundle")),
            testing::golden_path("ev-bundle/model.ckpt-100"));
  const TempDir dir;
  dir.write("model.ckpt-9.index", "");
  dir.write("checkpoint",
            "all_model_checkpoint_paths: \"old\"\n"
            "model_checkpoint_path: \"/caf\\303\\251/model.ckpt-2\"\n"
            "last_preserved_timestamp: 1.5\n");
  EXPECT_EQ(latest_checkpoint(dir.path()), fs::path("/café/model.ckpt-2"));
}

TEST(LatestCheckpoint, FallsBackOnTheHighestNumber) {
  const TempDir dir;
  dir.write("model.ckpt-9.index", "");
  dir.write("model.ckpt-10.index", "");
  dir.write("model.ckpt-11.data-00000-of-00001", "");
  EXPECT_EQ(latest_checkpoint(dir.path()), dir.path() / "model.ckpt-10");
}

TEST(LatestCheckpoint, RefusesADamagedStateFile) {
  const TempDir dir;
  for (const char* text : {"", "model_checkpoint_path: \"\"", "model_checkpoint_path: \"model"}) {
    dir.write("checkpoint", text);
    EXPECT_THAT([&] { return latest_checkpoint(dir.path()); },
                ThrowsMessage<Error>(HasSubstr("names no checkpoint")));
  }
}

TEST(ModelDir, CreatesNestedDirectories) {
  const TempDir dir;
  ModelDir model_dir(dir / "a/b/");
  save(model_dir, 4, 1);
  EXPECT_EQ(latest_checkpoint(dir / "a/b"), dir.path() / "a/b/model.ckpt-4");
}

TEST(ModelDir, RefusesAFile) {
  const TempDir dir;
  EXPECT_THAT([&] { return ModelDir(dir.write("file", "")); },
              ThrowsMessage<Error>(HasSubstr("Not a directory")));
}

TEST(ModelDir, AdmitsOneJobAtATime) {
  const TempDir dir;
  {
    const ModelDir first(dir.path());
    const std::string in_progress = dir.write("model.ckpt-1.index.tmp", "");
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT([&] { return ModelDir(dir.path()); },
                  ThrowsMessage<Error>(dir.path().string() + " is locked by another job"));
    }
    EXPECT_TRUE(fs::exists(in_progress));
  }
  EXPECT_NO_THROW(ModelDir{dir.path()});
}

TEST(ModelDir, NumbersOnlyRise) {
  const TempDir dir;
  ModelDir model_dir(dir.path());
  EXPECT_EQ(model_dir.next_prefix(0), dir / "model.ckpt-0");
  save(model_dir, 7, 1);
  EXPECT_EQ(model_dir.next_prefix(7), dir / "model.ckpt-8");
  EXPECT_EQ(model_dir.next_prefix(20), dir / "model.ckpt-20");
  dir.write("model.ckpt-30.data-00000-of-00001", "");
  EXPECT_EQ(model_dir.next_prefix(20), dir / "model.ckpt-31");
}

TEST(ModelDir, KeepsTheNewest) {
  const TempDir dir;
  ModelDir model_dir(dir.path());
  for (const int batches : {8, 9, 10}) save(model_dir, batches, 2);
  EXPECT_THAT(visible_names(dir),
              ElementsAre("checkpoint", "model.ckpt-10.data-00000-of-00001", "model.ckpt-10.index",
                          "model.ckpt-9.data-00000-of-00001", "model.ckpt-9.index"));
  EXPECT_EQ(testing::read_file(dir / "checkpoint"),
            "model_checkpoint_path: \"model.ckpt-10\"\n"
            "all_model_checkpoint_paths: \"model.ckpt-9\"\n"
            "all_model_checkpoint_paths: \"model.ckpt-10\"\n");
}

TEST(ModelDir, KeepsAllWithoutALimit) {
  const TempDir dir;
  ModelDir model_dir(dir.path());
  for (const int batches : {1, 2, 3}) save(model_dir, batches, 0);
  EXPECT_EQ(visible_names(dir).size(), 7);
}

TEST(ModelDir, PublishesOnlyAFinishedBundle) {
  const TempDir dir;
  ModelDir model_dir(dir.path());
  save(model_dir, 1, 1);
  EXPECT_THAT([&] { model_dir.publish(model_dir.next_prefix(2), 1); },
              ThrowsMessage<Error>(HasSubstr("not a finished checkpoint")));
  EXPECT_EQ(latest_checkpoint(dir.path()), dir.path() / "model.ckpt-1");
}

TEST(ModelDir, ClearsWhatCrashesLeft) {
  const TempDir dir;
  BundleWriter(dir / "model.ckpt-2").finish();  // Never published.
  for (const char* name : {"checkpoint.tmp", "model.ckpt-3.data-00000-of-00001",
                           "model.ckpt-3.index.tmp", "model.ckpt-4.data-00000-of-00001.tmp"}) {
    dir.write(name, "");
  }
  ModelDir model_dir(dir.path());
  EXPECT_THAT(visible_names(dir),
              ElementsAre("model.ckpt-2.data-00000-of-00001", "model.ckpt-2.index",
                          "model.ckpt-3.data-00000-of-00001"));
  save(model_dir, 5, 1);
  EXPECT_THAT(visible_names(dir),
              ElementsAre("checkpoint", "model.ckpt-5.data-00000-of-00001", "model.ckpt-5.index"));
}

TEST(ModelDir, CountsOnlyWhatWasPublished) {
  const TempDir dir;
  ModelDir model_dir(dir.path());
  save(model_dir, 1, 2);
  BundleWriter(dir / "model.ckpt-2").finish();
  save(model_dir, 3, 2);
  EXPECT_THAT(full_checkpoints(dir.path()),
              ElementsAre(dir / "model.ckpt-3", dir / "model.ckpt-1"));
}

TEST(ModelDir, LeavesOtherFilesAlone) {
  const TempDir dir;
  const std::set<std::string> others{"notes.tmp",           "model.ckpt-1.index.bak",
                                     "model.ckpt-01.index", "model.ckpt-best.index",
                                     "model.ckpt-1.meta",   "model.ckpt-1.data-old"};
  for (const std::string& name : others) dir.write(name, "");
  ModelDir model_dir(dir.path());
  for (const int batches : {1, 2}) save(model_dir, batches, 1);
  EXPECT_THAT(visible_names(dir), ::testing::IsSupersetOf(others));
  EXPECT_EQ(latest_checkpoint(dir.path()), dir.path() / "model.ckpt-2");
}

}  // namespace
}  // namespace freshet
