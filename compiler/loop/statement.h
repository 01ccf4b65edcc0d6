// The immutable statements of a loop nest.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/expr.h"

namespace hone::loop {

// Null does nothing.
using StatementPtr = std::shared_ptr<const Statement>;

enum class LoopKind : uint8_t {
  kSerial,
  kParallel,
  kThread,  // The threads of a GPU's block. They run together, and meet at each Barrier.
  // These two have a constant count, and are gone after Expand. They make up a *tile*.
  kUnrolled,
  kVectorized,
};
constexpr bool IsTileLoop(LoopKind kind) { return kind >= LoopKind::kUnrolled; }

// Gathers of 32-bit elements in this many neighbouring stores, each one element after the last,
// become whole vectors and shuffles. So do up to as many scatters that fill each other's gaps.
inline constexpr int kTransposedColumns = 4;

// Runs `body` with `variable` from 0 up to `count`.
struct For {
  Expr variable;
  Expr count;
  LoopKind kind = LoopKind::kSerial;
  StatementPtr body;
};

struct If {
  Expr condition;
  StatementPtr body;
  bool repeats = false;  // For as long as the condition holds.
};

// A vector's offset is a kRamp or a kLanes.
struct Store {
  int buffer = 0;
  Expr offset;
  Expr value;
  bool may_be_late = false;  // A GPU may finish it as late as the AwaitCopies that covers it.
};

// Closes a group of this thread's late stores, and waits for all but the newest few groups.
struct AwaitCopies {
  int groups_left = 0;
};

// A hint, so the offset may lie outside the buffer.
struct Prefetch {
  int buffer = 0;
  Expr offset;
};

// Waits for all threads of the block, and shows each what the others have stored.
struct Barrier {};

// What multiplies a tile of a GPU's product. Traces store these numbers.
enum class Multiplier : uint8_t { kThreads, kTf32, kFloat16, kBytes };

// A warp's 32 threads add a product of 16 by k and k by 8 elements to 16 by 8 sums. Each holds 4, 2
// and 4 words of them in registers, as PTX lays them out for mma.m16n8k8 (TF32), k16 (float16) or
// k32 (bytes).
struct MatrixProduct {
  struct Fragment {
    int buffer = 0;
    int64_t offset = 0;
  };

  Multiplier multiplier = Multiplier::kFloat16;
  Fragment a;
  Fragment b;
  Fragment sums;
  std::array<DType, 2> bytes = {};  // With kBytes, the types of `a` and `b`.
};

// For each of AMX's eight tiles, its rows and its words of 32 bits in each.
using TileShapes = std::array<std::array<int64_t, 2>, 8>;

struct TileInstruction {
  enum class Kind : uint8_t { kConfigure, kZero, kLoad, kStore, kMultiply };

  Kind kind = Kind::kZero;
  TileShapes shapes = {};
  std::array<int, 3> tiles = {};  // A product's are its sums, its rows and its columns.
  int buffer = 0;
  Expr offset = 0;
  Expr row_stride = 0;
  DType row_element = DType::kUInt8;  // The columns' bytes have the other sign.
};

// Two ways to compute the same. Its child is the plain one, so analyses need know no other.
struct Either {
  StatementPtr plain;
  DotForm form = DotForm::kNone;
  StatementPtr in_tiles;  // For a target that has the form.
};

struct Block {
  std::vector<StatementPtr> statements;
};

struct Statement {
  std::variant<For, If, Store, Prefetch, Barrier, AwaitCopies, MatrixProduct, TileInstruction,
               Either, Block>
      node;

  template <typename Node>
  const Node* As() const {
    return std::get_if<Node>(&node);
  }
};

// These leave out what would do nothing.
StatementPtr MakeFor(const Expr& variable, const Expr& count, LoopKind kind, StatementPtr body);
StatementPtr MakeIf(const Expr& condition, StatementPtr body, bool repeats = false);
StatementPtr MakeStore(int buffer, const Expr& offset, const Expr& value, bool may_be_late = false);
StatementPtr MakePrefetch(int buffer, const Expr& offset);
StatementPtr MakeBarrier();
StatementPtr MakeMatrixProduct(const MatrixProduct& product);
StatementPtr MakeAwaitCopies(int groups_left);
StatementPtr MakeTileInstruction(const TileInstruction& instruction);
StatementPtr MakeEither(StatementPtr plain, DotForm form, StatementPtr in_tiles);
StatementPtr MakeBlock(const std::vector<StatementPtr>& statements);

// The statements directly inside.
std::span<const StatementPtr> Children(const Statement& statement);
// Calls `visit` on the statement and all inside it, in order.
void Visit(const Statement& statement, absl::FunctionRef<void(const Statement&)> visit);
// The buffers that the statement itself reads or writes.
std::vector<int> BuffersOf(const Statement& statement);
// The same statement around `rewrite(child)` for each child.
StatementPtr MapChildren(const StatementPtr& statement,
                         absl::FunctionRef<StatementPtr(const StatementPtr&)> rewrite);

// Where `mask` is false nothing is touched, and the value is 0. A vector may have a scalar mask.
Expr Load(int buffer, DType type, const Expr& offset, const Expr& mask = BoolConstant(true));
Expr Ramp(const Expr& base, int64_t step, int lanes);
Expr Broadcast(const Expr& value, int lanes);
Expr ReduceLanes(ExprKind combine, const Expr& vector);

// The value of an index or a condition, with variables[i] for Variable(i). It serves analyses that
// cannot know data or symbols, so any element of memory counts as 0 and a symbol as typical.
int64_t EvaluateIndex(const Expr& index, std::span<const int64_t> variables);

}  // namespace hone::loop
