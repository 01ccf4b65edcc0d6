// Sizes that may be known only when a model runs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/expr.h"

namespace hone {

// An integer, or a polynomial in *atoms*: symbols, and quotients, extremes and choices of other
// sizes. It has one form, so sizes that are equal as polynomials compare equal. Others may still be
// equal when run. Arithmetic saturates.
class Size {
 public:
  // NOLINTBEGIN(google-explicit-constructor): sizes mix freely with integers and indices.
  Size(int64_t value = 0) : value_(value) {}
  Size(int value) : value_(value) {}
  Size(double) = delete;
  operator Expr() const { return IsFixed() ? Expr(value_) : formula_; }
  // NOLINTEND(google-explicit-constructor)

  // Of arithmetic on integers and symbols.
  static Size Of(const Expr& expr);
  // `known` may give the value of any node. A boolean counts as 0 or 1. Nothing, if the rest is
  // more than such arithmetic.
  using Lookup = absl::FunctionRef<std::optional<Size>(const Expr&)>;
  static std::optional<Size> TryOf(const Expr& expr, Lookup known);

  bool IsFixed() const { return !formula_.defined(); }
  std::optional<int64_t> AsInt() const { return IsFixed() ? std::optional(value_) : std::nullopt; }
  int64_t value() const;  // Of a fixed one.
  int64_t Typical() const { return IsFixed() ? value_ : EvaluateExtent(formula_); }
  // The nodes of its formula.
  int Complexity() const { return IsFixed() ? 1 : formula_.size(); }

  // With values[id] for each symbol.
  Size Substituted(std::span<const Size> values) const;

  // These are false where it cannot be shown.
  bool IsAtLeast(const Size& other) const;
  bool IsAtMost(const Size& other) const { return other.IsAtLeast(*this); }

  // If dividing the polynomials leaves nothing over.
  std::optional<Size> DividedExactly(const Size& divisor) const;

  // this = factor * rest + constant, with the largest factor. `rest` is 0 if this is fixed.
  struct Parts;
  Parts Split() const;

  // For the equation this = 0, an atom and its value. It ignores that a common factor may be 0.
  struct Solution;
  std::optional<Solution> Solve() const;

  friend bool operator==(const Size&, const Size&) = default;
  friend Size operator+(const Size& a, const Size& b) { return Add(a, b); }
  friend Size operator-(const Size& a, const Size& b) { return Add(a, -b); }
  friend Size operator-(const Size& a) { return Multiply(a, -1); }
  friend Size operator*(const Size& a, const Size& b) { return Multiply(a, b); }
  Size& operator+=(const Size& other) { return *this = *this + other; }
  Size& operator-=(const Size& other) { return *this = *this - other; }
  Size& operator*=(const Size& other) { return *this = *this * other; }
  // Dividing by 0 gives 0.
  friend Size FloorDiv(const Size& a, const Size& b) { return Divide(a, b); }
  friend Size CeilDiv(const Size& a, const Size& b) { return Divide(a + b - 1, b); }  // b > 0.
  friend Size FloorMod(const Size& a, const Size& b) { return a - Divide(a, b) * b; }
  friend Size Min(const Size& a, const Size& b) { return Extreme(ExprKind::kMin, a, b); }
  friend Size Max(const Size& a, const Size& b) { return Extreme(ExprKind::kMax, a, b); }

  // `then` if this is positive, or zero, and else `otherwise`.
  Size IfPositive(const Size& then, const Size& otherwise) const;
  Size IfZero(const Size& then, const Size& otherwise) const;

  // What NumPy makes of two sizes, if they are equal or one is 1.
  static Size Broadcast(const Size& a, const Size& b);

 private:
  friend class Polynomial;

  static Size OfFormula(Expr formula);
  static bool IsNeverNegative(const Size& size, int cases_left);
  static Size Add(const Size& a, const Size& b);
  static Size Multiply(const Size& a, const Size& b);
  static Size Divide(const Size& a, const Size& b);
  static Size Extreme(ExprKind kind, const Size& a, const Size& b);

  int64_t value_ = 0;
  Expr formula_;
};

struct Size::Parts {
  int64_t factor;
  Size rest;
  int64_t constant;
};

struct Size::Solution {
  Expr atom;
  Size value;
};

struct Sizes : std::vector<Size> {
  using vector::vector;
  Sizes(const Shape& shape) : vector(shape.begin(), shape.end()) {}  // NOLINT(*-constructor)

  bool IsFixed() const;
  Shape values() const;  // If all are fixed.
  Size Product() const { return Product(0, std::ssize(*this)); }
  Size Product(int64_t first, int64_t end) const;

  friend bool operator==(const Sizes& a, const Sizes& b) {
    return static_cast<const vector&>(a) == static_cast<const vector&>(b);
  }
};

std::vector<Expr> ToExtents(const Sizes& sizes);
Sizes ToSizes(std::span<const Expr> extents);

// For messages, where a size that is not fixed is "?".
template <typename Sink>
void AbslStringify(Sink& sink, const Size& size) {
  sink.Append(size.IsFixed() ? std::to_string(size.value()) : "?");
}

}  // namespace hone
