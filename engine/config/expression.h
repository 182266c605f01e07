#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace freshet {

// Arithmetic on named numbers. From tightest to loosest: unary -; * /; + -; > >= < <= ==; &; |.
// True is 1 and false is 0.
class Expression {
 public:
  static constexpr std::size_t kMaxDepth = 64;  // Of parentheses and unary minuses.

  // Throws ConfigError with the place of the fault.
  Expression(std::string_view text, std::span<const std::string> names);

  // `values` go with the constructor's names. For one thread at a time.
  double evaluate(std::span<const double> values);

  // Whether it groups arithmetic or logic with parentheses, which EasyRec's parser can drop.
  [[nodiscard]] bool easyrec_may_differ() const { return regroups_; }

 private:
  enum class Operation {
    kNumber,
    kInput,
    kNegate,
    kMultiply,
    kDivide,
    kAdd,
    kSubtract,
    kGreaterOrEqual,
    kLessOrEqual,
    kGreater,
    kLess,
    kEqual,
    kAnd,
    kOr,
  };
  struct Step {
    Operation operation;
    double number = 0;
    std::size_t input = 0;
  };
  class Parser;

  static double apply(Operation operation, double left, double right);

  std::vector<Step> program_;  // In postfix order.
  std::vector<double> stack_;
  bool regroups_ = false;
};

}  // namespace freshet
