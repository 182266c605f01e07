#include "sinks/bundle/bundle_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "sinks/bundle/file.h"

namespace freshet {
namespace {

constexpr std::string_view kStem = "model.ckpt-";
constexpr std::string_view kDelta = ".delta-";

// 0 if there is none.
std::int64_t number_after(std::string_view label, std::string_view text) {
  std::int64_t number = 0;
  if (const std::size_t at = text.find(label); at != std::string_view::npos) {
    std::from_chars(text.data() + at + label.size(), text.data() + text.size(), number);
  }
  return number;
}

bool is_data_suffix(std::string_view suffix) {
  return std::ranges::equal(
      suffix, std::string_view(".data-#####-of-#####"), [](char actual, char wanted) {
        return wanted == '#' ? actual >= '0' && actual <= '9' : actual == wanted;
      });
}

}  // namespace

std::optional<BundleName> BundleName::parse(std::string_view text) {
  const BundleName name{number_after(kStem, text), number_after(kDelta, text)};
  const bool in_range =
      name.number >= 0 && name.number < std::numeric_limits<std::int64_t>::max() && name.delta >= 0;
  return in_range && name.text() == text ? std::optional(name) : std::nullopt;
}

std::string BundleName::text() const {
  const std::string base = fmt::format("{}{}", kStem, number);
  return delta == 0 ? base : fmt::format("{}{}{}", base, kDelta, delta);
}

std::optional<BundleFile> BundleFile::parse(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  const auto bundle = BundleName::parse(name.substr(0, dot));
  if (!bundle) return std::nullopt;
  const std::string_view suffix = name.substr(dot);
  const bool is_index = suffix == ".index";
  if (!is_index && !is_data_suffix(suffix)) return std::nullopt;
  return BundleFile{std::string(name), *bundle, is_index, number_after("-of-", suffix)};
}

std::vector<BundleFile> list_bundle_files(const std::filesystem::path& dir,
                                          std::string_view suffix) {
  std::vector<BundleFile> files;
  try {
    for (const auto& entry : std::filesystem::directory_iterator(dir)) {
      std::string name = entry.path().filename();
      if (!name.ends_with(suffix)) continue;
      name.resize(name.size() - suffix.size());
      if (auto file = BundleFile::parse(name)) files.push_back(*std::move(file));
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw_file_error("list", dir, error.code());
  }
  return files;
}

}  // namespace freshet
