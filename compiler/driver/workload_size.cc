#include "compiler/driver/workload_size.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "compiler/tensor/routine.h"

namespace hone::driver {
namespace {

double Volume(std::span<const Expr> extents) {
  double volume = 1;
  for (const Expr& extent : extents) volume *= static_cast<double>(EvaluateExtent(extent));
  return volume;
}

double PointsOf(const Stage& stage) {
  return stage.IsRoutine() ? CountSteps(stage) : Volume(stage.extents);
}

}  // namespace

double CountPoints(const Workload& workload) {
  double points = 0;
  for (const Stage& stage : workload.stages) points += PointsOf(stage);
  return points;
}

double CountBytes(const Workload& workload) {
  std::vector<double> reads(workload.tensors.size());
  for (const Stage& stage : workload.stages) {
    for (const Expr& read : ReadsOf(stage)) reads[read.id()] += PointsOf(stage);
  }
  double bytes = 0;
  for (size_t id = 0; id < reads.size(); ++id) {
    const Tensor& tensor = workload.tensors[id];
    if (tensor.role == TensorRole::kTemporary) continue;
    // A broadcast spans fewer elements than its shape has, and a slice more.
    const double elements =
        std::min(Volume(tensor.shape), static_cast<double>(EvaluateExtent(tensor.Span())));
    bytes += (tensor.IsInput() ? std::min(elements, reads[id]) : elements) *
             static_cast<double>(ByteWidth(tensor.type));
  }
  return bytes;
}

}  // namespace hone::driver
