#include "compiler/tensor/own_symbols.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/tensor/edit.h"

namespace hone {
namespace {

using enum ExprKind;

class Renamer {
 public:
  // Multiples and products keep their structure, since it says which strides are dense.
  Expr Extent(const Expr& extent) {
    const Size size = Size::Of(extent);
    if (size.IsFixed()) return size;
    Expr& spelling = spellings_[size];
    if (spelling.defined()) return spelling;
    if (const std::optional<Expr> product = AsProduct(size)) return spelling = *product;
    const auto [factor, rest, constant] = size.Split();
    const bool splits = rest.IsAtLeast(0) && constant >= 0;
    return spelling = splits ? SymbolFor(rest) * factor + constant : SymbolFor(size);
  }

  Expr Value(const Expr& value) {
    if (!Contains(value, [](const Expr& e) { return e.Is(kSymbol); })) return value;
    const std::optional<Size> size =
        value.type() == kIndexType ? Size::TryOf(value, [](const Expr&) { return std::nullopt; })
                                   : std::nullopt;
    if (!size) {
      std::vector<Expr> operands;
      for (const Expr& operand : value.operands()) operands.push_back(Value(operand));
      return value.WithOperands(std::move(operands));
    }
    for (size_t id = 0; id < values_.size(); ++id) {
      if (const Size offset = *size - values_[id]; offset.IsFixed()) return symbols_[id] + offset;
    }
    const auto [factor, rest, constant] = size->Split();
    const auto part = [&](const Size& whole) { return Extent(Max(whole, 0)); };
    return (part(rest) - part(-rest)) * factor + constant;
  }

  Sizes TakeValues() { return std::move(values_); }

 private:
  std::optional<Expr> AsProduct(Size size) const {
    Expr product = 1;
    for (size_t id = 0; id < values_.size(); ++id) {
      while (const std::optional<Size> quotient = size.DividedExactly(values_[id])) {
        size = *quotient;
        product = product * symbols_[id];
      }
    }
    return size.IsFixed() ? std::optional(product * size) : std::nullopt;
  }

  Expr SymbolFor(const Size& value) {
    const auto id = static_cast<int>(std::ranges::find(values_, value) - values_.begin());
    if (id < std::ssize(values_)) return symbols_[id];
    values_.push_back(value);
    // What is empty at the typical sizes, as a difference may be, runs only at larger ones.
    return symbols_.emplace_back(
        Symbol(id, value.Typical() > 0 ? value.Typical() : kTypicalSymbol));
  }

  Sizes values_;
  std::vector<Expr> symbols_;
  absl::flat_hash_map<Expr, Expr> spellings_;
};

}  // namespace

Sizes GiveOwnSymbols(Workload& workload) {
  std::vector<bool> is_dense;
  for (const Tensor& tensor : workload.tensors)
    is_dense.push_back(ToSizes(tensor.strides) == ToSizes(DenseStrides(tensor.shape)));
  Renamer renamer;
  const auto rename = [&](std::vector<Expr>& extents) {
    for (Expr& extent : extents) extent = renamer.Extent(extent);
  };
  for (Stage& stage : workload.stages) rename(stage.extents);
  for (Tensor& tensor : workload.tensors) rename(tensor.shape);
  for (size_t id = 0; id < is_dense.size(); ++id) {
    Tensor& tensor = workload.tensors[id];
    if (!is_dense[id]) rename(tensor.strides);
    if (is_dense[id]) tensor.strides = DenseStrides(tensor.shape);
  }
  for (Stage& stage : workload.stages) {
    for (Expr& value : stage.values) value = renamer.Value(value);
  }
  Sizes values = renamer.TakeValues();
  workload.symbol_count = static_cast<int>(values.size());
  if (values.empty()) return values;
  for (Stage& stage : workload.stages) SimplifyStage(stage);
  return values;
}

}  // namespace hone
