#include "engine/network/table_rows.h"

#include "engine/network/dense_variables.h"
#include "engine/support/prefetch.h"
#include "optim/initializer.h"

namespace freshet {

TableRows::TableRows(const Settings& settings, Shard shard)
    : settings_(settings.model.network),
      tables_(make_tables(settings, shard, row_floats(settings),
                          std::bind_front(&TableRows::initialize, this),
                          std::bind_front(&TableRows::squared_norm, this))) {
  for (const TableSettings& table : settings.tables) {
    const RowLayout row = layout(table);
    std::vector<Column>& columns = columns_.emplace_back();
    std::size_t offset = 0;
    for (const ColumnSettings& column : table.columns) {
      const std::size_t floats = row.columns[columns.size()].floats();
      columns.push_back({column,
                         {offset, column.width, column.width},
                         variable_seed(settings_, column.name),
                         settings_.is_frozen(column.name)});
      offset += floats;
    }
    zeros_.resize(std::max(zeros_.size(), offset));
  }
}

RowLayout TableRows::layout(const TableSettings& table) const {
  RowLayout layout;
  for (const ColumnSettings& column : table.columns) {
    layout.columns.push_back({column.name, column.width, {}});
    for (std::string& slot : slot_names(settings_.optimizers[column.optimizer].rule)) {
      layout.columns.back().slots.push_back({std::move(slot), column.width});
    }
  }
  return layout;
}

std::vector<std::size_t> TableRows::row_floats(const Settings& settings) const {
  std::vector<std::size_t> floats(settings.tables.size());
  std::ranges::transform(settings.tables, floats.begin(),
                         [&](const TableSettings& table) { return layout(table).floats(); });
  return floats;
}

void TableRows::initialize(TableId table, std::uint64_t key, float* row) const {
  for (const auto& [column, part, seed, frozen] : columns_[table]) {
    initial_values(column.initializer, seed, key, {row + part.offset, part.width});
    initialize_slots(settings_.optimizers[column.optimizer].rule, row, part);
  }
}

double TableRows::squared_norm(TableId table, const float* row) const {
  double sum = 0;
  for (const Column& column : columns_[table]) {
    sum += sum_of_squares(row + column.part.offset, column.part.width);
  }
  return sum;
}

void TableRows::fetch(std::span<Lookup> lookups, const Pass& pass) {
  firsts_.clear();
  std::size_t first = 0;
  for (std::uint32_t table = 0; table < columns_.size(); ++table) {
    const Lookup& lookup = lookups[table];
    firsts_.push_back(std::exchange(first, first + lookup.keys.size()));
    for (std::size_t i = 0; i < lookup.keys.size(); ++i)
      touch_.add({lookup.keys[i], lookup.counts[i], table});
  }
  rows_ = touch_.finish(zeros_.data());
  pass.for_each(columns_.size(), [&](std::size_t table) { gather(table, lookups[table]); });
}

void TableRows::gather(std::size_t table, Lookup& lookup) const {
  constexpr std::size_t kLead = 12;
  const std::span<float* const> rows(rows_.data() + firsts_[table], lookup.keys.size());
  const std::size_t floats = tables_.row_floats()[table];
  for (std::size_t i = 0; i < rows.size() + kLead; ++i) {
    if (i < rows.size()) prefetch_floats(rows[i], floats);
    if (i < kLead) continue;
    Signal* to = lookup.columns.data();
    for (const Column& column : columns_[table]) {
      copy_floats(rows[i - kLead] + column.part.offset, column.part.width, to++->value[i - kLead]);
    }
  }
}

void TableRows::update(std::size_t table, Lookup& lookup, std::span<const UpdateRule> rules,
                       float scale) {
  const std::span<float* const> rows = drop_waiting(table, lookup);
  const Signal* from = lookup.columns.data();
  for (const Column& column : columns_[table]) {
    const float* gradients = from++->gradient[0];
    if (!column.frozen) rules[column.settings.optimizer].apply(rows, column.part, gradients, scale);
  }
}

// Closes up the rows and the gradients of the keys that are admitted.
std::span<float* const> TableRows::drop_waiting(std::size_t table, Lookup& lookup) {
  float** rows = rows_.data() + firsts_[table];
  std::size_t kept = 0;
  for (std::size_t i = 0; i < lookup.keys.size(); ++i) {
    if (rows[i] == zeros_.data()) continue;
    prefetch_floats(rows[i], tables_.row_floats()[table]);
    if (kept != i) {
      rows[kept] = rows[i];
      for (Signal& column : lookup.columns)
        copy_floats(column.gradient[i], column.width(), column.gradient[kept]);
    }
    ++kept;
  }
  return {rows, kept};
}

void TableRows::Reader::read(std::span<Lookup> lookups) {
  keys_.clear();
  numbers_.clear();
  for (std::size_t table = 0; table < rows_.columns_.size(); ++table) {
    for (Signal& column : lookups[table].columns) std::ranges::fill(column.value.all(), 0.0F);
    for (std::uint32_t i = 0; i < lookups[table].keys.size(); ++i) {
      keys_.push_back({lookups[table].keys[i], 1, static_cast<TableId>(table), 1});
      numbers_.push_back(i);
    }
  }
  reader_.look_up(keys_, [&](std::size_t i, const float* row) {
    Signal* to = lookups[keys_[i].table].columns.data();
    for (const Column& column : rows_.columns_[keys_[i].table]) {
      copy_shared(row + column.part.offset, column.part.width, to++->value[numbers_[i]]);
    }
  });
}

}  // namespace freshet
