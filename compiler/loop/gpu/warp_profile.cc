#include "compiler/loop/gpu/warp_profile.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/loop/statement.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"

namespace hone::loop {
namespace {

using enum ExprKind;

constexpr int64_t kLanesInAWarp = 32;
constexpr int64_t kBanks = 32;
constexpr int64_t kSectorBytes = 32;
constexpr double kLoadLatency = 350;
// Iterations whose loads a compiler overlaps, in a loop with no barrier.
constexpr double kOverlappedIterations = 4;

double WarpInstructionsFor(const Expr& node) {
  const double width = node.type() == DType::kFloat64 ? 4 : 1;
  if (node.kind() >= kSqrt && node.kind() <= kSigmoid) return 16 * width;
  if (node.Is(kDiv) || node.Is(kRem)) return 8 * width;
  if (node.Is(kFloorDiv) || node.Is(kFloorMod)) {
    const int64_t divisor = node[1].AsInt().value_or(3);
    return (divisor & (divisor - 1)) == 0 ? 1 : 3;
  }
  // Constants fold into addresses and multiply-adds.
  const bool folds =
      node.type() == kIndexType && (node.Is(kAdd) || node.Is(kMul)) && node[1].Is(kInt);
  return folds ? 0 : width;
}

class Profiler {
 public:
  Profiler(const Kernel& kernel, const Phase& phase) : kernel_(kernel), phase_(phase) {}

  WarpProfile Run() {
    Walk(*phase_.body);
    Wait();
    return profile_;
  }

 private:
  void Walk(const Statement& statement) {
    const auto* loop = statement.As<For>();
    if (loop != nullptr) {
      if (loop->variable.id() >= std::ssize(values_)) values_.resize(loop->variable.id() + 1);
      // A block in the middle is clear of borders.
      values_[loop->variable.id()] =
          loop->kind == LoopKind::kParallel ? EvaluateIndex(loop->count, values_) / 2 : 0;
      if (loop->kind == LoopKind::kThread) thread_ = loop->variable.id();
      loops_.push_back(loop);
    } else if (const auto* store = statement.As<Store>()) {
      is_late_ = store->may_be_late;
      Count(store->value);
      if (kernel_.buffers[store->buffer].scope != BufferScope::kRegisters) {
        Count(store->offset);
        Access(store->buffer, store->offset, /*is_load=*/false);
      }
    } else if (const auto* branch = statement.As<If>()) {
      Count(branch->condition);
    } else if (statement.As<MatrixProduct>() != nullptr) {
      profile_.matrix_products += Repeats(Expr());
    } else if (statement.As<Barrier>() != nullptr) {
      profile_.barriers += Repeats(Expr());
      Wait();
    }
    for (const StatementPtr& child : Children(statement)) Walk(*child);
    if (loop != nullptr) loops_.pop_back();
  }

  double Trips(const For& loop) const {
    return static_cast<double>(std::max<int64_t>(EvaluateIndex(loop.count, values_), 1));
  }

  // How often a thread evaluates `expr`. What an unrolled loop leaves alone is computed once, and
  // so is an index that a serial loop leaves alone.
  double Repeats(const Expr& expr, bool is_index = false) const {
    double repeats = 1;
    double outer = 1;
    for (const For* loop : loops_) {
      if (loop->kind == LoopKind::kParallel || loop->kind == LoopKind::kThread) continue;
      const auto count = Trips(*loop);
      const bool varies = !expr.defined() || Contains(expr, loop->variable);
      if (IsTileLoop(loop->kind)) {
        repeats *= varies ? count : 1;
      } else {
        outer *= count;
        if (varies || !is_index) repeats *= std::exchange(outer, 1);
      }
    }
    return repeats;
  }

  void Count(const Expr& expr) {
    if (expr.operands().empty() || !counted_.insert(expr).second) return;
    if (expr.Is(kLoad)) {
      if (kernel_.buffers[expr.id()].scope == BufferScope::kRegisters) return;
      Access(expr.id(), expr[0], /*is_load=*/true);
    } else if (expr.type() == kIndexType && expr.Is(kAdd)) {
      // Steps along unrolled loops and small serial ones become constants in addresses.
      for (const auto& term : LinearForm::Of(expr).terms) {
        if (term.atom.Is(kVariable)) continue;
        profile_.indexing += Repeats(term.atom, /*is_index=*/true);
        Count(term.atom);
      }
      return;
    } else if (expr.type() == kIndexType || expr.type() == DType::kBool) {
      profile_.indexing += WarpInstructionsFor(expr) * Repeats(expr, /*is_index=*/true);
    } else {
      profile_.arithmetic += WarpInstructionsFor(expr) * Repeats(expr);
    }
    for (const Expr& operand : expr.operands()) Count(operand);
  }

  // The distinct pieces of `unit` bytes that the warp's lanes touch.
  std::vector<int64_t> Touched(const Expr& offset, int64_t width, int64_t bytes, int64_t unit) {
    std::vector<int64_t> pieces;
    for (int64_t lane = 0; lane < std::min(kLanesInAWarp, phase_.threads); ++lane) {
      values_[thread_] = lane;
      const int64_t start = EvaluateIndex(offset, values_) * width;
      for (int64_t byte = 0; byte < bytes; byte += unit)
        pieces.push_back(FloorDivInt(start + byte, unit));
    }
    std::ranges::sort(pieces);
    pieces.erase(std::ranges::unique(pieces).begin(), pieces.end());
    return pieces;
  }

  void Access(int id, const Expr& offset, bool is_load) {
    const Buffer& buffer = kernel_.buffers[id];
    const For& inner = *loops_.back();
    const bool is_vector =
        inner.kind == LoopKind::kVectorized && StrideAlong(offset, inner.variable) == 1;
    const int64_t lanes = is_vector ? inner.count.int_value() : 1;
    const int64_t width = ByteWidth(buffer.type);
    const double count = Repeats(offset) / static_cast<double>(lanes);
    if (buffer.scope == BufferScope::kScratch) {
      std::array<int, kBanks> words = {};
      for (const int64_t word : Touched(offset, width, lanes * width, 4))
        ++words[FloorModInt(word, kBanks)];
      profile_.shared_accesses += count;
      // However many lanes share them, only 8 bytes reach each in a pass.
      profile_.shared_passes +=
          count * std::max<double>(std::ranges::max(words), lanes * width / 8.0);
      return;
    }
    profile_.global_accesses += count;
    profile_.sectors +=
        count * static_cast<double>(Touched(offset, width, lanes * width, kSectorBytes).size());
    profile_.global_bytes += count * static_cast<double>(kLanesInAWarp * lanes * width);
    // A late copy holds no register, and has whole slices of work to hide behind.
    if (is_load && !is_late_) StartLoad(Repeats(offset));
  }

  void StartLoad(double words) {
    double iterations = 1;
    const For* innermost = nullptr;
    for (const For* loop : loops_) {
      if (loop->kind != LoopKind::kSerial) continue;
      iterations *= Trips(*loop);
      innermost = loop;
    }
    profile_.loaded_words = std::max(profile_.loaded_words, words / iterations);
    bool has_barrier = false;
    if (innermost != nullptr) {
      Visit(*innermost->body,
            [&](const Statement& s) { has_barrier |= s.As<Barrier>() != nullptr; });
      if (!has_barrier) iterations /= std::min(Trips(*innermost), kOverlappedIterations);
    }
    if (waits_ == 0) instructions_before_ = profile_.Instructions();
    waits_ = std::max(waits_, iterations);
  }

  // Loads end by the next barrier. What ran since they began has hidden some of their latency.
  void Wait() {
    const double hidden = profile_.Instructions() - instructions_before_;
    profile_.stalls += std::max(std::exchange(waits_, 0) * kLoadLatency - hidden, 0.0);
    counted_.clear();
  }

  const Kernel& kernel_;
  const Phase& phase_;
  WarpProfile profile_;
  std::vector<const For*> loops_;
  std::vector<int64_t> values_;  // Of the variables.
  int thread_ = 0;
  bool is_late_ = false;  // The store that is being counted.
  absl::flat_hash_set<Expr> counted_;
  double waits_ = 0;
  double instructions_before_ = 0;
};

}  // namespace

WarpProfile ProfileWarp(const Kernel& kernel, const Phase& phase) {
  return Profiler(kernel, phase).Run();
}

}  // namespace hone::loop
