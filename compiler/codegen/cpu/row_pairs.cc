#include "compiler/codegen/cpu/row_pairs.h"

#include <algorithm>
#include <vector>

#include "compiler/codegen/cpu/arithmetic.h"
#include "compiler/codegen/cpu/dot_product.h"
#include "compiler/codegen/cpu/lane_loads.h"
#include "llvm/Analysis/VectorUtils.h"

namespace hone::codegen {
namespace {

using enum ExprKind;

int ColumnsOf(const Expr& dot) { return dot[0].Is(kBroadcast) ? 1 : 0; }

}  // namespace

RowPairs::RowPairs(const loop::Kernel& kernel, const loop::Statement& body, const Target& target,
                   llvm::IRBuilder<>& builder)
    : kernel_(kernel), target_(target), builder_(builder), lanes_(target.vector_bytes / 4) {
  if (target.architecture != Architecture::kArm64) return;
  Visit(body, [&](const loop::Statement& statement) { PairSteps(loop::Children(statement)); });
  if (!pairs_.empty()) ForgetPartlyUsed(body);
}

// Whether it adds a row's word times a whole vector of columns to registers.
bool RowPairs::IsStep(const loop::Statement& statement) const {
  const auto* store = statement.As<loop::Store>();
  if (store == nullptr || !store->value.Is(kDot)) return false;
  const Expr& dot = store->value;
  return RowOf(dot).rows == 2 && target_.HasAny(RowOf(dot).providers) && dot.lanes() == lanes_ &&
         kernel_.buffers[store->buffer].scope == loop::BufferScope::kRegisters &&
         store->offset.Is(kRamp) && store->offset[0].Is(kInt) && store->offset[1] == 1 &&
         dot[2] == loop::Load(store->buffer, dot.type(), store->offset) &&
         dot[0].Is(kBroadcast) != dot[1].Is(kBroadcast);
}

// Steps only add, so a later one may be done early, past other steps.
void RowPairs::PairSteps(std::span<const loop::StatementPtr> statements) {
  for (size_t i = 0; i < statements.size(); ++i) {
    const auto* first = statements[i]->As<loop::Store>();
    if (!IsStep(*statements[i]) || merged_.contains(first)) continue;
    const int columns = ColumnsOf(first->value);
    for (size_t j = i + 1; j < statements.size() && IsStep(*statements[j]); ++j) {
      const auto* second = statements[j]->As<loop::Store>();
      if (merged_.contains(second) || second->buffer != first->buffer ||
          second->offset == first->offset || second->value[columns] != first->value[columns])
        continue;
      const Pair pair = {{first->offset[0].int_value(), second->offset[0].int_value()},
                         columns == 0};
      const Pair* known = Find(first->buffer, first->offset);
      if (known != nullptr ? *known != pair : Holds(second->buffer, second->offset)) continue;
      for (const int64_t offset : pair.offsets) pairs_[{first->buffer, offset}] = pair;
      second_steps_[first] = second;
      merged_.insert(second);
      break;
    }
  }
}

// Such as the partial sums of a reduction whose vectors lie along its steps.
void RowPairs::ForgetPartlyUsed(const loop::Statement& body) {
  const auto check = [&](int buffer, const Expr& offset) {
    if (kernel_.buffers[buffer].scope != loop::BufferScope::kRegisters || Holds(buffer, offset))
      return;
    const bool is_run = offset.lanes() == 1 || (offset.Is(kRamp) && offset[1] == 1);
    const std::optional<int64_t> first = (offset.Is(kRamp) ? offset[0] : offset).AsInt();
    const auto in_buffer = [&](const auto& entry) { return entry.first.first == buffer; };
    const auto overlaps = [&](const auto& entry) {
      const int64_t start = entry.first.second;
      return in_buffer(entry) &&
             (!is_run || !first || (start < *first + offset.lanes() && *first < start + lanes_));
    };
    if (std::ranges::any_of(pairs_, overlaps)) std::erase_if(pairs_, in_buffer);
  };
  Visit(body, [&](const loop::Statement& statement) {
    const auto* store = statement.As<loop::Store>();
    if (store == nullptr) return;
    check(store->buffer, store->offset);
    Visit(store->value, [&](const Expr& node) {
      if (node.Is(kLoad)) check(node.id(), node[0]);
    });
  });
}

const RowPairs::Pair* RowPairs::Find(int buffer, const Expr& offset) const {
  if (offset.lanes() != lanes_ || !offset.Is(kRamp) || !offset[0].Is(kInt) || offset[1] != 1)
    return nullptr;
  const auto found = pairs_.find({buffer, offset[0].int_value()});
  return found == pairs_.end() ? nullptr : &found->second;
}

RowPairs::Vectors RowPairs::LoadBlocks(int buffer, const Pair& pair, Address address) {
  llvm::Type* type = Arithmetic(builder_, target_).MemoryType(kernel_.buffers[buffer].type, lanes_);
  Vectors blocks = {};
  for (int i = 0; i < 2; ++i)
    blocks[i] = builder_.CreateAlignedLoad(type, address(buffer, pair.offsets[i]), llvm::Align(4));
  return blocks;
}

// Interleaves two vectors in pieces of so many bits, or undoes that.
RowPairs::Vectors RowPairs::Shuffle(const Vectors& vectors, int bits, bool interleaves) {
  const int count = lanes_ * 32 / bits;
  auto* pieces = llvm::FixedVectorType::get(builder_.getIntNTy(bits), count);
  Vectors results = {};
  for (int half = 0; half < 2; ++half) {
    std::vector<int> picks(count);
    for (int i = 0; i < count; ++i)
      picks[i] = interleaves ? (half * count + i) / 2 + i % 2 * count : 2 * i + half;
    results[half] = builder_.CreateBitCast(
        builder_.CreateShuffleVector(builder_.CreateBitCast(vectors[0], pieces),
                                     builder_.CreateBitCast(vectors[1], pieces), picks),
        vectors[0]->getType());
  }
  return results;
}

llvm::Value* RowPairs::Load(const Expr& load, Address address) {
  const Pair& pair = *Find(load.id(), load[0]);
  const Vectors rows = Shuffle(LoadBlocks(load.id(), pair, address), pair.is_transposed ? 32 : 64,
                               /*interleaves=*/false);
  return rows[load[0][0] == pair.offsets[0] ? 0 : 1];
}

llvm::Value* RowPairs::WordsOfRows(const Expr& first, const Expr& second, Emit emit) {
  if (const Expr both = JoinWords(std::array{first, second}); both.defined()) return emit(both);
  return emit(Expr::Make(kLanes, first.type(), 2, 0, {first, second}));
}

RowPairs::Vectors RowPairs::WordsOfColumns(const Expr& words, Emit emit) {
  const auto is_widened = [](const Expr& e) {
    return e.Is(kCast) && e[0].type() == DType::kUInt32;
  };
  // Bit fields are taken out of words of 32 bits, two at a time.
  if (words.Is(kOr) && is_widened(words[0]) && words[1].Is(kShiftLeft) && is_widened(words[1][0]) &&
      words[1][1] == loop::Broadcast(IntConstant(words.type(), 32), lanes_))
    return Shuffle({emit(words[0][0]), emit(words[1][0][0])}, 32, /*interleaves=*/true);
  Vectors halves = {};
  for (int i = 0; i < 2; ++i) {
    halves[i] = builder_.CreateShuffleVector(
        emit(words), llvm::createSequentialMask(i * lanes_ / 2, lanes_ / 2, 0));
  }
  return halves;
}

void RowPairs::Store(const loop::Store& store, Emit emit, Address address) {
  if (merged_.contains(&store)) return;
  const Pair& pair = *Find(store.buffer, store.offset);
  Vectors blocks = LoadBlocks(store.buffer, pair, address);
  if (const auto second = second_steps_.find(&store); second != second_steps_.end()) {
    const int columns = ColumnsOf(store.value);
    std::array<llvm::Value*, 3> operands = {};
    operands[1 - columns] =
        WordsOfRows(store.value[1 - columns][0], second->second->value[1 - columns][0], emit);
    const Vectors halves = WordsOfColumns(store.value[columns], emit);
    for (int i = 0; i < 2; ++i) {
      operands[columns] = halves[i];
      operands[2] = blocks[i];
      blocks[i] = EmitPairProduct(RowOf(store.value).form, operands, target_, builder_);
    }
  } else {
    const int bits = pair.is_transposed ? 32 : 64;
    Vectors rows = Shuffle(blocks, bits, /*interleaves=*/false);
    rows[store.offset[0] == pair.offsets[0] ? 0 : 1] = emit(store.value);
    blocks = Shuffle(rows, bits, /*interleaves=*/true);
  }
  for (int i = 0; i < 2; ++i)
    builder_.CreateAlignedStore(blocks[i], address(store.buffer, pair.offsets[i]), llvm::Align(4));
}

}  // namespace hone::codegen
