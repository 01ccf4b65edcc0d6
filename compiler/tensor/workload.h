// A workload is what one kernel computes: a graph of stages, each defining tensors element by
// element. It holds no names and no weights.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compiler/tensor/expr.h"

namespace hone {

enum class TensorRole : uint8_t {
  kInput,
  kConstant,  // An input that is known when compiling, so it may be repacked ahead.
  kTemporary,
  kOutput,
};

struct Tensor {
  TensorRole role = TensorRole::kTemporary;
  DType type = DType::kFloat32;
  std::vector<Expr> shape;
  // In elements, and never negative. Temporaries have none: lowering lays them out.
  std::vector<Expr> strides;
  bool is_sparse = false;  // Of a constant that is largely zeros, where that matters.

  bool IsInput() const { return role == TensorRole::kInput || role == TensorRole::kConstant; }
  // The number of elements from its first to its last in memory.
  Expr Span() const;
};

std::vector<Expr> DenseStrides(std::span<const Expr> shape);

// A statement of a routine. Its operands are its stage's values, from `first` on. A counted loop's
// variable is Variable(the number of those around it), and its body leaves its count alone.
struct RoutineStep {
  enum class Kind : uint8_t {
    kTasks,  // (count, rough steps in each). Outermost, and in any order.
    kFor,    // (count)
    kLanes,  // (count). Only writes, which are independent or else are `total = total op term`.
    kWhile,  // (condition)
    kIf,     // (condition)
    kWrite,  // (the read of an element, its new value)
  };

  Kind kind = Kind::kWrite;
  int first = 0;
  std::vector<RoutineStep> body = {};

  bool Counts() const { return kind <= Kind::kLanes; }
};

// Defines tensors of one shape. Axis(0) to Axis(rank - 1) index the element. In a reduction the
// later axes are reduced over, in row-major order: the accumulators start as `initial`, and each
// step replaces all of them at once by `values`.
//
// A *routine* is a stage without axes, for what is no formula of each element: a small program that
// writes its results in any order, and may read them back. Its outermost steps run one by one.
struct Stage {
  std::vector<int> results;   // Tensors. Several only in a reduction over tuples.
  std::vector<Expr> extents;  // Of all axes.
  int rank = 0;
  std::vector<Expr> initial;  // Constants, one for each result. Empty unless a reduction.
  std::vector<Expr> values;   // One for each result.
  std::vector<RoutineStep> steps = {};
  int private_count = 0;  // Each task of a routine has its own copy of so many last results.

  bool IsRoutine() const { return !steps.empty(); }
  bool IsReduction() const { return !initial.empty(); }
  int axis_count() const { return static_cast<int>(extents.size()); }
};

struct Workload {
  int symbol_count = 0;
  std::vector<Tensor> tensors;
  std::vector<Stage> stages;  // Producers first.

  // The tensors that callers pass, in order. Inputs include constants.
  std::vector<int> Inputs() const;
  std::vector<int> Outputs() const;
  // The stage that defines a tensor, or -1 for an input.
  int Producer(int tensor) const;
  // The stages that read any result of `stage`.
  std::vector<int> Consumers(int stage) const;
  // If so, it has no reduction.
  bool HasRoutine() const;
};

// Every read in the stage's values, in order.
std::vector<Expr> ReadsOf(const Stage& stage);

// A reduction whose steps may run in any order: accumulator = combine(accumulator, term).
struct SimpleReduction {
  ExprKind combine;
  Expr term;
};
std::optional<SimpleReduction> MatchSimpleReduction(const Stage& stage);
// The value that `combine` (kAdd, kMul, kMin, kMax, kAnd or kOr) leaves the other operand alone
// for.
Expr IdentityOf(ExprKind combine, DType type);

// Whether the value turns narrow integers into floats, as weights that are stored quantised do.
bool Dequantizes(const Expr& value);

// Checks ranks, types, the order of stages and the scope of every leaf.
absl::Status Verify(const Workload& workload);

// The versioned canonical form, and its SHA-256.
std::string ToString(const Workload& workload);
std::string WorkloadKey(const Workload& workload);

// Arithmetic on data, with a multiply-add as two. Symbols count as their values in `symbols`.
double CountFlops(const Workload& workload, std::span<const int64_t> symbols = {});

}  // namespace hone
