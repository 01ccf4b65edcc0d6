#include "compiler/frontend/formulas/term.h"

#include <limits>

#include "support/status.h"

namespace hone::frontend {
namespace {

ValueOr NoSuchAxis(int64_t axis) { return InvalidError("its tensor has no axis ", axis); }

}  // namespace

Term Term::Like(const Operand& operand) const {
  if (const auto* value = std::get_if<ValueOr>(&operand.value_)) return Of(*value);
  if (!ok()) return *this;
  const DType type = value().dtype();
  if (const auto* size = std::get_if<Size>(&operand.value_))
    return Of(writer_->SizeScalar(type, *size));
  return Of(writer_->Number(type, std::get<double>(operand.value_)));
}

Term Term::Apply(Op op, Attributes attributes) const {
  return Of(writer_->Call(op, {*this}, std::move(attributes)));
}

Term Term::With(Op op, const Operand& other, Attributes attributes) const {
  return Of(writer_->Call(op, {*this, Like(other)}, std::move(attributes)));
}

Term Term::Clamp(const Operand& low, const Operand& high) const {
  return With(Op::kMaximum, low).With(Op::kMinimum, high);
}

Term Term::Choose(const Operand& then, const Operand& otherwise) const {
  const Term tensor = Like(std::holds_alternative<ValueOr>(then.value_) ? then : otherwise);
  return Of(writer_->Call(Op::kWhere, {*this, tensor.Like(then), tensor.Like(otherwise)}));
}

Term Term::Reduce(Op op, const Ints& axes, bool keeps_axes) const {
  return axes.empty() ? *this : Apply(op, {{"axis", axes}, {"keepdims", keeps_axes}});
}

Term Term::ArgMax(int64_t axis) const { return Reduce(Op::kArgMax, {axis}).Cast(DType::kInt64); }

Term Term::Flatten() const { return ok() ? Reshape({value().sizes().Product()}) : *this; }

Term Term::MoveAxis(int64_t from, int64_t to) const {
  if (!ok()) return *this;
  Ints order = FirstIntegers(value().rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(order);
}

Term Term::Part(int64_t axis, const Size& first, const Size& count) const {
  if (ok() && (axis < 0 || axis >= value().rank())) return Of(NoSuchAxis(axis));
  if (!ok() || (first == 0 && count == value().sizes()[axis])) return *this;
  return Apply(Op::kStridedSlice, {{"axes", Ints{axis}},
                                   {"begin", Sizes{first}},
                                   {"end", Sizes{count}},
                                   {"slice_mode", "exact"}});
}

Term Term::At(int64_t axis, const Size& place) const {
  return Part(axis, place, 1).Apply(Op::kSqueeze, {{"axis", Ints{axis}}});
}

Term Term::Reverse(int64_t axis) const {
  return Of(writer_->Slice(*this, axis, -1, -std::numeric_limits<int64_t>::max(), -1));
}

Term Term::Pad(int64_t axis, const Size& before, const Size& after, const Operand& fill) const {
  if (!ok() || (before == 0 && after == 0)) return *this;
  if (axis < 0 || axis >= value().rank()) return Of(NoSuchAxis(axis));
  std::vector<Sizes> widths(value().rank(), Sizes{0, 0});
  widths[axis] = {before, after};
  return With(Op::kPad, fill, {{"pad_width", widths}});
}

Term Term::Take(int64_t axis, const ValueOr& places, int64_t batch_axes) const {
  return With(Op::kTake, places, {{"axis", axis}, {"batch_dims", batch_axes}, {"mode", "clip"}});
}

Term Concatenate(const std::vector<Term>& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  NetworkWriter& writer = parts[0].writer();
  return {writer, writer.Call(Op::kConcatenate, {parts.begin(), parts.end()}, {{"axis", axis}})};
}

Term Stack(std::vector<Term> parts, int64_t axis) {
  for (Term& part : parts) part = part.Unsqueeze(axis);
  return Concatenate(parts, axis);
}

}  // namespace hone::frontend
