#include "compiler/tensor/workload.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/routine.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone {
namespace {

using enum ExprKind;

bool IsAccumulator(const Expr& expr) { return expr.Is(kAccumulator); }

std::vector<int> TensorsWhere(const Workload& workload, bool (*wanted)(const Tensor&)) {
  std::vector<int> ids;
  for (int id = 0; id < std::ssize(workload.tensors); ++id) {
    if (wanted(workload.tensors[id])) ids.push_back(id);
  }
  return ids;
}

// Whether one node may stand in `stage`, given the tensors that exist by then.
bool IsInScope(const Workload& workload, const Stage& stage, const std::vector<bool>& defined,
               const Expr& node) {
  switch (node.kind()) {
    case kSymbol:
      return node.id() < workload.symbol_count;
    case kAxis:
      return node.id() < stage.axis_count();
    case kAccumulator:
      return node.id() < std::ssize(stage.initial) &&
             node.type() == stage.initial[node.id()].type();
    case kRead: {
      if (node.id() < 0 || node.id() >= std::ssize(defined) || !defined[node.id()]) return false;
      const Tensor& tensor = workload.tensors[node.id()];
      return tensor.type == node.type() && tensor.shape.size() == node.operands().size() &&
             std::ranges::all_of(node.operands(),
                                 [](const Expr& index) { return index.type() == kIndexType; });
    }
    default:
      return (!node.Is(kVariable) || stage.IsRoutine()) && !node.Is(kLoad) && node.lanes() == 1;
  }
}

absl::Status Define(const Stage& stage, std::vector<bool>& defined) {
  for (const int id : stage.results) {
    if (id < 0 || id >= std::ssize(defined) || defined[id]) return BugError("it redefines t", id);
    defined[id] = true;
  }
  return absl::OkStatus();
}

absl::Status VerifyStage(const Workload& workload, const Stage& stage, std::vector<bool>& defined) {
  if (stage.IsRoutine()) {
    HONE_RETURN_IF_ERROR(VerifyRoutine(stage));
    HONE_RETURN_IF_ERROR(Define(stage, defined));
  } else if (stage.results.empty() || stage.values.size() != stage.results.size() ||
             stage.rank > stage.axis_count() ||
             (stage.IsReduction()
                  ? stage.initial.size() != stage.results.size()
                  : stage.results.size() != 1 || stage.rank != stage.axis_count())) {
    return BugError("its results, values and axes do not agree in number");
  }
  for (const Expr& value : stage.values) {
    Expr stray;
    Visit(value, [&](const Expr& node) {
      if (!IsInScope(workload, stage, defined, node)) stray = node;
    });
    if (stray.defined()) return BugError(ToString(stray), " is ill-typed or out of scope");
  }
  if (stage.IsRoutine()) return absl::OkStatus();
  HONE_RETURN_IF_ERROR(Define(stage, defined));
  for (size_t i = 0; i < stage.results.size(); ++i) {
    const int id = stage.results[i];
    const Tensor& tensor = workload.tensors[id];
    if (tensor.type != stage.values[i].type() ||
        !std::ranges::equal(tensor.shape, std::span(stage.extents).first(stage.rank))) {
      return BugError("it does not give t", id, " its type and shape");
    }
  }
  return absl::OkStatus();
}

// Index arithmetic and converting what is read are free, and a select costs its dearer branch.
double CountOperations(const Expr& expr) {
  if (expr.Is(kRead) || expr.operands().empty()) return 0;
  if (expr.Is(kCast) && expr[0].Is(kRead)) return 0;
  if (expr.Is(kSelect)) return std::max(CountOperations(expr[1]), CountOperations(expr[2]));
  double count = expr.Is(kFma) ? 2 : 1;
  for (const Expr& operand : expr.operands()) count += CountOperations(operand);
  return count;
}

}  // namespace

Expr Tensor::Span() const {
  Expr last = 0;
  Expr nonempty = 1;
  const std::vector<Expr> steps = strides.empty() ? DenseStrides(shape) : strides;
  for (size_t d = 0; d < shape.size(); ++d) {
    last = last + (shape[d] - 1) * steps[d];
    nonempty = nonempty * Min(shape[d], 1);
  }
  return (last + 1) * nonempty;
}

std::vector<Expr> DenseStrides(std::span<const Expr> shape) {
  std::vector<Expr> strides(shape.size());
  Expr stride = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    strides[d] = stride;
    stride = stride * shape[d];
  }
  return strides;
}

std::vector<int> Workload::Inputs() const {
  return TensorsWhere(*this, [](const Tensor& t) { return t.IsInput(); });
}

std::vector<int> Workload::Outputs() const {
  return TensorsWhere(*this, [](const Tensor& t) { return t.role == TensorRole::kOutput; });
}

int Workload::Producer(int tensor) const {
  for (int s = 0; s < std::ssize(stages); ++s) {
    if (std::ranges::count(stages[s].results, tensor) != 0) return s;
  }
  return -1;
}

std::vector<int> Workload::Consumers(int stage) const {
  const auto reads_result = [&](const Expr& node) {
    return node.Is(kRead) && std::ranges::count(stages[stage].results, node.id()) != 0;
  };
  std::vector<int> consumers;
  for (int s = stage + 1; s < std::ssize(stages); ++s) {
    if (std::ranges::any_of(stages[s].values,
                            [&](const Expr& value) { return Contains(value, reads_result); })) {
      consumers.push_back(s);
    }
  }
  return consumers;
}

bool Workload::HasRoutine() const { return std::ranges::any_of(stages, &Stage::IsRoutine); }

std::vector<Expr> ReadsOf(const Stage& stage) {
  std::vector<Expr> reads;
  for (const Expr& value : stage.values) {
    Visit(value, [&](const Expr& node) {
      if (node.Is(kRead)) reads.push_back(node);
    });
  }
  return reads;
}

std::optional<SimpleReduction> MatchSimpleReduction(const Stage& stage) {
  if (stage.initial.size() != 1) return std::nullopt;
  const Expr& step = stage.values[0];
  constexpr std::array kCommutative = {kAdd, kMul, kMin, kMax, kAnd, kOr};
  if (std::ranges::count(kCommutative, step.kind()) == 0 || !IsAccumulator(step[0]) ||
      Contains(step[1], IsAccumulator) || (step[1].Is(kDot) && RowOf(step[1]).KeepsHalves())) {
    return std::nullopt;
  }
  return SimpleReduction{step.kind(), step[1]};
}

Expr IdentityOf(ExprKind combine, DType type) {
  switch (combine) {
    case kMul:
      return IntConstant(type, 1);
    case kMin:
      return Highest(type);
    case kMax:
      return Lowest(type);
    case kAnd:
      return IntConstant(type, -1);
    default:
      return IntConstant(type, 0);
  }
}

bool Dequantizes(const Expr& value) {
  const auto is_narrow = [](const Expr& e) {
    return IsInteger(e.type()) && (e.Is(kRead) ? ByteWidth(e.type()) == 1 : e.Is(kShiftRight));
  };
  return Contains(value, [&](const Expr& e) {
    return e.Is(kCast) && IsFloat(e.type()) && IsInteger(e[0].type()) && Contains(e[0], is_narrow);
  });
}

absl::Status Verify(const Workload& workload) {
  std::vector<bool> defined;
  for (const Tensor& tensor : workload.tensors) {
    const size_t strides = tensor.role == TensorRole::kTemporary ? 0 : tensor.shape.size();
    if (tensor.strides.size() != strides) return BugError("t", defined.size(), " has bad strides");
    defined.push_back(tensor.IsInput());
  }
  for (size_t s = 0; s < workload.stages.size(); ++s) {
    HONE_RETURN_IF_ERROR(
        At(absl::StrCat("stage ", s), VerifyStage(workload, workload.stages[s], defined)));
  }
  for (const int output : workload.Outputs()) {
    if (!defined[output]) return BugError("no stage defines the output t", output);
  }
  return absl::OkStatus();
}

std::string ToString(const Workload& workload) {
  static constexpr std::array<std::string_view, 4> kRoles = {"input", "constant", "temporary",
                                                             "output"};
  std::string text = absl::StrCat("hone-workload 1\nsymbols ", workload.symbol_count, "\n");
  for (size_t id = 0; id < workload.tensors.size(); ++id) {
    const Tensor& tensor = workload.tensors[id];
    absl::StrAppend(&text, kRoles[static_cast<size_t>(tensor.role)], " t", id, ": ",
                    DTypeName(tensor.type), "[", ToString(tensor.shape), "]");
    if (!tensor.strides.empty() && tensor.strides != DenseStrides(tensor.shape)) {
      absl::StrAppend(&text, " strides [", ToString(tensor.strides), "]");
    }
    text += tensor.is_sparse ? " sparse\n" : "\n";
  }
  for (size_t s = 0; s < workload.stages.size(); ++s) {
    const Stage& stage = workload.stages[s];
    absl::StrAppend(&text, "s", s, ":");
    for (const int result : stage.results) absl::StrAppend(&text, " t", result);
    if (stage.IsRoutine()) {
      absl::StrAppend(&text, " private ", stage.private_count, PrintSteps(stage), "\n");
      continue;
    }
    if (stage.IsReduction()) {
      absl::StrAppend(&text, " over [",
                      ToString({stage.extents.begin() + stage.rank, stage.extents.end()}),
                      "] from ", ToString(stage.initial));
    }
    absl::StrAppend(&text, " = ", ToString(stage.values), "\n");
  }
  return text;
}

std::string WorkloadKey(const Workload& workload) { return Sha256(ToString(workload)); }

double CountFlops(const Workload& workload, std::span<const int64_t> symbols) {
  double flops = 0;
  for (const Stage& stage : workload.stages) {
    if (stage.IsRoutine()) {
      flops += CountSteps(stage, symbols);
      continue;
    }
    double points = 1;
    for (const Expr& extent : stage.extents) {
      points *= static_cast<double>(EvaluateExtent(extent, symbols));
    }
    for (const Expr& value : stage.values) flops += points * CountOperations(value);
  }
  return flops;
}

}  // namespace hone
