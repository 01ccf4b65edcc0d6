// A job seen as a batch of matrix products. A convolution is one too: its rows are its pixels.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/schedule/gpu/block_builder.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/job.h"

namespace hone::schedule {

inline constexpr int64_t kWarpThreads = 32;

struct MatrixView {
  // Some of the job's axes, counted through as one.
  struct Index {
    std::vector<int> axes;
    std::vector<Expr> extents;

    Expr size() const { return CountElements(extents); }
    int64_t Typical() const { return TypicalElements(extents); }
  };
  struct Operand {
    Expr factor;
    Index index;
    bool is_depth_contiguous = true;  // Or else its own index is.
  };

  // The job's axes at these indices. Without a step, those of its result alone.
  std::vector<Expr> Point(const Expr& in_batch, const Expr& row, const Expr& column,
                          const Expr& step = Expr()) const;

  // One step of the sum, given a value of each operand.
  Expr Add(const Expr& sum, const Expr& row, const Expr& column) const;
  // The types of the rows' bytes and of the columns', in a dot product.
  std::array<DType, 2> Bytes() const;
  // float32, or uint32 for the words of a dot product.
  DType operand_type() const { return rows.factor.type(); }

  Expr term;
  std::vector<Expr> origin;
  Index batch;
  Operand rows;
  Operand columns;  // Has the later axes, so that neighbouring threads store to neighbours.
  Index depth;
};

// Of a job with an inner sum, it is that sum's view, over all its words.
// If the job sums float32 products or dot products of bytes, both of whose factors are reused.
std::optional<MatrixView> ViewAsMatrices(const Workload& workload, const Job& job, const Box& box);

// The sizes that follow from a tile, in a block of `threads`.
struct TileLayout {
  // A slice of one operand in shared memory.
  struct Slice {
    int64_t size = 0;  // Along its own index.
    int64_t stride = 0;
    int64_t depth_stride = 0;
    int64_t elements = 0;
  };

  TileLayout(const BlockTile& tile, int64_t threads);
  int64_t SharedBytes(const BlockTile& tile) const;

  bool uses_tensor_cores;
  DType type;  // In shared memory.
  int64_t workers;
  Slice rows;
  Slice columns;
};

}  // namespace hone::schedule
