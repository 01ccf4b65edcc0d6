// A block's tile of a matrix product: slices go through shared memory, and sums stay in registers.
#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "compiler/schedule/gpu/mappings.h"
#include "compiler/schedule/gpu/product.h"
#include "compiler/schedule/gpu/staging.h"
#include "compiler/tensor/integer_math.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

using enum loop::LoopKind;

// Steps in one instruction of a tensor core.
int64_t InstructionDepth(Precision precision) { return precision == Precision::kFloat16 ? 16 : 8; }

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
        sums_(builder.AddRegisters(view.term.type(), sum_count_)) {
    const Expr worker = FloorDiv(builder.thread(), builder.threads() / layout_.workers);
    down_ = FloorDiv(worker, tile.across);
    across_ = FloorMod(worker, tile.across);
  }

  loop::StatementPtr Write() {
    const loop::StatementPtr clear = builder_.Loop(sum_count_, kUnrolled, [&](const Expr& i) {
      return builder_.Put(sums_, i, Constant(view_.term.type(), 0));
    });
    return loop::MakeBlock(
        {clear, Sum(), layout_.uses_tensor_cores ? FinishFragments() : FinishRegisterTile()});
  }

 private:
  DType SharedType() const {
    return layout_.uses_tensor_cores ? layout_.type : view_.operand_type();
  }

  loop::StatementPtr Fetch(const Expr& slice) const {
    const auto row = [&](const Expr& index, const Expr& step, const Expr& in_range) {
      return builder_.Evaluate(job_, view_.rows.factor, view_.Point(corner_[0], index, 0, step),
                               in_range);
    };
    const auto column = [&](const Expr& index, const Expr& step, const Expr& in_range) {
      return builder_.Evaluate(job_, view_.columns.factor, view_.Point(corner_[0], 0, index, step),
                               in_range);
    };
    return loop::MakeBlock({rows_.Fetch(slice, row), columns_.Fetch(slice, column)});
  }

  loop::StatementPtr Publish(const Expr& slice) const {
    return loop::MakeBlock({rows_.Publish(slice), columns_.Publish(slice)});
  }

  loop::StatementPtr Sum() {
    const int64_t slices = CeilDivInt(view_.depth.size(), tile_.depth);
    const auto multiply = [&](const Expr& slice) {
      return layout_.uses_tensor_cores ? MultiplyFragments(slice) : MultiplyRegisterTile(slice);
    };
    if (tile_.buffers == 1) {
      return builder_.Loop(slices, kSerial, [&](const Expr& slice) {
        return loop::MakeBlock({Fetch(slice), Publish(slice), loop::MakeBarrier(), multiply(slice),
                                loop::MakeBarrier()});
      });
    }
    const auto overlap = [&](const Expr& slice) {
      const Expr has_next = Less(slice + 1, slices);
      // The minimum tells the simplifier what the condition does.
      return loop::MakeBlock({builder_.When(has_next, Fetch(Min(slice + 1, slices - 1))),
                              multiply(slice), builder_.When(has_next, Publish(slice + 1)),
                              loop::MakeBarrier()});
    };
    return loop::MakeBlock(
        {Fetch(0), Publish(0), loop::MakeBarrier(), builder_.Loop(slices, kSerial, overlap)});
  }

  // Stores `lanes` neighbours in a row, as one vector unless the last column may part them.
  loop::StatementPtr Finish(const Expr& row, const Expr& column, int64_t lanes, const Expr& slot) {
    const int64_t width = view_.columns.index.size();
    const auto finish = [&](const Expr& lane) {
      const Expr sum = builder_.Get(sums_, slot + lane);
      return builder_.Finish(
          job_, view_.Point(corner_[0], corner_[1] + row, corner_[2] + column + lane), {&sum, 1});
    };
    const auto if_inside = [&](const Expr& lane, loop::StatementPtr body) {
      return builder_.When(And(Less(corner_[1] + row, view_.rows.index.size()),
                               Less(corner_[2] + column + lane, width)),
                           std::move(body));
    };
    if (width % lanes == 0) return if_inside(0, builder_.Loop(lanes, kVectorized, finish));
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
    const int64_t depth = InstructionDepth(tile_.precision);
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
          statements.push_back(loop::MakeMatrixProduct(
              {tile_.precision, {a, 4 * i}, {b, 2 * j}, {sums_, 4 * (i * tile_.columns + j)}}));
        }
      }
      return loop::MakeBlock(statements);
    });
  }

  loop::StatementPtr FinishFragments() {
    return builder_.Loop(2 * tile_.rows, kUnrolled, [&](const Expr& half) {
      return builder_.Loop(tile_.columns, kUnrolled, [&](const Expr& j) {
        const Expr slot = (FloorDiv(half, 2) * tile_.columns + j) * 4 + FloorMod(half, 2) * 2;
        return Finish(down_ * tile_.rows * 16 + half * 8 + Group(),
                      (across_ * tile_.columns + j) * 8 + InGroup() * 2, 2, slot);
      });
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
  // The worker's place in the block.
  Expr down_;
  Expr across_;
};

bool IsWellFormed(const BlockTile& tile, int64_t threads) {
  const auto is_power = [](int64_t value, int64_t most) {
    return value <= most && std::has_single_bit(static_cast<uint64_t>(value));
  };
  const bool uses_warps = tile.precision != Precision::kFloat32;
  return is_power(tile.across, threads) && is_power(tile.rows, 8) && is_power(tile.columns, 8) &&
         is_power(tile.depth, 64) && is_power(tile.buffers, 2) && tile.padding <= 32 &&
         threads % (tile.across * (uses_warps ? kWarpThreads : 1)) == 0 &&
         (!uses_warps || tile.depth >= InstructionDepth(tile.precision));
}

}  // namespace

absl::StatusOr<Tiling> MapToThreads(const Job& job, const Box& box, const BlockTile& tile,
                                    BlockBuilder& builder) {
  const std::optional<MatrixView> view = ViewAsMatrices(builder.workload(), job, box);
  if (!view) return InvalidError("the stage is no matrix product");
  if (view->term.Is(ExprKind::kDot) && tile.precision != Precision::kFloat32)
    return InvalidError("tensor cores take no integers");
  if (!IsWellFormed(tile, builder.threads()))
    return InvalidError("the tile does not fit the block");
  const TileLayout layout(tile, builder.threads());
  const std::vector<int64_t> grid = {view->batch.size(),
                                     CeilDivInt(view->rows.index.size(), layout.rows.size),
                                     CeilDivInt(view->columns.index.size(), layout.columns.size)};
  return Tiling{CountElements(grid), [=, &job, &builder](const Expr& piece) {
                  const std::vector<Expr> at = Unflatten(piece, grid);
                  return TileWriter(job, *view, tile,
                                    {at[0], at[1] * layout.rows.size, at[2] * layout.columns.size},
                                    builder)
                      .Write();
                }};
}

}  // namespace hone::schedule
