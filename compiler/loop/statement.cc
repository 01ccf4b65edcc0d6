#include "compiler/loop/statement.h"

#include <algorithm>
#include <utility>

#include "compiler/tensor/integer_math.h"

namespace hone::loop {
namespace {

using enum ExprKind;

template <typename Node>
StatementPtr Make(Node node) {
  return std::make_shared<const Statement>(Statement{std::move(node)});
}

}  // namespace

StatementPtr MakeFor(const Expr& variable, const Expr& count, LoopKind kind, StatementPtr body) {
  if (body == nullptr || count.AsInt() == 0) return nullptr;
  return Make(For{variable, count, kind, std::move(body)});
}

StatementPtr MakeIf(const Expr& condition, StatementPtr body, bool repeats) {
  if (body == nullptr || condition.AsInt() == 0) return nullptr;
  return condition.Is(kInt) ? body : Make(If{condition, std::move(body), repeats});
}

StatementPtr MakeStore(int buffer, const Expr& offset, const Expr& value, bool may_be_late) {
  return Make(Store{buffer, offset, value, may_be_late});
}

StatementPtr MakePrefetch(int buffer, const Expr& offset) { return Make(Prefetch{buffer, offset}); }

StatementPtr MakeBarrier() { return Make(Barrier{}); }

StatementPtr MakeMatrixProduct(const MatrixProduct& product) { return Make(product); }

StatementPtr MakeAwaitCopies(int groups_left) { return Make(AwaitCopies{groups_left}); }

StatementPtr MakeTileInstruction(const TileInstruction& instruction) { return Make(instruction); }

StatementPtr MakeEither(StatementPtr plain, DotForm form, StatementPtr in_tiles) {
  if (plain == nullptr || in_tiles == nullptr) return plain;
  return Make(Either{std::move(plain), form, std::move(in_tiles)});
}

StatementPtr MakeBlock(const std::vector<StatementPtr>& statements) {
  Block flat;
  for (const StatementPtr& statement : statements) {
    if (statement == nullptr) continue;
    if (const auto* block = statement->As<Block>()) {
      flat.statements.insert(flat.statements.end(), block->statements.begin(),
                             block->statements.end());
    } else {
      flat.statements.push_back(statement);
    }
  }
  if (flat.statements.empty()) return nullptr;
  return flat.statements.size() == 1 ? flat.statements[0] : Make(std::move(flat));
}

std::span<const StatementPtr> Children(const Statement& statement) {
  if (const auto* loop = statement.As<For>()) return {&loop->body, 1};
  if (const auto* branch = statement.As<If>()) return {&branch->body, 1};
  if (const auto* either = statement.As<Either>()) return {&either->plain, 1};
  if (const auto* block = statement.As<Block>()) return block->statements;
  return {};
}

void Visit(const Statement& statement, absl::FunctionRef<void(const Statement&)> visit) {
  visit(statement);
  for (const StatementPtr& child : Children(statement)) Visit(*child, visit);
}

std::vector<int> BuffersOf(const Statement& statement) {
  if (const auto* product = statement.As<MatrixProduct>()) {
    return {product->a.buffer, product->b.buffer, product->sums.buffer};
  }
  std::vector<int> buffers;
  std::vector<Expr> operands;
  if (const auto* loop = statement.As<For>()) operands = {loop->count};
  if (const auto* branch = statement.As<If>()) operands = {branch->condition};
  if (const auto* store = statement.As<Store>()) {
    buffers = {store->buffer};
    operands = {store->offset, store->value};
  }
  for (const Expr& expr : operands) {
    Visit(expr, [&](const Expr& node) {
      if (node.Is(kLoad)) buffers.push_back(node.id());
    });
  }
  return buffers;
}

StatementPtr MapChildren(const StatementPtr& statement,
                         absl::FunctionRef<StatementPtr(const StatementPtr&)> rewrite) {
  std::vector<StatementPtr> children;
  for (const StatementPtr& child : Children(*statement)) children.push_back(rewrite(child));
  if (std::ranges::equal(children, Children(*statement))) return statement;
  if (const auto* loop = statement->As<For>()) {
    return MakeFor(loop->variable, loop->count, loop->kind, children[0]);
  }
  if (const auto* branch = statement->As<If>())
    return MakeIf(branch->condition, children[0], branch->repeats);
  if (const auto* either = statement->As<Either>())
    return MakeEither(children[0], either->form, either->in_tiles);
  return MakeBlock(children);
}

Expr Load(int buffer, DType type, const Expr& offset, const Expr& mask) {
  if (mask.AsInt() == 0) return Broadcast(IntConstant(type, 0), offset.lanes());
  return Expr::Make(kLoad, type, offset.lanes(), buffer,
                    mask.Is(kInt) ? std::vector{offset} : std::vector{offset, mask});
}

Expr Ramp(const Expr& base, int64_t step, int lanes) {
  return lanes == 1 ? base : Expr::Make(kRamp, kIndexType, lanes, 0, {base, step});
}

Expr Broadcast(const Expr& value, int lanes) {
  return value.lanes() == lanes ? value : Expr::Make(kBroadcast, value.type(), lanes, 0, {value});
}

Expr ReduceLanes(ExprKind combine, const Expr& vector) {
  if (vector.lanes() == 1) return vector;
  return Expr::Make(kReduceLanes, vector.type(), 1, static_cast<int64_t>(combine), {vector});
}

int64_t EvaluateIndex(const Expr& index, std::span<const int64_t> variables) {
  const auto operand = [&](size_t i) { return EvaluateIndex(index[i], variables); };
  switch (index.kind()) {
    case kInt:
      return index.int_value();
    case kVariable:
      return variables[index.id()];
    case kSymbol:
      return TypicalValueOf(index);
    case kRamp:
      return operand(0);
    case kSelect:
      return operand(operand(0) != 0 ? 1 : 2);
    default:
      if (index.operands().size() != 2 || index.Is(kLoad)) return 0;
      return FoldIntegers(index.kind(), operand(0), operand(1)).value_or(0);
  }
}

}  // namespace hone::loop
