// A block's tile of a matrix product: slices go through shared memory, and sums stay in registers.
#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "compiler/schedule/gpu/mappings.h"
#include "compiler/schedule/gpu/product.h"
#include "compiler/schedule/gpu/staging.h"
#include "compiler/tensor/linear_form.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

using enum loop::LoopKind;

// Steps in one instruction of a tensor core.
int64_t InstructionDepth(loop::Multiplier multiplier) {
  return multiplier == loop::Multiplier::kFloat16 ? 16 : 8;
}

class TileWriter {
 public:
  // `corner` is the tile's place in the batch, then its first row and column.
  TileWriter(const Job& job, const MatrixView& view, const BlockTile& tile,
             std::vector<Expr> corner, BlockBuilder& builder)
      : job_(job),
        view_(view),
        tile_(tile),
        layout_(tile, builder.threads()),
        corner_(std::move(corner)),
        builder_(builder),
        rows_(view, view.rows, tile, layout_.rows, SharedType(), corner_[1], builder),
        columns_(view, view.columns, tile, layout_.columns, SharedType(), corner_[2], builder),
        sum_count_(tile.rows * tile.columns * (layout_.uses_tensor_cores ? 4 : 1)),
        sums_(builder.AddRegisters(view.term.type(), sum_count_)),
        results_(job.inner ? builder.AddRegisters(DType::kFloat32, sum_count_) : sums_) {
    const Expr worker = FloorDiv(builder.thread(), builder.threads() / layout_.workers);
    down_ = FloorDiv(worker, tile.across);
    across_ = FloorMod(worker, tile.across);
  }

  loop::StatementPtr Write() {
    return loop::MakeBlock({Clear(sums_, view_.term.type()),
                            job_.inner ? Clear(results_, DType::kFloat32) : nullptr, Sum(),
                            layout_.uses_tensor_cores ? FinishFragments() : FinishRegisterTile()});
  }

 private:
  using Move = loop::StatementPtr (Staging::*)(const Expr&, Staging::Source) const;

  DType SharedType() const {
    return tile_.multiplier == loop::Multiplier::kFloat16 ? layout_.type : view_.operand_type();
  }

  loop::StatementPtr Clear(int registers, DType type) {
    return builder_.Loop(sum_count_, kUnrolled, [&](const Expr& i) {
      return builder_.Put(registers, i, Constant(type, 0));
    });
  }

  loop::StatementPtr Fetch(const Expr& slice, Move move = &Staging::Fetch) const {
    const auto row = [&](const Expr& index, const Expr& step, const Expr& in_range) {
      return builder_.Evaluate(job_, view_.rows.factor, view_.Point(corner_[0], index, 0, step),
                               in_range);
    };
    const auto column = [&](const Expr& index, const Expr& step, const Expr& in_range) {
      return builder_.Evaluate(job_, view_.columns.factor, view_.Point(corner_[0], 0, index, step),
                               in_range);
    };
    return loop::MakeBlock({(rows_.*move)(slice, row), (columns_.*move)(slice, column)});
  }

  loop::StatementPtr Publish(const Expr& slice) const {
    return loop::MakeBlock({rows_.Publish(slice), columns_.Publish(slice)});
  }

  loop::StatementPtr Sum() {
    const Expr slices = CeilDiv(view_.depth.size(), tile_.depth);
    const auto multiply = [&](const Expr& slice) {
      return layout_.uses_tensor_cores ? MultiplyFragments(slice) : MultiplyRegisterTile(slice);
    };
    if (tile_.buffers == 1) {
      return builder_.LoopWithBarriers(slices, [&](const Expr& slice) {
        return loop::MakeBlock({Fetch(slice), Publish(slice), loop::MakeBarrier(), multiply(slice),
                                loop::MakeBarrier()});
      });
    }
    if (tile_.buffers > 2) return SumInPipeline(slices, multiply);
    const auto overlap = [&](const Expr& slice) {
      const Expr has_next = Less(slice + 1, slices);
      // The minimum tells the simplifier what the condition does.
      return loop::MakeBlock({builder_.When(has_next, Fetch(Min(slice + 1, slices - 1))),
                              multiply(slice), builder_.When(has_next, Publish(slice + 1)),
                              loop::MakeBarrier()});
    };
    return loop::MakeBlock(
        {Fetch(0), Publish(0), loop::MakeBarrier(), builder_.LoopWithBarriers(slices, overlap)});
  }

  // All buffers but one are on their way. A slice's copies are one group, even if there are none.
  loop::StatementPtr SumInPipeline(const Expr& slices, BlockBuilder::Body multiply) {
    const int ahead = static_cast<int>(tile_.buffers) - 1;
    const auto start = [&](const Expr& slice) {
      return builder_.When(Less(slice, Max(slices, 1)), Fetch(slice, &Staging::Copy));
    };
    std::vector<loop::StatementPtr> statements;
    for (int slice = 0; slice < ahead; ++slice)
      statements.insert(statements.end(),
                        {slice > 0 ? loop::MakeAwaitCopies(ahead) : nullptr, start(slice)});
    statements.push_back(builder_.LoopWithBarriers(slices, [&](const Expr& slice) {
      return loop::MakeBlock({loop::MakeAwaitCopies(ahead - 1), loop::MakeBarrier(),
                              start(slice + ahead), multiply(slice)});
    }));
    return loop::MakeBlock(statements);
  }

  // Stores `lanes` neighbours in a row, as one vector unless the last column may part them.
  loop::StatementPtr Finish(const Expr& row, const Expr& column, int64_t lanes, const Expr& slot) {
    const Expr width = view_.columns.index.size();
    const auto finish = [&](const Expr& lane) {
      const Expr sum = builder_.Get(results_, slot + lane);
      return builder_.Finish(
          job_, view_.Point(corner_[0], corner_[1] + row, corner_[2] + column + lane), {&sum, 1});
    };
    const auto if_inside = [&](const Expr& lane, loop::StatementPtr body) {
      return builder_.When(And(Less(corner_[1] + row, view_.rows.index.size()),
                               Less(corner_[2] + column + lane, width)),
                           std::move(body));
    };
    if (IsMultipleOf(width, lanes)) return if_inside(0, builder_.Loop(lanes, kVectorized, finish));
    return builder_.Loop(lanes, kUnrolled,
                         [&](const Expr& lane) { return if_inside(lane, finish(lane)); });
  }

  // A thread's vectors are interleaved with its neighbours', so that a warp reads whole lines.
  static int64_t LanesIn(int64_t count) { return std::min<int64_t>(count, 4); }
  Expr RowOf(const Expr& i) const {
    const int64_t lanes = LanesIn(tile_.rows);
    return (FloorDiv(i, lanes) * (layout_.workers / tile_.across) + down_) * lanes +
           FloorMod(i, lanes);
  }
  Expr ColumnOf(const Expr& j) const {
    const int64_t lanes = LanesIn(tile_.columns);
    return (FloorDiv(j, lanes) * tile_.across + across_) * lanes + FloorMod(j, lanes);
  }

  loop::StatementPtr MultiplyRegisterTile(const Expr& slice) {
    const int a = builder_.AddRegisters(view_.operand_type(), tile_.rows);
    const int b = builder_.AddRegisters(view_.operand_type(), tile_.columns);
    return builder_.Loop(tile_.depth, kSerial, [&](const Expr& step) {
      const auto load = [&](int registers, int64_t count, const Staging& from, auto index_of) {
        return builder_.Loop(count / LanesIn(count), kUnrolled, [&](const Expr& vector) {
          return builder_.Loop(LanesIn(count), kVectorized, [&](const Expr& lane) {
            const Expr i = vector * LanesIn(count) + lane;
            const Expr offset = from.OffsetOf(slice, (this->*index_of)(i), step);
            return builder_.Put(registers, i, builder_.Get(from.buffer(), offset));
          });
        });
      };
      const auto add_row = [&](const Expr& i) {
        return builder_.Loop(tile_.columns, kUnrolled, [&](const Expr& j) {
          const Expr slot = i * tile_.columns + j;
          return builder_.Put(
              sums_, slot,
              view_.Add(builder_.Get(sums_, slot), builder_.Get(a, i), builder_.Get(b, j)));
        });
      };
      return loop::MakeBlock({load(a, tile_.rows, rows_, &TileWriter::RowOf),
                              load(b, tile_.columns, columns_, &TileWriter::ColumnOf),
                              builder_.Loop(tile_.rows, kUnrolled, add_row)});
    });
  }

  loop::StatementPtr FinishRegisterTile() {
    const int64_t lanes = LanesIn(tile_.columns);
    return builder_.Loop(tile_.rows, kUnrolled, [&](const Expr& i) {
      return builder_.Loop(tile_.columns / lanes, kUnrolled, [&](const Expr& vector) {
        return Finish(RowOf(i), ColumnOf(vector * lanes), lanes,
                      i * tile_.columns + vector * lanes);
      });
    });
  }

  // PTX places a thread in its warp's fragments by its group of four, and its number in the group.
  Expr Group() const { return FloorDiv(FloorMod(builder_.thread(), kWarpThreads), 4); }
  Expr InGroup() const { return FloorMod(builder_.thread(), 4); }

  loop::StatementPtr MultiplyFragments(const Expr& slice) {
    const int a = builder_.AddRegisters(DType::kUInt32, 4 * tile_.rows);
    const int b = builder_.AddRegisters(DType::kUInt32, 2 * tile_.columns);
    const int row_words = builder_.WordsOf(rows_.buffer());
    const int column_words = builder_.WordsOf(columns_.buffer());
    const int64_t depth = InstructionDepth(tile_.multiplier);
    const int64_t in_word = 4 / ByteWidth(layout_.type);
    return builder_.Loop(tile_.depth / depth, kSerial, [&](const Expr& part) {
      const auto word = [&](const Staging& from, int words, const Expr& index, const Expr& half) {
        const Expr step = part * depth + (half * 4 + InGroup()) * in_word;
        return builder_.Get(words, FloorDiv(from.OffsetOf(slice, index + Group(), step), in_word));
      };
      const auto load_a = [&](const Expr& i) {
        const Expr row = (down_ * tile_.rows + FloorDiv(i, 4)) * 16 + FloorMod(i, 2) * 8;
        return builder_.Put(a, i, word(rows_, row_words, row, FloorMod(FloorDiv(i, 2), 2)));
      };
      const auto load_b = [&](const Expr& j) {
        const Expr column = (across_ * tile_.columns + FloorDiv(j, 2)) * 8;
        return builder_.Put(b, j, word(columns_, column_words, column, FloorMod(j, 2)));
      };
      std::vector<loop::StatementPtr> statements = {
          builder_.Loop(4 * tile_.rows, kUnrolled, load_a),
          builder_.Loop(2 * tile_.columns, kUnrolled, load_b)};
      for (int64_t i = 0; i < tile_.rows; ++i) {
        for (int64_t j = 0; j < tile_.columns; ++j) {
          loop::MatrixProduct product = {
              tile_.multiplier, {a, 4 * i}, {b, 2 * j}, {sums_, 4 * (i * tile_.columns + j)}};
          if (tile_.multiplier == loop::Multiplier::kBytes) product.bytes = view_.Bytes();
          statements.push_back(loop::MakeMatrixProduct(product));
        }
      }
      if (job_.inner) statements.push_back(ScaleInnerSums(slice * (tile_.depth / depth) + part));
      return loop::MakeBlock(statements);
    });
  }

  // A thread has two neighbours in each of its rows.
  loop::StatementPtr ForEachPair(
      absl::FunctionRef<loop::StatementPtr(const Expr& row, const Expr& column, const Expr& slot)>
          body) {
    return builder_.Loop(2 * tile_.rows, kUnrolled, [&](const Expr& half) {
      return builder_.Loop(tile_.columns, kUnrolled, [&](const Expr& j) {
        return body(down_ * tile_.rows * 16 + half * 8 + Group(),
                    (across_ * tile_.columns + j) * 8 + InGroup() * 2,
                    (FloorDiv(half, 2) * tile_.columns + j) * 4 + FloorMod(half, 2) * 2);
      });
    });
  }

  // One instruction has made the inner sums for this step of the outer one.
  loop::StatementPtr ScaleInnerSums(const Expr& step) {
    const loop::StatementPtr add = ForEachPair([&](const Expr& row, const Expr& column,
                                                   const Expr& slot) {
      return builder_.Loop(2, kUnrolled, [&](const Expr& lane) {
        // What lies outside repeats the last row or column, and is never stored.
        std::vector<Expr> axes =
            view_.Point(corner_[0], Min(corner_[1] + row, view_.rows.index.size() - 1),
                        Min(corner_[2] + column + lane, view_.columns.index.size() - 1));

        axes.push_back(step);
        const Expr term =
            Substitute(builder_.Evaluate(job_, job_.inner->term, axes), ExprKind::kAccumulator,
                       std::array{Expr(), builder_.Get(sums_, slot + lane)});
        return builder_.Put(results_, slot + lane,
                            Accumulate(ExprKind::kAdd, builder_.Get(results_, slot + lane), term));
      });
    });
    return loop::MakeBlock(
        {builder_.When(Less(step, job_.stage.extents.back()), add), Clear(sums_, DType::kInt32)});
  }

  loop::StatementPtr FinishFragments() {
    return ForEachPair([&](const Expr& row, const Expr& column, const Expr& slot) {
      return Finish(row, column, 2, slot);
    });
  }

  const Job& job_;
  const MatrixView& view_;
  BlockTile tile_;
  TileLayout layout_;
  std::vector<Expr> corner_;
  BlockBuilder& builder_;
  Staging rows_;
  Staging columns_;
  int64_t sum_count_;
  int sums_;
  int results_;  // The same, unless those are inner sums.
  // The worker's place in the block.
  Expr down_;
  Expr across_;
};

bool IsWellFormed(const BlockTile& tile, int64_t threads) {
  const auto is_power = [](int64_t value, int64_t most) {
    return value <= most && std::has_single_bit(static_cast<uint64_t>(value));
  };
  const bool uses_warps = tile.multiplier != loop::Multiplier::kThreads;
  return is_power(tile.across, threads) && is_power(tile.rows, 8) && is_power(tile.columns, 8) &&
         is_power(tile.depth, 64) && tile.buffers >= 1 && tile.buffers <= 4 && tile.padding <= 32 &&
         threads % (tile.across * (uses_warps ? kWarpThreads : 1)) == 0 &&
         (!uses_warps || tile.depth >= InstructionDepth(tile.multiplier));
}

}  // namespace

absl::StatusOr<Tiling> MapToThreads(const Job& job, const Box& box, const BlockTile& tile,
                                    BlockBuilder& builder) {
  const std::optional<MatrixView> view = ViewAsMatrices(builder.workload(), job, box);
  if (!view) return InvalidError("the stage is no matrix product");
  const bool takes_bytes = tile.multiplier == loop::Multiplier::kBytes;
  if ((tile.multiplier != loop::Multiplier::kThreads &&
       takes_bytes != view->term.Is(ExprKind::kDot)) ||
      (job.inner && (!takes_bytes || job.inner->words != InstructionDepth(tile.multiplier))))
    return InvalidError("the tile's instruction does not suit the product");
  if (!IsWellFormed(tile, builder.threads()))
    return InvalidError("the tile does not fit the block");
  const TileLayout layout(tile, builder.threads());
  const std::vector<Expr> grid = {view->batch.size(),
                                  CeilDiv(view->rows.index.size(), layout.rows.size),
                                  CeilDiv(view->columns.index.size(), layout.columns.size)};
  return Tiling{CountElements(grid), [=, &job, &builder](const Expr& piece) {
                  const std::vector<Expr> at = Unflatten(piece, grid);
                  return TileWriter(job, *view, tile,
                                    {at[0], at[1] * layout.rows.size, at[2] * layout.columns.size},
                                    builder)
                      .Write();
                }};
}

}  // namespace hone::schedule
