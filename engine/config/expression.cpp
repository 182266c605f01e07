#include "engine/config/expression.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet {

class Expression::Parser {
 public:
  Parser(Expression& expression, std::string_view text, std::span<const std::string> names)
      : expression_(expression), text_(text), names_(names) {}

  void parse() {
    binary(0, 0);
    if (more()) fail("expected an operator");
  }

 private:
  struct Operator {
    std::string_view symbol;
    Operation operation;
    int level;
  };
  static constexpr int kComparisonLevel = 2;
  static constexpr int kOperandLevel = 5;
  static constexpr std::array<Operator, 11> kOperators{{
      {"|", Operation::kOr, 0},
      {"&", Operation::kAnd, 1},
      {">=", Operation::kGreaterOrEqual, kComparisonLevel},
      {"<=", Operation::kLessOrEqual, kComparisonLevel},
      {">", Operation::kGreater, kComparisonLevel},
      {"<", Operation::kLess, kComparisonLevel},
      {"==", Operation::kEqual, kComparisonLevel},
      {"+", Operation::kAdd, 3},
      {"-", Operation::kSubtract, 3},
      {"*", Operation::kMultiply, 4},
      {"/", Operation::kDivide, 4},
  }};

  [[noreturn]] void fail(std::string_view problem) const {
    throw ConfigError(fmt::format("{} at character {}", problem, at_ + 1));
  }

  bool more() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return at_ < text_.size();
  }

  bool take(std::string_view symbol) {
    if (!more() || !text_.substr(at_).starts_with(symbol)) return false;
    at_ += symbol.size();
    return true;
  }

  void binary(int level, std::size_t depth) {
    if (level == kOperandLevel) return operand(depth);
    binary(level + 1, depth);
    for (bool first = true;; first = false) {
      const auto* found = std::ranges::find_if(kOperators, [&](const Operator& candidate) {
        return candidate.level == level && take(candidate.symbol);
      });
      if (found == kOperators.end()) return;
      if (level == kComparisonLevel && !first) fail("join comparisons with & or |");
      if (level != kComparisonLevel && depth > 0) expression_.regroups_ = true;
      binary(level + 1, depth);
      expression_.program_.push_back({found->operation});
    }
  }

  void operand(std::size_t depth) {
    if (depth > kMaxDepth) fail(fmt::format("nested over {} deep", kMaxDepth));
    if (take("-")) {
      operand(depth + 1);
      expression_.program_.push_back({Operation::kNegate});
    } else if (take("(")) {
      binary(0, depth + 1);
      if (!take(")")) fail("expected )");
    } else {
      name_or_number();
    }
  }

  void name_or_number() {
    const std::string_view rest = text_.substr(at_);
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\r\n()|&<>=!+-*/"));
    if (word.empty()) fail("expected a name or a number");
    if (const auto found = std::ranges::find(names_, word); found != names_.end()) {
      const auto input = static_cast<std::size_t>(found - names_.begin());
      expression_.program_.push_back({.operation = Operation::kInput, .input = input});
      at_ += word.size();
      return;
    }
    double number = 0;
    const auto result = fast_float::from_chars(rest.data(), rest.data() + rest.size(), number);
    const auto length = static_cast<std::size_t>(result.ptr - rest.data());
    if (length < word.size()) fail(fmt::format("{} is not in input_names", quote(word)));
    expression_.program_.push_back({.operation = Operation::kNumber, .number = number});
    at_ += length;
  }

  Expression& expression_;
  std::string_view text_;
  std::span<const std::string> names_;
  std::size_t at_ = 0;
};

Expression::Expression(std::string_view text, std::span<const std::string> names) {
  Parser(*this, text, names).parse();
  stack_.resize(program_.size());
}

double Expression::evaluate(std::span<const double> values) {
  std::size_t size = 0;
  for (const Step& step : program_) {
    if (step.operation == Operation::kNumber) {
      stack_[size++] = step.number;
    } else if (step.operation == Operation::kInput) {
      stack_[size++] = values[step.input];
    } else if (step.operation == Operation::kNegate) {
      stack_[size - 1] = -stack_[size - 1];
    } else {
      --size;
      stack_[size - 1] = apply(step.operation, stack_[size - 1], stack_[size]);
    }
  }
  return stack_[0];
}

double Expression::apply(Operation operation, double left, double right) {
  const auto truth = [](bool value) { return value ? 1.0 : 0.0; };
  switch (operation) {
    case Operation::kMultiply:
      return left * right;
    case Operation::kDivide:
      return left / right;
    case Operation::kAdd:
      return left + right;
    case Operation::kSubtract:
      return left - right;
    case Operation::kGreaterOrEqual:
      return truth(left >= right);
    case Operation::kLessOrEqual:
      return truth(left <= right);
    case Operation::kGreater:
      return truth(left > right);
    case Operation::kLess:
      return truth(left < right);
    case Operation::kEqual:
      return truth(left == right);
    case Operation::kAnd:
      return truth(left != 0 && right != 0);
    default:
      return truth(left != 0 || right != 0);
  }
}

}  // namespace freshet
