#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace freshet {

// "model.ckpt-7" for a full checkpoint, and "model.ckpt-7.delta-2" for the second delta on it.
struct BundleName {
  std::int64_t number = 0;
  std::int64_t delta = 0;

  // Accepts only what text() gives: anything else in a directory is the user's.
  static std::optional<BundleName> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  auto operator<=>(const BundleName&) const = default;
};

// The index of a bundle, or a shard of its data.
struct BundleFile {
  std::string name;
  BundleName bundle;
  bool is_index = false;
  std::int64_t shards = 0;  // Of data: how many such files its bundle has.

  static std::optional<BundleFile> parse(std::string_view name);
};

// With a suffix: the files that have it after a bundle file's name, which is given without it.
std::vector<BundleFile> list_bundle_files(const std::filesystem::path& dir,
                                          std::string_view suffix = "");

}  // namespace freshet
