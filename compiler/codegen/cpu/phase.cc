#include "compiler/codegen/cpu/phase.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <vector>

#include "compiler/codegen/cpu/arithmetic.h"
#include "compiler/codegen/cpu/dot_product.h"
#include "compiler/codegen/cpu/lane_loads.h"
#include "compiler/codegen/cpu/row_pairs.h"
#include "compiler/codegen/cpu/tiles.h"
#include "compiler/codegen/cpu/transposes.h"
#include "compiler/codegen/cpu/value_cache.h"
#include "compiler/codegen/high_product.h"
#include "compiler/codegen/math_functions.h"
#include "compiler/loop/statement.h"
#include "llvm/IR/Module.h"

namespace hone::codegen {
namespace {

using enum ExprKind;
using llvm::Value;

bool IsQuantizing(const Expr& e) {
  return e.Is(kCast) && IsInteger(e.type()) && ByteWidth(e.type()) <= 2 && e[0].Is(kRoundEven) &&
         e[0].type() == DType::kFloat32;
}

// Emits a function of (arguments..., scratch, symbols, task).
class BodyEmitter {
 public:
  BodyEmitter(const loop::Kernel& kernel, const loop::Statement& body, const Target& target,
              llvm::Function& function)
      : kernel_(kernel),
        target_(target),
        function_(function),
        builder_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
        arithmetic_(builder_, target),
        pairs_(kernel, body, target, builder_),
        has_masked_loads_(target.vector_bytes >= 32),
        has_masked_stores_(target.vector_bytes >= 64 || target.Has(kWideSveFeature)),
        bases_(kernel.buffers.size()) {
    llvm::FastMathFlags flags;
    flags.setAllowContract();
    builder_.setFastMathFlags(flags);
  }

  void EmitTask(const loop::Statement& body) {
    std::vector<const loop::For*> parallel;
    const loop::Statement* task = &body;
    while (task->As<loop::For>() != nullptr &&
           task->As<loop::For>()->kind == loop::LoopKind::kParallel) {
      task = parallel.emplace_back(task->As<loop::For>())->body.get();
    }
    Value* number = ArgumentFromEnd(1);
    for (size_t i = parallel.size(); i-- > 0;) {
      Value* count = Emit(parallel[i]->count);
      variables_[parallel[i]->variable.id()] = i == 0 ? number : builder_.CreateURem(number, count);
      if (i > 0) number = builder_.CreateUDiv(number, count);
    }
    Emit(*task);
    tiles_.EndTask();
    builder_.CreateRetVoid();
  }

 private:
  Value* ArgumentFromEnd(size_t place) { return function_.getArg(function_.arg_size() - place); }
  llvm::BasicBlock* NewBlock(const char* name) {
    return llvm::BasicBlock::Create(function_.getContext(), name, &function_);
  }

  void Emit(const loop::Statement& statement) {
    if (const auto* loop = statement.As<loop::For>()) {
      EmitLoop(*loop);
    } else if (const auto* branch = statement.As<loop::If>()) {
      if (branch->repeats) return EmitWhile(*branch);
      EmitIf(Emit(branch->condition), [&] { Emit(*branch->body); });
    } else if (const auto* store = statement.As<loop::Store>()) {
      EmitStore(*store);
    } else if (const auto* prefetch = statement.As<loop::Prefetch>()) {
      // For reading, into L2, as data.
      builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                               {Address(prefetch->buffer, prefetch->offset), builder_.getInt32(0),
                                builder_.getInt32(2), builder_.getInt32(1)});
    } else if (const auto* tile = statement.As<loop::TileInstruction>()) {
      const int64_t width = ByteWidth(kernel_.buffers[tile->buffer].type);
      tiles_.Emit(*tile, Address(tile->buffer, tile->offset), Emit(tile->row_stride * width));
      if (tile->kind == loop::TileInstruction::Kind::kStore) cache_.NoteStore(tile->buffer);
    } else {
      EmitBlock(loop::Children(statement));
    }
  }

  void EmitBlock(std::span<const loop::StatementPtr> rest) {
    auto outer = std::exchange(lane_operands_, {});
    if (target_.MultipliesByLanes()) lane_operands_ = MatchLaneOperands(rest, kernel_);
    while (!rest.empty()) {
      EmitGathersAhead(rest);
      EmitMathAhead(rest);
      const std::vector<const loop::Store*> interleaved = MatchInterleavedStores(rest, kernel_);
      interleaved.empty() ? Emit(*rest[0]) : EmitInterleaved(interleaved);
      rest = rest.subspan(std::max<size_t>(interleaved.size(), 1));
    }
    lane_operands_ = std::move(outer);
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

  void EmitWhile(const loop::If& loop) {
    EmitIf(Emit(loop.condition), [&] {
      llvm::BasicBlock* head = NewBlock("while");
      builder_.CreateBr(head);
      builder_.SetInsertPoint(head);
      Emit(*loop.body);
      Value* goes_on = Emit(loop.condition);
      llvm::BasicBlock* done = NewBlock("done");
      builder_.CreateCondBr(goes_on, head, done);
      builder_.SetInsertPoint(done);
    });
  }

  void EmitLoop(const loop::For& loop) {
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
    const loop::Buffer& buffer = kernel_.buffers[id];
    if (buffer.IsArgument()) return function_.getArg(id);
    if (buffer.open_offset.defined()) {
      return builder_.CreatePtrAdd(ArgumentFromEnd(3),
                                   Emit(buffer.open_offset + kernel_.scratch_bytes));
    }
    llvm::IRBuilder<> entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
    if (buffer.scope == loop::BufferScope::kScratch) {
      return bases_[id] = entry.CreatePtrAdd(ArgumentFromEnd(3), entry.getInt64(buffer.source));
    }
    // Every access is at a constant offset, so LLVM turns it into values.
    llvm::AllocaInst* registers = entry.CreateAlloca(
        llvm::ArrayType::get(arithmetic_.MemoryType(buffer.type), buffer.elements.int_value()));
    if (target_.Has("amx-tile")) registers->setAlignment(llvm::Align(kCacheLineBytes));
    return bases_[id] = registers;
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
           kernel_.buffers[buffer].scope != loop::BufferScope::kRegisters &&
           ByteWidth(kernel_.buffers[buffer].type) >= 4;
  }

  Value* Resize(Value* vector, int lanes) { return ResizeVector(builder_, vector, lanes); }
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
    if (load.Is(kWordAt)) {
      return builder_.CreateAlignedLoad(arithmetic_.MemoryType(load.type(), load.lanes()),
                                        Address(load[0].id(), load[0][0]), llvm::Align(1));
    }
    if (pairs_.Holds(load.id(), load[0]))
      return pairs_.Load(load, std::bind_front(&BodyEmitter::Address, this));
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

  Value* EmitStoredValue(const loop::Store& store) {
    return arithmetic_.ToMemory(store.value.type(), Emit(store.value));
  }

  void StoreContiguous(int buffer, const Expr& first, Value* value) {
    const int lanes = LaneCount(value);
    const llvm::Align alignment(ByteWidth(kernel_.buffers[buffer].type));
    Value* address = Address(buffer, first);
    if (WantsTailMask(buffer, lanes, has_masked_stores_)) {
      Value* filled = FillToPowerOfTwo(value);
      builder_.CreateMaskedStore(filled, address, alignment, FillToPowerOfTwo(AllLanes(lanes)));
    } else {
      builder_.CreateAlignedStore(value, address, alignment);
    }
    cache_.NoteStore(buffer);
  }

  void EmitStore(const loop::Store& store) {
    const Expr& offset = store.offset;
    if (pairs_.Holds(store.buffer, offset)) {
      pairs_.Store(
          store, [&](const Expr& value) { return Emit(value); },
          std::bind_front(&BodyEmitter::Address, this));
      return cache_.NoteStore(store.buffer);
    }
    Value* value = EmitStoredValue(store);
    if (IsContiguous(offset)) {
      return StoreContiguous(store.buffer, offset.lanes() == 1 ? offset : offset[0], value);
    }
    for (int lane = 0; lane < offset.lanes(); ++lane) {
      Value* address =
          Address(store.buffer, offset.Is(kRamp) ? offset[0] + offset[1] * lane : offset[lane]);
      builder_.CreateAlignedStore(builder_.CreateExtractElement(value, lane), address,
                                  llvm::Align(ByteWidth(store.value.type())));
    }
    cache_.NoteStore(store.buffer);
  }

  void EmitInterleaved(std::span<const loop::Store* const> stores) {
    std::vector<Value*> values;
    for (const loop::Store* store : stores) values.push_back(EmitStoredValue(*store));
    StoreContiguous(stores[0]->buffer, stores[0]->offset[0], Interleave(builder_, values));
  }

  // Puts the gathers that the next few stores can share in the cache.
  void EmitGathersAhead(std::span<const loop::StatementPtr> statements) {
    for (const TransposedGathers& gathers : MatchTransposedGathers(statements, kernel_)) {
      if (cache_.Find(gathers.columns[0]) != nullptr) continue;
      std::vector<Value*> rows;
      const uint64_t buffers = EmitAll(gathers.rows, rows);
      const auto columns = Transpose(builder_, rows);
      for (size_t i = 0; i < columns.size(); ++i)
        cache_.Add(gathers.columns[i], columns[i], buffers);
    }
  }

  // A math function is a long chain in which each instruction waits for the last, too long for a
  // core to see past. So the calls that the next few stores make are emitted first, interleaved.
  void EmitMathAhead(std::span<const loop::StatementPtr> statements) {
    constexpr size_t kMostCalls = 4;  // More would spill a tile's accumulators.
    std::vector<Expr> calls;
    for (const loop::StatementPtr& statement : statements) {
      const auto* store = statement->As<loop::Store>();
      if (store == nullptr || calls.size() == kMostCalls) break;
      const Expr call = FindNewMathCall(store->value);
      if (!call.defined()) break;
      if (!calls.empty() && (call.kind() != calls[0].kind() || call.type() != calls[0].type()))
        break;
      if (std::ranges::count(calls, call) == 0) calls.push_back(call);
    }
    if (!calls.empty()) EmitMathCalls(calls);
  }

  Expr FindNewMathCall(const Expr& expr) const {
    for (const Expr& operand : expr.operands()) {
      if (Expr call = FindNewMathCall(operand); call.defined()) return call;
    }
    return IsMathFunction(expr.kind()) && cache_.Find(expr) == nullptr ? expr : Expr();
  }

  // Puts calls of one function in the cache.
  void EmitMathCalls(std::span<const Expr> calls) {
    std::vector<std::vector<Value*>> arguments(calls.size());
    std::vector<uint64_t> buffers;
    for (size_t i = 0; i < calls.size(); ++i)
      buffers.push_back(EmitAll(calls[i].operands(), arguments[i]));
    const std::vector<Value*> results =
        arithmetic_.ApplyMathFunction(calls[0].kind(), calls[0].type(), arguments);
    for (size_t i = 0; i < calls.size(); ++i) cache_.Add(calls[i], results[i], buffers[i]);
  }

  // Returns the buffers that they load from.
  uint64_t EmitAll(std::span<const Expr> exprs, std::vector<Value*>& values) {
    uint64_t buffers = 0;
    for (const Expr& expr : exprs) {
      const ValueCache::Entry entry = EmitCached(expr);
      values.push_back(entry.value);
      buffers |= entry.buffers;
    }
    return buffers;
  }

  // Such as a correction and a bias, whose own sum serves all rows of a tile.
  bool AddsTwiceToSum(const Expr& expr) const {
    const auto is_sum = [&](const Expr& e) {
      return e.Is(kLoad) && kernel_.buffers[e.id()].scope == loop::BufferScope::kRegisters;
    };
    return expr.Is(kAdd) && expr.type() == DType::kInt32 && expr[0].Is(kAdd) &&
           is_sum(expr[0][0]) && !Contains(expr[0][1], is_sum) && !Contains(expr[1], is_sum);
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
    if (expr.Is(kLoad) || expr.Is(kWordAt)) {
      uint64_t buffers = 0;
      Visit(expr, [&](const Expr& node) {
        if (node.Is(kLoad)) buffers |= ValueCache::Bit(node.id());
      });
      return cache_.Add(expr, arithmetic_.FromMemory(expr.type(), EmitLoad(expr)), buffers);
    }
    if (const std::optional<ShuffledLoad> near = MatchShuffledLoad(expr, kernel_)) {
      const ValueCache::Entry loaded = EmitCached(near->load);
      return cache_.Add(expr, builder_.CreateShuffleVector(loaded.value, near->picks),
                        loaded.buffers);
    }
    if (const auto lane = expr.Is(kBroadcast) ? lane_operands_.find(expr[0]) : lane_operands_.end();
        lane != lane_operands_.end()) {
      const ValueCache::Entry loaded = EmitCached(lane->second.load);
      const std::vector<int> picks(expr.lanes(), lane->second.picks[0]);
      return cache_.Add(expr, builder_.CreateShuffleVector(loaded.value, picks), loaded.buffers);
    }
    if (const Expr usable = expr.Is(kDot) ? ForLanes(expr, target_) : expr;
        !usable.IsSameNode(expr))
      return EmitCached(usable);
    if (IsMathFunction(expr.kind())) {
      EmitMathCalls({&expr, 1});
      return *cache_.Find(expr);
    }
    const bool as_floats = expr.Is(kCast) && expr.type() == DType::kFloat32;
    if (const Expr& cast = as_floats ? expr[0] : expr; IsQuantizing(cast)) {
      const ValueCache::Entry x = EmitCached(cast[0][0]);
      return cache_.Add(expr, arithmetic_.Quantize(cast.type(), x.value, as_floats), x.buffers);
    }
    if (AddsTwiceToSum(expr)) return EmitCached(expr[0][0] + (expr[0][1] + expr[1]));
    std::vector<Value*> operands;
    if (const auto factors = MatchHighProduct(expr);
        factors && expr.lanes() % 4 == 0 && target_.architecture == Architecture::kAmd64) {
      const uint64_t buffers = EmitAll(std::array{factors->first, factors->second}, operands);
      return cache_.Add(expr, arithmetic_.HighProduct(operands[0], operands[1]), buffers);
    }
    const uint64_t buffers = EmitAll(expr.operands(), operands);
    return cache_.Add(expr,
                      expr.Is(kDot) ? EmitDot(RowOf(expr).form, operands, target_, builder_)
                                    : arithmetic_.Apply(expr, operands),
                      buffers);
  }

  const loop::Kernel& kernel_;
  const Target& target_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  Arithmetic arithmetic_;
  RowPairs pairs_;
  TileEmitter tiles_{builder_};
  absl::flat_hash_map<Expr, ShuffledLoad> lane_operands_;  // Of the innermost block.
  bool has_masked_loads_;
  bool has_masked_stores_;  // AVX has them too, but on AMD's cores they are very slow.
  std::vector<Value*> bases_;
  std::map<int, Value*> variables_;
  ValueCache cache_;
};

}  // namespace

// Only parameters can be marked as not aliasing, so the exported function unpacks its arguments
// for an inner one.
void AddPhaseFunction(const loop::Kernel& kernel, const loop::Phase& phase, const Target& target,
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
  const auto arguments = std::ranges::count_if(kernel.buffers, &loop::Buffer::IsArgument);
  llvm::Function* outer = declare(3, name, llvm::GlobalValue::ExternalLinkage);
  llvm::Function* inner =
      declare(arguments + 2, name + "_body", llvm::GlobalValue::InternalLinkage);
  // Expanding may have found that the phase does nothing.
  const loop::Statement nothing = {loop::Block()};
  const loop::Statement& body = phase.body ? *phase.body : nothing;
  BodyEmitter(kernel, body, target, *inner).EmitTask(body);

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

}  // namespace hone::codegen
