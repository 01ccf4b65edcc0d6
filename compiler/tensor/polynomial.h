// A Size taken apart into its terms, for arithmetic.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "compiler/tensor/expr.h"
#include "compiler/tensor/size.h"

namespace hone {

// Far above any tensor's size, and with room for one more addition.
int64_t SaturateSize(__int128 value);

// A total order that is the same in every process. Symbols come first, by number.
bool ComesBefore(const Expr& a, const Expr& b);

class Polynomial {
 public:
  using Monomial = std::vector<Expr>;  // Its atoms, in order.

  // By degree first, so that multiplying keeps the order and long division ends.
  struct Order {
    bool operator()(const Monomial& a, const Monomial& b) const;
  };

  Polynomial() = default;
  explicit Polynomial(const Size& size);

  Size ToSize() const;
  const std::map<Monomial, int64_t, Order>& terms() const { return terms_; }

  void Add(const Monomial& monomial, int64_t coefficient);
  // Adds other * monomial * coefficient.
  void AddProduct(const Polynomial& other, const Monomial& monomial, int64_t coefficient);

  std::optional<Polynomial> DividedExactly(const Polynomial& divisor) const;
  // Divides by all that its terms have in common.
  Polynomial Primitive() const;

 private:
  void AddFormula(const Expr& formula);

  std::map<Monomial, int64_t, Order> terms_;  // No coefficient is 0.
};

}  // namespace hone
