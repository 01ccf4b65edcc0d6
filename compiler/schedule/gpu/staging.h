// All threads of a block copy a slice of a product's operand to shared memory, through registers.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "compiler/schedule/gpu/block_builder.h"
#include "compiler/schedule/gpu/product.h"

namespace hone::schedule {

class Staging {
 public:
  // The operand's element at an index within the tile and a step, if both are in range.
  using Source = absl::FunctionRef<Expr(const Expr& index, const Expr& step, const Expr& in_range)>;

  // The tile starts at `first` along the operand's index.
  Staging(const MatrixView& view, const MatrixView::Operand& operand, const BlockTile& tile,
          const TileLayout::Slice& slice, DType type, Expr first, BlockBuilder& builder);

  // The two halves of a copy, between which the block may compute. What is out of range is 0.
  loop::StatementPtr Fetch(const Expr& slice, Source source) const;
  loop::StatementPtr Publish(const Expr& slice) const;

  // Both at once, past the registers. It may end as late as an AwaitCopies.
  loop::StatementPtr Copy(const Expr& slice, Source source) const;

  int buffer() const { return shared_; }
  // In elements.
  Expr OffsetOf(const Expr& slice, const Expr& index, const Expr& step) const;

 private:
  // A thread's vector starts at `index` and `step` within the slice.
  struct Place {
    Expr index;
    Expr step;
    Expr slot;
  };
  loop::StatementPtr ForEachLane(
      absl::FunctionRef<loop::StatementPtr(const Place& start, const Place& lane)> body) const;

  Expr ValueAt(const Expr& slice, const Place& start, const Place& lane, Source source) const;
  Expr ToShared(const Expr& value) const;

  BlockBuilder& builder_;
  BlockTile tile_;
  TileLayout::Slice slice_;
  DType type_;
  Expr first_;
  Expr size_;
  Expr depth_;
  bool is_along_depth_;
  int64_t vector_ = 4;
  int64_t rounds_ = 0;
  int registers_ = 0;
  int shared_ = 0;
};

}  // namespace hone::schedule
