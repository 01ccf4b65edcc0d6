#include "compiler/codegen/gpu/c_values.h"

#include <cstdint>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/codegen/gpu/c_arithmetic.h"
#include "compiler/loop/statement.h"
#include "compiler/tensor/linear_form.h"

namespace hone::codegen {

using enum ExprKind;

Expr LaneOf(const Expr& vector, int lane) {
  if (vector.lanes() == 1) return vector;
  if (vector.Is(kBroadcast)) return vector[0];
  if (vector.Is(kLanes)) return vector[lane];
  if (vector.Is(kRamp)) return LinearForm::Of(vector[0] + vector[1] * lane).ToExpr();
  std::vector<Expr> operands;
  for (const Expr& operand : vector.operands()) operands.push_back(LaneOf(operand, lane));
  return Expr::Make(vector.kind(), vector.type(), 1, vector.int_value(), std::move(operands));
}

void ValuePrinter::Line(std::string_view text) {
  absl::StrAppend(&text_, std::string(2 * scopes_.size(), ' '), text, "\n");
}

void ValuePrinter::Open(std::string_view header) {
  Line(absl::StrCat(header, " {"));
  scopes_.emplace_back();
  ForgetWritableMemory();
}

void ValuePrinter::Open(const loop::If& branch) {
  if (!branch.repeats) return Open(absl::StrCat("if (", Inline(branch.condition), ")"));
  Open("for (;;)");
  Line(absl::StrCat("if (!(", Inline(branch.condition), ")) break;"));
}

void ValuePrinter::Close() {
  scopes_.pop_back();
  ForgetWritableMemory();
  Line("}");
}

std::string ValuePrinter::Introduce(const Expr& variable, const Expr& count) {
  bounds_.Assume(variable, count);
  return Name(variable);
}

std::string ValuePrinter::NewName() { return absl::StrCat("t", names_++); }

bool ValuePrinter::FitsInt(const Expr& expr) const {
  if (expr.type() != kIndexType) return false;
  const auto [low, high] = bounds_.BoundsOf(expr);
  return low > INT32_MIN && high <= INT32_MAX;
}

const ValuePrinter::Value* ValuePrinter::Find(const Expr& expr) const {
  if (const auto found = volatile_.find(expr); found != volatile_.end()) return &found->second;
  for (const auto& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(expr); found != scope.end()) return &found->second;
  }
  return nullptr;
}

void ValuePrinter::Alias(const Expr& expr, std::string text) {
  const bool is_volatile =
      Contains(expr, [&](const Expr& e) { return e.Is(kLoad) && IsWritable(e.id()); });
  (is_volatile ? volatile_ : scopes_.back())[expr] = {std::move(text), is_volatile};
}

ValuePrinter::Value ValuePrinter::Evaluate(const Expr& expr) {
  if (expr.Is(kVariable)) return {absl::StrCat("v", expr.id()), false, FitsInt(expr)};
  if (expr.Is(kSymbol)) return {absl::StrCat("n", expr.id())};
  if (expr.operands().empty()) return {Literal(expr), false, FitsInt(expr)};
  if (const Value* known = Find(expr)) return *known;
  Value value = Compute(expr);
  if (expr.Is(kLoad) && kernel_.buffers[expr.id()].scope == loop::BufferScope::kRegisters)
    return value;
  std::string name = NewName();
  Line(absl::StrCat("const ", value.is_narrow ? "int" : ValueType(expr.type()), " ", name, " = ",
                    value.text, ";"));
  value.text = std::move(name);
  (value.is_volatile ? volatile_ : scopes_.back())[expr] = value;
  return value;
}

std::string ValuePrinter::Inline(const Expr& expr) {
  return expr.operands().empty() || IsKnown(expr) ? Name(expr) : Compute(expr).text;
}

std::string ValuePrinter::Element(int buffer, const Expr& offset) {
  // Added to the pointer, a constant folds into the instruction.
  if (offset.Is(kAdd) && offset[1].Is(kInt)) {
    return absl::StrCat("(b", buffer, " + ", Name(offset[0]), ")[", Name(offset[1]), "]");
  }
  return absl::StrCat("b", buffer, "[", Name(offset), "]");
}

ValuePrinter::Value ValuePrinter::ComputeLoad(const Expr& load) {
  Value value{FromStorage(load.type(), Element(load.id(), load[0]))};
  value.is_volatile =
      Contains(load, [&](const Expr& e) { return e.Is(kLoad) && IsWritable(e.id()); });
  if (load.operands().size() == 2)
    value.text = absl::StrCat(Name(load[1]), " ? ", value.text, " : 0");
  return value;
}

ValuePrinter::Value ValuePrinter::Compute(const Expr& expr) {
  if (expr.Is(kLoad)) return ComputeLoad(expr);
  Value value{.is_narrow = FitsInt(expr)};
  bool are_narrow = value.is_narrow;
  std::vector<std::string> operands;
  for (const Expr& operand : expr.operands()) {
    Value evaluated = Evaluate(operand);
    value.is_volatile |= evaluated.is_volatile;
    are_narrow &= evaluated.is_narrow;
    operands.push_back(std::move(evaluated.text));
  }
  if (are_narrow) value.text = NarrowOperation(expr, operands);
  if (value.text.empty()) value.text = Operation(expr, operands);
  return value;
}

// Empty if it needs the general form, which is for 64 bits and guards against overflow.
std::string ValuePrinter::NarrowOperation(const Expr& expr,
                                          const std::vector<std::string>& operands) const {
  const std::string& a = operands.front();
  const std::string& b = operands.back();
  if (expr.Is(kAdd) || expr.Is(kSub) || expr.Is(kMul))
    return absl::StrCat(a, " ", Spelling(expr.kind()), " ", b);
  if (expr.Is(kMin) || expr.Is(kMax))
    return absl::StrCat(Spelling(expr.kind()), "(", a, ", ", b, ")");
  if ((!expr.Is(kFloorDiv) && !expr.Is(kFloorMod)) || expr[1].AsInt() <= 0) return "";
  if (bounds_.BoundsOf(expr[0]).low >= 0) {
    return absl::Substitute("(int)((u32)$0 $2 $1u)", a, b, expr.Is(kFloorDiv) ? "/" : "%");
  }
  return expr.Is(kFloorDiv) ? absl::Substitute("$0 / $1 - ($0 % $1 < 0)", a, b)
                            : absl::Substitute("$0 % $1 + ($0 % $1 < 0 ? $1 : 0)", a, b);
}

}  // namespace hone::codegen
