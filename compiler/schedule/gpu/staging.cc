#include "compiler/schedule/gpu/staging.h"

#include <utility>

#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"

namespace hone::schedule {
namespace {

// Tensor cores would cut the last 13 bits off, which would bias every sum towards zero.
Expr RoundToTf32(const Expr& value) {
  const Expr bits = Bitcast(DType::kUInt32, value) + IntConstant(DType::kUInt32, 0x1000);
  const Expr rounded = And(bits, IntConstant(DType::kUInt32, 0xffffe000));
  const Expr is_finite = Less(Unary(ExprKind::kAbs, value), Highest(DType::kFloat32));
  return Select(is_finite, Bitcast(DType::kFloat32, rounded), value);
}

}  // namespace

Staging::Staging(const MatrixView& view, const MatrixView::Operand& operand, const BlockTile& tile,
                 const TileLayout::Slice& slice, DType type, Expr first, BlockBuilder& builder)
    : builder_(builder),
      tile_(tile),
      slice_(slice),
      type_(type),
      first_(std::move(first)),
      size_(operand.index.size()),
      depth_(view.depth.size()),
      is_along_depth_(operand.is_depth_contiguous) {
  // A vector lies wholly inside the operand or outside it.
  const int64_t line = is_along_depth_ ? tile.depth : slice.size;
  while (!IsMultipleOf(is_along_depth_ ? depth_ : size_, vector_) || line % vector_ != 0)
    vector_ /= 2;
  rounds_ = CeilDivInt(slice.size * tile.depth / vector_, builder.threads());
  registers_ = builder.AddRegisters(view.operand_type(), rounds_ * vector_);
  shared_ = builder.AddShared(type, tile.buffers * slice.elements);
}

loop::StatementPtr Staging::ForEachLane(
    absl::FunctionRef<loop::StatementPtr(const Place& start, const Place& lane)> body) const {
  const int64_t vectors_in_line = (is_along_depth_ ? tile_.depth : slice_.size) / vector_;
  return builder_.Loop(rounds_, loop::LoopKind::kUnrolled, [&](const Expr& round) {
    const Expr number = round * builder_.threads() + builder_.thread();
    const auto place = [&](const Expr& lane) {
      const Expr line = FloorDiv(number, vectors_in_line);
      const Expr along = FloorMod(number, vectors_in_line) * vector_ + lane;
      return Place{is_along_depth_ ? line : along, is_along_depth_ ? along : line,
                   round * vector_ + lane};
    };
    return builder_.When(Less(number, slice_.size * tile_.depth / vector_),
                         builder_.Loop(vector_, loop::LoopKind::kVectorized, [&](const Expr& lane) {
                           return body(place(0), place(lane));
                         }));
  });
}

Expr Staging::ValueAt(const Expr& slice, const Place& start, const Place& lane,
                      Source source) const {
  Expr in_range = BoolConstant(true);
  if (!size_.Is(ExprKind::kInt) || size_.int_value() % slice_.size != 0)
    in_range = Less(first_ + start.index, size_);
  if (!depth_.Is(ExprKind::kInt) || depth_.int_value() % tile_.depth != 0) {
    in_range = And(in_range, Less(slice * tile_.depth + start.step, depth_));
  }
  return Select(in_range, source(first_ + lane.index, slice * tile_.depth + lane.step, in_range),
                0);
}

Expr Staging::ToShared(const Expr& value) const {
  if (type_ == DType::kFloat16 && value.Is(ExprKind::kCast) && value[0].type() == type_)
    return value[0];
  return tile_.multiplier == loop::Multiplier::kTf32 ? RoundToTf32(value) : Cast(type_, value);
}

loop::StatementPtr Staging::Fetch(const Expr& slice, Source source) const {
  return ForEachLane([&](const Place& start, const Place& lane) {
    return builder_.Put(registers_, lane.slot, ValueAt(slice, start, lane, source));
  });
}

loop::StatementPtr Staging::Publish(const Expr& slice) const {
  return ForEachLane([&](const Place&, const Place& lane) {
    return builder_.Put(shared_, OffsetOf(slice, lane.index, lane.step),
                        ToShared(builder_.Get(registers_, lane.slot)));
  });
}

loop::StatementPtr Staging::Copy(const Expr& slice, Source source) const {
  return ForEachLane([&](const Place& start, const Place& lane) {
    const Expr value = ToShared(ValueAt(slice, start, lane, source));
    const Expr& copied = value.Is(ExprKind::kSelect) ? value[1] : value;
    return builder_.Put(shared_, OffsetOf(slice, lane.index, lane.step), value,
                        copied.Is(ExprKind::kLoad) || copied.Is(ExprKind::kWordAt));
  });
}

Expr Staging::OffsetOf(const Expr& slice, const Expr& index, const Expr& step) const {
  return FloorMod(slice, tile_.buffers) * slice_.elements + index * slice_.stride +
         step * slice_.depth_stride;
}

}  // namespace hone::schedule
