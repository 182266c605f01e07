#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/config/load_settings.h"
#include "engine/model/conversion.h"
#include "freshet/log.h"
#include "sinks/checkpoint/chain.h"

namespace freshet {

class ModelDir;

// A full checkpoint and its deltas, open for reading as one. All their checksums have been
// verified. Every failure is an Error that names it.
//
// One that is opened for a rank of a team serves only to restore that rank. The ranks but the first
// rely on that one to have verified it, and check only what they read.
class Checkpoint {
 public:
  // The newest state in the directory that is undamaged. It changes no file. Nothing if the
  // directory has no checkpoint; throws if it has only damaged ones.
  static std::optional<Checkpoint> open_latest(const std::filesystem::path& dir, Shard reader = {});
  // The same, where having none is a failure.
  static Checkpoint require_latest(const std::filesystem::path& dir);
  // The state that this very save left, be it full or a delta.
  static Checkpoint open(const std::filesystem::path& prefix, Shard reader = {});

  Checkpoint(Checkpoint&&) = default;
  Checkpoint& operator=(Checkpoint&&) = default;
  ~Checkpoint() = default;

  // What to do about the damage that open_latest() passed over. Set it aside only once this
  // checkpoint has proved to be of use.
  void report_damage(const Logger& log) const;
  void set_damage_aside(ModelDir& dir, const Logger& log) const;
  void require_no_damage() const;

  [[nodiscard]] std::size_t deltas() const { return layers_.size() - 1; }
  // These are of the newest save, but a table's parts are counted over all.
  [[nodiscard]] const std::filesystem::path& prefix() const { return prefix_; }
  [[nodiscard]] const BundleReader& bundle() const { return layers_.back().bundle; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  // The config that it was trained with. Throws for the save of an EmbeddingTable, which has none.
  [[nodiscard]] Config config() const;

  // `table` is one of the manifest's, with all its columns or some.
  [[nodiscard]] KeyCounts count_keys(const StoredTable& table) const;
  [[nodiscard]] EvPart read_part(const StoredTable& table, std::size_t part) const;

  // Fills a new model, which has at least this checkpoint's tables. A model of another kind needs a
  // conversion, whose ConfigError passes through.
  void restore(const Settings& settings, Model& model,
               const std::optional<Conversion>& conversion = {}) const;
  // Likewise for a model that will only predict, and so has no use for the waiting keys.
  void restore_admitted(const Settings& settings, Model& model) const;

 private:
  struct Damage {
    std::vector<std::filesystem::path> paths;
    std::vector<std::string> causes;

    void add(const std::filesystem::path& path, const std::exception& error);
  };

  // Stops before the first damaged save of the chain. Nothing if that is its base.
  static std::optional<Checkpoint> open_chain(std::span<const std::filesystem::path> prefixes,
                                              Shard reader, Damage& damage);
  explicit Checkpoint(Shard reader) : reader_(reader) {}
  void add_layer(const std::filesystem::path& prefix);
  void merge_layers();
  void fill(const Settings& settings, Model& model, const std::optional<Conversion>& conversion,
            bool with_waiting) const;
  void restore_filters(const StoredTable& table, TableId id, TableSet& tables) const;
  [[nodiscard]] const LayeredTable& layered(const StoredTable& table) const;

  Shard reader_;
  std::filesystem::path base_;
  std::filesystem::path prefix_;
  std::vector<SavedLayer> layers_;
  Manifest manifest_;
  std::vector<LayeredTable> tables_;
  std::map<std::string, std::size_t> table_of_column_;
  Damage damage_;
};

}  // namespace freshet
