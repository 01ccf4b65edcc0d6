// Makes the statements for a schedule's loops, and knows which values their variables can take.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/loop/statement.h"
#include "compiler/schedule/schedule.h"
#include "compiler/tensor/simplify.h"

namespace hone::schedule {

// The indices [min, min + extent). The extent is never negative.
struct Range {
  Expr min;
  Expr extent;

  Expr end() const { return min + extent; }
};

// A range for each axis of a stage, or each dimension of a tensor.
using Region = std::vector<Range>;

class LoopBuilder {
 public:
  // Cuts `range` into the loop's pieces. `body` is called once for each variant of the code.
  loop::StatementPtr Iterate(const Loop& loop, const Range& range,
                             absl::FunctionRef<loop::StatementPtr(const Range& piece)> body);
  // Several loops, one inside the other.
  loop::StatementPtr Nest(std::span<const Loop> loops, const Region& region,
                          absl::FunctionRef<loop::StatementPtr(const Region& piece)> body);

  // These hold within the loops that are being built.
  Expr Simplify(const Expr& expr) const { return simplifier_.Simplify(expr); }
  Bounds BoundsOf(const Expr& extent) const;
  // Simplifies to a constant whatever takes only one value.
  Expr Settle(const Expr& extent) const;
  // The part of `range` within [low, high).
  Range Intersect(const Range& range, const Expr& low, const Expr& high) const;

  // Keeps the first error. Loops that are built after it are empty.
  void Fail(const absl::Status& error) { status_.Update(error); }
  const absl::Status& status() const { return status_; }

  // Such an assumption holds until the innermost call of Scoped returns.
  void AssumePositive(const Expr& extent) { positive_.push_back(extent); }
  bool IsAssumedPositive(const Expr& extent) const;
  loop::StatementPtr Scoped(absl::FunctionRef<loop::StatementPtr()> build);

 private:
  loop::StatementPtr MakeLoop(const Expr& count, loop::LoopKind kind,
                              absl::FunctionRef<loop::StatementPtr(const Expr& variable)> body);
  loop::StatementPtr Peel(const Loop& loop, const Range& range,
                          absl::FunctionRef<loop::StatementPtr(const Range&)> body);
  // Tries every iteration of the loops that matter, unless there are too many.
  std::optional<std::set<int64_t>> PossibleValues(const Expr& expr) const;

  Simplifier simplifier_;
  std::vector<Expr> counts_;  // Of the open loops, whose variables are numbered by depth.
  std::vector<Expr> positive_;
  int64_t copies_ = 1;  // How often the open unrolled loops repeat what is inside.
  int64_t code_size_ = 0;
  absl::Status status_;
};

}  // namespace hone::schedule
