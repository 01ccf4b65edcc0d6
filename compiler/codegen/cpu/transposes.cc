#include "compiler/codegen/cpu/transposes.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "compiler/codegen/cpu/arithmetic.h"
#include "compiler/codegen/cpu/lane_loads.h"
#include "compiler/tensor/linear_form.h"
#include "llvm/Analysis/VectorUtils.h"

namespace hone::codegen {
namespace {

using enum ExprKind;
using llvm::Value;

// The first `count` statements, or none unless they are all stores.
std::vector<const loop::Store*> LeadingStores(std::span<const loop::StatementPtr> statements,
                                              int64_t count) {
  if (std::ssize(statements) < count) return {};
  std::vector<const loop::Store*> stores;
  for (const loop::StatementPtr& statement : statements.first(count)) {
    if (stores.emplace_back(statement->As<loop::Store>()) == nullptr) return {};
  }
  return stores;
}

bool LiesAfter(const Expr& offset, const Expr& first, int64_t distance) {
  LinearForm difference = LinearForm::Of(offset);
  difference.Add(LinearForm::Of(first), -1);
  return difference.terms.empty() && difference.constant == distance;
}

// A lane that is masked off for good has become a constant.
bool GathersAfter(const Expr& gather, const Expr& first, int64_t distance) {
  return std::ranges::equal(gather.operands(), first.operands(), [&](const Expr& a, const Expr& b) {
    if (!a.Is(kLoad) || !b.Is(kLoad)) return a == b && a.operands().empty();
    return a.id() == b.id() && LiesAfter(a[0], b[0], distance) &&
           std::ranges::equal(std::span(a.operands()).subspan(1),
                              std::span(b.operands()).subspan(1));
  });
}

std::vector<Expr> GathersOf(const loop::Store& store, const loop::Kernel& kernel) {
  std::vector<Expr> gathers;
  Visit(store.value, [&](const Expr& node) {
    if (node.Is(kLanes) && node[0].Is(kLoad) && ByteWidth(node.type()) == 4 &&
        node.lanes() % loop::kTransposedColumns == 0 &&
        kernel.buffers[node[0].id()].scope != loop::BufferScope::kRegisters &&
        !MatchShuffledLoad(node, kernel)) {
      gathers.push_back(node);
    }
  });
  return gathers;
}

Expr RowFrom(const Expr& lane) {
  if (!lane.Is(kLoad)) return loop::Broadcast(lane, loop::kTransposedColumns);
  return loop::Load(lane.id(), lane.type(), loop::Ramp(lane[0], 1, loop::kTransposedColumns),
                    lane.operands().size() == 2 ? lane[1] : BoolConstant(true));
}

// Alternates the lanes of a and b from the low or the high half of each group of four.
Value* Zip(llvm::IRBuilder<>& builder, Value* a, Value* b, int half) {
  const int lanes = LaneCount(a);
  std::vector<int> picks;
  for (int first = 2 * half; first < lanes; first += loop::kTransposedColumns) {
    picks.insert(picks.end(), {first, lanes + first, first + 1, lanes + first + 1});
  }
  return builder.CreateShuffleVector(a, b, picks);
}

}  // namespace

std::vector<TransposedGathers> MatchTransposedGathers(
    std::span<const loop::StatementPtr> statements, const loop::Kernel& kernel) {
  const std::vector<const loop::Store*> stores =
      LeadingStores(statements, loop::kTransposedColumns);
  if (stores.empty()) return {};
  std::vector<TransposedGathers> matches;
  for (const Expr& first : GathersOf(*stores[0], kernel)) matches.push_back({.columns = {first}});
  for (int column = 1; column < loop::kTransposedColumns && !matches.empty(); ++column) {
    const std::vector<Expr> gathers = GathersOf(*stores[column], kernel);
    for (TransposedGathers& match : matches) {
      const auto found = std::ranges::find_if(gathers, [&](const Expr& gather) {
        return GathersAfter(gather, match.columns[0], column);
      });
      if (found != gathers.end()) match.columns[column] = *found;
    }
    std::erase_if(matches, [&](const auto& match) { return !match.columns[column].defined(); });
  }
  for (TransposedGathers& match : matches) {
    for (const Expr& lane : match.columns[0].operands()) match.rows.push_back(RowFrom(lane));
  }
  return matches;
}

// Rows are joined so that no later shuffle crosses 128 bits.
std::array<Value*, loop::kTransposedColumns> Transpose(llvm::IRBuilder<>& builder,
                                                       std::span<Value* const> rows) {
  std::array<Value*, loop::kTransposedColumns> v{};
  for (size_t i = 0; i < v.size(); ++i) {
    std::vector<Value*> parts;
    for (size_t row = i; row < rows.size(); row += v.size()) parts.push_back(rows[row]);
    v[i] = parts.size() == 1 ? parts[0] : llvm::concatenateVectors(builder, parts);
  }
  for (int round = 0; round < 2; ++round) {
    v = {Zip(builder, v[0], v[2], 0), Zip(builder, v[0], v[2], 1), Zip(builder, v[1], v[3], 0),
         Zip(builder, v[1], v[3], 1)};
  }
  return v;
}

std::vector<const loop::Store*> MatchInterleavedStores(
    std::span<const loop::StatementPtr> statements, const loop::Kernel& kernel) {
  const auto* first = statements[0]->As<loop::Store>();
  if (first == nullptr || !first->offset.Is(kRamp) || first->offset.lanes() == 1 ||
      kernel.buffers[first->buffer].scope == loop::BufferScope::kRegisters) {
    return {};
  }
  const int64_t stride = first->offset[1].int_value();
  if (stride < 2 || stride > loop::kTransposedColumns) return {};
  const auto reads_result = [&](const Expr& e) { return e.Is(kLoad) && e.id() == first->buffer; };
  std::vector<const loop::Store*> stores = LeadingStores(statements, stride);
  for (int64_t i = 0; i < std::ssize(stores); ++i) {
    const Expr& offset = stores[i]->offset;
    if (stores[i]->buffer != first->buffer || !offset.Is(kRamp) ||
        offset.lanes() != first->offset.lanes() || offset[1].int_value() != stride ||
        !LiesAfter(offset[0], first->offset[0], i) || Contains(stores[i]->value, reads_result)) {
      return {};
    }
  }
  return stores;
}

Value* Interleave(llvm::IRBuilder<>& builder, std::span<Value* const> vectors) {
  return builder.CreateShuffleVector(
      llvm::concatenateVectors(builder, {vectors.data(), vectors.size()}),
      llvm::createInterleaveMask(LaneCount(vectors[0]), vectors.size()));
}

}  // namespace hone::codegen
