#include "compiler/schedule/cpu/tile_registers.h"

#include <algorithm>
#include <optional>

#include "compiler/schedule/cpu/accumulators.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"

namespace hone::schedule {
namespace {

using Kind = loop::TileInstruction::Kind;
using Flatten = absl::FunctionRef<Expr(const Expr&, const std::vector<Expr>&)>;

constexpr int64_t kSide = 16;  // Of a tile, in rows and in words.
// Tiles 0 to 3 hold the sums. Then come two for each operand.
constexpr int kFirstRowTile = 4;
constexpr int kFirstColumnTile = 6;

// Rows of words that follow one another.
struct WordMatrix {
  int buffer = 0;
  Expr offset;  // These three are in the buffer's elements.
  Expr row_stride;
  int64_t word = 1;
};

class TileSum {
 public:
  TileSum(const Stage& stage, const Region& region, int row_axis, int column_axis, Storage& storage,
          LoopBuilder& loops, Flatten flatten)
      : stage_(stage),
        dot_(stage.values[0][1]),
        region_(region),
        row_axis_(row_axis),
        column_axis_(column_axis),
        step_axis_(stage.axis_count() - 1),
        rows_(region[row_axis].extent.int_value()),
        columns_(region[column_axis].extent.int_value()),
        words_(WordsInInstruction(RowOf(dot_), region[step_axis_].extent.int_value())),
        row_operand_(Contains(dot_[0], Axis(column_axis)) ? 1 : 0),
        storage_(storage),
        loops_(loops),
        flatten_(flatten) {}

  loop::StatementPtr Write() {
    loop::TileShapes shapes = {};
    ForEachSum([&](int tile, int i, int j) {
      shapes[tile] = {Piece(rows_, i), Piece(columns_, j)};
      shapes[kFirstRowTile + i] = {Piece(rows_, i), words_};
      shapes[kFirstColumnTile + j] = {words_, Piece(columns_, j)};
      return nullptr;
    });
    std::vector<Loop> steps;
    for (int axis = stage_.rank; axis <= step_axis_; ++axis) steps.push_back({.axis = axis});
    steps.back().step = words_;
    const BufferView& view = storage_.view(stage_.results[0]);
    const WordMatrix sums = {view.buffer, view.Offset(Corner(region_)), view.strides[row_axis_]};
    return loop::MakeBlock(
        {loop::MakeTileInstruction({.kind = Kind::kConfigure, .shapes = shapes}),
         ForEachSum([](int tile, int, int) {
           return loop::MakeTileInstruction({.kind = Kind::kZero, .tiles = {tile}});
         }),
         loops_.Nest(steps, region_, [&](const Region& piece) { return Multiply(piece); }),
         ForEachSum([&](int tile, int i, int j) { return Move(Kind::kStore, tile, sums, i, j); })});
  }

 private:
  static int64_t Piece(int64_t whole, int i) { return std::min(whole - i * kSide, kSide); }

  loop::StatementPtr ForEachSum(absl::FunctionRef<loop::StatementPtr(int, int, int)> body) const {
    std::vector<loop::StatementPtr> statements;
    for (int i = 0; i * kSide < rows_; ++i) {
      for (int j = 0; j * kSide < columns_; ++j) statements.push_back(body(2 * i + j, i, j));
    }
    return loop::MakeBlock(statements);
  }

  loop::StatementPtr Move(Kind kind, int tile, const WordMatrix& matrix, int down, int across) {
    const Expr offset = matrix.offset + (matrix.row_stride * down + matrix.word * across) * kSide;
    return loop::MakeTileInstruction({.kind = kind,
                                      .tiles = {tile},
                                      .buffer = matrix.buffer,
                                      .offset = loops_.Simplify(offset),
                                      .row_stride = matrix.row_stride});
  }

  // An operand that does not lie in memory as a tile wants it, such as bit fields, is copied first.
  WordMatrix Locate(const Expr& operand, const Region& piece, int outer, int inner,
                    std::vector<loop::StatementPtr>& copies) {
    const int64_t width = piece[inner].extent.int_value();
    const int copy =
        storage_.AllocateRegisters(DType::kUInt32, piece[outer].extent.int_value() * width);
    std::optional<WordMatrix> found;
    const std::array nest = {Loop{.axis = outer},
                             Loop{.axis = inner, .kind = loop::LoopKind::kVectorized}};
    const loop::StatementPtr copying = loops_.Nest(nest, piece, [&](const Region& element) {
      const Expr down = loops_.Simplify(element[outer].min - piece[outer].min);
      const Expr across = loops_.Simplify(element[inner].min - piece[inner].min);
      const Expr value = loops_.Simplify(flatten_(operand, Corner(element)));
      found = InMemory(value, down, across);
      return loop::MakeStore(copy, loops_.Simplify(down * width + across), value);
    });
    if (found) return *found;
    copies.push_back(copying);
    return {copy, 0, width};
  }

  // `down` and `across` are variables, or 0.
  static std::optional<WordMatrix> InMemory(const Expr& value, const Expr& down,
                                            const Expr& across) {
    const Expr& load = value.Is(ExprKind::kWordAt) ? value[0] : value;
    if (!load.Is(ExprKind::kLoad) || load.operands().size() != 1) return std::nullopt;
    const int64_t word = 4 / ByteWidth(load.type());
    const std::optional<int64_t> stride = down == 0 ? 0 : StrideAlong(load[0], down);
    if (!stride || (across != 0 && StrideAlong(load[0], across) != word)) return std::nullopt;
    return WordMatrix{load.id(), load[0] - down * *stride - across * word, *stride, word};
  }

  loop::StatementPtr Multiply(const Region& piece) {
    std::vector<loop::StatementPtr> statements;
    const WordMatrix rows = Locate(dot_[row_operand_], piece, row_axis_, step_axis_, statements);
    const WordMatrix columns =
        Locate(dot_[1 - row_operand_], piece, step_axis_, column_axis_, statements);
    statements.push_back(ForEachSum([&](int tile, int i, int j) {
      return loop::MakeBlock(
          {j == 0 ? Move(Kind::kLoad, kFirstRowTile + i, rows, i, 0) : nullptr,
           i == 0 ? Move(Kind::kLoad, kFirstColumnTile + j, columns, 0, j) : nullptr,
           loop::MakeTileInstruction({.kind = Kind::kMultiply,
                                      .tiles = {tile, kFirstRowTile + i, kFirstColumnTile + j},
                                      .row_element = RowOf(dot_).elements[row_operand_]})});
    }));
    return loop::MakeBlock(statements);
  }

  const Stage& stage_;
  Expr dot_;
  const Region& region_;
  int row_axis_;
  int column_axis_;
  int step_axis_;
  int64_t rows_;
  int64_t columns_;
  int64_t words_;
  int row_operand_;
  Storage& storage_;
  LoopBuilder& loops_;
  Flatten flatten_;
};

}  // namespace

int64_t WordsInInstruction(const DotRow& row, int64_t words) {
  int64_t taken = row.words;
  while (words % taken != 0) --taken;
  return taken;
}

loop::StatementPtr SumInTileRegisters(const Stage& stage, const StageSchedule& schedule,
                                      const Region& region, Storage& storage, LoopBuilder& loops,
                                      Flatten flatten) {
  const DotRow* row = RowOfStep(stage.values[0]);
  const int column_axis = schedule.loops.back().axis;
  if (row == nullptr || !row->HasTiles() || column_axis >= stage.rank ||
      schedule.loops.back().kind != loop::LoopKind::kVectorized ||
      stage.initial[0] != Constant(row->sum, 0) || !(stage.extents.back().AsInt() > 0) ||
      storage.view(stage.results[0]).strides[column_axis] != 1)
    return nullptr;
  const Expr& dot = stage.values[0][1];
  const int columns = Contains(dot[0], Axis(column_axis)) ? 0 : 1;
  int row_axis = -1;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    const Expr& extent = region[axis].extent;
    if (axis >= stage.rank ? extent != stage.extents[axis]
                           : extent.AsInt().value_or(INT64_MAX) > 2 * kSide)
      return nullptr;
    if (axis >= stage.rank || axis == column_axis || extent == 1) continue;
    if (std::exchange(row_axis, axis) >= 0) return nullptr;
  }
  if (row_axis < 0 || Contains(dot[columns], Axis(row_axis)) ||
      Contains(dot[1 - columns], Axis(column_axis)))
    return nullptr;
  return TileSum(stage, region, row_axis, column_axis, storage, loops, flatten).Write();
}

}  // namespace hone::schedule
