#include "compiler/frontend/torch/memory.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/refusal.h"

namespace hone::frontend::torch {
namespace {

constexpr int kDeepestView = 1000;

// A size that data decides has no example, and neither has a stride that follows from it.
bool FillsMemoryInOrder(const Layout& layout, const Ints& order) {
  std::optional<Size> expected = 1;
  for (const int64_t axis : order | std::views::reverse) {
    const std::optional<int64_t> size = layout.sizes[axis].example;
    const std::optional<int64_t> stride = layout.strides[axis].example;
    if (size == 0) return true;
    if (size != 1 && (stride ? std::optional<Size>(*stride) : std::nullopt) != expected)
      return false;
    expected = size && expected ? std::optional(*expected * *size) : std::nullopt;
  }
  return true;
}

}  // namespace

Tensor::Tensor(TypedValue value, const Layout& layout, Tensor& base, View view)
    : value_(std::move(value)),
      layout_(layout),
      owner_(base.owner_),
      base_(&base),
      view_(std::move(view)),
      depth_(base.depth_ + 1),
      writes_(owner_->writes_) {
  RefuseIf(depth_ > kDeepestView, "a view of more than ", kDeepestView, " views in a row");
}

const TypedValue& Tensor::Read() {
  if (writes_ != owner_->writes_) {
    value_ = view_.take(base_->Read());
    writes_ = owner_->writes_;
  }
  return value_;
}

void Tensor::Write(NetworkWriter& writer, const TypedValue& value) {
  if (base_ == nullptr) {
    value_ = value;
    ++writes_;
  } else if (view_.put_back) {
    base_->Write(writer, view_.put_back(base_->Read(), value));
    value_ = value;
    writes_ = owner_->writes_;
  } else {
    const auto take = [&](const Term& base) { return Term(writer, view_.take(Must(base))); };
    base_->Write(writer, Must(ScatterView({writer, base_->Read()}, {writer, value}, take)));
  }
}

bool IsContiguous(const Layout& layout) {
  return FillsMemoryInOrder(layout, FirstIntegers(std::ssize(layout.sizes)));
}

bool SharesMemory(const Layout& input, const Layout& result) {
  if (input.type != result.type || input.is_complex != result.is_complex) return false;
  const auto examples = [](const std::vector<Extent>& extents) {
    return extents | std::views::transform(&Extent::example);
  };
  if (!std::ranges::equal(examples(input.sizes), examples(result.sizes)))
    return IsContiguous(input) == IsContiguous(result);  // A copy would be contiguous.
  for (size_t axis = 0; axis < input.sizes.size(); ++axis) {
    if (input.sizes[axis].example != 1 &&
        input.strides[axis].example != result.strides[axis].example)
      return false;
  }
  return true;
}

std::optional<Ints> MemoryOrder(const Layout& layout) {
  Ints order = FirstIntegers(std::ssize(layout.sizes));
  if (!IsContiguous(layout)) {
    std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) {
      return layout.strides[axis].example.value_or(INT64_MAX);
    });
  }
  return layout.offset.fixed() == 0 && FillsMemoryInOrder(layout, order) ? std::optional(order)
                                                                         : std::nullopt;
}

Term ScatterView(const Term& base, const Term& elements,
                 const std::function<Term(const Term&)>& take) {
  const Sizes shape = ShapeOf(base);
  const Term places(base.writer(),
                    base.writer().Call(Op::kIota, {}, {{"length", shape.Product()}}));
  return ScatterRows(base.Flatten(), take(places.Reshape(shape)), elements, "update")
      .Reshape(shape);
}

}  // namespace hone::frontend::torch
