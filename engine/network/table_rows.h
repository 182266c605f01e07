#pragma once

#include <span>
#include <vector>

#include "engine/model/model.h"
#include "engine/network/lookup.h"
#include "engine/network/pass.h"
#include "engine/table/batch_touch.h"
#include "engine/table/table_reader.h"
#include "optim/update_rule.h"

namespace freshet {

// A network's tables. Lookups are by table.
class TableRows {
 public:
  // One thread's way to fill in values. A key without a row reads as zeros.
  class Reader {
   public:
    explicit Reader(const TableRows& rows) : rows_(rows), reader_(rows.tables_) {}

    void read(std::span<Lookup> lookups);

   private:
    const TableRows& rows_;
    TableReader reader_;
    std::vector<FeatureKey> keys_;
    std::vector<std::uint32_t> numbers_;  // Of each key, in its lookup.
  };

  // The settings must outlive it.
  TableRows(const Settings& settings, Shard shard);

  [[nodiscard]] TableSet& tables() { return tables_; }
  [[nodiscard]] RowLayout layout(const TableSettings& table) const;

  // Counts and admits the keys, and fills in the values. The tables may not change until update().
  void fetch(std::span<Lookup> lookups, const Pass& pass);
  // With a rule for each optimizer. It uses the gradients up. Tables may be updated side by side.
  void update(std::size_t table, Lookup& lookup, std::span<const UpdateRule> rules, float scale);

 private:
  struct Column {
    const ColumnSettings& settings;
    RowPart part;
    std::uint64_t seed;
    bool frozen;
  };

  [[nodiscard]] std::vector<std::size_t> row_floats(const Settings& settings) const;
  void initialize(TableId table, std::uint64_t key, float* row) const;
  [[nodiscard]] double squared_norm(TableId table, const float* row) const;
  void gather(std::size_t table, Lookup& lookup) const;
  [[nodiscard]] std::span<float* const> drop_waiting(std::size_t table, Lookup& lookup);

  const NetworkSettings& settings_;
  std::vector<std::vector<Column>> columns_;  // By table.
  TableSet tables_;

  BatchTouch touch_{tables_};
  std::span<float*> rows_;
  std::vector<std::size_t> firsts_;  // Where each table's begin.
  std::vector<float> zeros_;         // The row of a waiting key.
};

}  // namespace freshet
