#pragma once

// Checkpoints of one table alone. They have the form of a job's, without a config.

#include <cstddef>
#include <cstdint>
#include <filesystem>

#include "engine/table/row_layout.h"
#include "engine/table/table_set.h"

namespace freshet {

// `updates` counts the optimizer's steps.
void save_table(TableSet& table, const ColumnLayout& layout, std::uint64_t updates,
                const std::filesystem::path& dir, std::size_t keep);

// Fills a new table, and returns its `updates`.
std::uint64_t restore_table(TableSet& table, const ColumnLayout& layout,
                            const std::filesystem::path& dir);

}  // namespace freshet
