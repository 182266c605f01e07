#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/config/settings.h"
#include "engine/formats/cell_lists.h"
#include "freshet/predictor.h"

namespace freshet {

// Turns a host's named fields into cells. It keeps its memory, and the settings must outlive it.
class FieldReader {
 public:
  explicit FieldReader(const DataSettings& data);

  // The field of that name. Requests tend to be alike, so its place in the request speeds that up.
  std::optional<FieldId> find(std::string_view name, std::size_t place);

  // Sets the cells of the context and then of these fields, and empties the others. They last until
  // the next call. Throws BadRecord.
  void read(Fields fields, Row& row);
  // Makes the fields that were read last the context.
  void keep_as_context() { std::swap(context_, request_); }
  void drop_context() { context_->cells.clear(); }

 private:
  struct Cells {
    std::vector<std::pair<FieldId, Cell>> cells;
    CellLists lists;
    std::deque<std::array<char, 32>> numbers;  // As text.
    std::size_t numbers_used = 0;

    Cell make(const Value& value);
  };

  const DataSettings& data_;
  boost::unordered_flat_map<std::string_view, FieldId, TextHash> ids_;
  std::vector<FieldId> last_ids_;  // By place.
  std::unique_ptr<Cells> context_ = std::make_unique<Cells>();
  std::unique_ptr<Cells> request_ = std::make_unique<Cells>();
};

}  // namespace freshet
