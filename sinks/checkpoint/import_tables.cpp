#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/config/describe.h"
#include "engine/config/possible_keys.h"
#include "engine/model/ftrl_learner.h"
#include "engine/model/sdca_weights.h"
#include "optim/update_rule.h"
#include "sinks/checkpoint/import_variables.h"
#include "sinks/checkpoint/stored_variable.h"

namespace freshet {
namespace {

// Marks the slots of imported values until they are found. No stored value can pass for it.
constexpr float kPending = std::numeric_limits<float>::quiet_NaN();

// The features of a table all have the same keys.
const FeatureSettings& feature_of(const Settings& settings, std::size_t table) {
  return *std::ranges::find(settings.features, table, &FeatureSettings::table);
}

// Null if they have no such variable.
const FeatureSettings* feature_of(const Settings& settings, const std::string& variable) {
  for (std::size_t i = 0; i < settings.tables.size(); ++i) {
    const TableSettings& table = settings.tables[i];
    if (table.name == variable ||
        std::ranges::count(table.columns, variable, &ColumnSettings::name) > 0) {
      return &feature_of(settings, i);
    }
  }
  return nullptr;
}

// One column of a table, and where it comes from.
struct Import {
  TableId table;
  std::size_t index;   // Among the table's columns.
  std::size_t offset;  // In the row.
  ColumnLayout column;
  StoredVariable stored;
};

class TableImporter {
 public:
  TableImporter(const BundleReader& source, const Checkpoint* chain, const Settings* saved,
                const Settings& settings, Model& model, ImportReport& report)
      : source_(source),
        chain_(chain),
        saved_(saved),
        settings_(settings),
        tables_(model.tables()),
        report_(report) {
    for (const TableSettings& table : settings.tables) plan(model.layout(table));
  }

  void run() {
    std::size_t keys = 0;
    for (const std::vector<Import>& imports : imports_) {
      if (!imports.empty()) keys += imports.front().stored.rows();
    }
    tables_.reserve(keys);
    for (const std::vector<Import>& imports : imports_) {
      for (const Import& import : imports) {
        read_values(import);
        report_.take(import.column.name, read_slots(import));
      }
      // The columns of a row share one count.
      const auto counted = std::ranges::find_if_not(
          imports, [](const Import& import) { return import.stored.is_fixed(); });
      if (counted != imports.end()) read_waiting(*counted);
    }
    tables_.for_each_row([&](TableId table, std::uint64_t /*key*/, float* row) {
      for (const Import& import : imports_[table]) {
        float* values = row + import.offset;
        const auto pending = [](float value) { return std::isnan(value); };
        if (std::any_of(values, values + import.column.floats(), pending))
          start_slots(import, values);
      }
    });
    const KeyCounts counts = tables_.total_counts();
    tables_.set_keys_added(counts.admitted + counts.waiting);
  }

 private:
  [[nodiscard]] std::optional<StoredVariable> find(const std::string& name,
                                                   const std::string& suffix = "") const {
    return chain_ != nullptr ? StoredVariable::find(*chain_, name, suffix)
                             : StoredVariable::find(source_, name, suffix);
  }

  void plan(const RowLayout& layout) {
    const auto table = static_cast<TableId>(imports_.size());
    std::vector<Import>& imports = imports_.emplace_back();
    std::size_t offset = 0;
    for (std::size_t i = 0; i < layout.columns.size(); offset += layout.columns[i++].floats()) {
      const ColumnLayout& column = layout.columns[i];
      const auto stored = find(column.name);
      if (!stored) {
        report_.leave(column.name, "absent");
      } else if (const std::string reason = misfit(*stored, column, table); !reason.empty()) {
        report_.leave(column.name, reason);
      } else {
        imports.push_back({table, i, offset, column, *stored});
      }
    }
  }

  // Why the rows cannot be taken. Empty if they can.
  [[nodiscard]] std::string misfit(const StoredVariable& stored, const ColumnLayout& column,
                                   TableId table) const {
    if (stored.width() != column.width) {
      return fmt::format("of width {}, not {}", stored.width(), column.width);
    }
    const FeatureSettings& feature = feature_of(settings_, table);
    const std::string keys = describe_keys(feature);
    const std::optional<std::uint64_t> bound = possible_keys(feature);
    if (const FeatureSettings* before =
            saved_ != nullptr ? feature_of(*saved_, column.name) : nullptr) {
      const std::string old_keys = describe_keys(*before);
      return old_keys == keys ? "" : fmt::format("its keys are {}, not {}", old_keys, keys);
    }
    if (stored.is_fixed()) {
      const bool fits =
          bound ? stored.rows() == *bound : feature.id.mode == IdSettings::Mode::kIdentity;
      return fits ? ""
                  : fmt::format("a table of {} rows, which is not for {}", stored.rows(), keys);
    }
    return !bound || stored.has_keys_below(*bound) ? "" : "it has other keys than " + keys;
  }

  // A new key starts at step 0 with the initial values of every column. Null for a key of
  // another rank, which the tables do not take.
  float* admit(TableId table, std::int64_t key, std::int64_t count) {
    const auto id = static_cast<std::uint64_t>(key);
    if (float* row = tables_.find(table, id)) return row;
    add_waiting(table, key, std::max<std::int64_t>(count, settings_.tables[table].filter_freq));
    if (tables_.count(table, id) == 0) return nullptr;
    return tables_.touch({.key = id, .value = 0, .table = table, .occurrences = 0});
  }

  void add_waiting(TableId table, std::int64_t key, std::int64_t count) {
    const std::int64_t version = 0;
    tables_.restore(table, {&key, 1}, {&count, 1}, {&version, 1}, {});
  }

  void read_values(const Import& import) {
    const std::size_t width = import.column.width;
    import.stored.read_rows([&](const StoredVariable::Rows& rows) {
      for (std::size_t i = 0; i < rows.keys.size(); ++i) {
        float* row = admit(import.table, rows.keys[i], rows.counts[i]);
        if (row == nullptr) continue;
        float* values = row + import.offset;
        std::copy_n(&rows.values[i * width], width, values);
        std::fill(values + width, values + import.column.floats(), kPending);
      }
    });
  }

  // Returns whether the source has every slot. SDCA's are of a window that does not come along.
  bool read_slots(const Import& import) {
    if (settings_.model.kind == ModelKind::kSdca) return false;
    std::vector<StoredVariable> slots;
    for (const ColumnLayout::Slot& slot : import.column.slots) {
      const auto stored = find(import.column.name, "/" + slot.name);
      if (!stored || stored->width() != slot.width) return false;
      slots.push_back(*stored);
    }
    std::size_t offset = import.offset + import.column.width;
    for (const StoredVariable& slot : slots) {
      slot.read_rows([&](const StoredVariable::Rows& rows) {
        for (std::size_t i = 0; i < rows.keys.size(); ++i) {
          float* row = tables_.find(import.table, static_cast<std::uint64_t>(rows.keys[i]));
          if (row == nullptr || !std::isnan(row[offset])) continue;
          std::copy_n(&rows.values[i * slot.width()], slot.width(), row + offset);
        }
      });
      offset += slot.width();
    }
    return true;
  }

  void read_waiting(const Import& import) {
    import.stored.read_waiting([&](const EvKeys& waiting) {
      for (std::size_t i = 0; i < waiting.keys.size(); ++i) {
        if (tables_.find(import.table, static_cast<std::uint64_t>(waiting.keys[i])) != nullptr)
          continue;
        add_waiting(import.table, waiting.keys[i], waiting.counts[i]);
      }
    });
  }

  // Gives values the state with which training goes on from them.
  void start_slots(const Import& import, float* values) const {
    const ModelSettings& model = settings_.model;
    const float weight = values[0];
    switch (model.kind) {
      case ModelKind::kNetwork: {
        const ColumnSettings& column = settings_.tables[import.table].columns[import.index];
        initialize_slots(model.network.optimizers[column.optimizer].rule, values,
                         {0, column.width, column.width});
        break;
      }
      case ModelKind::kFtrl:
        values[kAccumulator] = model.ftrl.initial_accumulator;
        values[kLinear] = bounded_float(ftrl_initial_linear(model.ftrl, weight));
        break;
      case ModelKind::kSdca:
        SdcaWeights::initialize_row(values);
        values[kUnshrunk] = bounded_float(sdca_unshrunk(model.sdca, weight));
        break;
      case ModelKind::kSelfTuningFtrl:
        fail_tensor(import.column.name + "/Scale");
    }
  }

  const BundleReader& source_;
  const Checkpoint* chain_;
  const Settings* saved_;
  const Settings& settings_;
  TableSet& tables_;
  ImportReport& report_;
  std::vector<std::vector<Import>> imports_;  // By table.
};

}  // namespace

void import_tables(const BundleReader& source, const Checkpoint* chain, const Settings* saved,
                   const Settings& settings, Model& model, ImportReport& report) {
  TableImporter(source, chain, saved, settings, model, report).run();
}

}  // namespace freshet
