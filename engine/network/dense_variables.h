#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/network/matrix.h"
#include "engine/network/pass.h"
#include "optim/update_rule.h"

namespace freshet {

struct DenseVariable {
  enum class Kind {
    kKernel,   // Starts at random, and is under the L2 penalty.
    kPlain,    // Starts at `start`.
    kAverage,  // Likewise, and no optimizer trains it.
  };

  std::string name;
  std::vector<std::int64_t> shape;
  Kind kind = Kind::kPlain;
  float start = 0;

  std::size_t offset = 0;
  std::size_t size = 0;
};

// Where a network's variables outside the tables lie in one array.
class DenseLayout {
 public:
  // Returns the variable's offset.
  std::size_t add(DenseVariable variable);

  [[nodiscard]] const std::vector<DenseVariable>& variables() const { return variables_; }
  [[nodiscard]] std::size_t floats() const { return floats_; }

 private:
  std::vector<DenseVariable> variables_;
  std::size_t floats_ = 0;
};

// Their values and optimizer state. Other threads read a copy, which the trainer publishes.
class DenseVariables {
 public:
  // Hold it locked while using what published() returned.
  class Reader : public Reclaimer::Reader {
   public:
    explicit Reader(const DenseVariables& dense)
        : Reclaimer::Reader(dense.reclaimer_), dense_(dense) {}

    [[nodiscard]] const float* published() const { return dense_.published_; }

   private:
    const DenseVariables& dense_;
  };

  DenseVariables(DenseLayout layout, const NetworkSettings& settings);

  [[nodiscard]] const std::vector<DenseVariable>& variables() const { return layout_.variables(); }
  [[nodiscard]] float* values() { return state_.data(); }
  [[nodiscard]] float* gradients() { return gradients_.data(); }

  // Adds up the gradients of all ranks, and averages what their batches did to the moving averages.
  // `share` is this rank's of the examples. With 0, it has made no pass.
  void sum_across(Team& team, float share);
  // Adds the gradient of the L2 penalty.
  void add_penalty(const Pass& pass);
  [[nodiscard]] double squared_gradient_norm() const;
  // Readers see nothing of it until publish().
  void step(const UpdateRule& rule, float scale, const Pass& pass);
  void publish();

  void save(Tensors& tensors) const;
  [[nodiscard]] TensorShapes shapes() const;
  void restore(const Tensors& tensors);
  // Takes and publishes the values, without their slots.
  void serve(const Tensors& tensors);

 private:
  // A part of a variable that is trained, of a size that suits one task.
  struct Piece {
    RowPart part;
    bool penalised;
  };

  // Calls visit(name, offset, variable) for each variable and each of its slots.
  template <class Visit>
  void for_each_tensor(Visit visit) const;

  DenseLayout layout_;
  float l2_;
  std::vector<std::string> slots_;
  std::vector<Piece> pieces_;
  AlignedFloats state_;  // All values, then all of each slot.
  AlignedFloats gradients_;

  mutable Reclaimer reclaimer_;
  std::atomic<const float*> published_ = nullptr;
  AlignedFloats current_;
  AlignedFloats spare_;
  RetiredQueue<AlignedFloats> retired_;
};

// Stands for the model's seed and one variable.
std::uint64_t variable_seed(const NetworkSettings& settings, const std::string& name);

}  // namespace freshet
