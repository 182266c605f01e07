#include "engine/formats/format.h"

#include <algorithm>
#include <array>

#include "engine/formats/formats.h"

namespace freshet {

std::unique_ptr<Format> make_format(const DataSettings& data, Purpose purpose) {
  // In the order of RecordFormat.
  constexpr std::array kMakers{make_csv_format, make_json_format, make_tf_example_format,
                               make_libsvm_format, make_vw_format};
  return kMakers.at(static_cast<std::size_t>(data.format))(data, purpose);
}

std::vector<FieldId> fields_in_use(const DataSettings& data, Purpose purpose) {
  std::vector<FieldId> fields;
  for (FieldId field = 0; field < data.fields.size(); ++field) {
    const bool teaches = field == data.label || field == data.weight || field == data.time ||
                         field == data.example_id;
    const bool groups =
        purpose == Purpose::kEvaluate && std::ranges::count(data.metric_groups, field) > 0;
    if (data.fields[field].feeds_feature || (teaches && needs_labels(purpose)) || groups) {
      fields.push_back(field);
    }
  }
  return fields;
}

}  // namespace freshet
