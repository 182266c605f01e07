#include "engine/formats/format.h"

#include "engine/formats/csv_format.h"

namespace freshet {

std::unique_ptr<Format> make_format(const DataSettings& data, Purpose purpose) {
  return make_csv_format(data, purpose);
}

std::vector<FieldId> fields_in_use(const DataSettings& data, Purpose purpose) {
  std::vector<FieldId> fields;
  for (FieldId field = 0; field < data.fields.size(); ++field) {
    const bool teaches = field == data.label || field == data.weight || field == data.time;
    if (data.fields[field].feeds_feature || (teaches && purpose == Purpose::kLearn)) {
      fields.push_back(field);
    }
  }
  return fields;
}

}  // namespace freshet
