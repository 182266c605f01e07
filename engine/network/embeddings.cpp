#include "engine/network/embeddings.h"

#include "engine/features/plan.h"
#include "engine/network/arrays.h"
#include "engine/network/coefficients.h"

namespace freshet {
namespace {

using Source = EmbeddingSettings::Source;

Signal* if_wanted(std::optional<Signal>& signal) { return signal ? &*signal : nullptr; }

std::span<const Term> terms_of_examples(std::span<const Term> terms, std::size_t begin,
                                        std::size_t end) {
  return {std::ranges::lower_bound(terms, begin, {}, &Term::example),
          std::ranges::lower_bound(terms, end, {}, &Term::example)};
}

}  // namespace

template <class Visit>
void Embeddings::Outputs::for_each(Visit visit) {
  for (std::optional<Signal>* signal : {&side_by_side, &sum, &squares}) {
    if (*signal) visit(**signal);
  }
}

Embeddings::Embeddings(const Settings& settings, DenseLayout& layout)
    : settings_(settings.model.network), keys_(settings) {
  for (const TableSettings& table : settings.tables) {
    Lookup& lookup = lookups_.emplace_back();
    for (const ColumnSettings& column : table.columns) lookup.columns.emplace_back(column.width);
  }
  for (const ScatteredSettings& scattered : settings_.scattered) {
    lookups_.emplace_back().columns.emplace_back(scattered.column.width);
  }
  members_.resize(lookups_.size());
  embeddings_.reserve(settings_.embeddings.size());
  for (const EmbeddingSettings& own : settings_.embeddings) {
    Outputs& group = outputs(own.group);
    Embedding& embedding = embeddings_.emplace_back(Embedding{own, group.total_width});
    group.total_width += group.width = own.width;
    if (own.source == Source::kNumbers) {
      embedding.numbers = std::make_unique<Signal>(own.width);
      continue;
    }
    const bool scattered = own.source == Source::kScattered;
    const std::size_t lookup = scattered ? settings.tables.size() + own.index : own.table;
    embedding.rows = &lookups_[lookup].columns[scattered ? 0 : own.index];
    embedding.frozen =
        settings_.is_frozen(scattered ? settings_.scattered[own.index].column.name
                                      : settings.tables[own.table].columns[own.index].name);
    embedding.terms = &members_[lookup].terms[own.feature];
    members_[lookup].embeddings.push_back(&embedding);
    if (own.attention.empty()) continue;
    embedding.attention = std::make_unique<Attention>(own.width, own.attention, layout);
    attending_.push_back(&embedding);
  }
}

Signal& Embeddings::side_by_side(Group group) {
  return outputs(group).side_by_side.emplace(outputs(group).total_width);
}
Signal& Embeddings::sum(Group group) { return outputs(group).sum.emplace(outputs(group).width); }
Signal& Embeddings::sum_of_squares(Group group) {
  return outputs(group).squares.emplace(outputs(group).width);
}

void Embeddings::index(const ExampleBatch& batch, const Pass& pass) {
  keys_.assign(batch);
  pass.for_each(lookups_.size(), [&](std::size_t number) { index_lookup(number, pass); });
  for (Embedding& embedding : embeddings_) {
    if (embedding.numbers) fill_numbers(embedding, pass);
  }
  for (auto i = static_cast<std::uint32_t>(one_each_.size()); i < pass.examples; ++i)
    one_each_.push_back({i, i, 1});
}

void Embeddings::index_lookup(std::size_t number, const Pass& pass) {
  Lookup& lookup = lookups_[number];
  Members& members = members_[number];
  std::size_t occurrences = 0;
  for (const auto& [feature, terms] : members.terms) occurrences += keys_.of(feature).size();
  members.index.begin(occurrences, lookup);
  for (auto& [feature, terms] : members.terms) members.index.add(keys_.of(feature), lookup, terms);
  members.index.end(lookup);
  for (Signal& column : lookup.columns) column.set_height(lookup.keys.size(), pass.training());
  for (Embedding* embedding : members.embeddings) weigh_terms(*embedding, pass);
}

void Embeddings::weigh_terms(Embedding& embedding, const Pass& pass) const {
  const Combiner combiner = embedding.settings.combiner;
  if (combiner == Combiner::kSum && !embedding.attention) return;
  std::vector<Term>& terms = embedding.own_terms = *embedding.terms;
  if (embedding.attention)
    embedding.attention->find_steps(terms, keys_.steps(embedding.settings.feature), pass);
  for (auto begin = terms.begin(); begin != terms.end();) {
    const auto end =
        std::find_if(begin, terms.end(), [&](Term term) { return term.example != begin->example; });
    apply_combiner(bag_combiner(combiner), std::span(std::exchange(begin, end), end),
                   &Term::weight);
  }
}

void Embeddings::fill_numbers(Embedding& embedding, const Pass& pass) const {
  Matrix& numbers = embedding.numbers->value;
  numbers.set_height(pass.examples);
  for (const auto [position, value, example] : keys_.of(embedding.settings.feature)) {
    numbers[example][position] = value;
  }
}

std::span<const Term> Embeddings::row_terms(const Embedding& embedding) {
  const bool plain = embedding.settings.combiner == Combiner::kSum && !embedding.attention;
  return plain ? *embedding.terms : embedding.own_terms;
}

PoolTargets Embeddings::targets_of(const Embedding& embedding) {
  Outputs& group = outputs(embedding.settings.group);
  return {if_wanted(group.side_by_side), embedding.offset, if_wanted(group.sum),
          if_wanted(group.squares)};
}

void Embeddings::forward(const Pass& pass) {
  pass.for_each(attending_.size(), [&](std::size_t i) {
    const Embedding& embedding = *attending_[i];
    pool(embedding.own_terms, embedding.rows->value, {&embedding.attention->steps});
    embedding.attention->forward(pass);
  });
  for (Outputs& group : outputs_) {
    group.for_each([&](Signal& signal) { signal.set_height(pass.examples, pass.training()); });
  }
  pass.for_examples([&](std::size_t begin, std::size_t end) { forward_share(begin, end); });
}

void Embeddings::forward_share(std::size_t begin, std::size_t end) {
  for (Outputs& group : outputs_) {
    group.for_each([&](Signal& signal) { std::ranges::fill(signal.value.rows(begin, end), 0.0F); });
  }
  for (const Embedding& embedding : embeddings_) {
    if (const Signal* ready =
            embedding.attention ? &embedding.attention->out : embedding.numbers.get()) {
      pool(std::span(one_each_).subspan(begin, end - begin), ready->value, targets_of(embedding));
    } else {
      pool(terms_of_examples(row_terms(embedding), begin, end), embedding.rows->value,
           targets_of(embedding));
    }
  }
}

double Embeddings::backward(const Pass& pass, const LookupCallback& on_gradients) {
  pass.for_each(lookups_.size(), [&](std::size_t number) {
    backward_lookup(number, pass);
    if (on_gradients) on_gradients(number);
  });
  double squared_norm = 0;
  for (const Members& members : members_) squared_norm += members.squared_norm;
  return squared_norm;
}

void Embeddings::backward_lookup(std::size_t number, const Pass& pass) {
  Members& members = members_[number];
  members.squared_norm = 0;
  for (Signal& column : lookups_[number].columns) std::ranges::fill(column.gradient.all(), 0.0F);
  for (Embedding* embedding : members.embeddings) {
    Matrix& gradients = embedding->rows->gradient;
    if (settings_.max_gradient_norm == 0) {
      backward_to(*embedding, pass, gradients);
      continue;
    }
    Matrix own(gradients.width());
    own.set_height(gradients.height());
    backward_to(*embedding, pass, own);
    members.squared_norm += as_array(own.all()).cast<double>().square().sum();
    as_array(gradients.all()) += as_array(own.all());
  }
}

void Embeddings::backward_to(Embedding& embedding, const Pass& pass, Matrix& gradients) {
  PoolTargets targets = targets_of(embedding);
  if (Attention* attention = embedding.attention.get()) {
    std::ranges::fill(attention->out.gradient.all(), 0.0F);
    pool_backward(std::span(one_each_).first(pass.examples), attention->out.value, targets,
                  settings_.embedding_l2, attention->out.gradient);
    attention->backward(pass);
    targets = {&attention->steps};
  }
  if (embedding.frozen) return;
  pool_backward(row_terms(embedding), embedding.rows->value, targets, settings_.embedding_l2,
                gradients);
}

}  // namespace freshet
