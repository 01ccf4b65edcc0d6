// A sum of products of data and constant weights, as the algorithms that mix its terms need it.
#pragma once

#include <optional>
#include <vector>

#include "compiler/tensor/builder.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

using Axes = std::vector<int>;

Axes Joined(Axes first, const Axes& second);

// The expressions are in the axes of the stage that sums.
struct WeightedSum {
  Expr data;
  Expr weight;
  std::vector<Expr> extents;
  int rank = 0;
  int column = 0;  // The result's axis that moves the weight alone.

  Axes Rows() const;     // The result's other axes.
  Axes Batches() const;  // Those of them that move the weight too.
  Axes Steps() const;

  // These add a stage with a dimension for each of `axes`, and return its element.
  Expr Store(WorkloadBuilder& builder, const Axes& axes, const Expr& value) const;
  Expr Sum(WorkloadBuilder& builder, const Axes& axes, const Axes& over, const Expr& term) const;
};

// Of floats or bytes, with a fixed number of columns and steps. The weights must be dense, and the
// kernel's own to lay out.
std::optional<WeightedSum> MatchWeightedSum(const Workload& workload, int stage);

// Scales floats so that none drowns another when they are added: all rows, columns and steps get
// about the same norm. A row or a column that is not finite becomes zeros. Returns the factor that
// restores the results, which is NaN for those.
Expr Balance(WeightedSum& sum, WorkloadBuilder& builder);

}  // namespace hone::schedule
