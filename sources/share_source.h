#pragma once

#include <cstddef>
#include <memory>

#include "engine/table/shard.h"
#include "freshet/source.h"

namespace freshet {

// Cuts a source into blocks of so many records, and keeps the shard's run of each. It passes on all
// positions, and reports kEndOfBlock after each block and at the end.
std::unique_ptr<Source> make_share_source(std::shared_ptr<Source> whole, std::size_t block_records,
                                          Shard shard);

}  // namespace freshet
