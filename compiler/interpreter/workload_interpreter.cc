#include "compiler/interpreter/workload_interpreter.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/interpreter/scalar.h"
#include "compiler/tensor/dot_product.h"
#include "support/status.h"

namespace hone::interpreter {
namespace {

constexpr double kMaxTensorBytes = 16.0 * 1024 * 1024 * 1024;

// A tensor's elements, and where to find each.
struct Storage {
  Array array;
  Shape shape;
  Shape strides;
};

// Moves to the next index in row-major order. After the last it returns to zero, and says false.
bool Advance(std::span<int64_t> index, std::span<const int64_t> extents) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < extents[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

bool IsEmpty(std::span<const int64_t> extents) {
  return std::ranges::any_of(extents, [](int64_t extent) { return extent <= 0; });
}

class WorkloadInterpreter {
 public:
  WorkloadInterpreter(const Workload& workload, std::span<const int64_t> symbols)
      : workload_(workload), symbols_(symbols), tensors_(workload.tensors.size()) {}

  absl::StatusOr<std::vector<Array>> Run(std::span<const Array> inputs) {
    const std::vector<int> input_ids = workload_.Inputs();
    if (inputs.size() != input_ids.size()) {
      return InvalidError("the workload takes ", input_ids.size(), " inputs, not ", inputs.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      HONE_RETURN_IF_ERROR(At(absl::StrCat("input ", i), BindInput(input_ids[i], inputs[i])));
    }
    for (const Stage& stage : workload_.stages) {
      for (const int result : stage.results) HONE_RETURN_IF_ERROR(Allocate(result));
      stage.IsRoutine() ? RunSteps(stage, stage.steps) : RunStage(stage);
      HONE_RETURN_IF_ERROR(status_);
    }
    std::vector<Array> outputs;
    for (const int output : workload_.Outputs()) outputs.push_back(tensors_[output].array);
    return outputs;
  }

 private:
  Shape EvaluateAll(std::span<const Expr> extents) const {
    Shape values;
    for (const Expr& extent : extents) values.push_back(EvaluateExtent(extent, symbols_));
    return values;
  }

  int64_t SpanOf(int id) const {
    return IsEmpty(tensors_[id].shape) ? 0 : EvaluateExtent(workload_.tensors[id].Span(), symbols_);
  }

  absl::Status BindInput(int id, const Array& array) {
    const Tensor& tensor = workload_.tensors[id];
    tensors_[id] = {array, EvaluateAll(tensor.shape), EvaluateAll(tensor.strides)};
    if (array.type() != tensor.type) {
      return InvalidError("it is ", DTypeName(array.type()), ", not ", DTypeName(tensor.type));
    }
    if (array.size() < SpanOf(id)) {
      return InvalidError("it has ", array.size(), " elements, but needs ", SpanOf(id));
    }
    return absl::OkStatus();
  }

  absl::Status Allocate(int id) {
    const Tensor& tensor = workload_.tensors[id];
    Storage& storage = tensors_[id];
    storage.shape = EvaluateAll(tensor.shape);
    const Shape dense = EvaluateAll(DenseStrides(tensor.shape));
    storage.strides = tensor.role == TensorRole::kTemporary ? dense : EvaluateAll(tensor.strides);
    const Shape stored = storage.strides == dense ? storage.shape : Shape{SpanOf(id)};
    auto bytes = static_cast<double>(ByteWidth(tensor.type));
    for (const int64_t extent : stored) bytes *= static_cast<double>(extent);
    if (bytes > kMaxTensorBytes ||
        std::ranges::any_of(stored, [](int64_t extent) { return extent < 0; })) {
      return UnsupportedError("cannot interpret a tensor of shape [",
                              absl::StrJoin(storage.shape, ", "), "]: the limit is 16 GiB");
    }
    storage.array = Array(tensor.type, stored);
    return absl::OkStatus();
  }

  void RunStage(const Stage& stage) {
    const Shape extents = EvaluateAll(stage.extents);
    const auto shape = std::span(extents).first(stage.rank);
    const auto over = std::span(extents).subspan(stage.rank);
    if (IsEmpty(shape)) return;
    const bool has_steps = !IsEmpty(over);
    axes_.assign(extents.size(), 0);
    const auto element = std::span(axes_).first(stage.rank);
    const auto step = std::span(axes_).subspan(stage.rank);
    accumulators_.resize(stage.values.size());
    std::vector<Scalar> next(stage.values.size());
    do {
      for (size_t i = 0; i < stage.initial.size(); ++i) {
        accumulators_[i] = Evaluate(stage.initial[i]);
      }
      for (bool more = has_steps; more; more = Advance(step, over)) {
        for (size_t i = 0; i < next.size(); ++i) next[i] = Evaluate(stage.values[i]);
        accumulators_.swap(next);
      }
      for (size_t i = 0; i < stage.results.size(); ++i) {
        Storage& result = tensors_[stage.results[i]];
        int64_t position = 0;
        for (int axis = 0; axis < stage.rank; ++axis) {
          position += element[axis] * result.strides[axis];
        }
        StoreScalar(result.array, position, accumulators_[i]);
      }
    } while (status_.ok() && Advance(element, shape));
  }

  // Tasks take turns, so one copy of each private tensor serves them all.
  void RunSteps(const Stage& routine, std::span<const RoutineStep> steps) {
    for (const RoutineStep& step : steps) {
      const Expr& first = routine.values[step.first];
      if (step.Counts()) {
        const int64_t count = Evaluate(first).integer;
        for (variables_.push_back(0); variables_.back() < count && status_.ok();
             ++variables_.back())
          RunSteps(routine, step.body);
        variables_.pop_back();
      } else if (step.kind != RoutineStep::Kind::kWrite) {
        for (bool may = true; may && status_.ok() && Evaluate(first).integer != 0;
             may = step.kind == RoutineStep::Kind::kWhile) {
          RunSteps(routine, step.body);
        }
      } else if (const std::optional<int64_t> position = Locate(first)) {
        StoreScalar(tensors_[first.id()].array, *position,
                    Evaluate(routine.values[step.first + 1]));
      }
    }
  }

  Scalar Evaluate(const Expr& expr) {
    switch (expr.kind()) {
      case ExprKind::kInt:
        return {.integer = expr.int_value()};
      case ExprKind::kFloat:
        return {.real = expr.float_value()};
      case ExprKind::kSymbol:
        return {.integer = symbols_[expr.id()]};
      case ExprKind::kAxis:
        return {.integer = axes_[expr.id()]};
      case ExprKind::kAccumulator:
        return accumulators_[expr.id()];
      case ExprKind::kVariable:
        return {.integer = variables_[expr.id()]};
      case ExprKind::kRead: {
        const std::optional<int64_t> position = Locate(expr);
        return position ? LoadScalar(tensors_[expr.id()].array, *position) : Scalar();
      }
      case ExprKind::kCast:
        return CastScalar(expr[0].type(), expr.type(), Evaluate(expr[0]));
      case ExprKind::kBitcast:
        return BitcastScalar(expr[0].type(), expr.type(), Evaluate(expr[0]));
      case ExprKind::kSelect:
        return Evaluate(expr[Evaluate(expr[0]).integer != 0 ? 1 : 2]);
      case ExprKind::kFma:
        return {.real = Evaluate(expr[0]).real * Evaluate(expr[1]).real + Evaluate(expr[2]).real};
      case ExprKind::kWord:  // The stages that pack weights have them.
        return Evaluate(ExpandWord(expr));
      default:
        return ApplyArithmetic(expr.kind(), expr[0].type(), Evaluate(expr[0]),
                               expr.operands().size() > 1 ? Evaluate(expr[1]) : Scalar{});
    }
  }

  std::optional<int64_t> Locate(const Expr& read) {
    const Storage& tensor = tensors_[read.id()];
    int64_t position = 0;
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      const int64_t index = Evaluate(read[axis]).integer;
      if (index < 0 || index >= tensor.shape[axis]) return OutOfBounds(read, axis, index);
      position += index * tensor.strides[axis];
    }
    return position;
  }

  std::nullopt_t OutOfBounds(const Expr& read, size_t axis, int64_t index) {
    if (status_.ok()) {
      status_ = absl::OutOfRangeError(absl::StrCat(
          ToString(read), " is out of bounds at [", absl::StrJoin(axes_, ", "), "]: index ", index,
          " on axis ", axis, " of extent ", tensors_[read.id()].shape[axis]));
    }
    return std::nullopt;
  }

  const Workload& workload_;
  std::span<const int64_t> symbols_;
  std::vector<Storage> tensors_;
  std::vector<int64_t> axes_;
  std::vector<int64_t> variables_;
  std::vector<Scalar> accumulators_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::vector<Array>> InterpretWorkload(const Workload& workload,
                                                     std::span<const Array> inputs,
                                                     std::span<const int64_t> symbols) {
  HONE_RETURN_IF_ERROR(Verify(workload));
  if (std::cmp_less(symbols.size(), workload.symbol_count)) {
    return InvalidError("the workload has ", workload.symbol_count, " symbols, but ",
                        symbols.size(), " values were given");
  }
  return WorkloadInterpreter(workload, symbols).Run(inputs);
}

}  // namespace hone::interpreter
