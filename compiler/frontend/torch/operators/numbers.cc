// Between tensors and Python's numbers, and the assertions on those.

#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Value Item(AtenCall& call) {
  const Term scalar = call.self().Reshape({});
  const DType type = ElementTypeOf(scalar);
  if (type == DType::kBool || call.op() == "is_nonzero")
    return Value::Computed(Value::Kind::kBool, scalar.Cast(DType::kBool));
  if (IsFloat(type)) return Value::Computed(Value::Kind::kFloat, scalar.Cast(DType::kFloat64));
  const std::optional<Sizes> known = call.known().ElementsOf(scalar->id);
  return (known ? *known : Must(call.SizesIn(scalar))).at(0);
}

// The tensor must fill its memory, so that its strides follow from its sizes.
Value Stride(AtenCall& call) {
  const int64_t axis = call.Axis("dim");
  const std::optional<Ints> order =
      call[0].tensor != nullptr ? MemoryOrder(call[0].tensor->layout()) : std::nullopt;
  if (!order) throw Refusal(UnsupportedError("a tensor with gaps in its memory"));
  Size stride = 1;
  for (auto inner = order->rbegin(); inner != order->rend() && *inner != axis; ++inner)
    stride *= ShapeOf(call.self()).at(*inner);
  return stride;
}

Value Offset(AtenCall& call) {
  const std::optional<int64_t> offset =
      call[0].tensor != nullptr ? call[0].tensor->layout().offset.fixed() : std::nullopt;
  RefuseIf(!offset, "an offset that varies");
  return Size(offset.value_or(0));
}

Value Contiguity(AtenCall& call) {
  constexpr int64_t kContiguousFormat = 1;
  RefuseIf(call[0].tensor == nullptr ||
               call.Int("memory_format", kContiguousFormat) != kContiguousFormat,
           "a memory format");
  return Value::Truth(IsContiguous(call[0].tensor->layout()) ? 1 : 0);
}

Value Assert(AtenCall& call) {
  call.Require(call[0], call.Text("assert_msg", "an assertion is false"));
  return {};
}

Value ConstrainRange(AtenCall& call) {
  for (const auto& [bound, comparison] : {std::pair("min", "ge"), {"max", "le"}}) {
    if (call.Has(bound))
      call.Require(ApplyToNumbers(call, comparison, {call[0], call[bound]}),
                   absl::StrCat("a size is beyond its ", bound, " of ", call.OneSize(bound)));
  }
  return {};
}

Value SizeOf(AtenCall& call) {
  const Sizes shape =
      Replaced(ShapeOf(call.self()), RankOf(call.self()) - (call[0].is_complex ? 1 : 0),
               RankOf(call.self()), {});
  return call.Has("dim") ? shape.at(Must(ResolveAxis(call.Int("dim"), std::ssize(shape))))
                         : shape.Product();
}

}  // namespace

std::vector<AtenOperator> Numbers() {
  using enum AtenOperator::Kind;
  return {
      {"sym_size sym_numel", SizeOf, "dim", kComplex},
      {"sym_stride", Stride, "dim", kExact},
      {"sym_storage_offset", Offset, "", kExact},
      {"sym_is_contiguous", Contiguity, "", kExact},
      {"item _local_scalar_dense is_nonzero", Item},
      {"_assert_scalar _assert_async", Assert, "assert_msg"},
      {"sym_constrain_range sym_constrain_range_for_size", ConstrainRange, "min max"},
      // Each result is checked against the file anyway.
      {"_assert_tensor_metadata", [](AtenCall&) { return Value(); }, "size stride", kComplex},
  };
}

}  // namespace hone::frontend::torch
