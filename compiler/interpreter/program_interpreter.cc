#include "compiler/interpreter/program_interpreter.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "compiler/graph/blocks.h"
#include "compiler/ops/checks.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::interpreter {
namespace {

constexpr size_t kMostFrames = 2'000'000;
constexpr size_t kMostSlots = size_t{1} << 27U;

struct Object;
using Value = std::shared_ptr<Object>;

struct Object {
  // Without recursion, since a list may be very long.
  ~Object() {
    while (!fields.empty()) {
      const Value last = std::move(fields.back());
      fields.pop_back();
      if (last.use_count() == 1)
        std::ranges::move(std::exchange(last->fields, {}), std::back_inserter(fields));
    }
  }

  Array tensor;
  std::vector<Value> fields;  // Or a closure's captures, or a reference's content.
  std::string_view constructor;
  int function = 0;
  ValueId block = kWholeBody;
};

Value TensorOf(Array array) {
  auto object = std::make_shared<Object>();
  object->tensor = std::move(array);
  return object;
}

Value TupleOf(std::vector<Value> fields, std::string_view constructor = {}) {
  auto object = std::make_shared<Object>();
  object->fields = std::move(fields);
  object->constructor = constructor;
  return object;
}

bool Matches(const Pattern& pattern, const Value& value, std::vector<Value>& bound) {
  if (pattern.kind == Pattern::Kind::kVariable) bound.push_back(value);
  if (pattern.kind == Pattern::Kind::kConstructor && pattern.constructor != value->constructor)
    return false;
  for (size_t i = 0; i < pattern.parts.size(); ++i) {
    if (!Matches(pattern.parts[i], value->fields[i], bound)) return false;
  }
  return true;
}

void Flatten(const Value& value, const Type& type, std::vector<Array>& arrays) {
  if (type.IsTensor()) arrays.push_back(value->tensor);
  for (size_t i = 0; i < type.fields().size(); ++i)
    Flatten(value->fields[i], type.fields()[i], arrays);
}

class Machine {
 public:
  Machine(const Module& module, WorkloadRunner run) : module_(module), index_(module), run_(run) {
    for (const Function& function : module.functions) trees_.emplace_back(function);
  }

  // References alone can close a cycle.
  ~Machine() {
    for (const std::weak_ptr<Object>& cell : written_cells_) {
      if (const Value alive = cell.lock()) alive->fields.clear();
    }
  }

  absl::StatusOr<Value> Run(std::vector<Value> arguments) {
    HONE_RETURN_IF_ERROR(
        Enter(Closure(index_.PositionOf("main"), kWholeBody), std::move(arguments)));
    while (true) {
      const Frame& frame = frames_.back();
      if (frame.next < tree().EndOf(frame.closure->block)) {
        HONE_RETURN_IF_ERROR(Step(frame.next));
        continue;
      }
      Value result = Get(tree().ResultOf(frame.closure->block));
      Leave();
      if (frames_.empty()) return result;
      Finish(frames_.back().next, std::move(result));
    }
  }

 private:
  struct Frame {
    Value closure;
    ValueId next;
    size_t first_slot;  // It has one for each binding of its block.
  };

  const Function& function() const { return module_.functions[frames_.back().closure->function]; }
  const BlockTree& tree() const { return trees_[frames_.back().closure->function]; }

  const std::vector<ValueId>& CapturesOf(int function, ValueId block) {
    const auto [entry, is_new] = captures_.try_emplace({function, block});
    if (is_new) entry->second = trees_[function].Captures(block);
    return entry->second;
  }

  Value& Slot(ValueId value) {
    return slots_[frames_.back().first_slot + value - frames_.back().closure->block - 1];
  }

  const Value& Get(ValueId value) {
    const Value& closure = frames_.back().closure;
    if (value >= closure->block) return value == closure->block ? closure : Slot(value);
    const std::vector<ValueId>& captures = CapturesOf(closure->function, closure->block);
    return closure->fields[std::ranges::lower_bound(captures, value) - captures.begin()];
  }

  void Finish(ValueId value, Value result) {
    Slot(value) = std::move(result);
    frames_.back().next = value + 1;
  }

  Value Closure(int function, ValueId block) {
    auto closure = std::make_shared<Object>();
    closure->function = function;
    closure->block = block;
    for (const ValueId capture : CapturesOf(function, block))
      closure->fields.push_back(Get(capture));
    return closure;
  }

  void EnterBlock(ValueId block, std::vector<Value> arguments) {
    frames_.back().next = block + 1;
    for (Value& argument : arguments) Finish(frames_.back().next, std::move(argument));
  }

  absl::Status Enter(const Value& closure, std::vector<Value> arguments) {
    if (frames_.size() == kMostFrames || slots_.size() > kMostSlots) {
      return absl::OutOfRangeError(absl::StrCat("calls are nested ", frames_.size(),
                                                " deep; the recursion may have no end"));
    }
    frames_.push_back({closure, 0, slots_.size()});
    slots_.resize(slots_.size() + tree().EndOf(closure->block) - closure->block);
    EnterBlock(closure->block, std::move(arguments));
    return absl::OkStatus();
  }

  void Leave() {
    slots_.resize(frames_.back().first_slot);
    frames_.pop_back();
  }

  absl::Status Branch(const Binding& branch) {
    const Value subject = Get(branch.operands[0]);
    const bool is_if = branch.As<BranchNode>()->kind == BranchNode::Kind::kIf;
    for (size_t arm = is_if && subject->tensor.GetInt(0) == 0 ? 2 : 1; arm < branch.operands.size();
         ++arm) {
      const ValueId block = function()[branch.operands[arm]].operands[0];
      std::vector<Value> bound;
      if (!Matches(function()[block].As<OpenNode>()->pattern, subject, bound)) continue;
      EnterBlock(block, std::move(bound));
      return absl::OkStatus();
    }
    return absl::OutOfRangeError(
        absl::StrCat("no clause of a match? in @", function().name, " fits its value"));
  }

  absl::StatusOr<Value> Call(const Binding& binding, const std::vector<Value>& operands) {
    std::vector<Array> arrays;
    std::vector<Type> types;
    for (const Value& operand : operands)
      types.push_back(Type::Of(arrays.emplace_back(operand->tensor)));
    auto& [known_types, workload] = workloads_[&binding];
    const CallNode& call = *binding.As<CallNode>();
    const bool is_plain =
        !call.IsDynamic() && (types.empty() || !ops::DemandOf(call, types[0].sizes()));
    if (is_plain && (known_types != types || workload.tensors.empty())) {
      HONE_ASSIGN_OR_RETURN(workload, ops::WorkloadOfCall(call, types));
      known_types = types;
    }
    absl::StatusOr<std::vector<Array>> results =
        is_plain ? run_(workload, arrays) : InterpretCall(call, arrays, run_);
    if (!results.ok()) return At(ops::PlaceOf(binding), results.status());
    std::vector<Value> fields;
    for (Array& result : *results) fields.push_back(TensorOf(std::move(result)));
    return binding.type.IsTensor() ? fields[0] : TupleOf(std::move(fields));
  }

  absl::StatusOr<Value> Evaluate(const Binding& binding, std::vector<Value> operands) {
    if (const auto* constant = binding.As<ConstantNode>()) return TensorOf(constant->value);
    if (binding.As<CallNode>() != nullptr) return Call(binding, operands);
    if (const auto* projection = binding.As<ProjectionNode>())
      return operands[0]->fields[projection->index];
    if (const auto* global = binding.As<GlobalNode>())
      return Closure(index_.PositionOf(global->name), kWholeBody);
    if (const auto* node = binding.As<ConstructNode>())
      return TupleOf(std::move(operands), node->constructor);
    const auto* reference = binding.As<ReferenceNode>();
    if (reference == nullptr || reference->action == ReferenceNode::Action::kNew)
      return TupleOf(std::move(operands));
    if (reference->action == ReferenceNode::Action::kRead) return operands[0]->fields[0];
    if (std::exchange(operands[0]->constructor, "written").empty())
      written_cells_.push_back(operands[0]);
    operands[0]->fields[0] = operands[1];
    return TupleOf({});
  }

  absl::Status Step(ValueId value) {
    const Binding& binding = function()[value];
    if (const auto* open = binding.As<OpenNode>()) {
      if (!open->is_function) return Branch(function()[tree().OwnerOf(value)]);
      Finish(tree().OwnerOf(value), Closure(frames_.back().closure->function, value));
      return absl::OkStatus();
    }
    if (binding.As<BranchNode>() != nullptr) return Branch(binding);  // It has no arms.
    if (binding.As<CloseNode>() != nullptr) {
      Finish(tree().OwnerOf(binding.operands[0]), Get(binding.operands[1]));
      return absl::OkStatus();
    }
    std::vector<Value> operands;
    for (const ValueId operand : binding.operands) operands.push_back(Get(operand));
    if (binding.As<ApplyNode>() != nullptr) {
      if (tree().IsLast(value)) Leave();
      return Enter(operands[0], {operands.begin() + 1, operands.end()});
    }
    HONE_ASSIGN_OR_RETURN(Value result, Evaluate(binding, std::move(operands)));
    Finish(value, std::move(result));
    return absl::OkStatus();
  }

  const Module& module_;
  ModuleIndex index_;
  WorkloadRunner run_;
  std::vector<BlockTree> trees_;
  std::map<std::pair<int, ValueId>, std::vector<ValueId>> captures_;
  std::map<const Binding*, std::pair<std::vector<Type>, Workload>> workloads_;  // Of the last call.
  std::vector<Frame> frames_;
  std::vector<Value> slots_;
  std::vector<std::weak_ptr<Object>> written_cells_;
};

}  // namespace

absl::StatusOr<std::vector<Array>> InterpretProgram(const Module& module,
                                                    std::span<const Array> inputs,
                                                    WorkloadRunner run) {
  const Type& type = module.main().result_type();
  if (!type.IsTensors()) return UnsupportedError("@main must give tensors, not ", ToString(type));
  std::vector<Value> arguments;
  for (const Array& input : inputs) arguments.push_back(TensorOf(input));
  Machine machine(module, run);
  HONE_ASSIGN_OR_RETURN(const Value result, machine.Run(std::move(arguments)));
  std::vector<Array> outputs;
  Flatten(result, type, outputs);
  return outputs;
}

}  // namespace hone::interpreter
