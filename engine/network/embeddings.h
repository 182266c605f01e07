#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/network/attention.h"
#include "engine/network/batch_keys.h"

namespace freshet {

// The bottom of a network: from the keys of a batch, through rows that others supply, to the
// vectors of each group.
class Embeddings {
 public:
  // The settings must outlive it.
  Embeddings(const Settings& settings, DenseLayout& layout);

  // These ask for what a group gives. The last two need vectors of one width.
  Signal& side_by_side(Group group);
  Signal& sum(Group group);
  Signal& sum_of_squares(Group group);

  // One for each table, then one for each scattered variable.
  [[nodiscard]] std::span<Lookup> lookups() { return lookups_; }

  // Sets the keys of the lookups, and gives their columns a row for each.
  void index(const ExampleBatch& batch, const Pass& pass);
  void forward(const Pass& pass);
  // Sets the gradients of the columns that are not frozen. Returns their squared norm where
  // gradients are clipped: that of each feature apart, as TensorFlow takes it.
  double backward(const Pass& pass);

 private:
  struct Outputs {
    std::size_t total_width = 0;
    std::size_t width = 0;
    std::optional<Signal> side_by_side;
    std::optional<Signal> sum;
    std::optional<Signal> squares;

    template <class Visit>
    void for_each(Visit visit);
  };

  struct Embedding {
    const EmbeddingSettings& settings;
    std::size_t offset;  // In its group, side by side.
    Signal* rows = nullptr;
    bool frozen = false;
    const std::vector<Term>* terms = nullptr;  // As its lookup's member has them.
    std::vector<Term> own_terms{};             // Under a combiner or attention.
    std::unique_ptr<Attention> attention{};
    std::unique_ptr<Signal> numbers{};
  };

  // What belongs to one lookup, and so to one task.
  struct Members {
    std::map<std::size_t, std::vector<Term>> terms;  // By feature.
    std::vector<Embedding*> embeddings;
    KeyIndex index;
    double squared_norm = 0;
  };

  Outputs& outputs(Group group) { return outputs_.at(static_cast<std::size_t>(group)); }
  PoolTargets targets_of(const Embedding& embedding);
  void index_lookup(std::size_t number, const Pass& pass);
  void weigh_terms(Embedding& embedding, const Pass& pass) const;
  void fill_numbers(Embedding& embedding, const Pass& pass) const;
  [[nodiscard]] static std::span<const Term> row_terms(const Embedding& embedding);
  void forward_share(std::size_t begin, std::size_t end);
  void backward_to(Embedding& embedding, const Pass& pass, Matrix& gradients);
  void backward_lookup(std::size_t number, const Pass& pass);

  const NetworkSettings& settings_;
  BatchKeys keys_;
  std::vector<Lookup> lookups_;
  std::vector<Members> members_;
  std::vector<Embedding> embeddings_;
  std::vector<Embedding*> attending_;
  std::array<Outputs, kGroups> outputs_;
  std::vector<Term> one_each_;  // Gives each example the row of its own number.
};

}  // namespace freshet
