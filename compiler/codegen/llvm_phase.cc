#include "compiler/codegen/llvm_phase.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numeric>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/codegen/llvm_arithmetic.h"
#include "compiler/codegen/math_functions.h"
#include "compiler/loop/statement.h"
#include "llvm/IR/Module.h"

namespace hone {
namespace {

using enum ExprKind;
using llvm::Value;

// Remembers the value of each expression, for as long as it dominates and no store can change it.
// LLVM could find the same, but not past stores to scratch, and much more slowly.
class ValueCache {
 public:
  struct Entry {
    Value* value = nullptr;
    uint64_t buffers = 0;  // That it loads from, as bits modulo 64.
    int64_t time = 0;
  };

  static uint64_t Bit(int buffer) { return uint64_t{1} << (buffer % 64); }

  const Entry* Find(const Expr& expr) const {
    const auto found = entries_.find(expr);
    if (found == entries_.end()) return nullptr;
    for (uint64_t bits = found->second.buffers; bits != 0; bits &= bits - 1) {
      if (last_stores_[std::countr_zero(bits)] > found->second.time) return nullptr;
    }
    return &found->second;
  }

  Entry Add(const Expr& expr, Value* value, uint64_t buffers) {
    added_.push_back(expr);
    return entries_[expr] = {value, buffers, now_};
  }

  void NoteStore(int buffer) { last_stores_[buffer % 64] = ++now_; }

  // For the body of a loop or a branch.
  void InScope(absl::FunctionRef<void()> emit) {
    const size_t outer = added_.size();
    last_stores_.fill(++now_);
    emit();
    for (; added_.size() > outer; added_.pop_back()) entries_.erase(added_.back());
  }

 private:
  absl::flat_hash_map<Expr, Entry> entries_;
  std::vector<Expr> added_;
  std::array<int64_t, 64> last_stores_{};
  int64_t now_ = 0;
};

// Emits a function of (arguments..., scratch, symbols, task).
class BodyEmitter {
 public:
  BodyEmitter(const Kernel& kernel, const Target& target, llvm::Function& function)
      : kernel_(kernel),
        function_(function),
        builder_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
        arithmetic_(builder_),
        has_masked_loads_(target.vector_bytes >= 32),
        has_masked_stores_(target.vector_bytes >= 64),
        bases_(kernel.buffers.size()) {
    llvm::FastMathFlags flags;
    flags.setAllowContract();
    builder_.setFastMathFlags(flags);
  }

  void EmitTask(const Statement& body) {
    std::vector<const For*> parallel;
    const Statement* task = &body;
    while (task->As<For>() != nullptr && task->As<For>()->kind == LoopKind::kParallel) {
      task = parallel.emplace_back(task->As<For>())->body.get();
    }
    Value* number = ArgumentFromEnd(1);
    for (size_t i = parallel.size(); i-- > 0;) {
      Value* count = Emit(parallel[i]->count);
      variables_[parallel[i]->variable.id()] = i == 0 ? number : builder_.CreateURem(number, count);
      if (i > 0) number = builder_.CreateUDiv(number, count);
    }
    Emit(*task);
    builder_.CreateRetVoid();
  }

 private:
  Value* ArgumentFromEnd(size_t place) { return function_.getArg(function_.arg_size() - place); }
  llvm::BasicBlock* NewBlock(const char* name) {
    return llvm::BasicBlock::Create(function_.getContext(), name, &function_);
  }

  void Emit(const Statement& statement) {
    if (const auto* loop = statement.As<For>()) {
      EmitLoop(*loop);
    } else if (const auto* branch = statement.As<If>()) {
      EmitIf(Emit(branch->condition), [&] { Emit(*branch->body); });
    } else if (const auto* store = statement.As<Store>()) {
      EmitStore(*store);
    } else if (const auto* prefetch = statement.As<Prefetch>()) {
      // For reading, into L2, as data.
      builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                               {Address(prefetch->buffer, prefetch->offset), builder_.getInt32(0),
                                builder_.getInt32(2), builder_.getInt32(1)});
    } else {
      for (const StatementPtr& child : Children(statement)) Emit(*child);
    }
  }

  void EmitIf(Value* condition, absl::FunctionRef<void()> emit_body) {
    if (condition == builder_.getTrue()) return cache_.InScope(emit_body);
    llvm::BasicBlock* body = NewBlock("then");
    llvm::BasicBlock* after = NewBlock("after");
    builder_.CreateCondBr(condition, body, after);
    builder_.SetInsertPoint(body);
    cache_.InScope(emit_body);
    builder_.CreateBr(after);
    after->moveAfter(builder_.GetInsertBlock());
    builder_.SetInsertPoint(after);
  }

  void EmitLoop(const For& loop) {
    Value* count = Emit(loop.count);
    EmitIf(builder_.CreateICmpSGT(count, builder_.getInt64(0)), [&] {
      llvm::BasicBlock* before = builder_.GetInsertBlock();
      llvm::BasicBlock* head = NewBlock("loop");
      builder_.CreateBr(head);
      builder_.SetInsertPoint(head);
      llvm::PHINode* variable = builder_.CreatePHI(builder_.getInt64Ty(), 2);
      variable->addIncoming(builder_.getInt64(0), before);
      variables_[loop.variable.id()] = variable;
      Emit(*loop.body);
      Value* next = builder_.CreateAdd(variable, builder_.getInt64(1), "", true, true);
      variable->addIncoming(next, builder_.GetInsertBlock());
      llvm::BasicBlock* done = NewBlock("done");
      builder_.CreateCondBr(builder_.CreateICmpNE(next, count), head, done);
      builder_.SetInsertPoint(done);
    });
  }

  Value* Base(int id) {
    if (bases_[id] != nullptr) return bases_[id];
    const Buffer& buffer = kernel_.buffers[id];
    if (buffer.IsArgument()) return function_.getArg(id);
    llvm::IRBuilder<> entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
    if (buffer.scope == BufferScope::kScratch) {
      return bases_[id] = entry.CreatePtrAdd(ArgumentFromEnd(3), entry.getInt64(buffer.source));
    }
    // Every access is at a constant offset, so LLVM turns it into values.
    return bases_[id] = entry.CreateAlloca(llvm::ArrayType::get(arithmetic_.MemoryType(buffer.type),
                                                                buffer.elements.int_value()));
  }

  Value* Address(int buffer, const Expr& offset) {
    llvm::Type* element = arithmetic_.MemoryType(kernel_.buffers[buffer].type);
    if (offset.Is(kAdd) && offset[1].Is(kInt)) {  // Unrolled copies differ in the constant alone.
      Value* shared = Address(buffer, offset[0]);
      return builder_.CreateGEP(element, shared, Emit(offset[1]));
    }
    Value* index = Emit(offset);
    return builder_.CreateGEP(element, Base(buffer), index);
  }

  static bool IsContiguous(const Expr& offset) {
    return offset.lanes() == 1 || (offset.Is(kRamp) && offset[1].AsInt() == 1);
  }

  // A tail of 5 lanes is better moved as 8 under a mask than in pieces.
  bool WantsTailMask(int buffer, int lanes, bool is_supported) const {
    return is_supported && !std::has_single_bit(static_cast<unsigned>(lanes)) &&
           kernel_.buffers[buffer].scope != BufferScope::kRegisters &&
           ByteWidth(kernel_.buffers[buffer].type) >= 4;
  }

  // Keeps the first lanes of a vector, or adds zeros to it.
  Value* Resize(Value* vector, int lanes) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = std::min(lane, LaneCount(vector));
    return builder_.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()),
                                        picks);
  }
  Value* FillToPowerOfTwo(Value* vector) {
    return Resize(vector, static_cast<int>(std::bit_ceil<unsigned>(LaneCount(vector))));
  }
  Value* AllLanes(int lanes) { return builder_.CreateVectorSplat(lanes, builder_.getTrue()); }

  // What a load reads instead when its scalar mask is false.
  Value* Zeros() {
    llvm::Module& module = *function_.getParent();
    if (Value* zeros = module.getNamedGlobal("zeros")) return zeros;
    auto* type = llvm::ArrayType::get(builder_.getInt64Ty(), 64);
    auto* zeros = new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::PrivateLinkage,
                                           llvm::Constant::getNullValue(type), "zeros");
    zeros->setAlignment(llvm::Align(64));
    return zeros;
  }

  Value* EmitLoad(const Expr& load) {
    const int lanes = load.lanes();
    const llvm::Align alignment(ByteWidth(load.type()));
    Value* address = Address(load.id(), lanes == 1 ? load[0] : load[0][0]);
    Value* mask = load.operands().size() == 2 ? Emit(load[1]) : nullptr;
    if (mask != nullptr && LaneCount(mask) == 1) {
      address = builder_.CreateSelect(std::exchange(mask, nullptr), address, Zeros());
    }
    if (mask == nullptr && !WantsTailMask(load.id(), lanes, has_masked_loads_)) {
      return builder_.CreateAlignedLoad(arithmetic_.MemoryType(load.type(), lanes), address,
                                        alignment);
    }
    mask = FillToPowerOfTwo(mask != nullptr ? mask : AllLanes(lanes));
    llvm::Type* type = arithmetic_.MemoryType(load.type(), LaneCount(mask));
    return Resize(builder_.CreateMaskedLoad(type, address, alignment, mask,
                                            llvm::Constant::getNullValue(type)),
                  lanes);
  }

  void EmitStore(const Store& store) {
    const Expr& offset = store.offset;
    const int lanes = offset.lanes();
    const llvm::Align alignment(ByteWidth(store.value.type()));
    Value* value = arithmetic_.ToMemory(store.value.type(), Emit(store.value));
    if (IsContiguous(offset)) {
      Value* address = Address(store.buffer, lanes == 1 ? offset : offset[0]);
      if (WantsTailMask(store.buffer, lanes, has_masked_stores_)) {
        Value* filled = FillToPowerOfTwo(value);
        builder_.CreateMaskedStore(filled, address, alignment, FillToPowerOfTwo(AllLanes(lanes)));
      } else {
        builder_.CreateAlignedStore(value, address, alignment);
      }
    } else {
      for (int lane = 0; lane < lanes; ++lane) {
        Value* address =
            Address(store.buffer, offset.Is(kRamp) ? offset[0] + offset[1] * lane : offset[lane]);
        builder_.CreateAlignedStore(builder_.CreateExtractElement(value, lane), address, alignment);
      }
    }
    cache_.NoteStore(store.buffer);
  }

  // The expansion is written for scalars, so its constants are widened here.
  Value* EmitMathFunction(const Expr& call, std::span<Value* const> arguments) {
    const DType type = call.type() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
    std::vector<Expr> placeholders;
    for (int i = 0; i < std::ssize(arguments); ++i) placeholders.push_back(Accumulator(i, type));
    // By hash, because comparing the shared nodes of an expansion would take exponential time.
    absl::flat_hash_map<uint64_t, Value*> values;
    const auto emit = [&](const auto& self, const Expr& node) -> Value* {
      if (node.Is(kAccumulator)) return arguments[node.id()];
      if (const auto found = values.find(node.hash()); found != values.end()) return found->second;
      std::vector<Value*> operands;
      for (const Expr& operand : node.operands()) operands.push_back(self(self, operand));
      Value* value = arithmetic_.Apply(node, operands);
      if (LaneCount(value) != call.lanes()) value = builder_.CreateVectorSplat(call.lanes(), value);
      return values[node.hash()] = value;
    };
    return emit(emit, ExpandMathFunction(call.kind(), placeholders));
  }

  Value* Emit(const Expr& expr) { return EmitCached(expr).value; }

  ValueCache::Entry EmitCached(const Expr& expr) {
    if (expr.Is(kVariable)) return {variables_.at(expr.id())};
    if (expr.Is(kInt) || expr.Is(kFloat)) return {arithmetic_.Apply(expr, {})};
    if (const ValueCache::Entry* entry = cache_.Find(expr)) return *entry;
    if (expr.Is(kSymbol)) {
      Value* address =
          builder_.CreateConstGEP1_64(builder_.getInt64Ty(), ArgumentFromEnd(2), expr.id());
      return cache_.Add(expr, builder_.CreateLoad(builder_.getInt64Ty(), address), 0);
    }
    uint64_t buffers = 0;
    if (expr.Is(kLoad)) {
      Visit(expr, [&](const Expr& node) {
        if (node.Is(kLoad)) buffers |= ValueCache::Bit(node.id());
      });
      return cache_.Add(expr, arithmetic_.FromMemory(expr.type(), EmitLoad(expr)), buffers);
    }
    std::vector<Value*> operands;
    for (const Expr& operand : expr.operands()) {
      const ValueCache::Entry entry = EmitCached(operand);
      operands.push_back(entry.value);
      buffers |= entry.buffers;
    }
    return cache_.Add(expr,
                      IsMathFunction(expr.kind()) ? EmitMathFunction(expr, operands)
                                                  : arithmetic_.Apply(expr, operands),
                      buffers);
  }

  const Kernel& kernel_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  Arithmetic arithmetic_;
  bool has_masked_loads_;
  bool has_masked_stores_;  // AVX has them too, but on AMD's cores they are very slow.
  std::vector<Value*> bases_;
  std::map<int, Value*> variables_;
  ValueCache cache_;
};

}  // namespace

// Only parameters can be marked as not aliasing, so the exported function unpacks its arguments
// for an inner one.
void AddPhaseFunction(const Kernel& kernel, const Phase& phase, const Target& target,
                      const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> builder(module.getContext());
  const auto declare = [&](size_t pointers, const std::string& symbol,
                           llvm::GlobalValue::LinkageTypes linkage) {
    std::vector<llvm::Type*> parameters(pointers, builder.getPtrTy());
    parameters.push_back(builder.getInt64Ty());
    llvm::Function* function = llvm::Function::Create(
        llvm::FunctionType::get(builder.getVoidTy(), parameters, false), linkage, symbol, module);
    for (size_t i = 0; i < pointers; ++i) function->addParamAttr(i, llvm::Attribute::NoAlias);
    return function;
  };
  const auto arguments = std::ranges::count_if(kernel.buffers, &Buffer::IsArgument);
  llvm::Function* outer = declare(3, name, llvm::GlobalValue::ExternalLinkage);
  llvm::Function* inner =
      declare(arguments + 2, name + "_body", llvm::GlobalValue::InternalLinkage);
  // Expanding may have found that the phase does nothing.
  BodyEmitter(kernel, target, *inner).EmitTask(phase.body ? *phase.body : Statement{Block()});

  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", outer));
  std::vector<Value*> passed;
  for (int i = 0; i < arguments; ++i) {
    passed.push_back(builder.CreateLoad(
        builder.getPtrTy(), builder.CreateConstGEP1_64(builder.getPtrTy(), outer->getArg(0), i)));
  }
  passed.insert(passed.end(), {outer->getArg(2), outer->getArg(1), outer->getArg(3)});
  builder.CreateCall(inner, passed);
  builder.CreateRetVoid();
}

}  // namespace hone
