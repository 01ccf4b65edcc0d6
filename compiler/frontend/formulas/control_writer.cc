#include "compiler/frontend/formulas/control_writer.h"

#include <algorithm>
#include <utility>

namespace hone::frontend {
namespace {

constexpr int64_t kMostUnrolledSteps = 256;
constexpr int kMostUnrolledBindings = 20000;

// With `?` for the sizes that have a later symbol, which means nothing outside its block.
Type Forget(const Mark& mark, const Type& type) {
  if (type.IsTuple()) return type.MapFields([&](const Type& field) { return Forget(mark, field); });
  const auto is_later = [&](const Expr& e) {
    return e.Is(ExprKind::kSymbol) && e.id() >= mark.symbols;
  };
  Sizes sizes = type.sizes();
  for (Size& size : sizes) {
    if (Contains(size, is_later)) size = kOpenSize;
  }
  return Type::Tensor(type.dtype(), sizes);
}

Type TypeOf(const Values& values) {
  std::vector<Type> types;
  for (const TypedValue& value : values) types.push_back(value.type);
  return Type::Tuple(std::move(types));
}

// With `?` for the sizes that differ.
absl::StatusOr<Type> Cover(const Type& a, const Type& b) {
  if (a.kind() != b.kind() || a.fields().size() != b.fields().size()) return LengthVaries();
  if (a.IsTuple()) {
    std::vector<Type> fields;
    for (size_t i = 0; i < a.fields().size(); ++i) {
      HONE_ASSIGN_OR_RETURN(fields.emplace_back(), Cover(a.fields()[i], b.fields()[i]));
    }
    return Type::Tuple(std::move(fields));
  }
  if (a.dtype() != b.dtype())
    return InvalidError("a value is both ", DTypeName(a.dtype()), " and ", DTypeName(b.dtype()));
  if (a.rank() != b.rank()) return RankVaries();
  Sizes sizes = a.sizes();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (sizes[axis] != b.sizes()[axis]) sizes[axis] = kOpenSize;
  }
  return Type::Tensor(a.dtype(), sizes);
}

ValueId Append(FormulaWriter& writer, Node kind, std::vector<ValueId> operands = {},
               const Type& type = Type::Unknown()) {
  return writer.builder().Append(
      {.node = std::move(kind), .operands = std::move(operands), .type = WithoutSymbols(type)});
}

// Gives each `?` in the fields of a tuple its symbol.
absl::StatusOr<Values> FieldsOf(FormulaWriter& writer, const TypedValue& tuple) {
  Values fields;
  for (int i = 0; i < std::ssize(tuple.type.fields()); ++i) {
    HONE_ASSIGN_OR_RETURN(fields.emplace_back(), writer.Field(tuple, i));
    if (fields.back().type.IsTensor()) continue;
    HONE_ASSIGN_OR_RETURN(const Values inner, FieldsOf(writer, fields.back()));
    HONE_ASSIGN_OR_RETURN(fields.back(), writer.Tuple({inner.begin(), inner.end()}));
  }
  return fields;
}

// Gives the CloseNode, with the type of the block's result.
ValueOr CloseBlock(FormulaWriter& writer, ValueId open, const absl::StatusOr<Values>& values) {
  HONE_RETURN_IF_ERROR(values.status());
  HONE_ASSIGN_OR_RETURN(const TypedValue result, writer.Tuple({values->begin(), values->end()}));
  return TypedValue{Append(writer, CloseNode{}, {open, result.id}), result.type};
}

// Nothing, if the loop is long, takes no step, or has a condition that is not known.
absl::StatusOr<std::optional<Values>> Unroll(FormulaWriter& writer, int64_t trips, Values state,
                                             StepWriter write_step) {
  const Mark start(writer);
  std::vector<std::vector<Term>> stacks;
  for (int64_t index = 0; index < trips; ++index) {
    if (index == kMostUnrolledSteps ||
        Mark(writer).bindings - start.bindings > kMostUnrolledBindings)
      return std::nullopt;
    HONE_ASSIGN_OR_RETURN(const LoopStep step,
                          write_step(writer.Of(writer.SizeScalar(DType::kInt64, index)), state));
    state = step.state;
    stacks.resize(step.rows.size());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(writer.Of(step.rows[i]));
    const std::optional<bool> goes_on = step.goes_on ? KnownTruth(writer, *step.goes_on) : true;
    if (!goes_on && index + 1 < trips) return std::nullopt;
    if (goes_on == false) break;
  }
  if (trips <= 0) return std::nullopt;
  for (const std::vector<Term>& rows : stacks) {
    HONE_ASSIGN_OR_RETURN(state.emplace_back(), Stack(rows, 0));
  }
  return state;
}

// A function of (first, count, state) that takes `count` steps by halves. So each row is copied
// log(count) times, where a stack that grew row by row would copy it `count` times. It gives
// whether the loop goes on, the state and the stacks.
class Halving {
 public:
  Halving(FormulaWriter& writer, Type state)
      : writer_(writer), mark_(writer), state_(std::move(state)) {}

  // Gives the type that the state turns out to need. If that is another, it must be written again.
  absl::StatusOr<Type> Write(StepWriter write_step) {
    const Type index = Type::Tensor(DType::kInt64, {});
    const ValueId open = Append(writer_, OpenNode{.is_function = true});
    const Term first = writer_.Of(TypedValue{Append(writer_, ArgumentNode{}, {}, index), index});
    const Term count = writer_.Of(TypedValue{Append(writer_, ArgumentNode{}, {}, index), index});
    const TypedValue tuple = {Append(writer_, ArgumentNode{}, {}, state_), state_};
    HONE_ASSIGN_OR_RETURN(const Values state, FieldsOf(writer_, tuple));
    function_ = open;
    HONE_ASSIGN_OR_RETURN(
        const TypedValue close,
        CloseBlock(writer_, open,
                   WriteIf(
                       writer_, count.Equals(1), [&] { return OneStep(first, state, write_step); },
                       [&] { return Halves(first, count, state); })));
    function_ = close.id;
    return needed_;
  }

  absl::StatusOr<Values> Call(const ValueOr& first, const ValueOr& count, const Values& state) {
    HONE_ASSIGN_OR_RETURN(const Values arguments,
                          AllOf({first, count, writer_.Tuple({state.begin(), state.end()})}));
    std::vector<Type> fields = {Type::Tensor(DType::kBool, {})};
    fields.insert(fields.end(), state_.fields().begin(), state_.fields().end());
    fields.insert(fields.end(), stacks_.begin(), stacks_.end());
    const Type type = Type::Tuple(std::move(fields));
    return FieldsOf(writer_,
                    {Append(writer_, ApplyNode{},
                            {function_, arguments[0].id, arguments[1].id, arguments[2].id}, type),
                     type});
  }

  // What Call gives for no steps.
  absl::StatusOr<Values> Skip(const Values& state) {
    Values results = {writer_.Scalar(DType::kBool, 0)};
    results.insert(results.end(), state.begin(), state.end());
    for (const Type& stack : stacks_) {
      Sizes sizes = stack.sizes();
      std::ranges::replace(sizes, Size(kOpenSize), Size(0));
      HONE_ASSIGN_OR_RETURN(results.emplace_back(),
                            writer_.BroadcastTo(writer_.Scalar(stack.dtype(), 0), sizes));
    }
    return results;
  }

  bool may_stop() const { return may_stop_; }

 private:
  absl::StatusOr<Values> OneStep(const Term& index, const Values& state, StepWriter write_step) {
    HONE_ASSIGN_OR_RETURN(const LoopStep step, write_step(index, state));
    HONE_ASSIGN_OR_RETURN(needed_, Cover(state_, TypeOf(step.state)));
    may_stop_ = step.goes_on && KnownTruth(writer_, *step.goes_on) != true;
    HONE_ASSIGN_OR_RETURN(
        const TypedValue goes_on,
        AsCondition(writer_, may_stop_ ? *step.goes_on : writer_.Scalar(DType::kBool, 1)));
    Values results = {goes_on};
    results.insert(results.end(), step.state.begin(), step.state.end());
    for (const TypedValue& row : step.rows) {
      HONE_ASSIGN_OR_RETURN(results.emplace_back(), writer_.Of(row).Unsqueeze(0));
      Sizes sizes = Forget(mark_, results.back().type).sizes();
      sizes[0] = kOpenSize;
      stacks_.push_back(Type::Tensor(row.dtype(), sizes));
    }
    return results;
  }

  absl::StatusOr<Values> Halves(const Term& first, const Term& count, const Values& state) {
    const Term half = count / 2;
    const Term middle = first + half;
    const Term rest = count - half;
    HONE_ASSIGN_OR_RETURN(Values early, Call(first, half, state));
    const auto go_on = [&]() -> absl::StatusOr<Values> {
      HONE_ASSIGN_OR_RETURN(
          Values late,
          Call(middle, rest, {early.begin() + 1, early.begin() + 1 + std::ssize(state)}));
      for (size_t i = 1 + state.size(); i < late.size(); ++i) {
        HONE_ASSIGN_OR_RETURN(late[i], Concatenate({writer_.Of(early[i]), writer_.Of(late[i])}, 0));
      }
      return late;
    };
    return may_stop_ ? WriteIf(writer_, early[0], go_on, [&] { return early; }) : go_on();
  }

  FormulaWriter& writer_;
  Mark mark_;
  Type state_;
  Type needed_;
  std::vector<Type> stacks_;
  bool may_stop_ = false;
  ValueId function_ = 0;
};

// `count` is the number of steps, if it is known that the loop starts.
absl::StatusOr<Values> WriteRolledLoop(FormulaWriter& writer, const std::optional<Size>& count,
                                       const ValueOr& most, const TypedValue& starts,
                                       const Values& state, StepWriter write_step) {
  const Mark mark(writer);
  for (Type type = TypeOf(state);;) {
    mark.Rewind(writer);
    Halving loop(writer, type);
    HONE_ASSIGN_OR_RETURN(const Type needed, loop.Write(write_step));
    if (std::exchange(type, needed) != needed) continue;
    HONE_ASSIGN_OR_RETURN(
        Values results, WriteIf(
                            writer, writer.Of(starts) & (writer.Of(most) > 0),
                            [&] { return loop.Call(writer.Scalar(DType::kInt64, 0), most, state); },
                            [&] { return loop.Skip(state); }));
    results.erase(results.begin());
    for (size_t i = state.size(); count && !loop.may_stop() && i < results.size(); ++i) {
      HONE_ASSIGN_OR_RETURN(results[i], writer.Of(results[i]).Part(0, 0, Max(*count, 0)));
    }
    return results;
  }
}

}  // namespace

std::optional<bool> KnownTruth(FormulaWriter& writer, const TypedValue& condition) {
  const std::optional<Sizes> elements = writer.known().ElementsOf(condition.id);
  if (!elements || elements->size() != 1 || !elements->IsFixed()) return std::nullopt;
  return elements->front() != 0;
}

ValueOr AsCondition(FormulaWriter& writer, const ValueOr& value) {
  if (value.ok() && (!value->type.IsTensor() || value->dtype() != DType::kBool))
    return InvalidError("a condition must be a boolean, not ", ToString(value->type));
  return writer.Reshape(value, {});
}

absl::StatusOr<Values> AllOf(const std::vector<ValueOr>& values) {
  Values all;
  for (const ValueOr& value : values) {
    HONE_ASSIGN_OR_RETURN(all.emplace_back(), value);
  }
  return all;
}

absl::StatusOr<Values> WriteIf(FormulaWriter& writer, const ValueOr& condition, ArmWriter then,
                               ArmWriter otherwise) {
  HONE_ASSIGN_OR_RETURN(const TypedValue test, AsCondition(writer, condition));
  if (const std::optional<bool> truth = KnownTruth(writer, test))
    return *truth ? then() : otherwise();
  const Mark mark(writer);
  const auto write_arm = [&](ArmWriter write) {
    const ValueId open = Append(writer, OpenNode{});
    return CloseBlock(writer, open, write());
  };
  const ValueOr first = write_arm(then);
  HONE_ASSIGN_OR_RETURN(const Values arms, AllOf({first, write_arm(otherwise)}));
  if (arms[0].type.fields().size() != arms[1].type.fields().size())
    return InvalidError("its branches differ in their number of outputs");
  HONE_ASSIGN_OR_RETURN(const Type type, Cover(Forget(mark, arms[0].type), arms[1].type));
  return FieldsOf(writer,
                  {Append(writer, BranchNode{}, {test.id, arms[0].id, arms[1].id}, type), type});
}

absl::StatusOr<Values> WriteLoop(FormulaWriter& writer, const ValueOr& trips, const ValueOr& starts,
                                 const Values& state, StepWriter write_step) {
  HONE_ASSIGN_OR_RETURN(const TypedValue most,
                        writer.Cast(writer.Reshape(trips, {}), DType::kInt64));
  HONE_ASSIGN_OR_RETURN(const TypedValue condition, AsCondition(writer, starts));
  const std::optional<Sizes> count =
      KnownTruth(writer, condition) == true ? writer.known().ElementsOf(most.id) : std::nullopt;
  const Mark mark(writer);
  if (count && count->IsFixed()) {
    HONE_ASSIGN_OR_RETURN(std::optional<Values> unrolled,
                          Unroll(writer, count->front().value(), state, write_step));
    if (unrolled) return *std::move(unrolled);
  }
  mark.Rewind(writer);
  return WriteRolledLoop(writer, count ? std::optional(count->front()) : std::nullopt, most,
                         condition, state, write_step);
}

absl::StatusOr<Values> WriteLoop(FormulaWriter& writer, const Size& trips, const Values& state,
                                 StepWriter write_step) {
  HONE_ASSIGN_OR_RETURN(const TypedValue count, writer.SizeScalar(DType::kInt64, trips));
  if (!trips.IsFixed()) writer.known().SetElements(count.id, {trips});
  return WriteLoop(writer, count, writer.Scalar(DType::kBool, 1), state, write_step);
}

absl::StatusOr<Values> WriteTightLoop(FormulaWriter& writer, const Size& trips, const Values& state,
                                      StepWriter write_step) {
  constexpr int64_t kAtOnce = 16;
  if (trips.IsAtMost(kMostUnrolledSteps)) return WriteLoop(writer, trips, state, write_step);
  const auto write_steps = [&](const Term& first, const Size& count, const Values& before) {
    // Read from a vector, the steps' numbers leave their kernels alike.
    const Term numbers = first + Count(writer, kAtOnce);
    return WriteLoop(writer, count, before, [&](const Term& index, const Values& now) {
      return write_step(numbers.Take(0, index), now);
    });
  };
  const Size rounds = FloorDiv(trips, kAtOnce);
  const auto rows = std::ssize(state);
  HONE_ASSIGN_OR_RETURN(
      const Values early,
      WriteRolledLoop(
          writer, rounds, writer.SizeScalar(DType::kInt64, rounds), writer.Scalar(DType::kBool, 1),
          state, [&](const Term& round, const Values& before) -> absl::StatusOr<LoopStep> {
            HONE_ASSIGN_OR_RETURN(const Values all, write_steps(round * kAtOnce, kAtOnce, before));
            return LoopStep{{all.begin(), all.begin() + rows}, {all.begin() + rows, all.end()}};
          }));
  const Size done = rounds * kAtOnce;
  HONE_ASSIGN_OR_RETURN(Values late,
                        write_steps(writer.Of(writer.SizeScalar(DType::kInt64, done)), trips - done,
                                    {early.begin(), early.begin() + rows}));
  for (size_t i = rows; i < late.size(); ++i) {
    Sizes shape = late[i].sizes();
    shape[0] = done;
    HONE_ASSIGN_OR_RETURN(
        late[i],
        Concatenate({writer.Of(early[i]).Reshape(shape), writer.Of(late[i])}, 0).Part(0, 0, trips));
  }
  return late;
}

}  // namespace hone::frontend
