// What the threads of a GPU are given to compute: a stage, with its epilogue if that is fused.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/tensor/edit.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

struct Job {
  // At each point of the stage. Accumulator(i) stands for the reduction's finished result i.
  struct Write {
    int tensor = 0;
    std::vector<Expr> indices;
    Expr value;
  };

  // See sweep.h.
  struct Sweep {
    int rows = 0;  // So many axes come first.
    int key_axis = 0;
    int64_t chunk = 0;
    Expr limit;            // From this key on, a row sees none. May be undefined.
    size_t jobs_left = 0;  // This one, and those that follow it in each chunk.
  };
  // A short sum of dot products within the term of each step, as for weights in scaled blocks.
  struct InnerSum {
    Expr dot;  // Its last axis counts the words of all steps.
    int64_t words = 0;
    Expr term;  // Accumulator(1) stands for the sum.
  };

  Stage stage;
  std::vector<Write> writes;
  std::optional<Padding> border;  // The part of the written tensor that no point reaches.
  std::optional<Sweep> sweep;
  std::optional<InnerSum> inner;

  int name() const { return stage.results[0]; }
  // Of the result's axes, and of the axes that are reduced over.
  std::vector<Expr> Shape() const;
  std::vector<Expr> ReducedShape() const;
  std::vector<Expr> Reads() const;
};

Expr CountElements(std::span<const Expr> extents);
// With symbols at their typical values.
inline int64_t TypicalElements(std::span<const Expr> extents) {
  return EvaluateExtent(CountElements(extents));
}

Job PlainJob(const Stage& stage);

// The reduction with its only consumer, if that reads each of its elements exactly once.
std::optional<Job> FusedJob(const Workload& workload, int stage);

// Rows are indices that a run of jobs passes along unchanged, so that one block can take a row
// through all of them. With no such index there is a single row.
struct SharedRows {
  std::vector<Expr> extents;
  std::vector<std::vector<int>> axes;  // For each job, its axis for each index.
};
SharedRows FindSharedRows(std::span<const Job> jobs);

}  // namespace hone::schedule
