#include "compiler/schedule/cpu/accumulators.h"

#include <algorithm>

#include "support/status.h"

namespace hone::schedule {
namespace {

constexpr int64_t kMostAccumulators = 1 << 12;

}  // namespace

std::vector<Expr> Corner(const Region& region) {
  std::vector<Expr> corner;
  for (const Range& range : region) corner.push_back(range.min);
  return corner;
}

int AccumulationStart(const Stage& stage, const StageSchedule& schedule) {
  int start = static_cast<int>(schedule.loops.size());
  while (start > 0 && (schedule.loops[start - 1].axis >= stage.rank ||
                       loop::IsTileLoop(schedule.loops[start - 1].kind))) {
    --start;
  }
  return start;
}

Accumulators::Accumulators(const Stage& stage, const StageSchedule& schedule, const Region& region,
                           Storage& storage, LoopBuilder& loops)
    : stage_(stage), storage_(storage), loops_(loops), region_(region) {
  const bool has_vector =
      !schedule.loops.empty() && schedule.loops.back().kind == loop::LoopKind::kVectorized;
  const int vector_axis = has_vector ? schedule.loops.back().axis : -1;
  if (vector_axis >= stage.rank) partial_axis_ = vector_axis;

  const int start = AccumulationStart(stage, schedule);
  const int tile_start = schedule.TileStart();
  int64_t partials = partial_axis_ < 0 ? 1 : loops.BoundsOf(region[partial_axis_].extent).high;
  int64_t lanes = partials;
  for (int position = 0; position < std::ssize(schedule.loops); ++position) {
    const Loop& loop = schedule.loops[position];
    if (loop.axis == partial_axis_ && loop.kind != loop::LoopKind::kVectorized) {
      lanes = std::min(lanes, loop.step);
      if (position < tile_start) partials = std::min(partials, loop.step);
    }
    if (loop.axis < stage.rank ? position >= start
                               : loop.axis == partial_axis_ && position >= tile_start) {
      tile_loops_.push_back(loop);
    }
    if (loop.axis >= stage.rank && position < start && !(stage.extents[loop.axis].AsInt() > 0)) {
      loops.Fail(InvalidError("a reduction that may be empty cannot be cut into blocks"));
    }
  }
  partials_ = static_cast<int>(std::clamp<int64_t>(partials, 1, kMostAccumulators + 1));
  lanes_ = static_cast<int>(std::clamp<int64_t>(lanes, 1, partials_));

  is_first_block_ = BoolConstant(true);
  for (int axis = stage.rank; axis < stage.axis_count(); ++axis) {
    is_first_block_ = loops.Simplify(And(is_first_block_, Equal(region[axis].min, 0)));
    region_[axis] = {0, axis == partial_axis_ ? partials_ : 1};
  }

  // The vectorized axis is contiguous.
  layout_ = {-1, Corner(region_), std::vector<Expr>(stage.axis_count(), 0)};
  int64_t count = 1;
  const auto add_axis = [&](int axis) {
    layout_.strides[axis] = count;
    const int64_t extent = region_[axis].extent.AsInt().value_or(kMostAccumulators + 1);
    count = std::min(count * std::min(extent, kMostAccumulators + 1), kMostAccumulators + 1);
  };
  if (has_vector) add_axis(vector_axis);
  for (int axis = stage.rank - 1; axis >= 0; --axis) {
    if (axis != vector_axis) add_axis(axis);
  }
  if (count > kMostAccumulators) {
    loops.Fail(InvalidError("a register tile is too large, or not of a constant size"));
  }
  for (const Expr& initial : stage.initial) {
    buffers_.push_back(storage.AllocateRegisters(initial.type(), count));
    if (stage.initial.size() > 1)
      staged_.push_back(storage.AllocateRegisters(initial.type(), count));
  }
}

Expr Accumulators::Previous(int result, std::span<const Expr> point) const {
  const BufferView& view = storage_.view(stage_.results[result]);
  const Expr& initial = stage_.initial[result];
  return Select(is_first_block_, initial,
                loop::Load(view.buffer, initial.type(), loops_.Simplify(view.Offset(point))));
}

loop::StatementPtr Accumulators::Begin() {
  return loops_.Nest(tile_loops_, region_, [&](const Region& element) {
    const std::vector<Expr> point = Corner(element);
    std::vector<loop::StatementPtr> stores;
    for (int i = 0; i < std::ssize(buffers_); ++i) {
      const Expr value = partial_axis_ < 0
                             ? Previous(i, point)
                             : IdentityOf(stage_.values[0].kind(), stage_.values[0].type());
      stores.push_back(loop::MakeStore(buffers_[i], loops_.Simplify(layout_.Offset(point)), value));
    }
    return loop::MakeBlock(stores);
  });
}

void Accumulators::EnterTile(const Region& region) {
  if (partial_axis_ >= 0) layout_.origin[partial_axis_] = region[partial_axis_].min;
}

loop::StatementPtr Accumulators::Step(std::span<const Expr> point,
                                      const std::vector<Expr>& values) {
  const Expr offset = loops_.Simplify(layout_.Offset(point));
  std::vector<Expr> current;
  for (size_t i = 0; i < values.size(); ++i) {
    current.push_back(loop::Load(buffers_[i], values[i].type(), offset));
  }
  std::vector<loop::StatementPtr> stores;
  for (size_t i = 0; i < values.size(); ++i) {
    stores.push_back(loop::MakeStore(staged_.empty() ? buffers_[i] : staged_[i], offset,
                                     Substitute(values[i], ExprKind::kAccumulator, current)));
  }
  for (size_t i = 0; i < staged_.size(); ++i) {
    stores.push_back(
        loop::MakeStore(buffers_[i], offset, loop::Load(staged_[i], values[i].type(), offset)));
  }
  return loop::MakeBlock(stores);
}

// Whole vectors are combined lane by lane first, since crossing lanes is slow.
Expr Accumulators::CombinePartials(const Expr& offset) const {
  const ExprKind combine = stage_.values[0].kind();
  const auto vector_at = [&](int first, int lanes) {
    return loop::Load(buffers_[0], stage_.values[0].type(), loop::Ramp(offset + first, 1, lanes));
  };
  Expr vectors = vector_at(0, lanes_);
  int done = lanes_;
  for (; done + lanes_ <= partials_; done += lanes_) {
    vectors = Binary(combine, vectors, vector_at(done, lanes_));
  }
  Expr total = loop::ReduceLanes(combine, vectors);
  if (done == partials_) return total;
  return Binary(combine, total, loop::ReduceLanes(combine, vector_at(done, partials_ - done)));
}

loop::StatementPtr Accumulators::End() {
  std::erase_if(tile_loops_, [&](const Loop& loop) { return loop.axis == partial_axis_; });
  EnterTile(region_);
  return loops_.Nest(tile_loops_, region_, [&](const Region& element) {
    const std::vector<Expr> point = Corner(element);
    const Expr offset = loops_.Simplify(layout_.Offset(point));
    std::vector<loop::StatementPtr> stores;
    for (int i = 0; i < std::ssize(buffers_); ++i) {
      const Expr value =
          partial_axis_ < 0
              ? loop::Load(buffers_[i], stage_.initial[i].type(), offset)
              : Binary(stage_.values[0].kind(), CombinePartials(offset), Previous(i, point));
      const BufferView& view = storage_.view(stage_.results[i]);
      stores.push_back(loop::MakeStore(view.buffer, loops_.Simplify(view.Offset(point)), value));
    }
    return loop::MakeBlock(stores);
  });
}

}  // namespace hone::schedule
