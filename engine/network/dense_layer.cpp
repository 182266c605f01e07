#include "engine/network/arrays.h"
#include "engine/network/layers.h"
#include "engine/network/product.h"

namespace freshet {
namespace {

// Each task packs the other factor anew, so smaller ones waste time.
constexpr std::size_t kTaskRows = 256;

class Dense final : public Layer {
 public:
  Dense(Signal& in, std::size_t units, const std::string& name, DenseLayout& layout)
      : Layer(units),
        in_(in),
        inputs_(static_cast<std::ptrdiff_t>(in.width())),
        units_(static_cast<std::ptrdiff_t>(units)),
        kernel_(layout.add({name + "/kernel", {inputs_, units_}, DenseVariable::Kind::kKernel})),
        bias_(layout.add({name + "/bias", {units_}})) {}

  void forward(const Pass& pass) override {
    pass.for_shares(pass.examples, kTaskRows, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i)
        std::copy_n(pass.variables + bias_, units_, out.value[i]);
      multiply({{in_.value[begin], inputs_},
                {pass.variables + kernel_, units_},
                out.value[begin],
                static_cast<std::ptrdiff_t>(end - begin),
                inputs_,
                units_,
                true});
    });
  }

  // Each task owns what it writes, so no sum depends on the threads.
  void backward(const Pass& pass) override {
    const std::size_t example_tasks = (pass.examples + kTaskRows - 1) / kTaskRows;
    const std::size_t kernel_tasks = (in_.width() + kTaskRows * 3 / 4 - 1) / (kTaskRows * 3 / 4);
    pass.for_each(example_tasks + kernel_tasks + 1, [&](std::size_t task) {
      if (task < kernel_tasks) {
        to_kernel(pass, in_.width() * task / kernel_tasks, in_.width() * (task + 1) / kernel_tasks);
      } else if (const std::size_t begin = (task - kernel_tasks) * kTaskRows;
                 begin < pass.examples) {
        to_inputs(pass, begin, std::min(begin + kTaskRows, pass.examples));
      } else {
        to_bias(pass);
      }
    });
  }

 private:
  void to_kernel(const Pass& pass, std::size_t begin, std::size_t end) {
    multiply({{in_.value[0] + begin, inputs_, true},
              {out.gradient[0], units_},
              pass.gradients + kernel_ + begin * out.width(),
              static_cast<std::ptrdiff_t>(end - begin),
              static_cast<std::ptrdiff_t>(pass.examples),
              units_});
  }

  void to_inputs(const Pass& pass, std::size_t begin, std::size_t end) {
    multiply({{out.gradient[begin], units_},
              {pass.variables + kernel_, units_, true},
              in_.gradient[begin],
              static_cast<std::ptrdiff_t>(end - begin),
              units_,
              inputs_});
  }

  void to_bias(const Pass& pass) {
    auto sum = as_array(pass.gradients + bias_, out.width()).setZero();
    for (std::size_t i = 0; i < pass.examples; ++i) sum += row_of(out.gradient, i);
  }

  Signal& in_;
  std::ptrdiff_t inputs_;
  std::ptrdiff_t units_;
  std::size_t kernel_;
  std::size_t bias_;
};

}  // namespace

std::unique_ptr<Layer> make_dense(Signal& in, std::size_t units, const std::string& name,
                                  DenseLayout& layout) {
  return std::make_unique<Dense>(in, units, name, layout);
}

}  // namespace freshet
