#include "job/request_scorer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "freshet/error.h"

namespace freshet {
namespace {

constexpr float kNoPrediction = std::numeric_limits<float>::quiet_NaN();
// These bound the working memory, however many requests a call has.
constexpr std::size_t kBatchExamples = 1024;
constexpr std::size_t kMaxSplits = 16;

bool is_network(const Settings& settings) { return settings.model.kind == ModelKind::kNetwork; }

// Whether a margin is that of no keys plus a part for each table. Under the Poisson loss, the FTRL
// that tunes itself caps the sum.
bool margins_add_up(const Settings& settings) {
  return settings.model.is_linear() && (settings.model.kind != ModelKind::kSelfTuningFtrl ||
                                        settings.model.loss != LossType::kPoisson);
}

// The features that read a varying field, or else all the others. Those of one table stay together,
// since a key that repeats among them counts as one.
DecodeOptions features_that_vary(bool vary, const Settings& settings,
                                 const std::vector<bool>& varying_fields) {
  std::vector<bool> varying_tables(kNoTable + 1);
  for (const FeatureSettings& feature : settings.features) {
    for (const FieldId field : feature.inputs) {
      if (varying_fields[field]) varying_tables[feature.table] = true;
    }
  }
  DecodeOptions options{.purpose = Purpose::kPredict};
  for (const FeatureSettings& feature : settings.features) {
    options.skipped_features.push_back(varying_tables[feature.table] != vary);
  }
  return options;
}

void add_example(std::initializer_list<std::span<const FeatureKey>> parts, ExampleBatch& batch) {
  for (const std::span<const FeatureKey> keys : parts) batch.features.keys.append(keys);
  batch.examples.emplace_back().keys_end = static_cast<std::uint32_t>(batch.features.keys.size());
}

std::string term_name(const Settings& settings, const FeatureKey& key) {
  if (names_its_features(settings.data.format)) {
    return std::to_string(static_cast<std::int64_t>(key.key));
  }
  if (is_network(settings)) return settings.features[feature_of(key)].name;
  std::string name;
  for (const FeatureSettings& feature : settings.features) {
    if (feature.table == key.table) name += (name.empty() ? "" : ", ") + feature.name;
  }
  return name;
}

}  // namespace

void RequestScorer::Answers::reject_from(std::size_t first, std::string_view cause) const {
  for (std::size_t i = first; i < predictions.size(); ++i) {
    predictions[i] = kNoPrediction;
    rejected.push_back({static_cast<std::uint32_t>(i), std::string(cause)});
  }
}

RequestScorer::Split::Split(const Settings& settings, const std::vector<bool>& varying_fields)
    : context(settings, features_that_vary(false, settings, varying_fields)),
      candidate(settings, features_that_vary(true, settings, varying_fields)) {}

RequestScorer::RequestScorer(std::shared_ptr<const LiveModel> live)
    : live_(std::move(live)),
      settings_(live_->settings()),
      header_version_(live_->header_version()),
      scorer_(live_->model().scorer()),
      decoder_(settings_, {.purpose = Purpose::kPredict, .header = live_->header()}),
      fields_(settings_.data) {}

void RequestScorer::predict(std::span<const std::string_view> records, const Answers& answers) {
  for (std::size_t first = 0; first < records.size(); first += records_.size()) {
    records_.reset(std::min(kBatchExamples, records.size() - first));
    while (!records_.full()) records_.add(records[first + records_.size()]);
    for (std::size_t next = 0; next < records_.size(); next = examples_.end_record) {
      try {
        decoder_.decode(records_, next, examples_);
      } catch (const Error& faulty_header) {
        return answers.reject_from(first + next, faulty_header.what());
      }
      answer(score(examples_), first, answers);
    }
  }
}

void RequestScorer::predict(std::span<const Fields> requests, const Answers& answers) {
  fields_.drop_context();
  in_batches(decoder_, requests, kBatchExamples, [&] { answer(score(examples_), 0, answers); });
}

void RequestScorer::rank(Fields context, std::span<const Fields> candidates,
                         const Answers& answers) {
  Split& split = split_for(candidates);
  context_.reset(0);
  fields_.drop_context();
  split.context.add(fields_, context, context_);
  if (context_.examples.empty()) return answers.reject_from(0, context_.rejected.front().cause);
  fields_.keep_as_context();

  if (margins_add_up(settings_)) {
    add_example({}, context_);
    const std::span<const Score> with_and_without = score(context_);
    const double shift = double{with_and_without[0].margin} - with_and_without[1].margin;
    return in_batches(split.candidate, candidates, kBatchExamples, [&] {
      score(examples_);
      for (Score& one : scores_) one = freshet::score(settings_.model.loss, one.margin + shift, 0);
      answer(scores_, 0, answers);
    });
  }
  // A network looks up each distinct key of a batch once.
  const std::span<const FeatureKey> shared = context_.keys_of(0);
  const std::size_t most = std::min(kBatchExamples, kEnoughKeys / (shared.size() + 1));
  in_batches(split.candidate, candidates, most, [&] {
    joined_.reset(0);
    for (std::size_t i = 0; i < examples_.examples.size(); ++i) {
      add_example({shared, examples_.keys_of(i)}, joined_);
    }
    answer(score(joined_), 0, answers);
  });
}

// A term is the margin of its keys alone, less that of no keys.
void RequestScorer::explain(Explanation& explanation) {
  if (!settings_.model.is_linear())
    throw ConfigError("only a Linear model's score can be explained");
  if (std::isnan(explanation.prediction)) return;
  const std::span<FeatureKey> keys = examples_.features.keys.from(0);
  const bool by_key = names_its_features(settings_.data.format);
  std::ranges::stable_sort(keys, {}, &FeatureKey::table);
  joined_.reset(0);
  add_example({}, joined_);
  for (auto begin = keys.begin(); begin != keys.end();) {
    const auto end = std::find_if(begin + 1, keys.end(), [&](const FeatureKey& key) {
      return by_key || key.table != begin->table;
    });
    explanation.terms.push_back({term_name(settings_, *begin)});
    add_example({{std::exchange(begin, end), end}}, joined_);
  }
  const std::span<const Score> scores = score(joined_);
  explanation.bias = scores.front().margin;
  for (std::size_t i = 0; i < explanation.terms.size(); ++i) {
    explanation.terms[i].margin = scores[i + 1].margin - explanation.bias;
  }
  std::ranges::stable_sort(explanation.terms, std::greater(),
                           [](const Explanation::Term& term) { return std::abs(term.margin); });
}

RequestScorer::Split& RequestScorer::split_for(std::span<const Fields> candidates) {
  varying_fields_.assign(settings_.data.fields.size(), false);
  for (const Fields candidate : candidates) {
    for (std::size_t place = 0; place < candidate.size(); ++place) {
      if (const auto id = fields_.find(candidate[place].name, place)) varying_fields_[*id] = true;
    }
  }
  if (splits_.size() > kMaxSplits) splits_.clear();
  return splits_.try_emplace(varying_fields_, settings_, varying_fields_).first->second;
}

// Calls score() whenever examples_ holds the next of the requests, which are `most` at most.
template <class Score>
void RequestScorer::in_batches(ExampleDecoder& decoder, std::span<const Fields> requests,
                               std::size_t most, Score score) {
  for (std::size_t first = 0; first < requests.size(); first = examples_.end_record) {
    examples_.reset(first);
    const std::size_t end = std::min(first + most, requests.size());
    while (examples_.end_record < end && examples_.features.keys.size() < kEnoughKeys) {
      decoder.add(fields_, requests[examples_.end_record], examples_);
    }
    score();
  }
}

std::span<const Score> RequestScorer::score(const ExampleBatch& batch) {
  scores_.resize(batch.examples.size());
  scorer_->score(batch, scores_);
  return scores_;
}

// Of examples_, whose records count from the request `first`.
void RequestScorer::answer(std::span<const Score> scores, std::size_t first,
                           const Answers& answers) {
  for (std::size_t i = 0; i < scores.size(); ++i) {
    answers.predictions[first + examples_.examples[i].record] = scores[i].prediction;
  }
  for (RejectedRecord& rejected : examples_.rejected) {
    rejected.record += first;
    answers.predictions[rejected.record] = kNoPrediction;
    answers.rejected.push_back(std::move(rejected));
  }
}

}  // namespace freshet
