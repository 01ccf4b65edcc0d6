// PyTorch's tensors share memory, and hone's values never change. This bridges the two: a write
// to a view gives its base a new value, from which the other views are taken again.
#pragma once

#include <functional>
#include <optional>

#include "compiler/frontend/formulas/term.h"
#include "compiler/frontend/torch/program.h"

namespace hone::frontend::torch {

struct View {
  std::function<TypedValue(const TypedValue& base)> take;
  // Gives the base with the view's elements replaced. Without it, they are scattered by place.
  std::function<TypedValue(const TypedValue& base, const TypedValue& elements)> put_back = {};
};

class Tensor {
 public:
  Tensor(TypedValue value, const Layout& layout) : value_(std::move(value)), layout_(layout) {}
  // `base` must outlive it.
  Tensor(TypedValue value, const Layout& layout, Tensor& base, View view);
  Tensor(const Tensor&) = delete;

  const Layout& layout() const { return layout_; }
  // The tensor whose memory this one is a view of, or itself.
  Tensor& owner() const { return *owner_; }
  bool was_written() const { return owner_->writes_ > 0; }

  const TypedValue& Read();
  // `value` has the tensor's own type and shape.
  void Write(NetworkWriter& writer, const TypedValue& value);

 private:
  TypedValue value_;
  const Layout& layout_;
  Tensor* owner_ = this;
  Tensor* base_ = nullptr;
  View view_;
  int depth_ = 0;
  int writes_ = 0;  // For a view, those that `value_` has seen.
};

// These go by the strides of the example that was traced.
bool IsContiguous(const Layout& layout);
// Whether an operator that copies only if it must, as reshape does, gave a view.
bool SharesMemory(const Layout& input, const Layout& result);
// The axes from the outermost in memory, if the elements fill it from its start.
std::optional<Ints> MemoryOrder(const Layout& layout);

// The base, with the view's elements replaced. `take` must only move elements.
Term ScatterView(const Term& base, const Term& elements,
                 const std::function<Term(const Term&)>& take);

}  // namespace hone::frontend::torch
