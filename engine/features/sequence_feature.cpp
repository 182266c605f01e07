#include "engine/features/encoders.h"
#include "engine/features/splitter.h"

namespace freshet {
namespace {

// Gives the keys of all steps in order, for the model to pool.
class SequenceFeature final : public Feature {
 public:
  SequenceFeature(const FeatureSettings& settings, const DataSettings& data)
      : settings_(settings),
        column_(data, settings.inputs.front()),
        step_splitter_(settings.separator.empty() ? " \t\r\n\f\v" : settings.separator),
        token_splitter_(settings.part_separator.value_or("")) {}

  void emit(const Row& row, FeatureOutput& out) override {
    const std::size_t begin = out.keys.size();
    std::size_t steps = 0;
    for_each_step(column_.cell(row), [&](const Cell& step) {
      if (steps++ >= settings_.max_elements) return;
      const std::size_t first = out.keys.size();
      emit_step(step, row, out);
      mark_step(out.keys.from(first), steps);
    });

    if (settings_.type == FeatureType::kRawSequence && settings_.number.boundaries.empty()) {
      if (out.keys.size() - begin > settings_.sequence_length) {
        reject("{}: has more than sequence_length ({}) numbers", settings_.name,
               settings_.sequence_length);
      }
      while (out.keys.size() - begin < settings_.sequence_length) {
        out.keys.add(settings_.table, 0, 0);
        mark_step(out.keys.from(out.keys.size() - 1), ++steps);
      }
    }
  }

 private:
  // Unlike other separators, this one is a whole string, and empty steps count.
  template <class Visit>
  void for_each_step(const Cell& cell, Visit visit) const {
    if (cell.is_list()) {
      for (const Cell& step : cell.items()) visit(step);
      return;
    }
    const std::string& separator = settings_.separator;
    std::string_view text = cell.text();
    if (separator.size() <= 1) {
      return step_splitter_.for_each_piece(text, [&](std::string_view step) {
        if (!separator.empty() || !step.empty()) visit(Cell(step));
      });
    }
    for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
      visit(Cell(text.substr(0, end)));
      text.remove_prefix(end + separator.size());
    }
    visit(Cell(text));
  }

  void emit_step(const Cell& step, const Row& row, FeatureOutput& out) const {
    if (!settings_.part_separator) return emit_token(column_.single(step), 0, row, out);
    std::size_t position = 0;
    token_splitter_.for_each_token(
        column_, step, [&](std::string_view token) { emit_token(token, position++, row, out); });
  }

  // `number` counts from 1.
  void mark_step(std::span<FeatureKey> keys, std::size_t number) const {
    if (!settings_.marks_steps) return;
    if (number > kMaxKeysPerExample)
      reject("{}: has over {} steps", settings_.name, kMaxKeysPerExample);
    for (FeatureKey& key : keys) key.occurrences = static_cast<std::uint16_t>(number);
  }

  void emit_token(std::string_view token, std::size_t position, const Row& row,
                  FeatureOutput& out) const {
    if (settings_.type == FeatureType::kIdSequence) {
      out.keys.add(settings_.table, token_key(settings_.id, token, column_, row, out));
    } else {
      emit_number(settings_, position < settings_.dimension ? position : 0,
                  column_.real<float>(token, row), out);
    }
  }

  const FeatureSettings& settings_;
  Column column_;
  Splitter step_splitter_;
  Splitter token_splitter_;
};

}  // namespace

std::unique_ptr<Feature> make_sequence_feature(const FeatureSettings& settings,
                                               const DataSettings& data) {
  return std::make_unique<SequenceFeature>(settings, data);
}

}  // namespace freshet
