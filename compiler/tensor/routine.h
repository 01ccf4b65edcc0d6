// Writes, checks and prints routines. workload.h says what they are.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/workload.h"

namespace hone {

// An expression that reads a tensor has the value that the tensor holds where it is used.
// A routine stays in bounds, ends, and writes all of its shared results, whatever its inputs hold.
class RoutineWriter {
 public:
  using Body = absl::FunctionRef<void()>;
  using CountedBody = absl::FunctionRef<void(const Expr& index)>;

  explicit RoutineWriter(WorkloadBuilder& builder) : builder_(builder) {}

  // What all tasks and later stages see, and what is a task's own. Both start with any values.
  TensorRef Shared(DType type, std::vector<Expr> shape);
  TensorRef Private(DType type, std::vector<Expr> shape);
  // A private scalar that is set here.
  Expr Local(const Expr& value);

  void Tasks(const Expr& count, const Expr& steps_in_each, CountedBody body);
  void For(const Expr& count, CountedBody body) { Count(RoutineStep::Kind::kFor, {count}, body); }
  void Lanes(const Expr& count, CountedBody body) {
    Count(RoutineStep::Kind::kLanes, {count}, body);
  }
  void While(const Expr& condition, Body body) {
    Add(RoutineStep::Kind::kWhile, {condition}, body);
  }
  void If(const Expr& condition, Body body) { Add(RoutineStep::Kind::kIf, {condition}, body); }
  // An index constant takes the element's type.
  void Set(const Expr& element, const Expr& value);

  // Adds the stage to the builder.
  void Finish();

 private:
  void Count(RoutineStep::Kind kind, const std::vector<Expr>& operands, CountedBody body);
  void Add(RoutineStep::Kind kind, const std::vector<Expr>& operands, Body body);

  WorkloadBuilder& builder_;
  Stage stage_;
  std::vector<int> privates_;
  int depth_ = 0;
};

// By RoutineStep::Kind.
inline constexpr std::array<std::string_view, 6> kStepNames = {"tasks", "for", "lanes",
                                                               "while", "if",  "set"};

inline int OperandCountOf(RoutineStep::Kind kind) {
  return kind == RoutineStep::Kind::kTasks || kind == RoutineStep::Kind::kWrite ? 2 : 1;
}

// Checks the nesting of its steps, their operands' types and the scope of their variables.
absl::Status VerifyRoutine(const Stage& routine);

// An indented line for each step, each after a line break.
std::string PrintSteps(const Stage& routine);

// Roughly how many steps it takes.
double CountSteps(const Stage& routine, std::span<const int64_t> symbols = {});

}  // namespace hone
