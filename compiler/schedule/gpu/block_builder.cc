#include "compiler/schedule/gpu/block_builder.h"

#include <algorithm>
#include <utility>

#include "compiler/loop/words.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/integer_math.h"

namespace hone::schedule {

using enum ExprKind;

std::vector<Expr> Unflatten(Expr index, std::span<const Expr> extents) {
  std::vector<Expr> point(extents.size(), 0);
  const auto is_one = [](const Expr& extent) { return extent == 1; };
  for (size_t d = extents.size(); d-- > 0;) {
    // Dividing by what is not fixed is slow.
    const bool is_first =
        d == 0 ? extents[d] != 1
               : !extents[d].Is(kInt) && std::ranges::all_of(extents.first(d), is_one);
    point[d] = is_first ? index : FloorMod(index, extents[d]);
    if (is_first) break;
    index = FloorDiv(index, extents[d]);
  }
  return point;
}

std::vector<Expr> PointIn(const Box& box, const Expr& index) {
  std::vector<Expr> point = Unflatten(index, box.extents);
  for (size_t d = 0; d < point.size(); ++d) point[d] = point[d] + box.origin[d];
  return point;
}

Expr Accumulate(ExprKind combine, const Expr& sum, const Expr& term) {
  const bool fuses = combine == kAdd && term.Is(kMul) && IsFloat(term.type());
  if (combine == kAdd && term.Is(kDot)) return AddTerm(sum, term);
  return fuses ? Fma(term[0], term[1], sum) : Binary(combine, sum, term);
}

BlockBuilder::BlockBuilder(const Workload& workload, const Storage& storage, loop::Kernel& kernel,
                           int64_t threads)
    : workload_(workload), storage_(storage), kernel_(kernel), threads_(threads) {
  simplifier_.Assume(thread_, threads);
}

loop::Phase BlockBuilder::MakePhase(const Expr& blocks, Body body) {
  const Expr block = Variable(variables_++);
  simplifier_.Assume(block, blocks);
  loop::StatementPtr threads =
      loop::MakeFor(thread_, threads_, loop::LoopKind::kThread, body(block));
  return {.tasks = blocks,
          .body = loop::MakeFor(block, blocks, loop::LoopKind::kParallel, std::move(threads)),
          .threads = threads_,
          .shared_bytes = shared_bytes_};
}

loop::StatementPtr BlockBuilder::Loop(const Expr& given, loop::LoopKind kind, Body body) {
  const Expr count = simplifier_.Simplify(given);
  if (count.AsInt().value_or(2) <= 1) return count == 1 ? body(0) : nullptr;
  const Expr variable = Variable(variables_++);
  simplifier_.Assume(variable, count);
  return loop::MakeFor(variable, count, kind, body(variable));
}

// PoCL 7 miscompiles barriers in a loop that may be skipped.
loop::StatementPtr BlockBuilder::LoopWithBarriers(const Expr& count, Body body) {
  return Loop(count.Is(kInt) ? count : Max(count, 1), loop::LoopKind::kSerial, body);
}

loop::StatementPtr BlockBuilder::When(const Expr& condition, loop::StatementPtr body) const {
  return loop::MakeIf(simplifier_.Simplify(condition), std::move(body));
}

int BlockBuilder::AddBuffer(const loop::Buffer& buffer) {
  kernel_.buffers.push_back(buffer);
  return static_cast<int>(kernel_.buffers.size()) - 1;
}

int BlockBuilder::AddRegisters(DType type, int64_t elements) {
  return AddBuffer({loop::BufferScope::kRegisters, type, elements});
}

int BlockBuilder::AddShared(DType type, int64_t elements) {
  constexpr int64_t kVectorBytes = 16;
  const int64_t offset = shared_top_;
  shared_top_ += RoundUpInt(elements * ByteWidth(type), kVectorBytes);
  shared_bytes_ = std::max(shared_bytes_, shared_top_);
  return AddBuffer({loop::BufferScope::kScratch, type, elements, offset});
}

int BlockBuilder::WordsOf(int shared) {
  loop::Buffer words = kernel_.buffers[shared];
  words.elements = words.elements.int_value() * ByteWidth(words.type) / 4;
  words.type = DType::kUInt32;
  return AddBuffer(words);
}

void BlockBuilder::Keep(int tensor, const Box& part) {
  const int64_t elements = std::max<int64_t>(CountElements(part.extents).int_value(), 1);
  kept_[tensor] = {AddShared(workload_.tensors[tensor].type, elements), part.origin,
                   DenseStrides(part.extents)};
}

const BufferView& BlockBuilder::ViewOf(int tensor) const {
  const auto kept = kept_.find(tensor);
  return kept != kept_.end() ? kept->second : storage_.view(tensor);
}

Expr BlockBuilder::Get(int buffer, const Expr& offset) const {
  return loop::Load(buffer, kernel_.buffers[buffer].type, offset);
}

loop::StatementPtr BlockBuilder::Put(int buffer, const Expr& offset, const Expr& value,
                                     bool may_be_late) const {
  return loop::MakeStore(buffer, simplifier_.Simplify(offset), simplifier_.Simplify(value),
                         may_be_late);
}

loop::StatementPtr BlockBuilder::PutElement(int tensor, std::span<const Expr> indices,
                                            const Expr& value) const {
  const BufferView& view = ViewOf(tensor);
  return Put(view.buffer, view.Offset(indices), value);
}

bool BlockBuilder::IsAlwaysInside(const Job& job, const Expr& read) const {
  const Simplifier axes(job.stage);
  for (size_t d = 0; d < read.operands().size(); ++d) {
    const auto [low, high] = axes.BoundsOf(read[d]);
    if (low < 0 || high >= workload_.tensors[read.id()].shape[d].AsInt().value_or(0)) return false;
  }
  return true;
}

Expr BlockBuilder::Evaluate(const Job& job, const Expr& value, std::span<const Expr> point,
                            const Expr& guard) const {
  const Expr is_valid = simplifier_.Simplify(guard);
  // `needed` holds where the selects around `expr` choose it.
  const auto flatten = [&](const auto& self, const Expr& expr, const Expr& needed) -> Expr {
    if (expr.Is(kAxis)) return point[expr.id()];
    if (expr.operands().empty() && !expr.Is(kRead)) return expr;
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) {
      const bool is_branch = expr.Is(kSelect) && !operands.empty();
      operands.push_back(self(
          self, operand,
          is_branch ? And(needed, operands.size() == 1 ? operands[0] : Not(operands[0])) : needed));
    }
    if (expr.Is(kWord))
      return loop::LowerWord(expr.WithOperands(std::move(operands)), /*takes_masks=*/true);
    if (!expr.Is(kRead)) return expr.WithOperands(std::move(operands));
    const BufferView& view = ViewOf(expr.id());
    const bool is_safe = needed.IsSameNode(is_valid) || IsAlwaysInside(job, expr);
    return loop::Load(view.buffer, expr.type(), view.Offset(operands), is_safe ? is_valid : needed);
  };
  return flatten(flatten, value, is_valid);
}

loop::StatementPtr BlockBuilder::Finish(const Job& job, std::span<const Expr> point,
                                        std::span<const Expr> accumulators) const {
  std::vector<loop::StatementPtr> stores;
  for (const Job::Write& write : job.writes) {
    std::vector<Expr> indices;
    for (const Expr& index : write.indices) indices.push_back(Substitute(index, kAxis, point));
    const Expr value = Substitute(Evaluate(job, write.value, point), kAccumulator, accumulators);
    stores.push_back(PutElement(write.tensor, indices, value));
  }
  return loop::MakeBlock(stores);
}

}  // namespace hone::schedule
