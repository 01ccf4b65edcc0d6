// Where each tensor's elements are, at the point of the kernel that is being lowered.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/loop/kernel.h"
#include "compiler/schedule/loop_builder.h"
#include "compiler/tensor/size.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Holds the elements from `origin` on.
struct BufferView {
  int buffer = -1;
  std::vector<Expr> origin;
  std::vector<Expr> strides;

  Expr Offset(std::span<const Expr> indices) const;
};

class Storage {
 public:
  // Makes the kernel's arguments: inputs, prepared weights, outputs, then the shared tensors.
  Storage(const Workload& workload, std::span<const int> prepared, std::span<const int> shared,
          loop::Kernel& kernel);

  const BufferView& view(int tensor) const { return views_[tensor]; }

  // Gives a task's own memory to part of a tensor, until Release.
  void Allocate(int tensor, const Region& region, bool prefer_registers, LoopBuilder& loops);
  // The same for all of it, for good.
  void AllocateWhole(int tensor);
  int AllocateRegisters(DType type, int64_t elements);
  void MarkAsWeights(int tensor);

  // Scratch is a stack.
  struct Top {
    int64_t fixed = 0;
    Size open = 0;
  };
  Top Mark() const { return top_; }
  void Release(const Top& mark) { top_ = mark; }

 private:
  int AddBuffer(const loop::Buffer& buffer);
  int AllocateScratch(DType type, const Size& elements);

  const Workload& workload_;
  loop::Kernel& kernel_;
  std::vector<BufferView> views_;
  Top top_;
};

}  // namespace hone::schedule
