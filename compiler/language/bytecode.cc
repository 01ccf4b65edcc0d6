// Each global and local function becomes one of the VM's, with a register for each value that it
// needs. Operators are gathered until some other statement needs one of their results.
#include "compiler/language/bytecode.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/blocks.h"
#include "compiler/ops/size_arithmetic.h"
#include "support/status.h"

namespace hone::language {
namespace {

using enum runtime::Opcode;

constexpr ValueId kNever = std::numeric_limits<ValueId>::max();

// Made again wherever they are used, and so never captured.
bool IsStatic(const Binding& binding) {
  return binding.As<ConstantNode>() != nullptr || binding.As<GlobalNode>() != nullptr;
}

// Whether a kernel computes it.
bool IsOperator(const Binding& binding) {
  return binding.As<CallNode>() != nullptr && !ReadsContext(binding.As<CallNode>()->op);
}

OptionalInput InputReadBy(const Binding& binding) {
  if (binding.AsCall(Op::kDrawSeed) != nullptr) return {std::string(kSeedInput), DType::kInt64, {}};
  return {binding.As<CallNode>()->attributes["name"].AsString(), binding.type.dtype(),
          binding.type.shape()};
}

// A segment makes its own copy of what follows from constants, and of each dequantisation. So
// weights fold, and quantised layers stay integer, in whatever branch or loop they are used.
std::vector<bool> FindRemadeValues(const Function& function) {
  constexpr int kLongestChain = 64;
  std::vector<int> lengths(function.size(), kLongestChain);
  std::vector<bool> is_remade(function.size());
  for (ValueId value = 0; value < function.size(); ++value) {
    const Binding& binding = function[value];
    if (binding.As<ConstantNode>() != nullptr) lengths[value] = 0;
    if ((!IsOperator(binding) && binding.As<ProjectionNode>() == nullptr) ||
        ops::CanHoldSizes(binding.type)) {
      continue;
    }
    const auto longest = [&](std::span<const ValueId> operands) {
      int length = 0;
      for (const ValueId operand : operands) length = std::max(length, lengths[operand] + 1);
      return length;
    };
    lengths[value] = std::min(longest(binding.operands), kLongestChain);
    is_remade[value] = lengths[value] < kLongestChain ||
                       (binding.AsCall(Op::kDequantize) != nullptr &&
                        longest(std::span(binding.operands).subspan(1)) < kLongestChain);
  }
  return is_remade;
}

struct Source {
  explicit Source(const Function& code)
      : function(code),
        tree(code),
        is_remade(FindRemadeValues(code)),
        is_held(code.size()),
        last_uses(code.size()) {
    for (ValueId user = 0; user < function.size(); ++user) {
      last_uses[user] = user;
      const bool closes = function[user].As<CloseNode>() != nullptr;
      for (const ValueId operand : Needs(user)) {
        if (function[operand].As<OpenNode>() != nullptr) continue;
        ValueId statement = closes ? kNever : user;
        for (ValueId block = closes ? function[user].operands[0] : tree.BlockOf(user);
             block != tree.BlockOf(operand); block = tree.BlockOf(block)) {
          statement = tree.OwnerOf(block);
        }
        last_uses[operand] = std::max(last_uses[operand], statement);
        is_held[operand] = true;
      }
    }
    last_uses[function.result] = kNever;
    is_held[function.result] = true;
  }

  // The values that the binding takes from registers.
  std::vector<ValueId> Needs(ValueId user) const {
    const bool remakes = is_remade[user] || IsOperator(function[user]);
    std::vector<ValueId> needs;
    for (ValueId operand : function[user].operands) {
      if (remakes && is_remade[operand] && function[operand].AsCall(Op::kDequantize) != nullptr)
        operand = function[operand].operands[0];
      if (!(remakes && is_remade[operand]) && !IsStatic(function[operand]))
        needs.push_back(operand);
    }
    return needs;
  }

  const Function& function;
  BlockTree tree;
  std::vector<bool> is_remade;
  std::vector<bool> is_held;  // In a register.
  std::vector<ValueId>
      last_uses;  // A statement of the value's own block, or kNever for its result.
  std::map<ValueId, int> constants;
};

class FunctionWriter {
 public:
  // `blocks` lists the VM's functions after the first, and grows as local ones are found.
  FunctionWriter(Source& source, int number, const ModuleIndex& index,
                 std::vector<std::pair<int, ValueId>>& blocks, Bytecode& out)
      : source_(source),
        function_(source.function),
        tree_(source.tree),
        number_(number),
        index_(index),
        blocks_(blocks),
        out_(out) {}

  void Write(ValueId block) {
    const int64_t entry = std::ssize(out_.code);
    may_repeat_ = block != kWholeBody || function_.name != "main";
    for (ValueId value = block; value <= block + tree_.ArgumentCount(block); ++value)
      registers_[value] = register_count_++;
    for (int field = 0; const ValueId capture : Captures(block))
      Emit(kField, {Register(capture), 0, field++});
    WriteBlock(block);
    Emit(kReturn, {Use(tree_.ResultOf(block))});
    out_.functions.push_back({entry, register_count_});
  }

 private:
  size_t Emit(runtime::Opcode opcode, std::vector<int> operands, std::span<const int> list = {}) {
    out_.code.push_back(static_cast<int32_t>(opcode));
    out_.code.insert(out_.code.end(), operands.begin(), operands.end());
    out_.code.insert(out_.code.end(), list.begin(), list.end());
    return out_.code.size() - 1;
  }

  void LandHere(std::span<const size_t> jumps) {
    for (const size_t jump : jumps) out_.code[jump] = static_cast<int32_t>(out_.code.size());
  }

  int Register(ValueId value) {
    const auto [entry, is_new] = registers_.try_emplace(value, register_count_);
    if (is_new) ++register_count_;
    return entry->second;
  }

  int Use(ValueId value) {
    if (const auto* global = function_[value].As<GlobalNode>())
      Emit(kMake, {Register(value), 1 + index_.PositionOf(global->name), 0});
    if (const auto* constant = function_[value].As<ConstantNode>()) {
      const auto [entry, is_new] = source_.constants.try_emplace(value, out_.constants.size());
      if (is_new) out_.constants.push_back(constant->value);
      Emit(kConstant, {Register(value), entry->second});
    }
    return Register(value);
  }

  // Their number, and then their registers.
  std::vector<int> UseAll(std::span<const ValueId> values) {
    std::vector<int> list = {static_cast<int>(values.size())};
    for (const ValueId value : values) list.push_back(Use(value));
    return list;
  }

  std::vector<ValueId> Captures(ValueId block) const {
    std::set<ValueId> captures;
    for (ValueId user = block + 1; block != kWholeBody && user <= tree_.EndOf(block); ++user) {
      for (const ValueId value : source_.Needs(user)) {
        if (value < block) captures.insert(value);
      }
    }
    return {captures.begin(), captures.end()};
  }

  void WriteBlock(ValueId block) {
    std::multimap<ValueId, ValueId> deaths;
    for (int i = tree_.ArgumentCount(block); i > 0; --i)
      deaths.emplace(source_.last_uses[block + i], block + i);
    for (const ValueId value : tree_.Statements(block)) {
      const Binding& binding = function_[value];
      const bool needs_gathered =
          std::ranges::any_of(binding.operands, [&](ValueId v) { return gathered_.contains(v); });
      if (IsStatic(binding) || (source_.is_remade[value] && !source_.is_held[value])) continue;
      deaths.emplace(source_.last_uses[value], value);
      if (IsOperator(binding) || source_.is_remade[value] ||
          (needs_gathered && binding.As<ProjectionNode>() != nullptr)) {
        const auto* call = binding.As<CallNode>();
        if (call != nullptr && call->IsDynamic() && opaque_.contains(binding.operands.back()))
          WriteSegment(value);
        Gather(value);
        continue;
      }
      if (needs_gathered || binding.As<ApplyNode>() != nullptr ||
          binding.As<BranchNode>() != nullptr || binding.As<CloseNode>() != nullptr) {
        WriteSegment(value);
      }
      DropDead(deaths, value);
      WriteStatement(value);
    }
    WriteSegment(kNever);
    if (!tree_.IsFunction(block)) DropDead(deaths, kNever);
  }

  // Such a count is about data, whose arithmetic wraps where that of sizes would not.
  bool CountsTruths(const Binding& binding) const {
    if (binding.AsCall(Op::kSum) == nullptr) return false;
    const Binding& terms = function_[binding.operands[0]];
    return terms.AsCall(Op::kCast) != nullptr &&
           function_[terms.operands[0]].type.dtype() == DType::kBool;
  }

  void Gather(ValueId value) {
    const Binding& binding = function_[value];
    gathered_.insert(value);
    const bool follows =
        binding.AsCall(Op::kSizesOf) != nullptr ||
        (ops::IsSizeArithmetic(function_, binding) && !CountsTruths(binding) &&
         std::ranges::none_of(binding.operands, [&](ValueId v) { return opaque_.contains(v); }));
    if (!follows) opaque_.insert(value);
  }

  void DropDead(std::multimap<ValueId, ValueId>& deaths, ValueId next) {
    for (; gathered_.empty() && !deaths.empty() && deaths.begin()->first < next;
         deaths.erase(deaths.begin())) {
      if (const auto entry = registers_.find(deaths.begin()->second); entry != registers_.end())
        Emit(kDrop, {entry->second});
    }
  }

  // With those of its operands that the segment lacks.
  ValueId Copy(ValueId value, Function& segment, std::map<ValueId, ValueId>& copies) const {
    if (const auto found = copies.find(value); found != copies.end()) return found->second;
    Binding binding = function_[value];
    for (ValueId& operand : binding.operands) operand = Copy(operand, segment, copies);
    segment.bindings.push_back(std::move(binding));
    return copies[value] = segment.size() - 1;
  }

  // Runs the gathered operators, for the statements from `next` on.
  void WriteSegment(ValueId next) {
    const std::set<ValueId> members = std::exchange(gathered_, {});
    opaque_.clear();
    Function segment;
    std::map<ValueId, ValueId> copies;
    std::vector<int> ports;
    for (const ValueId member : members) {
      for (const ValueId operand : source_.Needs(member)) {
        if (members.contains(operand) || copies.contains(operand)) continue;
        ParameterNode parameter{absl::StrCat(operand)};
        if (const auto* input = function_[operand].As<ParameterNode>())
          parameter.size_names = input->size_names;
        copies[operand] = segment.Add(std::move(parameter), {}, function_[operand].type);
        ports.push_back(Register(operand));
      }
    }
    std::vector<ValueId> results;
    std::vector<Type> types;
    std::vector<std::string> names;
    std::map<ValueId, std::vector<int>> tuples;
    for (const ValueId member : members) {
      const Binding& binding = function_[member];
      Copy(member, segment, copies);
      if (source_.last_uses[member] < next) continue;
      results.push_back(copies[member]);
      types.push_back(binding.type);
      names.insert(names.end(), binding.type.Leaves().size(),
                   binding.type.IsTensor() ? absl::StrCat(member) : "");
      if (binding.type.IsTensor()) ports.push_back(Register(member));
      for (size_t i = 0; i < binding.type.fields().size(); ++i)
        tuples[member].push_back(ports.emplace_back(register_count_++));
    }
    if (results.empty()) return;
    segment.result = segment.Add(TupleNode{}, results, Type::Tuple(types));
    Emit(kRunKernels, {static_cast<int>(out_.segments.size())}, ports);
    out_.segments.push_back({std::move(segment), std::move(names), may_repeat_});
    for (const auto& [member, fields] : tuples)
      Emit(kMake, {Register(member), 0, static_cast<int>(fields.size())}, fields);
  }

  void WriteStatement(ValueId value) {
    const Binding& binding = function_[value];
    const std::vector<ValueId>& operands = binding.operands;
    const int result = Register(value);
    const auto* reference = binding.As<ReferenceNode>();
    if (binding.As<BranchNode>() != nullptr) {
      WriteBranch(binding, result);
    } else if (const auto* call = binding.As<CallNode>()) {
      const auto input = static_cast<int>(
          std::ranges::find(out_.optional_inputs, InputReadBy(binding).name, &OptionalInput::name) -
          out_.optional_inputs.begin());
      if (call->op == Op::kDrawSeed) {
        Emit(kNextSeed, {result, input, call->attributes["repeatable"] == true ? 1 : 0});
      } else {
        Emit(kInputOrDefault, {result, input, Use(operands[0])});
      }
    } else if (binding.As<CloseNode>() != nullptr) {
      blocks_.emplace_back(number_, operands[0]);
      Emit(kMake, {result, static_cast<int>(blocks_.size())}, UseAll(Captures(operands[0])));
    } else if (binding.As<ApplyNode>() != nullptr) {
      Emit(tree_.IsLast(value) ? kTailCall : kCall, {result}, UseAll(operands));
    } else if (const auto* projection = binding.As<ProjectionNode>()) {
      Emit(kField, {result, Use(operands[0]), projection->index});
    } else if (reference != nullptr && reference->action == ReferenceNode::Action::kRead) {
      Emit(kField, {result, Use(operands[0]), 0});
    } else if (reference != nullptr && reference->action == ReferenceNode::Action::kWrite) {
      Emit(kSetField, {Use(operands[0]), Use(operands[1])});
      Emit(kMake, {result, 0, 0});
    } else {
      const auto* node = binding.As<ConstructNode>();
      Emit(kMake, {result, node == nullptr ? 0 : index_.FindConstructor(node->constructor)->tag},
           UseAll(operands));
    }
  }

  // Binds the variables from `next` on, or jumps away.
  void WritePattern(const Pattern& pattern, int subject, ValueId& next,
                    std::vector<size_t>& misses) {
    if (pattern.kind == Pattern::Kind::kVariable) Emit(kMove, {Register(++next), subject});
    if (pattern.kind == Pattern::Kind::kConstructor) {
      misses.push_back(
          Emit(kJumpUnlessTag, {subject, index_.FindConstructor(pattern.constructor)->tag, 0}));
    }
    for (int field = 0; field < std::ssize(pattern.parts); ++field) {
      const Pattern& part = pattern.parts[field];
      if (part.kind == Pattern::Kind::kWildcard) continue;
      const bool is_variable = part.kind == Pattern::Kind::kVariable;
      const int target = is_variable ? Register(++next) : register_count_++;
      Emit(kField, {target, subject, field});
      if (!is_variable) WritePattern(part, target, next, misses);
    }
  }

  void WriteBranch(const Binding& branch, int result) {
    const int subject = Use(branch.operands[0]);
    std::vector<size_t> exits;
    for (size_t arm = 1; arm < branch.operands.size(); ++arm) {
      const ValueId block = function_[branch.operands[arm]].operands[0];
      std::vector<size_t> misses;
      if (branch.As<BranchNode>()->kind == BranchNode::Kind::kIf && arm == 1)
        misses.push_back(Emit(kJumpUnlessTrue, {subject, 0}));
      ValueId next = block;
      WritePattern(function_[block].As<OpenNode>()->pattern, subject, next, misses);
      WriteBlock(block);
      const ValueId value = tree_.ResultOf(block);
      Emit(kMove, {result, Use(value)});
      if (tree_.BlockOf(value) == block) Emit(kDrop, {Register(value)});
      exits.push_back(Emit(kJump, {0}));
      LandHere(misses);
    }
    Emit(kFailToMatch, {});
    LandHere(exits);
  }

  Source& source_;
  const Function& function_;
  const BlockTree& tree_;
  int number_;
  const ModuleIndex& index_;
  std::vector<std::pair<int, ValueId>>& blocks_;
  Bytecode& out_;
  std::map<ValueId, int> registers_;
  int register_count_ = 0;
  bool may_repeat_ = false;
  std::set<ValueId> gathered_;
  // Those among them whose elements only a kernel can find. A size that needs one starts a new
  // segment.
  std::set<ValueId> opaque_;
};

// Register `depth` holds the value. Those after the first `outputs` are states.
void WriteOutputs(const Type& type, int depth, int outputs, int& next, std::vector<int32_t>& code) {
  if (type.IsTensor()) {
    const bool is_state = next >= outputs;
    code.insert(code.end(), {static_cast<int32_t>(is_state ? kNextState : kOutput), depth,
                             next++ - (is_state ? outputs : 0)});
  }
  for (int field = 0; field < std::ssize(type.fields()); ++field) {
    code.insert(code.end(), {static_cast<int32_t>(kField), depth + 1, depth, field});
    WriteOutputs(type.fields()[field], depth + 1, outputs, next, code);
  }
}

void WriteEntry(const Function& main, int number, int states, Bytecode& out) {
  const auto count = static_cast<int>(main.parameters().size());
  std::vector<int32_t>& code = out.code;
  code = {static_cast<int32_t>(kMake), 0, number, 0};
  for (int i = 0, inputs = count - states; i < count; ++i) {
    code.insert(code.end(), {static_cast<int32_t>(i < inputs ? kInput : kState), 1 + i,
                             i < inputs ? i : i - inputs});
  }
  code.insert(code.end(), {static_cast<int32_t>(kCall), 0, 1 + count});
  for (int i = 0; i <= count; ++i) code.push_back(i);
  int written = 0;
  WriteOutputs(main.result_type(), 0, static_cast<int>(main.result_type().LeafCount()) - states,
               written, code);
  code.insert(code.end(), {static_cast<int32_t>(kReturn), 0});
  out.functions.push_back({0, 1 + std::max(count, kMaxTupleDepth)});
}

std::vector<OptionalInput> OptionalInputsOf(const Module& module) {
  std::set<OptionalInput> inputs;
  for (const Function& function : module.functions) {
    for (const Binding& binding : function.bindings) {
      if (binding.As<CallNode>() != nullptr && !IsOperator(binding))
        inputs.insert(InputReadBy(binding));
    }
  }
  return {inputs.begin(), inputs.end()};
}

}  // namespace

absl::StatusOr<Bytecode> CompileToBytecode(const Module& module, int states) {
  const Function& main = module.main();
  if (!main.result_type().IsTensors() ||
      !std::ranges::all_of(main.parameters(), &Type::IsTensor, &Binding::type)) {
    return UnsupportedError("@main must take and give tensors");
  }
  const ModuleIndex index(module);
  std::vector<Source> sources;
  std::vector<std::pair<int, ValueId>> blocks;
  for (const Function& function : module.functions) {
    blocks.emplace_back(sources.size(), kWholeBody);
    sources.emplace_back(function);
  }
  Bytecode bytecode{.optional_inputs = OptionalInputsOf(module)};
  WriteEntry(main, 1 + index.PositionOf("main"), states, bytecode);
  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto [function, block] = blocks[i];
    FunctionWriter(sources[function], function, index, blocks, bytecode).Write(block);
  }
  return bytecode;
}

}  // namespace hone::language
