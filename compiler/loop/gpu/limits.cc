#include "compiler/loop/gpu/limits.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "compiler/loop/statement.h"
#include "support/status.h"

namespace hone::loop {
namespace {

// CUDA passes 4 KB of parameters.
constexpr int64_t kMostArguments = 512;

absl::Status CheckStatement(const Statement& statement, const Gpu& gpu) {
  if (const auto* product = statement.As<MatrixProduct>()) {
    if (!gpu.HasTensorCores()) return InvalidError("the device has no tensor cores");
    if (product->multiplier == Multiplier::kTf32 && gpu.precision != Precision::kTf32) {
      return InvalidError("the schedule rounds to TF32, which was not asked for");
    }
  }
  if (statement.As<AwaitCopies>() != nullptr && !gpu.CopiesAsynchronously())
    return InvalidError("the device has no asynchronous copies");
  const auto* store = statement.As<Store>();
  if (store != nullptr && !gpu.has_float64 &&
      Contains(store->value, [](const Expr& node) { return node.type() == DType::kFloat64; })) {
    return UnsupportedError("the device has no float64, which long sums also need");
  }
  return absl::OkStatus();
}

}  // namespace

int64_t LiveRegisters(const Kernel& kernel, const Phase& phase) {
  std::map<int, std::pair<int, int>> uses;  // The first and last statement of each buffer.
  int number = 0;
  Visit(*phase.body, [&](const Statement& statement) {
    for (const int buffer : BuffersOf(statement)) {
      if (kernel.buffers[buffer].scope != BufferScope::kRegisters) continue;
      uses.try_emplace(buffer, number, number).first->second.second = number;
    }
    ++number;
  });
  int64_t most = 0;
  for (const auto& [unused, start] : uses) {
    int64_t live = 0;
    for (const auto& [id, span] : uses) {
      if (span.first > start.first || span.second < start.first) continue;
      const Buffer& buffer = kernel.buffers[id];
      live += buffer.elements.int_value() * (ByteWidth(buffer.type) > 4 ? 2 : 1);
    }
    most = std::max(most, live);
  }
  return most;
}

absl::Status CheckLimits(const Kernel& kernel, const Gpu& gpu) {
  const auto check = [](int64_t needed, const char* what, int64_t limit) {
    if (needed <= limit) return absl::OkStatus();
    return InvalidError("the schedule needs ", needed, " ", what, ", and the device allows ",
                        limit);
  };
  HONE_RETURN_IF_ERROR(
      check(std::ranges::count_if(kernel.buffers, &Buffer::IsArgument) + kernel.symbol_count,
            "arguments", kMostArguments));
  for (const Phase& phase : kernel.phases) {
    HONE_RETURN_IF_ERROR(check(phase.threads, "threads in a block", gpu.max_threads));
    HONE_RETURN_IF_ERROR(
        check(EvaluateExtent(phase.tasks), "blocks", std::numeric_limits<int32_t>::max()));
    HONE_RETURN_IF_ERROR(
        check(phase.shared_bytes, "bytes of shared memory", gpu.MostSharedBytes()));
    HONE_RETURN_IF_ERROR(check(LiveRegisters(kernel, phase), "registers in a thread",
                               std::min(kRegistersOfAThread, kRegistersOfAUnit / phase.threads)));
    absl::Status status;
    Visit(*phase.body,
          [&](const Statement& statement) { status.Update(CheckStatement(statement, gpu)); });
    HONE_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace hone::loop
