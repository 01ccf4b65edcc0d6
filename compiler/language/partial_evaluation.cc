// Evaluates a function on values that are known in part, and writes out what cannot run yet. A
// known value is written only where unknown code needs it. A cell is known until unknown code might
// see it.
#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/graph/blocks.h"
#include "compiler/graph/typing/type_inference.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/language/passes.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::language {
namespace {

constexpr int kDeepestEvaluation = 600;
constexpr size_t kDeepestBlock = 60;  // So that the text reads back.
constexpr int64_t kMostFoldedElements = 256;

struct Frame;

struct Partial {
  enum class Kind : uint8_t { kUnknown, kTensor, kTuple, kData, kClosure, kCell };

  Kind kind = Kind::kUnknown;
  Array tensor;
  std::vector<Partial*> fields;  // A cell's are its first content and its last.
  std::string constructor;
  int function = 0;  // A closure's code, and the frame that made it.
  ValueId block = kWholeBody;
  Frame* frame = nullptr;

  // Where it has been written, and the block that holds that.
  std::optional<ValueId> written;
  ValueId scope = kWholeBody;
};
using enum Partial::Kind;

struct Frame {
  Partial* closure;
  std::vector<Partial*> slots;
};

enum class Verdict : uint8_t { kNo, kMaybe, kYes };

Verdict Match(const Pattern& pattern, Partial* value, std::vector<Partial*>& bound) {
  if (pattern.kind == Pattern::Kind::kVariable) bound.push_back(value);
  if (pattern.kind <= Pattern::Kind::kVariable) return Verdict::kYes;
  if (value->kind == kUnknown) return Verdict::kMaybe;
  if (pattern.constructor != value->constructor) return Verdict::kNo;
  Verdict verdict = Verdict::kYes;
  for (size_t i = 0; i < pattern.parts.size(); ++i)
    verdict = std::min(verdict, Match(pattern.parts[i], value->fields[i], bound));
  return verdict;
}

// A type variable means nothing where its function is inlined.
Type Portable(const Type& type) {
  return type.Holds(Type::Kind::kVariable) ? Type::Unknown() : type;
}

struct Program {
  explicit Program(const Module& source) : module(source), index(source) {
    for (const Function& function : module.functions) {
      trees.emplace_back(function);
      size += function.size();
    }
  }

  const Module& module;
  ModuleIndex index;
  std::vector<BlockTree> trees;
  int64_t size = 0;
};

class Specializer {
 public:
  Specializer(const Program& program, bool unrolls)
      : program_(program), unrolls_(unrolls), fuel_(200'000 + 16 * program.size) {}

  // Nothing, if it passes a limit.
  std::optional<Function> Run(int number) && {
    const Function& source = program_.module.functions[number];
    out_ = {.name = source.name,
            .output_names = source.output_names,
            .type_variables = source.type_variables};
    std::vector<Partial*> arguments;
    for (const Binding& parameter : source.parameters()) arguments.push_back(Emit(parameter));
    Partial* result = Unfold(New({.kind = kClosure, .function = number}), arguments, /*depth=*/-1);
    out_.result = Write(result);
    return gave_up_ ? std::nullopt : std::optional(std::move(out_));
  }

 private:
  // Counts the depth of the native stack.
  struct Descent {
    explicit Descent(Specializer& owner) : depth(++owner.depth_) {
      owner.gave_up_ |= depth > kDeepestEvaluation || --owner.fuel_ < 0 ||
                        owner.blocks_.size() > kDeepestBlock ||
                        owner.out_.size() > 4096 + 4 * owner.program_.size;
    }
    ~Descent() { --depth; }

    int& depth;
  };

  Partial* New(Partial partial) { return &values_.emplace_back(std::move(partial)); }
  Partial* Unknown(ValueId value) { return New({.written = value}); }

  Partial* Emit(Binding binding) {
    out_.bindings.push_back(std::move(binding));
    return Unknown(out_.size() - 1);
  }

  Partial* EmitLike(const Binding& binding, std::span<Partial* const> operands) {
    return Emit({binding.node, Write(operands), Portable(binding.type), binding.sources});
  }

  std::vector<ValueId> Write(std::span<Partial* const> values) {
    std::vector<ValueId> written;
    for (Partial* value : values) written.push_back(Write(value));
    return written;
  }

  ValueId Write(Partial* value) {
    const Descent descent(*this);
    if (gave_up_) return 0;
    if (value->kind == kCell) WriteCells();
    if (value->kind == kUnknown) return *value->written;
    if (value->written &&
        (value->scope == kWholeBody || std::ranges::count(blocks_, value->scope) != 0))
      return *value->written;
    if (value->kind == kClosure) return WriteClosure(value);
    Node node = TupleNode{};
    if (value->kind == kTensor) node = ConstantNode{value->tensor};
    if (value->kind == kData) node = ConstructNode{value->constructor};
    return Remember(value, out_.Add(std::move(node), Write(value->fields)));
  }

  ValueId Remember(Partial* value, ValueId written) {
    value->scope = blocks_.empty() ? kWholeBody : blocks_.back();
    return *(value->written = written);
  }

  // A cell's first content is older than the cell, so in this order none is needed before it
  // exists.
  void WriteCells() {
    const std::vector<Partial*> cells = std::exchange(cells_, {});
    for (Partial* cell : cells) {
      cell->written = out_.Add(ReferenceNode{}, {Write(cell->fields[0])});
      cell->kind = kUnknown;
    }
    for (Partial* cell : cells) {
      if (cell->fields[1] == cell->fields[0]) continue;
      out_.Add(ReferenceNode{ReferenceNode::Action::kWrite},
               {*cell->written, Write(cell->fields[1])});
    }
  }

  // Gives the CloseNode. Whether and when a block runs is unknown, so WriteCells comes first.
  ValueId WriteBlock(int function, ValueId block,
                     absl::FunctionRef<Partial*(std::span<Partial* const>)> evaluate) {
    const Function& source = program_.module.functions[function];
    const ValueId open = blocks_.emplace_back(out_.Add(source[block].node));
    std::vector<Partial*> arguments(program_.trees[function].ArgumentCount(block));
    for (Partial*& argument : arguments) argument = EmitLike(source[++block], {});
    const ValueId result = Write(evaluate(arguments));
    cells_.clear();
    blocks_.pop_back();
    return out_.Add(CloseNode{}, {open, result});
  }

  ValueId WriteClosure(Partial* closure) {
    const Function& source = program_.module.functions[closure->function];
    if (closure->block == kWholeBody) return out_.Add(GlobalNode{source.name});
    if (!cells_.empty()) {
      WriteCells();
      return Write(closure);
    }
    const ValueId written =
        WriteBlock(closure->function, closure->block, [&](std::span<Partial* const> arguments) {
          Remember(closure, blocks_.back());
          return Unfold(closure, arguments, /*depth=*/-1);
        });
    // A polymorphic one is written for each use, since each copy has one type.
    return source[closure->block].type.variables().empty() ? Remember(closure, written) : written;
  }

  // `depth` is the number of unknown blocks around a call that may unroll its recursion.
  Partial* Unfold(Partial* closure, std::span<Partial* const> arguments, int depth) {
    const ValueId size = program_.trees[closure->function].EndOf(closure->block) - closure->block;
    fuel_ -= size;
    Frame& frame = frames_.emplace_back(closure, std::vector<Partial*>(size));
    std::vector<int>& active = active_[{closure->function, closure->block}];
    active.push_back(depth);
    Partial* result = Evaluate(frame, closure->block, arguments);
    active.pop_back();
    return result;
  }

  static Partial*& Slot(Frame* frame, ValueId value) {
    while (value < frame->closure->block) frame = frame->closure->frame;
    return value == frame->closure->block ? frame->closure
                                          : frame->slots[value - frame->closure->block - 1];
  }

  Partial* Evaluate(Frame& frame, ValueId block, std::span<Partial* const> arguments) {
    const Descent descent(*this);
    const BlockTree& tree = program_.trees[frame.closure->function];
    for (ValueId next = block; Partial* argument : arguments) Slot(&frame, ++next) = argument;
    for (const ValueId value : tree.Statements(block)) {
      if (gave_up_) break;
      Slot(&frame, value) =
          Evaluate(frame, program_.module.functions[frame.closure->function][value]);
    }
    return gave_up_ ? Unknown(0) : Slot(&frame, tree.ResultOf(block));
  }

  Partial* Evaluate(Frame& frame, const Binding& binding) {
    if (binding.As<BranchNode>() != nullptr) return Branch(frame, binding);
    std::vector<Partial*> operands;
    for (const ValueId operand : binding.operands) {
      if (binding.As<CloseNode>() == nullptr) operands.push_back(Slot(&frame, operand));
    }
    if (binding.As<ApplyNode>() == nullptr)
      return EvaluateSimple(frame, binding, std::move(operands));
    Partial* callee = operands[0];
    const int depth = static_cast<int>(blocks_.size());
    if (callee->kind == kClosure) {
      const std::vector<int>& active = active_[{callee->function, callee->block}];
      if (active.empty() || (unrolls_ && active.back() == depth))
        return Unfold(callee, std::span(operands).subspan(1), depth);
    }
    return EmitLike(binding, operands);
  }

  // Not inlined, to keep the frames of the recursion small.
  [[gnu::noinline]] Partial* EvaluateSimple(Frame& frame, const Binding& binding,
                                            std::vector<Partial*> operands) {
    if (const auto* constant = binding.As<ConstantNode>())
      return New({.kind = kTensor, .tensor = constant->value});
    if (binding.As<TupleNode>() != nullptr)
      return New({.kind = kTuple, .fields = std::move(operands)});
    if (const auto* node = binding.As<ConstructNode>())
      return New({.kind = kData, .fields = std::move(operands), .constructor = node->constructor});
    if (const auto* global = binding.As<GlobalNode>())
      return New({.kind = kClosure, .function = program_.index.PositionOf(global->name)});
    if (binding.As<CloseNode>() != nullptr) {
      return New({.kind = kClosure,
                  .function = frame.closure->function,
                  .block = binding.operands[0],
                  .frame = &frame});
    }
    if (binding.As<CallNode>() != nullptr) return Call(binding, operands);
    if (binding.node == Node(ReferenceNode{}))
      return cells_.emplace_back(New({.kind = kCell, .fields = {operands[0], operands[0]}}));
    if (operands[0]->kind == kUnknown) return EmitLike(binding, operands);
    if (const auto* projection = binding.As<ProjectionNode>())
      return operands[0]->fields[projection->index];
    if (operands.size() == 1) return operands[0]->fields[1];
    operands[0]->fields[1] = operands[1];
    return New({.kind = kTuple});
  }

  Partial* Call(const Binding& binding, std::span<Partial* const> operands) {
    std::vector<Array> arrays;
    for (const Partial* operand : operands) {
      if (operand->kind == kTensor && operand->tensor.size() <= kMostFoldedElements)
        arrays.push_back(operand->tensor);
    }
    const Type& type = binding.type;
    if (!ReadsContext(binding.As<CallNode>()->op) && arrays.size() == operands.size() &&
        type.IsTensor() && !type.HasOpenSize() &&
        ElementCount(type.shape()) <= kMostFoldedElements) {
      const absl::StatusOr<std::vector<Array>> results =
          interpreter::InterpretCall(*binding.As<CallNode>(), arrays);
      if (results.ok()) return New({.kind = kTensor, .tensor = results->front()});
    }
    return EmitLike(binding, operands);
  }

  Partial* Branch(Frame& frame, const Binding& binding) {
    const Function& source = program_.module.functions[frame.closure->function];
    Partial* subject = Slot(&frame, binding.operands[0]);
    const bool is_if = binding.As<BranchNode>()->kind == BranchNode::Kind::kIf;
    const std::span<const ValueId> arms = std::span(binding.operands).subspan(1);
    if (is_if && subject->kind == kTensor)
      return Evaluate(frame, source[arms[1 - subject->tensor.GetInt(0)]].operands[0], {});
    for (size_t arm = 0; !is_if && arm < arms.size(); ++arm) {
      const ValueId block = source[arms[arm]].operands[0];
      std::vector<Partial*> bound;
      const Verdict verdict = Match(source[block].As<OpenNode>()->pattern, subject, bound);
      if (verdict == Verdict::kYes) return Evaluate(frame, block, bound);
      if (verdict == Verdict::kMaybe) break;
    }
    WriteCells();
    std::vector<ValueId> operands = {Write(subject)};
    for (const ValueId arm : arms) {
      const ValueId block = source[arm].operands[0];
      operands.push_back(WriteBlock(
          frame.closure->function, block,
          [&](std::span<Partial* const> bound) { return Evaluate(frame, block, bound); }));
    }
    return Unknown(out_.Add(binding.node, std::move(operands), Portable(binding.type)));
  }

  const Program& program_;
  bool unrolls_;
  int64_t fuel_;
  int depth_ = 0;
  bool gave_up_ = false;

  Function out_;
  std::vector<ValueId> blocks_;  // Those of `out_` that are open.
  std::vector<Partial*> cells_;  // Those that are known, oldest first.
  std::map<std::pair<int, ValueId>, std::vector<int>>
      active_;  // The depths of each function's calls.
  std::deque<Partial> values_;
  std::deque<Frame> frames_;
};

}  // namespace

absl::StatusOr<Module> PartiallyEvaluate(const Module& module) {
  const Program program(module);
  Module result = module;
  for (int number = 0; Function& function : result.functions) {
    std::optional<Function> residue = Specializer(program, /*unrolls=*/true).Run(number);
    if (!residue) residue = Specializer(program, /*unrolls=*/false).Run(number);
    if (residue) function = *std::move(residue);
    ++number;
  }
  return InferTypes(result, ops::CheckCall);
}

}  // namespace hone::language
