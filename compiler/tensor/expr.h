// Immutable expressions: the values of tensor elements, indices and extents.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/tensor/dtype.h"

namespace hone {

// Every kind of expression, with its spelling. The operands of an arithmetic kind share one type.
#define HONE_EXPR_KINDS(X)                                                              \
  /* Leaves. id() numbers the last four. */                                             \
  X(kInt, "int")         /* A boolean or integer constant. */                           \
  X(kFloat, "float")     /* A floating-point constant. */                               \
  X(kSymbol, "n")        /* An extent of the workload that is known only when run. */   \
  X(kAxis, "i")          /* An axis of the enclosing stage. */                          \
  X(kAccumulator, "acc") /* A running result of the enclosing reduction. */             \
  X(kVariable, "v")      /* A loop's variable. */                                       \
  /* Memory. id() is the tensor or buffer. */                                           \
  X(kRead, "t") /* A tensor's element; the operands are its indices. */                 \
  X(kLoad, "b") /* A buffer's element: (offset) or (offset, mask). */                   \
  /* Conversions. Float to integer truncates and saturates; NaN gives 0. */             \
  X(kCast, "cast")                                                                      \
  X(kBitcast, "bitcast")                                                                \
  /* Only the chosen operand's reads need to be in bounds. */                           \
  X(kSelect, "select")                                                                  \
  /* Integers wrap. Dividing one by zero gives 0, and so does the remainder. */         \
  X(kAdd, "+")                                                                          \
  X(kSub, "-")                                                                          \
  X(kMul, "*")                                                                          \
  X(kDiv, "/")             /* Integers truncate. */                                     \
  X(kRem, "%")             /* Integers only; the sign of the dividend. */               \
  X(kFloorDiv, "floordiv") /* Integers only. */                                         \
  X(kFloorMod, "floormod") /* Integers only; the sign of the divisor. */                \
  X(kMin, "min")           /* NaN if either operand is. */                              \
  X(kMax, "max")                                                                        \
  X(kLess, "<")                                                                         \
  X(kLessEqual, "<=")                                                                   \
  X(kEqual, "==")                                                                       \
  X(kNotEqual, "!=")                                                                    \
  /* Logical on booleans, bitwise on integers. Shifts count modulo the width. */        \
  X(kAnd, "&")                                                                          \
  X(kOr, "|")                                                                           \
  X(kXor, "^")                                                                          \
  X(kNot, "not")                                                                        \
  X(kShiftLeft, "<<")                                                                   \
  X(kShiftRight, ">>")                                                                  \
  X(kNeg, "neg")                                                                        \
  X(kAbs, "abs")                                                                        \
  /* Floats only. */                                                                    \
  X(kFma, "fma") /* a * b + c, rounded once where the target can. */                    \
  X(kFloor, "floor")                                                                    \
  X(kCeil, "ceil")                                                                      \
  X(kRoundEven, "round_even")                                                           \
  X(kSqrt, "sqrt")                                                                      \
  X(kExp, "exp")                                                                        \
  X(kLog, "log")                                                                        \
  X(kPow, "pow")                                                                        \
  X(kErf, "erf")                                                                        \
  X(kTanh, "tanh")                                                                      \
  X(kSigmoid, "sigmoid")                                                                \
  /* In schedules only. See dot_product.h. */                                           \
  X(kWord, "word")                                                                      \
  X(kDot, "dot")        /* (word, word, sum). id() is the DotForm. */                   \
  X(kWordAt, "word_at") /* In loop nests: the word that starts where its kLoad does. */ \
  /* Vectors, in loop nests only. */                                                    \
  X(kRamp, "ramp")   /* (base, step): base + lane * step. */                            \
  X(kLanes, "lanes") /* One scalar operand for each lane. */                            \
  X(kBroadcast, "broadcast")                                                            \
  X(kReduceLanes, "reduce_lanes") /* id() is the ExprKind that combines the lanes. */

enum class ExprKind : uint8_t {
#define HONE_ENUMERATOR(kind, spelling) kind,
  HONE_EXPR_KINDS(HONE_ENUMERATOR)
#undef HONE_ENUMERATOR
};

std::string_view Spelling(ExprKind kind);

// A handle to a shared node. Equality is structural.
class Expr {
 public:
  Expr() = default;
  // An index constant. Implicit, so that index arithmetic reads naturally.
  Expr(int64_t index);                                    // NOLINT(google-explicit-constructor)
  Expr(int index) : Expr(static_cast<int64_t>(index)) {}  // NOLINT(google-explicit-constructor)
  Expr(double) = delete;                                  // Use Constant(), which takes a type.

  // Makes exactly this node. Prefer the functions below, which infer types and fold integers.
  static Expr Make(ExprKind kind, DType type, int lanes, int64_t payload,
                   std::vector<Expr> operands = {});

  bool defined() const { return node_ != nullptr; }
  ExprKind kind() const { return node_->kind; }
  DType type() const { return node_->type; }
  int lanes() const { return node_->lanes; }
  int id() const { return static_cast<int>(node_->payload); }
  int64_t int_value() const { return node_->payload; }
  double float_value() const;
  const std::vector<Expr>& operands() const { return node_->operands; }
  const Expr& operator[](size_t operand) const { return node_->operands[operand]; }
  // The number of nodes when written out as a tree. Saturates.
  int size() const { return node_->size; }
  // The same in every process.
  uint64_t hash() const { return node_->hash; }

  bool Is(ExprKind other) const { return kind() == other; }
  std::optional<int64_t> AsInt() const {
    return Is(ExprKind::kInt) ? std::optional(int_value()) : std::nullopt;
  }
  bool IsSameNode(const Expr& other) const { return node_ == other.node_; }
  // This expression on other operands of the same types, with integers folded.
  Expr WithOperands(std::vector<Expr> operands) const;

  friend bool operator==(const Expr& a, const Expr& b);
  template <typename Hasher>
  friend Hasher AbslHashValue(Hasher hasher, const Expr& expr) {
    return Hasher::combine(std::move(hasher), expr.hash());
  }

 private:
  struct Node {
    ExprKind kind;
    DType type;
    int lanes;
    int size;
    int64_t payload;
    uint64_t hash;
    std::vector<Expr> operands;
  };
  std::shared_ptr<const Node> node_;
};

Expr IntConstant(DType type, int64_t value);
Expr Constant(DType type, double value);
Expr BoolConstant(bool value);
// The extremes of a type: infinities for floats.
Expr Lowest(DType type);
Expr Highest(DType type);

// Estimates and trials take a symbol at its typical value. Only a signed one may be negative.
inline constexpr int64_t kTypicalSymbol = 128;
Expr Symbol(int id, int64_t typical = kTypicalSymbol, bool is_signed = false);
int64_t TypicalValueOf(const Expr& symbol);
bool IsSignedSymbol(const Expr& symbol);
Expr Axis(int id);
Expr Accumulator(int id, DType type);
Expr Variable(int id);
Expr Read(int tensor, DType type, std::vector<Expr> indices);

Expr Cast(DType type, const Expr& value);
Expr Bitcast(DType type, const Expr& value);
Expr Select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr Unary(ExprKind kind, const Expr& operand);
// An index constant takes the other operand's type, so `x * 2` works for any x.
Expr Binary(ExprKind kind, const Expr& a, const Expr& b);
Expr Fma(const Expr& a, const Expr& b, const Expr& c);

inline Expr operator+(const Expr& a, const Expr& b) { return Binary(ExprKind::kAdd, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return Binary(ExprKind::kSub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return Binary(ExprKind::kMul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return Binary(ExprKind::kDiv, a, b); }
inline Expr operator-(const Expr& a) { return Unary(ExprKind::kNeg, a); }
// Index arithmetic divides with these three.
inline Expr FloorDiv(const Expr& a, const Expr& b) { return Binary(ExprKind::kFloorDiv, a, b); }
inline Expr FloorMod(const Expr& a, const Expr& b) { return Binary(ExprKind::kFloorMod, a, b); }
inline Expr CeilDiv(const Expr& a, const Expr& b) { return FloorDiv(a + (b - 1), b); }
inline Expr Min(const Expr& a, const Expr& b) { return Binary(ExprKind::kMin, a, b); }
inline Expr Max(const Expr& a, const Expr& b) { return Binary(ExprKind::kMax, a, b); }
inline Expr Less(const Expr& a, const Expr& b) { return Binary(ExprKind::kLess, a, b); }
inline Expr LessEqual(const Expr& a, const Expr& b) { return Binary(ExprKind::kLessEqual, a, b); }
inline Expr Equal(const Expr& a, const Expr& b) { return Binary(ExprKind::kEqual, a, b); }
inline Expr NotEqual(const Expr& a, const Expr& b) { return Binary(ExprKind::kNotEqual, a, b); }
inline Expr And(const Expr& a, const Expr& b) { return Binary(ExprKind::kAnd, a, b); }
inline Expr Or(const Expr& a, const Expr& b) { return Binary(ExprKind::kOr, a, b); }
inline Expr Not(const Expr& a) { return Unary(ExprKind::kNot, a); }

// Calls `visit` on every node, parents first.
void Visit(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);
bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> matches);
bool Contains(const Expr& expr, const Expr& part);

// Rebuilds `expr` from the leaves up, putting `rewrite(node)` in place of each node.
// What does not change stays the same node.
Expr Rewrite(const Expr& expr, absl::FunctionRef<Expr(const Expr&)> rewrite);
// Replaces each leaf of this kind by values[its id], where that exists and is defined.
Expr Substitute(const Expr& expr, ExprKind leaf, std::span<const Expr> values);
Expr Substitute(const Expr& expr, const Expr& leaf, const Expr& value);

// The value of an extent or stride, given the workload's symbols, or else at their typical values.
int64_t EvaluateExtent(const Expr& extent, std::span<const int64_t> symbols = {});

// Exact: different expressions print differently.
std::string ToString(const Expr& expr);
std::string ToString(const std::vector<Expr>& exprs);

}  // namespace hone
