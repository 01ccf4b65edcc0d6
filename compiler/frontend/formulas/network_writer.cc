#include "compiler/frontend/formulas/network_writer.h"

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/op.h"
#include "compiler/graph/type.h"
#include "compiler/ops/ops.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone::frontend {

absl::Status CheckTableSize(int64_t count) {
  constexpr int64_t kMaxTableSize = int64_t{1} << 24U;
  if (count <= kMaxTableSize) return absl::OkStatus();
  return UnsupportedError("a table of more than ", kMaxTableSize, " elements");
}

Ints FirstIntegers(int64_t count) {
  Ints integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

ValueOr NetworkWriter::Typed(const absl::StatusOr<ValueId>& value) const {
  if (!value.ok()) return value.status();
  return TypedValue{*value, builder_.TypeOf(*value)};
}

ValueOr NetworkWriter::Parameter(std::string name, const Type& type,
                                 std::vector<std::string> size_names) {
  HONE_RETURN_IF_ERROR(At(absl::StrCat("input '", name, "'"), type.Check()));
  return Adopt(builder_.Append(
                   {.node = ParameterNode{std::move(name), std::move(size_names)}, .type = type}),
               type);
}

TypedValue NetworkWriter::Adopt(ValueId value, const Type& type) {
  // A larger formula counts as `?`, or formulas would double with each operator.
  constexpr int kLargestFormula = 40;
  if (!type.IsTensor() || !type.HasOpenSize()) return {value, type};
  Sizes sizes = type.sizes();
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (sizes[axis] == kOpenSize || sizes[axis].Complexity() > kLargestFormula)
      sizes[axis] = NewSymbol({value, axis});
  }
  return {value, Type::Tensor(type.dtype(), sizes)};
}

Size NetworkWriter::NewSymbol(const Anchor& anchor) {
  symbols_->anchors.push_back(anchor);
  return Size::Of(Symbol(symbol_count() - 1, kTypicalSymbol, anchor.is_element));
}

absl::StatusOr<ValueId> NetworkWriter::GatherSymbols(Attributes& attributes) {
  Sizes renamed(symbol_count());
  std::vector<Anchor> used;
  attributes = attributes.MapSizes([&](const Size& size) {
    Visit(size, [&](const Expr& e) {
      if (!e.Is(ExprKind::kSymbol) || !renamed[e.id()].IsFixed()) return;
      renamed[e.id()] =
          Size::Of(Symbol(static_cast<int>(used.size()), kTypicalSymbol, IsSignedSymbol(e)));
      used.push_back(symbols_->anchors[e.id()]);
    });
    return size.Substituted(renamed);
  });
  std::vector<ValueId> parts;
  for (const auto& [value, place, is_element] : used) {
    HONE_ASSIGN_OR_RETURN(const ValueId vector,
                          is_element ? value : builder_.Call(Op::kSizesOf, {value}));
    HONE_ASSIGN_OR_RETURN(parts.emplace_back(),
                          builder_.Call(Op::kStridedSlice, {vector},
                                        {{"begin", Ints{place}}, {"end", Ints{place + 1}}}));
  }
  return parts.size() == 1 ? parts[0] : builder_.Call(Op::kConcatenate, parts);
}

ValueOr NetworkWriter::SizeVector(const Sizes& sizes) {
  if (!sizes.IsFixed()) return Call(Op::kSizes, {}, {{"values", sizes}});
  return Constant(Array::FromInts(DType::kInt64, {std::ssize(sizes)}, sizes.values()));
}

ValueOr NetworkWriter::SizeScalar(DType type, const Size& size) {
  if (size.IsFixed()) return Constant(Array::FromInts(type, {}, Ints{size.value()}));
  return Cast(Reshape(SizeVector({size}), {}), type);
}

absl::StatusOr<Sizes> NetworkWriter::SizesIn(const ValueOr& integers) {
  HONE_RETURN_IF_ERROR(integers.status());
  const int64_t count = integers->sizes().Product().AsInt().value_or(kMaxElements);
  if (!IsInteger(integers->dtype()) || count > int64_t{2} * kMaxRank)
    return InvalidError("sizes must be a few integers, in a fixed shape, not ",
                        ToString(integers->type));
  HONE_ASSIGN_OR_RETURN(const TypedValue vector, Reshape(Cast(integers, DType::kInt64), {count}));
  Sizes sizes;
  for (int64_t place = 0; place < count; ++place)
    sizes.push_back(NewSymbol({vector.id, place, /*is_element=*/true}));
  return sizes;
}

TypedValue NetworkWriter::Constant(Array value) {
  return *Typed(builder_.Constant(std::move(value)));
}

TypedValue NetworkWriter::Scalar(DType type, double value) {
  return *Typed(builder_.Scalar(type, value));
}

ValueOr NetworkWriter::Number(DType type, double value) {
  if (IsFloat(type) || std::trunc(value) == value) return Scalar(type, value);
  return UnsupportedError("fractions on ", DTypeName(type), " data");
}

ValueOr NetworkWriter::Iota(const Size& length) {
  const int64_t count = length.AsInt().value_or(-1);
  if (count < 0) return Call(Op::kIota, {}, {{"length", length}});
  HONE_RETURN_IF_ERROR(CheckTableSize(count));
  return Constant(Array::FromInts(DType::kInt64, {count}, FirstIntegers(count)));
}

ValueOr NetworkWriter::Call(Op op, const std::vector<Operand>& operands, Attributes attributes) {
  DType type = DType::kFloat32;
  for (const Operand& operand : operands) {
    if (const auto* value = std::get_if<ValueOr>(&operand)) {
      HONE_RETURN_IF_ERROR(value->status());
      type = (*value)->dtype();
    }
  }
  std::vector<ValueId> ids;
  std::vector<Type> types;
  for (const Operand& operand : operands) {
    const auto* number = std::get_if<double>(&operand);
    HONE_ASSIGN_OR_RETURN(const TypedValue value,
                          number != nullptr ? Number(type, *number) : std::get<ValueOr>(operand));
    ids.push_back(value.id);
    types.push_back(value.type);
  }
  if (symbol_count() == 0) return Typed(builder_.Call(op, std::move(ids), std::move(attributes)));
  CallNode checked{op, attributes};
  HONE_ASSIGN_OR_RETURN(const Type result, ops::CheckCall(checked, types));
  if (attributes.HasSymbols()) {
    HONE_ASSIGN_OR_RETURN(ids.emplace_back(), GatherSymbols(attributes));
    attributes.Set(CallNode::kDynamic, true);
  }
  HONE_ASSIGN_OR_RETURN(const ValueId id, builder_.Call(op, std::move(ids), std::move(attributes)));
  return Adopt(id, result);
}

ValueOr NetworkWriter::Tuple(const std::vector<ValueOr>& fields) {
  std::vector<ValueId> ids;
  std::vector<Type> types;
  for (const ValueOr& field : fields) {
    HONE_RETURN_IF_ERROR(field.status());
    ids.push_back(field->id);
    types.push_back(field->type);
  }
  HONE_ASSIGN_OR_RETURN(const ValueId id, builder_.Tuple(std::move(ids)));
  return TypedValue{id, Type::Tuple(std::move(types))};
}

ValueOr NetworkWriter::Field(const ValueOr& tuple, int index) {
  HONE_RETURN_IF_ERROR(tuple.status());
  HONE_ASSIGN_OR_RETURN(const ValueId id, builder_.Projection(tuple->id, index));
  return Adopt(id, tuple->type.fields()[index]);
}

ValueOr NetworkWriter::Cast(const ValueOr& x, DType type) {
  if (!x.ok() || x->dtype() == type) return x;
  return Call(Op::kCast, {x}, {{"dtype", type}});
}

ValueOr NetworkWriter::Reshape(const ValueOr& x, const Sizes& shape) {
  if (!x.ok() || x->sizes() == shape) return x;
  Attributes attributes = {{"newshape", shape}};
  if (!shape.IsFixed() || absl::c_linear_search(shape, 0)) attributes.Set("allowzero", true);
  return Call(Op::kReshape, {x}, std::move(attributes));
}

ValueOr NetworkWriter::Transpose(const ValueOr& x, const Ints& axes) {
  if (!x.ok() || axes == FirstIntegers(x->rank())) return x;
  return Call(Op::kTranspose, {x}, {{"axes", axes}});
}

ValueOr NetworkWriter::BroadcastTo(const ValueOr& x, const Sizes& shape) {
  if (!x.ok() || x->sizes() == shape) return x;
  return Call(Op::kBroadcastTo, {x}, {{"shape", shape}});
}

ValueOr NetworkWriter::Slice(const ValueOr& x, int64_t axis, const Size& begin, const Size& end,
                             const Size& step) {
  if (!x.ok() ||
      (begin == 0 && (end.IsAtLeast(x->sizes()[axis]) || end.IsAtLeast(kMaxElements)) && step == 1))
    return x;
  return Call(Op::kStridedSlice, {x},
              {{"axes", Ints{axis}},
               {"begin", Sizes{begin}},
               {"end", Sizes{end}},
               {"strides", Sizes{step}}});
}

ValueOr NetworkWriter::AlongAxis(const ValueOr& vector, int64_t axis, int64_t rank) {
  if (!vector.ok()) return vector;
  Sizes shape(rank - axis, 1);
  shape.front() = vector->sizes().Product();
  return Reshape(vector, shape);
}

ValueOr NetworkWriter::Gelu(const ValueOr& x) {
  const ValueOr erf = Call(Op::kErf, {Call(Op::kMultiply, {x, std::numbers::sqrt2 / 2})});
  return Call(Op::kMultiply, {Call(Op::kMultiply, {x, 0.5}), Call(Op::kAdd, {erf, 1.0})});
}

}  // namespace hone::frontend
