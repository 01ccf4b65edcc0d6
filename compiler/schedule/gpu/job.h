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

  Stage stage;
  std::vector<Write> writes;
  std::optional<Padding> border;  // The part of the written tensor that no point reaches.

  int name() const { return stage.results[0]; }
  // Of the result's axes, and of the axes that are reduced over.
  std::vector<int64_t> Shape() const;
  std::vector<int64_t> ReducedShape() const;
  std::vector<Expr> Reads() const;
};

int64_t CountElements(std::span<const int64_t> extents);

Job PlainJob(const Stage& stage);

// The reduction with its only consumer, if that reads each of its elements exactly once.
std::optional<Job> FusedJob(const Workload& workload, int stage);

// Rows are indices that a run of jobs passes along unchanged, so that one block can take a row
// through all of them. With no such index there is a single row.
struct SharedRows {
  std::vector<int64_t> extents;
  std::vector<std::vector<int>> axes;  // For each job, its axis for each index.
};
SharedRows FindSharedRows(std::span<const Job> jobs);

}  // namespace hone::schedule
