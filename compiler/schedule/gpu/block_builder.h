// Writes the statements that each thread of a block runs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/loop/statement.h"
#include "compiler/schedule/gpu/job.h"
#include "compiler/schedule/storage.h"
#include "compiler/tensor/simplify.h"

namespace hone::schedule {

// Part of a job's result, or of a tensor.
struct Box {
  explicit Box(std::vector<Expr> shape) : origin(shape.size(), 0), extents(std::move(shape)) {}

  std::vector<Expr> origin;
  std::vector<Expr> extents;
};

// A box cut into pieces, each the work of one block at a time.
struct Tiling {
  Expr count = 0;
  std::function<loop::StatementPtr(const Expr& piece)> compute;
};

// The coordinates of element `index` in row-major order. Past the end, only the first overflows.
std::vector<Expr> Unflatten(Expr index, std::span<const Expr> extents);
std::vector<Expr> PointIn(const Box& box, const Expr& index);

// combine(sum, term), as a fused multiply-add if it can be one.
Expr Accumulate(ExprKind combine, const Expr& sum, const Expr& term);

class BlockBuilder {
 public:
  using Body = absl::FunctionRef<loop::StatementPtr(const Expr& index)>;

  BlockBuilder(const Workload& workload, const Storage& storage, loop::Kernel& kernel,
               int64_t threads);

  const Workload& workload() const { return workload_; }
  int64_t threads() const { return threads_; }
  const Expr& thread() const { return thread_; }

  // `body` takes the block's number.
  loop::Phase MakePhase(const Expr& blocks, Body body);
  loop::StatementPtr Loop(const Expr& given, loop::LoopKind kind, Body body);
  // Unless the count is fixed, it runs at least once, so its body must check its bounds.
  loop::StatementPtr LoopWithBarriers(const Expr& count, Body body);
  loop::StatementPtr When(const Expr& condition, loop::StatementPtr body) const;

  int AddRegisters(DType type, int64_t elements);
  int AddShared(DType type, int64_t elements);
  // The same memory, as 32-bit words.
  int WordsOf(int shared);
  // From now on this part of the tensor, which is all that the block touches, is in shared memory.
  void Keep(int tensor, const Box& part);
  // Shared memory is a stack.
  int64_t Mark() const { return shared_top_; }
  void Release(int64_t mark) { shared_top_ = mark; }

  Expr Get(int buffer, const Expr& offset) const;
  loop::StatementPtr Put(int buffer, const Expr& offset, const Expr& value,
                         bool may_be_late = false) const;
  loop::StatementPtr PutElement(int tensor, std::span<const Expr> indices, const Expr& value) const;

  // One of the job's expressions at `point`. Where `guard` is false, it touches no memory.
  Expr Evaluate(const Job& job, const Expr& value, std::span<const Expr> point,
                const Expr& guard = BoolConstant(true)) const;
  // The job's writes at `point`.
  loop::StatementPtr Finish(const Job& job, std::span<const Expr> point,
                            std::span<const Expr> accumulators) const;

 private:
  const BufferView& ViewOf(int tensor) const;
  int AddBuffer(const loop::Buffer& buffer);
  bool IsAlwaysInside(const Job& job, const Expr& read) const;

  const Workload& workload_;
  const Storage& storage_;
  loop::Kernel& kernel_;
  int64_t threads_;
  Expr thread_ = Variable(0);
  int variables_ = 1;
  Simplifier simplifier_;
  std::map<int, BufferView> kept_;
  int64_t shared_top_ = 0;
  int64_t shared_bytes_ = 0;
};

}  // namespace hone::schedule
