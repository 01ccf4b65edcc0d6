#include "compiler/tensor/expr.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/tensor/integer_math.h"

namespace hone {
namespace {

using enum ExprKind;

constexpr int64_t kSymbolNumbers = int64_t{1} << 32U;

uint64_t Mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 29U);
}

uint64_t HashOf(ExprKind kind, DType type, int lanes, int64_t payload) {
  return Mix(Mix(static_cast<uint64_t>(kind) << 8U | static_cast<uint64_t>(type), lanes), payload);
}

bool IsComparison(ExprKind kind) { return kind >= kLess && kind <= kNotEqual; }
bool IsBinary(ExprKind kind) {
  return (kind >= kAdd && kind <= kXor) || kind == kShiftLeft || kind == kShiftRight ||
         kind == kPow;
}

// Folds an operation on integers or booleans that has a neutral or absorbing operand.
std::optional<Expr> DropNeutral(ExprKind kind, const Expr& a, const Expr& b) {
  const std::optional<int64_t> left = a.AsInt();
  const std::optional<int64_t> right = b.AsInt();
  if (a.type() == DType::kBool) {
    if (kind != kAnd && kind != kOr) return std::nullopt;
    const int64_t neutral = kind == kAnd ? 1 : 0;
    if (left) return left == neutral ? b : a;
    if (right) return right == neutral ? a : b;
    return std::nullopt;
  }
  if ((kind == kAdd || kind == kSub) && right == 0) return a;
  if (kind == kAdd && left == 0) return b;
  if ((kind == kMul || kind == kFloorDiv) && right == 1) return a;
  if (kind == kMul && left == 1) return b;
  if ((kind == kMul && (left == 0 || right == 0)) || (kind == kFloorMod && right == 1)) {
    return IntConstant(a.type(), 0);
  }
  return std::nullopt;
}

Expr Coerce(const Expr& value, DType type) {
  if (value.type() == type || !value.Is(kInt) || value.type() != kIndexType) return value;
  return IsFloat(type) ? Constant(type, static_cast<double>(value.int_value()))
                       : IntConstant(type, value.int_value());
}

}  // namespace

std::optional<int64_t> FoldIntegers(ExprKind kind, int64_t a, int64_t b) {
  const auto wide_a = static_cast<uint64_t>(a);
  const auto wide_b = static_cast<uint64_t>(b);
  switch (kind) {
    case kAdd:
      return wide_a + wide_b;
    case kSub:
      return wide_a - wide_b;
    case kMul:
      return wide_a * wide_b;
    case kDiv:
      return b > 0 ? std::optional(a / b) : std::nullopt;
    case kFloorDiv:
      return b > 0 ? std::optional(FloorDivInt(a, b)) : std::nullopt;
    case kFloorMod:
      return b > 0 ? std::optional(FloorModInt(a, b)) : std::nullopt;
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    case kEqual:
      return a == b;
    case kNotEqual:
      return a != b;
    case kAnd:
      return wide_a & wide_b;
    case kOr:
      return wide_a | wide_b;
    default:
      return std::nullopt;
  }
}

std::string_view Spelling(ExprKind kind) {
  static constexpr std::array kSpellings = {
#define HONE_SPELLING(kind, spelling) std::string_view(spelling),
      HONE_EXPR_KINDS(HONE_SPELLING)
#undef HONE_SPELLING
  };
  return kSpellings[static_cast<size_t>(kind)];
}

Expr::Expr(int64_t index) : Expr(Make(kInt, kIndexType, 1, index)) {}

Expr Expr::Make(ExprKind kind, DType type, int lanes, int64_t payload, std::vector<Expr> operands) {
  Expr expr;
  // Most nodes are small index leaves. Those are made once and not counted, which spares the
  // allocator, and spares threads from sharing counters.
  constexpr int64_t kSharedLeaves = 1024;
  if (type == kIndexType && kind <= kVariable && payload >= 0 && payload < kSharedLeaves) {
    static const auto* const leaves = [] {
      auto* nodes = new std::vector<Node>;
      for (int64_t i = 0; i < (static_cast<int64_t>(kVariable) + 1) * kSharedLeaves; ++i) {
        const auto leaf = static_cast<ExprKind>(i / kSharedLeaves);
        const int64_t id = i % kSharedLeaves;
        nodes->push_back({leaf, kIndexType, 1, 1, id, HashOf(leaf, kIndexType, 1, id), {}});
      }
      return nodes;
    }();
    expr.node_ = {std::shared_ptr<void>(),
                  &(*leaves)[static_cast<size_t>(kind) * kSharedLeaves + payload]};
    return expr;
  }
  uint64_t hash = HashOf(kind, type, lanes, payload);
  int size = 1;
  for (const Expr& operand : operands) {
    hash = Mix(hash, operand.hash());
    size = std::min(size + operand.size(), 1 << 28);
  }
  expr.node_ =
      std::make_shared<Node>(Node{kind, type, lanes, size, payload, hash, std::move(operands)});
  return expr;
}

double Expr::float_value() const { return std::bit_cast<double>(node_->payload); }

Expr Expr::WithOperands(std::vector<Expr> operands) const {
  if (IsBinary(kind())) return Binary(kind(), operands[0], operands[1]);
  if (Is(kSelect)) return Select(operands[0], operands[1], operands[2]);
  if (Is(kNot)) return Not(operands[0]);
  if (Is(kCast)) return Cast(type(), operands[0]);
  return Make(kind(), type(), lanes(), node_->payload, std::move(operands));
}

bool operator==(const Expr& a, const Expr& b) {
  if (a.node_ == b.node_) return true;
  return a.defined() && b.defined() && a.hash() == b.hash() && a.kind() == b.kind() &&
         a.type() == b.type() && a.lanes() == b.lanes() && a.int_value() == b.int_value() &&
         a.operands() == b.operands();
}

Expr IntConstant(DType type, int64_t value) {
  if (IsFloat(type)) return Constant(type, static_cast<double>(value));
  return Expr::Make(kInt, type, 1, WrapInteger(type, value));
}

Expr Constant(DType type, double value) {
  if (type == DType::kBool) return BoolConstant(value != 0);
  if (IsInteger(type)) {
    const double limit = type == DType::kUInt64 ? 0x1p64 : Highest(type).int_value() + 1.0;
    if (value >= limit) return Highest(type);
    if (value <= static_cast<double>(Lowest(type).int_value())) return Lowest(type);
    if (value >= 0) return IntConstant(type, static_cast<int64_t>(static_cast<uint64_t>(value)));
    return IntConstant(type, value < 0 ? static_cast<int64_t>(value) : 0);
  }
  if (type == DType::kFloat32) value = static_cast<float>(value);
  return Expr::Make(kFloat, type, 1, std::bit_cast<int64_t>(value));
}

Expr BoolConstant(bool value) { return IntConstant(DType::kBool, value ? 1 : 0); }

Expr Lowest(DType type) {
  if (IsFloat(type)) return Constant(type, -std::numeric_limits<double>::infinity());
  return IntConstant(type, IsSigned(type) ? ~Highest(type).int_value() : 0);
}

Expr Highest(DType type) {
  if (IsFloat(type)) return Constant(type, std::numeric_limits<double>::infinity());
  if (!IsSigned(type)) return IntConstant(type, -1);
  return IntConstant(type, std::numeric_limits<int64_t>::max() >> (64 - 8 * ByteWidth(type)));
}

// The payload has the number in its low half, then the sign's bit, then the typical value.
Expr Symbol(int id, int64_t typical, bool is_signed) {
  const int64_t high = 2 * std::clamp<int64_t>(typical, 0, (1 << 30) - 1) + (is_signed ? 1 : 0);
  return Expr::Make(kSymbol, kIndexType, 1, high * kSymbolNumbers + id);
}
int64_t TypicalValueOf(const Expr& symbol) { return symbol.int_value() / kSymbolNumbers / 2; }
bool IsSignedSymbol(const Expr& symbol) { return symbol.int_value() / kSymbolNumbers % 2 != 0; }

Expr Axis(int id) { return Expr::Make(kAxis, kIndexType, 1, id); }
Expr Accumulator(int id, DType type) { return Expr::Make(kAccumulator, type, 1, id); }
Expr Variable(int id) { return Expr::Make(kVariable, kIndexType, 1, id); }

Expr Read(int tensor, DType type, std::vector<Expr> indices) {
  return Expr::Make(kRead, type, 1, tensor, std::move(indices));
}

Expr Cast(DType type, const Expr& value) {
  if (value.type() == type) return value;
  if (value.Is(kInt) && !IsFloat(type)) return IntConstant(type, value.int_value());
  return Expr::Make(kCast, type, value.lanes(), 0, {value});
}

Expr Bitcast(DType type, const Expr& value) {
  CHECK_EQ(ByteWidth(type), ByteWidth(value.type()));
  return Expr::Make(kBitcast, type, value.lanes(), 0, {value});
}

Expr Select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  const Expr a = Coerce(if_true, if_false.type());
  const Expr b = Coerce(if_false, a.type());
  CHECK(condition.type() == DType::kBool && a.type() == b.type()) << ToString(condition);
  if (condition.Is(kInt)) return condition.int_value() != 0 ? a : b;
  return Expr::Make(kSelect, a.type(), a.lanes(), 0, {condition, a, b});
}

Expr Unary(ExprKind kind, const Expr& operand) {
  if (kind == kNot && operand.Is(kInt) && operand.type() == DType::kBool) {
    return BoolConstant(operand.int_value() == 0);
  }
  return Expr::Make(kind, operand.type(), operand.lanes(), 0, {operand});
}

Expr Binary(ExprKind kind, const Expr& a, const Expr& b) {
  if (a.type() != b.type()) {
    const Expr left = Coerce(a, b.type());
    const Expr right = Coerce(b, left.type());
    CHECK(left.type() == right.type()) << ToString(a) << " " << Spelling(kind) << ToString(b);
    return Binary(kind, left, right);
  }
  const DType type = IsComparison(kind) ? DType::kBool : a.type();
  if (!IsFloat(a.type()) && a.lanes() == 1) {
    if (a.Is(kInt) && b.Is(kInt) && a.type() != DType::kUInt64) {
      if (auto value = FoldIntegers(kind, a.int_value(), b.int_value()))
        return IntConstant(type, *value);
    }
    if (std::optional<Expr> kept = DropNeutral(kind, a, b)) return *kept;
  }
  std::vector<Expr> operands(2);  // A braced list would copy each twice.
  operands[0] = a;
  operands[1] = b;
  return Expr::Make(kind, type, a.lanes(), 0, std::move(operands));
}

Expr Fma(const Expr& a, const Expr& b, const Expr& c) {
  return Expr::Make(kFma, a.type(), a.lanes(), 0, {a, Coerce(b, a.type()), Coerce(c, a.type())});
}

void Visit(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit) {
  visit(expr);
  for (const Expr& operand : expr.operands()) Visit(operand, visit);
}

bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> matches) {
  return matches(expr) || std::ranges::any_of(expr.operands(), [&](const Expr& operand) {
           return Contains(operand, matches);
         });
}

bool Contains(const Expr& expr, const Expr& part) {
  return expr == part ||
         (expr.size() > part.size() &&
          std::ranges::any_of(expr.operands(), [&](const Expr& e) { return Contains(e, part); }));
}

Expr Rewrite(const Expr& expr, absl::FunctionRef<Expr(const Expr&)> rewrite) {
  std::vector<Expr> operands;  // Stays empty while nothing has changed.
  for (size_t i = 0; i < expr.operands().size(); ++i) {
    Expr operand = Rewrite(expr[i], rewrite);
    if (operand.IsSameNode(expr[i])) continue;
    if (operands.empty()) operands = expr.operands();
    operands[i] = std::move(operand);
  }
  if (operands.empty()) return rewrite(expr);
  Expr rebuilt = expr.WithOperands(operands);
  // Folding may hand back an operand, which has been rewritten already.
  const bool folded_away =
      std::ranges::any_of(operands, [&](const Expr& e) { return e.IsSameNode(rebuilt); });
  return folded_away ? rebuilt : rewrite(rebuilt);
}

Expr Substitute(const Expr& expr, ExprKind leaf, std::span<const Expr> values) {
  return Rewrite(expr, [&](const Expr& node) {
    const bool replaced =
        node.Is(leaf) && std::cmp_less(node.id(), values.size()) && values[node.id()].defined();
    return replaced ? values[node.id()] : node;
  });
}

Expr Substitute(const Expr& expr, const Expr& leaf, const Expr& value) {
  return Rewrite(expr, [&](const Expr& node) { return node == leaf ? value : node; });
}

int64_t EvaluateExtent(const Expr& extent, std::span<const int64_t> symbols) {
  if (extent.Is(kInt)) return extent.int_value();
  if (extent.Is(kSymbol)) return symbols.empty() ? TypicalValueOf(extent) : symbols[extent.id()];
  CHECK_GE(extent.operands().size(), 2) << "no value for " << ToString(extent);
  const auto operand = [&](size_t i) { return EvaluateExtent(extent[i], symbols); };
  if (extent.Is(kSelect)) return operand(operand(0) != 0 ? 1 : 2);
  const int64_t a = operand(0);
  const int64_t b = operand(1);
  if (extent.Is(kFloorDiv) && b < 0) return FloorDivInt(-a, -b);
  return FoldIntegers(extent.kind(), a, b).value_or(0);
}

std::string ToString(const Expr& expr) {
  const std::string_view name = Spelling(expr.kind());
  if (IsBinary(expr.kind()) && !absl::ascii_isalpha(name.front())) {
    return absl::StrCat("(", ToString(expr[0]), " ", name, " ", ToString(expr[1]), ")");
  }
  const std::string operands = ToString(expr.operands());
  switch (expr.kind()) {
    case kInt:
      if (expr.type() == kIndexType) return absl::StrCat(expr.int_value());
      return absl::StrCat(DTypeName(expr.type()), "(", expr.int_value(), ")");
    case kFloat:
      if (expr.type() == DType::kFloat32) return absl::StrFormat("%.9gf", expr.float_value());
      return absl::StrFormat("%s(%.17g)", DTypeName(expr.type()), expr.float_value());
    case kSymbol: {
      const int64_t typical = TypicalValueOf(expr);
      return absl::StrCat(IsSignedSymbol(expr) ? "z" : name, expr.id(),
                          typical == kTypicalSymbol ? "" : absl::StrCat("~", typical));
    }
    case kAxis:
    case kAccumulator:
    case kVariable:
      return absl::StrCat(name, expr.id());
    case kRead:
    case kLoad:
      return absl::StrCat(name, expr.id(), "[", operands, "]");
    case kCast:
    case kBitcast:
      return absl::StrCat(name, "<", DTypeName(expr.type()), ">(", operands, ")");
    case kDot:
      return absl::StrCat(name, "<", expr.id(), ">(", operands, ")");
    case kRamp:
    case kBroadcast:
      return absl::StrCat(name, "<", expr.lanes(), ">(", operands, ")");
    case kReduceLanes:
      return absl::StrCat(name, "<", Spelling(static_cast<ExprKind>(expr.id())), ">(", operands,
                          ")");
    default:
      return absl::StrCat(name, "(", operands, ")");
  }
}

std::string ToString(const std::vector<Expr>& exprs) {
  return absl::StrJoin(exprs, ", ",
                       [](std::string* out, const Expr& expr) { out->append(ToString(expr)); });
}

}  // namespace hone
