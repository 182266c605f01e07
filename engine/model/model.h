#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "engine/config/settings.h"
#include "engine/features/example_batch.h"
#include "engine/table/row_layout.h"
#include "engine/table/table_set.h"
#include "engine/team/team.h"
#include "freshet/metrics.h"
#include "optim/loss.h"

namespace freshet {

// What a model keeps outside its tables, as flat tensors by name.
using TensorValues = std::variant<std::vector<float>, std::vector<double>,
                                  std::vector<std::int64_t>, std::vector<std::uint32_t>>;
using Tensors = std::map<std::string, TensorValues>;
using TensorShapes = std::map<std::string, std::vector<std::int64_t>>;

// One thread's way to score examples without learning. The model must outlive it.
class Scorer {
 public:
  Scorer() = default;
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  virtual ~Scorer() = default;

  virtual void score(const ExampleBatch& batch, std::span<Score> scores) = 0;
};

// One thread trains a model. Others may call scorer(), and use what it gives.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  [[nodiscard]] virtual TableSet& tables() = 0;
  [[nodiscard]] virtual RowLayout layout(const TableSettings& table) const = 0;

  // How many examples make one update. 0: the model learns from each in turn, and where the batches
  // that it is given begin and end changes nothing.
  [[nodiscard]] virtual std::size_t batch_size() const { return 0; }
  // Those that it has learned, short ones included, if it counts them.
  [[nodiscard]] virtual std::optional<std::uint64_t> batches() const { return std::nullopt; }

  // Scores each example and then learns it, at its step. A model with a batch size is given one
  // batch, and only the step of its last example. The ranks of a team call it together, each
  // with its part of the batch, which may be empty, and with the steps of the whole.
  virtual void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
                     std::span<Score> scores) = 0;

  // Does a slice of the work that the end of a finite input calls for. Returns false if there was
  // none left. The ranks of a team call it together.
  virtual bool settle() { return false; }
  // Sets the figures that only this kind of model has.
  virtual void report(Metrics& /*metrics*/) const {}

  [[nodiscard]] virtual std::unique_ptr<Scorer> scorer() const = 0;

  [[nodiscard]] virtual Tensors save() const = 0;
  // Of the tensors that are not vectors.
  [[nodiscard]] virtual TensorShapes shapes() const { return {}; }
  // Called after the tables are restored. Throws Error if a tensor is missing or misshapen.
  virtual void restore(const Tensors& tensors) = 0;

  // What scorers read, which is all that a follower needs: these places in a row, which are the
  // values of its columns unless overridden, and these of the tensors of save().
  [[nodiscard]] virtual std::vector<std::size_t> served_places(const TableSettings& table) const;
  [[nodiscard]] virtual std::vector<std::string> served_tensors() const = 0;
  // Takes those tensors while scorers read. The model is not to be trained or saved afterwards.
  virtual void serve(const Tensors& tensors) = 0;
};

// With a team, which must outlive it, the model has only this rank's rows, and its scorer is of no
// use.
std::unique_ptr<Model> make_model(const Settings& settings, Team* team = nullptr);
// The same, but that of the linear models only SDCA's can then learn in the team.
std::unique_ptr<Model> make_own_model(const Settings& settings, Team* team);

// With a row size for each table.
TableSet make_tables(const Settings& settings, Shard shard, std::vector<std::size_t> row_floats,
                     TableSet::RowInitializer initializer, SquaredNorm squared_norm);

// Fills in scores that have only their margins. Learning does not wait for the rest, so a learner
// may leave that until the end of its batch.
void complete_logistic_scores(std::span<const Example> examples, std::span<Score> scores);

[[noreturn]] void fail_tensor(const std::string& name);

// Throws Error unless the tensor is there with this type, and with this size if one is given.
template <class T>
const std::vector<T>& tensor_of(const Tensors& tensors, const std::string& name,
                                std::size_t size = std::dynamic_extent) {
  const auto found = tensors.find(name);
  const auto* values =
      found == tensors.end() ? nullptr : std::get_if<std::vector<T>>(&found->second);
  if (values == nullptr || (size != std::dynamic_extent && values->size() != size)) {
    fail_tensor(name);
  }
  return *values;
}

}  // namespace freshet
