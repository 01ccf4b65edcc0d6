#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/tensor/expr.h"

namespace llvm {
class Value;
}

namespace hone::codegen {

// Remembers the value of each expression, for as long as it dominates and no store can change it.
// LLVM could find the same, but not past stores to scratch, and much more slowly.
class ValueCache {
 public:
  struct Entry {
    llvm::Value* value = nullptr;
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

  Entry Add(const Expr& expr, llvm::Value* value, uint64_t buffers) {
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

}  // namespace hone::codegen
