#include "compiler/ops/ops.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/log/check.h"
#include "compiler/ops/families.h"
#include "compiler/ops/op_call.h"
#include "support/status.h"

namespace hone {
namespace {

struct Family {
  OpFamily name;
  Definition (*find)(Op);
};

constexpr std::array kFamilies = {
    Family{OpFamily::kElementwise, FindElementwise},
    Family{OpFamily::kAlongAxis, FindAlongAxis},
    Family{OpFamily::kReshape, FindReshape},
    Family{OpFamily::kMovement, FindMovement},
    Family{OpFamily::kGather, FindGather},
    Family{OpFamily::kReduction, FindReduction},
    Family{OpFamily::kNormalization, FindNormalization},
    Family{OpFamily::kProduct, FindProduct},
    Family{OpFamily::kConvolution, FindConvolution},
    Family{OpFamily::kPool, FindPool},
};

const Family& FindFamily(Op op) {
  const auto* family = std::ranges::find_if(
      kFamilies, [op](const Family& candidate) { return candidate.find(op) != nullptr; });
  CHECK(family != kFamilies.end()) << OpName(op) << " has no definition";
  return *family;
}

Type TypeOf(const TensorRef& tensor) { return Type::Tensor(tensor.type, ToShape(tensor.shape)); }

absl::Status Define(OpCall& call) {
  const auto [fewest, most] = OperandCountOf(call.op());
  const auto count = std::ssize(call.operands());
  if (count < fewest || count > most) {
    return InvalidError("it takes ", fewest, fewest == most ? "" : absl::StrCat(" to ", most),
                        most == 1 ? " operand, not " : " operands, not ", count);
  }
  for (const TensorRef& operand : call.operands()) {
    if (!std::ranges::all_of(operand.shape, [](const Expr& e) { return e.Is(ExprKind::kInt); })) {
      return UnsupportedError("an operand has a dimension of unknown size");
    }
  }
  HONE_RETURN_IF_ERROR(FindFamily(call.op()).find(call.op())(call));
  return call.ExpectAllAttributesRead();
}

absl::StatusOr<std::vector<TensorRef>> AddInputs(std::span<const Type> types,
                                                 WorkloadBuilder& builder) {
  std::vector<TensorRef> inputs;
  for (const Type& type : types) {
    if (!type.IsTensor()) {
      return InvalidError("operand ", inputs.size() + 1, " is a tuple; take a field, as in %x.0");
    }
    HONE_RETURN_IF_ERROR(type.Check());
    inputs.push_back(builder.Input(type.dtype(), ToExtents(type.shape())));
  }
  return inputs;
}

absl::StatusOr<Type> Check(CallNode& node, std::span<const Type> operands) {
  WorkloadBuilder builder;
  HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> inputs, AddInputs(operands, builder));
  OpCall call(node, inputs, builder);
  HONE_RETURN_IF_ERROR(Define(call));
  for (const Tensor& tensor : builder.workload().tensors) {
    HONE_RETURN_IF_ERROR(Type::Tensor(tensor.type, ToShape(tensor.shape)).Check());
  }
  node.attributes = call.checked_attributes();
  if (!call.returns_tuple()) return TypeOf(call.results().front());
  std::vector<Type> fields;
  for (const TensorRef& result : call.results()) fields.push_back(TypeOf(result));
  return Type::Tuple(std::move(fields));
}

}  // namespace

absl::StatusOr<Type> CheckCall(CallNode& call, std::span<const Type> operands) {
  absl::StatusOr<Type> type = Check(call, operands);
  HONE_RETURN_IF_ERROR(At(OpName(call.op), type.status()));
  return type;
}

absl::StatusOr<std::vector<TensorRef>> DefineCall(const CallNode& call,
                                                  std::span<const TensorRef> operands,
                                                  WorkloadBuilder& builder) {
  OpCall op_call(call, operands, builder);
  HONE_RETURN_IF_ERROR(At(OpName(call.op), Define(op_call)));
  return op_call.results();
}

absl::StatusOr<Workload> WorkloadOfCall(const CallNode& call, std::span<const Type> operands) {
  WorkloadBuilder builder;
  HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> inputs, AddInputs(operands, builder));
  HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> results, DefineCall(call, inputs, builder));
  for (const TensorRef& result : results) builder.Output(result);
  return std::move(builder).Finish();
}

std::vector<Expr> ToExtents(std::span<const int64_t> shape) { return {shape.begin(), shape.end()}; }

Shape ToShape(std::span<const Expr> extents) {
  Shape shape;
  for (const Expr& extent : extents) shape.push_back(EvaluateExtent(extent));
  return shape;
}

OpFamily FamilyOf(Op op) { return FindFamily(op).name; }

}  // namespace hone
