// Features that read numbers: RawFeature and ExprFeature.

#include <algorithm>
#include <cmath>
#include <vector>

#include "engine/config/expression.h"
#include "engine/features/encoders.h"
#include "engine/features/splitter.h"

namespace freshet {
namespace {

class RawScalar final : public Feature {
 public:
  RawScalar(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings), column_(data, settings.inputs.front()) {}

  void emit(const Row& row, FeatureOutput& out) override {
    emit_number(settings_, 0, column_.real<float>(row), out);
  }

 private:
  const FeatureSettings& settings_;
  Column column_;
};

class RawVector final : public Feature {
 public:
  RawVector(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings),
        column_(data, settings.inputs.front()),
        splitter_(settings.separator),
        part_splitter_(settings.part_separator.value_or("")),
        values_(settings.dimension),
        part_(settings.dimension) {}

  void emit(const Row& row, FeatureOutput& out) override {
    std::ranges::fill(values_, 0.0F);
    if (settings_.part_combiner) {
      pool_parts(*settings_.part_combiner, row);
    } else {
      read(column_.cell(row), row, values_);
    }
    for (std::size_t i = 0; i < values_.size(); ++i) emit_number(settings_, i, values_[i], out);
  }

 private:
  // Returns how many numbers the cell had. Only the last places may be empty.
  std::size_t read(const Cell& cell, const Row& row, std::vector<float>& values) const {
    std::size_t count = 0;
    bool gap = false;
    const auto take = [&](std::string_view token) {
      if (token.empty()) {
        gap = true;
        return;
      }
      if (gap) reject("{}: position {} of the vector is empty", settings_.name, count + 1);
      if (count == values.size()) {
        reject("{}: has more than raw_input_dim ({}) numbers", settings_.name, values.size());
      }
      values[count++] = column_.real<float>(token, row);
    };
    if (cell.is_list()) {
      for (const Cell& item : cell.items()) take(column_.single(item));
    } else {
      splitter_.for_each_piece(cell.text(), take);
    }
    return count;
  }

  void pool_parts(Combiner combiner, const Row& row) {
    std::size_t parts = 0;
    const auto pool = [&](const Cell& part) {
      if (part.empty()) return;
      if (read(part, row, part_) != part_.size()) {
        reject("{}: a part has fewer than raw_input_dim ({}) numbers", settings_.name,
               part_.size());
      }
      for (std::size_t i = 0; i < part_.size(); ++i) {
        values_[i] = parts == 0 ? part_[i] : combine(combiner, values_[i], part_[i]);
      }
      ++parts;
    };
    if (const Cell& cell = column_.cell(row); cell.is_list()) {
      std::ranges::for_each(cell.items(), pool);
    } else {
      part_splitter_.for_each_piece(cell.text(), [&](std::string_view part) { pool(Cell(part)); });
    }
    if (combiner == Combiner::kMean && parts > 0) {
      for (float& value : values_) value /= static_cast<float>(parts);
    }
  }

  static float combine(Combiner combiner, float so_far, float next) {
    if (std::isnan(next)) return next;
    if (combiner == Combiner::kMax) return std::max(so_far, next);
    return combiner == Combiner::kMin ? std::min(so_far, next) : so_far + next;
  }

  const FeatureSettings& settings_;
  Column column_;
  Splitter splitter_;
  Splitter part_splitter_;
  std::vector<float> values_;
  std::vector<float> part_;
};

class ExprFeature final : public Feature {
 public:
  ExprFeature(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings),
        expression_(settings.expression, input_names(settings, data)),
        values_(settings.inputs.size()) {
    for (const FieldId input : settings.inputs) columns_.emplace_back(data, input);
  }

  void emit(const Row& row, FeatureOutput& out) override {
    for (std::size_t i = 0; i < columns_.size(); ++i) values_[i] = columns_[i].real<double>(row);
    emit_weighted(settings_, 0, static_cast<float>(expression_.evaluate(values_)), out);
  }

 private:
  static std::vector<std::string> input_names(const FeatureSettings& settings,
                                              const DataSettings& data) {
    std::vector<std::string> names(settings.inputs.size());
    std::ranges::transform(settings.inputs, names.begin(),
                           [&](FieldId input) { return data.fields[input].name; });
    return names;
  }

  const FeatureSettings& settings_;
  Expression expression_;
  std::vector<Column> columns_;
  std::vector<double> values_;
};

}  // namespace

std::unique_ptr<Feature> make_raw_feature(const FeatureSettings& settings,
                                          const DataSettings& data) {
  if (settings.dimension == 1 && !settings.part_combiner) {
    return std::make_unique<RawScalar>(settings, data);
  }
  return std::make_unique<RawVector>(settings, data);
}

std::unique_ptr<Feature> make_expr_feature(const FeatureSettings& settings,
                                           const DataSettings& data) {
  return std::make_unique<ExprFeature>(settings, data);
}

}  // namespace freshet
