#include "compiler/ops/checks.h"

#include <algorithm>
#include <limits>

#include "compiler/ops/families.h"
#include "support/status.h"

namespace hone::ops {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

absl::Status DefineCheckRange(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kIntegers));
  HONE_RETURN_IF_ERROR(call.OneSize("low").status());
  HONE_RETURN_IF_ERROR(call.OneSize("end").status());
  HONE_RETURN_IF_ERROR(call.String("what", "the index").status());
  return call.Return(call[0]);
}

absl::Status DefineCheckAll(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kBooleans));
  HONE_RETURN_IF_ERROR(call.String("what", "a condition is false").status());
  return call.Return(call[0]);
}

// The least of no elements is above any range and the greatest is below, so they pass.
absl::Status DefineRangeReport(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kBits));
  HONE_ASSIGN_OR_RETURN(const Size low, call.OneSize("low"));
  HONE_ASSIGN_OR_RETURN(const Size end, call.OneSize("end"));
  const auto extreme = [&](ExprKind kind) {
    return call.builder().Reduce(kind, {}, call[0].shape, [&](const Indices&, const Indices& r) {
      const Expr value = call[0](r);
      const bool may_wrap = value.type() == DType::kUInt64;
      return Cast(kIndexType, may_wrap ? Min(value, IntConstant(value.type(), kLargest)) : value);
    });
  };
  const TensorRef least = extreme(ExprKind::kMin);
  const TensorRef greatest = extreme(ExprKind::kMax);
  return call.Return(call.builder().Compute({4}, [&](const Indices& i) {
    return Select(Less(i[0], 2), Select(Equal(i[0], 0), least({}), greatest({})),
                  Select(Equal(i[0], 2), low, end));
  }));
}

// These are what the interpreter gives, which has no caller's context.
absl::Status DefineOptionalInput(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const std::string name, call.String("name", ""));
  if (name.empty() || !call.shape(0).IsFixed())
    return InvalidError("it needs a name, and fixed sizes");
  return call.Return(call[0]);
}

absl::Status DefineSeed(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.Bool("repeatable", false).status());
  return call.Return(
      call.builder().Compute({}, [](const Indices&) { return IntConstant(DType::kUInt64, 0); }));
}

}  // namespace

Definition FindCheck(Op op) {
  using enum Op;
  switch (op) {
    case kCheckRange:
      return DefineCheckRange;
    case kCheckAll:
      return DefineCheckAll;
    case kOptionalInput:
      return DefineOptionalInput;
    case kDrawSeed:
      return DefineSeed;
    case kRangeReport:
      return DefineRangeReport;
    default:
      return nullptr;
  }
}

std::optional<Demand> DemandOf(const CallNode& call, const Sizes& data) {
  using enum Op;
  const Attributes& attributes = call.attributes;
  const auto text = [&](std::string_view name, const std::string& fallback) {
    return attributes[name].IsNone() ? fallback : attributes[name].AsString();
  };
  // A call on a `?` keeps its attributes as they were written, so they may be absent or negative.
  if (call.op == kCheckAll) return Demand{1, 1, 2, text("what", "a condition is false"), false};
  if (call.op == kCheckRange)
    return Demand{0, attributes["low"].AsSize(), attributes["end"].AsSize(),
                  text("what", "the index")};
  if (call.op != kTake && call.op != kGather && call.op != kScatter) return std::nullopt;
  if (text("mode", call.op == kTake ? "clip" : "checked") != "checked") return std::nullopt;
  const int64_t axis = attributes["axis"].IsNone() ? 0 : attributes["axis"].AsInt();
  const bool is_flat = call.op == kTake && attributes["axis"].IsNone();
  const Size size = is_flat ? data.Product() : data[axis < 0 ? axis + std::ssize(data) : axis];
  return Demand{1, -size, size, "the index"};
}

std::optional<Demand> DemandOf(const Function& function, const Binding& binding) {
  const auto* call = binding.As<CallNode>();
  if (call == nullptr || binding.operands.empty()) return std::nullopt;
  return DemandOf(*call, function[binding.operands[0]].type.sizes());
}

std::string PlaceOf(const Binding& call) {
  if (call.sources.empty()) return std::string(OpName(call.As<CallNode>()->op));
  return absl::StrCat("node '", call.sources.front(), "'");
}

absl::Status Enforce(const Demand& demand, const Array& operand) {
  int64_t least = kLargest;
  int64_t greatest = -kLargest - 1;
  for (int64_t i = 0, count = operand.size(); i < count; ++i) {
    const int64_t given = operand.GetInt(i);
    const int64_t value = given < 0 && !IsSigned(operand.type()) ? kLargest : given;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  const int64_t low = demand.low.value();
  const int64_t end = demand.end.value();
  if (least >= low && greatest < end) return absl::OkStatus();
  if (!demand.shows_range) return InvalidError(demand.what);
  return InvalidError(demand.what, " ", greatest >= end ? greatest : least,
                      " is out of range: it must be at least ", low, " and below ", end);
}

}  // namespace hone::ops
