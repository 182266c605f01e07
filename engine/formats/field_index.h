#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <limits>
#include <string_view>

#include "engine/formats/format.h"
#include "engine/formats/same_text.h"
#include "engine/support/hashing.h"

namespace freshet {

// Finds the fields in use by their names, for formats whose records carry names.
class FieldIndex {
 public:
  static constexpr FieldId kUnused = std::numeric_limits<FieldId>::max();
  static constexpr FieldId kParent = kUnused - 1;  // The start of a dotted name.

  FieldIndex(const DataSettings& data, Purpose purpose) {
    for (const FieldId field : fields_in_use(data, purpose)) {
      const std::string_view name = data.fields[field].name;
      fields_[name] = field;
      for (auto dot = name.find('.'); dot != std::string_view::npos;
           dot = name.find('.', dot + 1)) {
        fields_.emplace(name.substr(0, dot), kParent);
      }
    }
  }

  [[nodiscard, gnu::always_inline]] FieldId find(std::string_view name) const {
    const auto found = fields_.find(name);
    return found == fields_.end() ? kUnused : found->second;
  }

 private:
  boost::unordered_flat_map<std::string_view, FieldId, TextHash, SameText> fields_;
};

}  // namespace freshet
