#include "autotuner/measure/trial_inputs.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "autotuner/measure/messages.h"
#include "support/random_integers.h"

namespace hone::autotuner {
namespace {

using enum ExprKind;

int64_t BytesOf(const Tensor& tensor) {
  return EvaluateExtent(tensor.Span()) * ByteWidth(tensor.type);
}

// For each tensor, the most terms in a reduction that reads it.
std::vector<double> ReductionLengths(const Workload& workload) {
  std::vector<double> lengths(workload.tensors.size(), 1);
  for (const Stage& stage : workload.stages) {
    double length = 1;
    for (int axis = stage.rank; axis < stage.axis_count(); ++axis) {
      length *= static_cast<double>(EvaluateExtent(stage.extents[axis]));
    }
    for (const Expr& read : ReadsOf(stage)) {
      lengths[read.id()] = std::max(lengths[read.id()], length);
    }
  }
  return lengths;
}

// For each tensor, the longest axis that its values choose a place in, or 0.
std::vector<int64_t> IndexedExtents(const Workload& workload) {
  std::vector<int64_t> extents(workload.tensors.size());
  const auto mark = [&](const Expr& index, int64_t extent) {
    Visit(index, [&](const Expr& part) {
      if (part.Is(kRead)) extents[part.id()] = std::max(extents[part.id()], extent);
    });
  };
  for (const Stage& stage : std::views::reverse(workload.stages)) {
    const auto find_indices = [&](const Expr& e) {
      for (size_t k = 0; e.Is(kRead) && k < e.operands().size(); ++k)
        mark(e[k], EvaluateExtent(workload.tensors[e.id()].shape[k]));
      // A one-hot compares its indices with an axis.
      for (int side = 0; e.Is(kEqual) && side < 2; ++side) {
        if (e[side].Is(kAxis)) mark(e[1 - side], EvaluateExtent(stage.extents[e[side].id()]));
      }
    };
    for (size_t k = 0; k < stage.values.size(); ++k) {
      Visit(stage.values[k], find_indices);
      if (!stage.IsReduction() && !stage.IsRoutine())
        mark(stage.values[k], extents[stage.results[k]]);
    }
  }
  return extents;
}

IntegerRange RangeOf(DType type, int64_t indexed, IntegerDraw draw) {
  constexpr int64_t kModest = 1000;
  if (!IsInteger(type)) return {};
  const IntegerRange all = IntegerRange::OfType(8 * ByteWidth(type), IsSigned(type));
  if (draw == IntegerDraw::kPlain)
    return indexed > 1 ? all.Within({0, indexed - 1}) : IntegerRange();
  if (draw == IntegerDraw::kWhole || ByteWidth(type) <= 2) return all;
  return all.Within(indexed > 0 ? IntegerRange{-indexed, indexed - 1}
                                : IntegerRange{-kModest, kModest});
}

}  // namespace

trial::Buffers DescribeBuffers(const Workload& workload, DataRange range, IntegerDraw draw) {
  // Brings a sum of some hundred products of bytes to about a byte's range.
  constexpr double kRequantizing = 0x1p-10;
  const std::vector<double> lengths = ReductionLengths(workload);
  const std::vector<int64_t> indexed = IndexedExtents(workload);
  trial::Buffers buffers;
  for (const int id : workload.Inputs()) {
    const Tensor& tensor = workload.tensors[id];
    trial::Input& input = *buffers.add_inputs();
    *input.mutable_type() = EncodeType(tensor.type);
    input.set_bytes(BytesOf(tensor));
    input.set_constant(tensor.role == TensorRole::kConstant);
    // Signed terms cancel, so their sum grows only as the root of their number.
    const double length = input.constant() ? lengths[id] : 1;
    const double scale = range == DataRange::kSigned ? std::sqrt(3 / length) : 3 / length;
    const double most = input.constant() && draw == IntegerDraw::kScaled ? kRequantizing : 1;
    input.set_high(static_cast<float>(std::min(most, scale)));
    input.set_low(range == DataRange::kSigned ? -input.high() : input.high() / 16);
    *input.mutable_integers() = EncodeRange(RangeOf(tensor.type, indexed[id], draw));
  }
  for (const int id : workload.Outputs()) buffers.add_output_bytes(BytesOf(workload.tensors[id]));
  return buffers;
}

}  // namespace hone::autotuner
