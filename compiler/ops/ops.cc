#include "compiler/ops/ops.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/log/check.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/op_call.h"
#include "support/status.h"

namespace hone::ops {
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
    Family{OpFamily::kRoutine, FindRoutine},
    Family{OpFamily::kCheck, FindCheck},
    Family{OpFamily::kReduction, FindReduction},
    Family{OpFamily::kNormalization, FindNormalization},
    Family{OpFamily::kProduct, FindProduct},
    Family{OpFamily::kConvolution, FindConvolution},
    Family{OpFamily::kPool, FindPool},
    Family{OpFamily::kComposite, FindComposite},
};

const Family& FindFamily(Op op) {
  const auto* family = std::ranges::find_if(
      kFamilies, [op](const Family& candidate) { return candidate.find(op) != nullptr; });
  CHECK(family != kFamilies.end()) << OpName(op) << " has no definition";
  return *family;
}

Type TypeOf(const TensorRef& tensor) { return Type::Tensor(tensor.type, ToSizes(tensor.shape)); }

absl::Status Define(OpCall& call) {
  const auto [fewest, most] = OperandCountOf(call.op());
  const auto count = std::ssize(call.operands());
  if (count < fewest || count > most) {
    return InvalidError("it takes ", fewest, fewest == most ? "" : absl::StrCat(" to ", most),
                        most == 1 ? " operand, not " : " operands, not ", count);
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
    inputs.push_back(builder.Input(type.dtype(), ToExtents(type.sizes())));
  }
  return inputs;
}

absl::StatusOr<Type> Check(CallNode& node, std::span<const Type> operands, SizeChecks& checks) {
  WorkloadBuilder builder;
  HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> inputs, AddInputs(operands, builder));
  OpCall call(node, inputs, builder, checks);
  HONE_RETURN_IF_ERROR(Define(call));
  for (const Tensor& tensor : std::span(builder.workload().tensors).subspan(inputs.size()))
    HONE_RETURN_IF_ERROR(CheckShape(ToSizes(tensor.shape), checks));
  node.attributes = call.checked_attributes();
  if (!call.returns_tuple()) return TypeOf(call.results().front());
  std::vector<Type> fields;
  for (const TensorRef& result : call.results()) fields.push_back(TypeOf(result));
  return Type::Tuple(std::move(fields));
}

// The symbols in a dynamic call's attributes.
std::vector<Expr> SymbolsOf(const CallNode& call) {
  std::vector<Expr> symbols;
  call.attributes.MapSizes([&](const Size& size) {
    Visit(size, [&](const Expr& part) {
      if (part.Is(ExprKind::kSymbol) && std::ranges::count(symbols, part) == 0)
        symbols.push_back(part);
    });
    return size;
  });
  return symbols;
}

// Runs the rule with a symbol for each size that is open, and then forgets the symbols.
absl::StatusOr<Type> CheckOpen(CallNode call, std::span<const Type> operands) {
  int symbol_count = 0;
  if (call.IsDynamic()) {
    if (operands.empty() || !operands.back().IsTensor() || operands.back().rank() != 1 ||
        operands.back().dtype() != DType::kInt64 || operands.back().HasOpenSize()) {
      return InvalidError(
          "the last operand of a dynamic call must be an int64 vector of a fixed length");
    }
    for (const Expr& symbol : SymbolsOf(call))
      symbol_count = std::max(symbol_count, symbol.id() + 1);
    if (symbol_count > operands.back().shape()[0])
      return InvalidError("its attributes have ", symbol_count,
                          " symbols, and its last operand is ", ToString(operands.back()));
    call.attributes.Set(CallNode::kDynamic, {});
    operands = operands.first(operands.size() - 1);
  }
  std::vector<Type> types;
  for (const Type& type : operands) {
    Sizes sizes = type.sizes();
    for (Size& size : sizes) {
      if (size == kOpenSize) size = Size::Of(Symbol(symbol_count++));
    }
    types.push_back(type.IsTensor() ? Type::Tensor(type.dtype(), sizes) : type);
  }
  SizeChecks ignored;
  HONE_ASSIGN_OR_RETURN(const Type result, Check(call, types, ignored));
  return WithoutSymbols(result);
}

}  // namespace

absl::StatusOr<std::vector<SizeCheck>> ChecksOfCall(const CallNode& call,
                                                    std::span<const Type> operands) {
  CallNode copy = call;
  SizeChecks checks;
  HONE_RETURN_IF_ERROR(At(OpName(call.op), Check(copy, operands, checks).status()));
  return checks.list();
}

absl::StatusOr<CallNode> BindDynamicCall(const CallNode& call, const Sizes& values,
                                         SizeChecks& checks) {
  for (const Expr& symbol : SymbolsOf(call)) {
    if (symbol.id() >= std::ssize(values)) return BugError("a dynamic call lacks a symbol's value");
    if (!IsSignedSymbol(symbol) && !checks.AtMost(0, values[symbol.id()]))
      return InvalidError(OpName(call.op), ": the size ", values[symbol.id()], " is negative");
  }
  CallNode bound{call.op, call.attributes.MapSizes(
                              [&](const Size& size) { return size.Substituted(values); })};
  bound.attributes.Set(CallNode::kDynamic, {});
  return bound;
}

absl::StatusOr<Type> CheckCall(CallNode& call, std::span<const Type> operands) {
  const auto is_open = [](const Type& type) {
    return std::ranges::count(type.sizes(), Size(kOpenSize)) != 0;
  };
  SizeChecks ignored;
  absl::StatusOr<Type> type = call.IsDynamic() || std::ranges::any_of(operands, is_open)
                                  ? CheckOpen(call, operands)
                                  : Check(call, operands, ignored);
  HONE_RETURN_IF_ERROR(At(OpName(call.op), type.status()));
  return type;
}

absl::StatusOr<std::vector<TensorRef>> DefineCall(const CallNode& call,
                                                  std::span<const TensorRef> operands,
                                                  WorkloadBuilder& builder) {
  SizeChecks ignored;
  OpCall op_call(call, operands, builder, ignored);
  HONE_RETURN_IF_ERROR(At(OpName(call.op), Define(op_call)));
  return op_call.results();
}

absl::StatusOr<Workload> WorkloadOfCall(const CallNode& call, std::span<const Type> operands) {
  WorkloadBuilder builder;
  HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> inputs, AddInputs(operands, builder));
  HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> results, DefineCall(call, inputs, builder));
  SizeChecks ignored;
  for (const TensorRef& result : results) {
    HONE_RETURN_IF_ERROR(At(OpName(call.op), CheckShape(ToSizes(result.shape), ignored)));
    builder.Output(result);
  }
  return std::move(builder).Finish();
}

OpFamily FamilyOf(Op op) { return FindFamily(op).name; }

}  // namespace hone::ops
