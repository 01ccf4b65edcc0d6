// Writes workloads. Operator definitions are made of these calls.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/tensor/expr.h"
#include "compiler/tensor/workload.h"

namespace hone {

using Indices = std::vector<Expr>;

// A tensor of the workload being built. Call it to read an element.
struct TensorRef {
  int id = -1;
  DType type = DType::kFloat32;
  std::vector<Expr> shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Expr operator()(Indices indices) const { return Read(id, type, std::move(indices)); }
};

class WorkloadBuilder {
 public:
  WorkloadBuilder() = default;
  // Adds to an existing workload.
  explicit WorkloadBuilder(Workload workload) : workload_(std::move(workload)) {}

  Expr AddSymbol();
  // Dense unless `strides` are given.
  TensorRef Input(DType type, std::vector<Expr> shape, std::vector<Expr> strides = {});
  TensorRef ConstantInput(DType type, std::vector<Expr> shape);

  // result[i] = element(i).
  TensorRef Compute(std::vector<Expr> shape, absl::FunctionRef<Expr(const Indices& i)> element);

  // result[i] = term(i, r) combined over all r in `over`. See IdentityOf for `combine`.
  TensorRef Reduce(ExprKind combine, std::vector<Expr> shape, const std::vector<Expr>& over,
                   absl::FunctionRef<Expr(const Indices& i, const Indices& r)> term);

  // A reduction over tuples, such as argmax. `step` gives the next accumulators.
  std::vector<TensorRef> Fold(
      std::vector<Expr> shape, const std::vector<Expr>& over, std::vector<Expr> initial,
      absl::FunctionRef<std::vector<Expr>(const Indices& i, const Indices& r,
                                          const std::vector<Expr>& accumulators)>
          step);

  // `source` with a border of `fill`, or `source` itself if there is no border.
  TensorRef Pad(const TensorRef& source, const std::vector<Expr>& before,
                const std::vector<Expr>& after, const Expr& fill);

  // Makes `value` the next output, dense unless `strides` are given. Any tensor will do, even an
  // input or an earlier output.
  void Output(const TensorRef& value, std::vector<Expr> strides = {});

  const Workload& workload() const { return workload_; }
  Workload Finish() && { return std::move(workload_); }

 private:
  friend class RoutineWriter;

  TensorRef AddTensor(TensorRole role, DType type, std::vector<Expr> shape,
                      std::vector<Expr> strides = {});

  Workload workload_;
};

}  // namespace hone
