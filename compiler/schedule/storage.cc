#include "compiler/schedule/storage.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/regions.h"
#include "compiler/target/target.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

constexpr int64_t kMostRegisterBytes = 8 << 10;  // What does not fit the real ones spills.
constexpr int64_t kMostScratchBytes = 256 << 20;

// A vector that straddles two cache lines costs two accesses, so all but short rows are whole
// lines. Those whose length is not fixed take an odd number of them.
Expr PaddedRow(const Expr& length, int64_t line) {
  if (!length.Is(ExprKind::kInt)) return (FloorDiv(length + (line - 1), 2 * line) * 2 + 1) * line;
  return length.int_value() > 4 * line ? CeilDiv(length, line) * line : length;
}

// Rows a multiple of 1 KB apart are moved a line further: they would compete for the same few sets
// of the cache.
std::vector<Expr> SkewedStrides(std::span<const Expr> shape, DType type) {
  std::vector<Expr> strides(shape.size());
  const int64_t line = kCacheLineBytes / ByteWidth(type);
  Expr stride = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (stride.AsInt() > 0 && stride.int_value() * ByteWidth(type) % 1024 == 0) {
      stride = stride + line;
    }
    strides[d] = stride;
    stride = stride.AsInt() == 1 && d > 0 ? PaddedRow(shape[d], line) : stride * shape[d];
  }
  return strides;
}

}  // namespace

Expr BufferView::Offset(std::span<const Expr> indices) const {
  Expr offset = 0;
  for (size_t d = 0; d < strides.size(); ++d) {
    offset = offset + (indices[d] - origin[d]) * strides[d];
  }
  return offset;
}

Storage::Storage(const Workload& workload, std::span<const int> prepared,
                 std::span<const int> shared, loop::Kernel& kernel)
    : workload_(workload), kernel_(kernel), views_(workload.tensors.size()) {
  kernel.symbol_count = workload.symbol_count;
  std::vector<bool> is_read(workload.tensors.size());
  for (const Stage& stage : workload.stages) {
    for (const Expr& read : ReadsOf(stage)) is_read[read.id()] = true;
  }
  const auto add_arguments = [&](loop::BufferScope scope, std::span<const int> tensors) {
    for (int64_t i = 0; i < std::ssize(tensors); ++i) {
      // A weight that is only read to prepare another need not be in the library.
      if (scope == loop::BufferScope::kInput && !is_read[tensors[i]]) continue;
      Tensor tensor = workload.tensors[tensors[i]];
      if (scope == loop::BufferScope::kPrepared) tensor.strides = DenseStrides(tensor.shape);
      if (scope == loop::BufferScope::kShared)
        tensor.strides = SkewedStrides(tensor.shape, tensor.type);
      views_[tensors[i]] = {AddBuffer({scope, tensor.type, tensor.Span(), i}),
                            std::vector<Expr>(tensor.shape.size(), 0), tensor.strides};
    }
  };
  add_arguments(loop::BufferScope::kInput, workload.Inputs());
  add_arguments(loop::BufferScope::kPrepared, prepared);
  add_arguments(loop::BufferScope::kOutput, workload.Outputs());
  add_arguments(loop::BufferScope::kShared, shared);
}

int Storage::AddBuffer(const loop::Buffer& buffer) {
  kernel_.buffers.push_back(buffer);
  return static_cast<int>(kernel_.buffers.size()) - 1;
}

int Storage::AllocateRegisters(DType type, int64_t elements) {
  return AddBuffer({loop::BufferScope::kRegisters, type, elements});
}

void Storage::MarkAsWeights(int tensor) {
  if (views_[tensor].buffer >= 0) kernel_.buffers[views_[tensor].buffer].is_in_panels = true;
}

int Storage::AllocateScratch(DType type, const Size& elements) {
  const Size bytes = CeilDiv(elements * ByteWidth(type), kCacheLineBytes) * kCacheLineBytes;
  loop::Buffer buffer = {loop::BufferScope::kScratch, type, elements};
  if (bytes.IsFixed()) {
    buffer.source = std::exchange(top_.fixed, top_.fixed + bytes.value());
    kernel_.scratch_bytes = std::max(kernel_.scratch_bytes, top_.fixed);
  } else {
    buffer.open_offset = std::exchange(top_.open, top_.open + bytes);
    kernel_.open_scratch_bytes = Max(Size::Of(kernel_.open_scratch_bytes), top_.open);
  }
  return AddBuffer(buffer);
}

void Storage::AllocateWhole(int tensor) {
  const Tensor& whole = workload_.tensors[tensor];
  const Size elements = ToSizes(whole.shape).Product();
  views_[tensor] = {whole.shape.empty() ? AllocateRegisters(whole.type, 1)
                                        : AllocateScratch(whole.type, elements),
                    std::vector<Expr>(whole.shape.size(), 0), DenseStrides(whole.shape)};
}

void Storage::Allocate(int tensor, const Region& region, bool prefer_registers,
                       LoopBuilder& loops) {
  BufferView& view = views_[tensor] = {};
  const Tensor& whole = workload_.tensors[tensor];
  Sizes shape;
  auto bytes = static_cast<double>(ByteWidth(whole.type));
  for (size_t d = 0; d < region.size(); ++d) {
    const int64_t most = std::max<int64_t>(loops.BoundsOf(region[d].extent).high, 1);
    const Size extent = most == Bounds::kNone ? Size::Of(whole.shape[d]) : most;
    bytes *= static_cast<double>(extent.Typical());
    shape.push_back(bytes <= kMostScratchBytes ? extent : 1);
    view.origin.push_back(region[d].min);
  }
  if (bytes > kMostScratchBytes) {
    loops.Fail(InvalidError("a task would hold too much of t", tensor));
  }
  const bool in_registers = prefer_registers && bytes <= kMostRegisterBytes && shape.IsFixed();
  Tensor part{.type = whole.type, .shape = ToExtents(shape)};
  view.strides = part.strides =
      in_registers ? DenseStrides(part.shape) : SkewedStrides(part.shape, part.type);
  const Size elements =
      shape.IsFixed() ? part.Span().int_value() : Size::Of(part.strides[0] * part.shape[0]);
  view.buffer = in_registers ? AllocateRegisters(part.type, elements.value())
                             : AllocateScratch(part.type, elements);
}

}  // namespace hone::schedule
