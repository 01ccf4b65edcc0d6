// Writes a standalone model: kernels, the order to call them in, the runtime and the weights.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "compiler/codegen/gpu/gpu_module.h"
#include "compiler/target/target.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/control_flow.h"
#include "compiler/tensor/dtype.h"
#include "host/kernel_call.h"
#include "runtime/hone.h"
#include "runtime/phase.h"
#include "support/files.h"

namespace hone::codegen {

struct ModelTensor {
  std::string name;
  DType type = DType::kFloat32;
  Shape shape;  // It may have HONE_ANY_SIZE.
  std::vector<std::string> size_names = {};

  bool IsOpen() const { return std::ranges::count(shape, HONE_ANY_SIZE) != 0; }
  int64_t byte_size() const { return IsOpen() ? -1 : ElementCount(shape) * ByteWidth(type); }
};

// Those of a model with this control flow.
std::vector<ModelTensor> OptionalInputsOf(const std::optional<ControlFlow>& control);

// Where an argument of a kernel starts. The arena and the weights are aligned to a page.
struct ModelArgument {
  enum class Region : uint8_t { kInput, kOutput, kArena, kWeights, kSlot, kOpenArena };

  Region region = Region::kArena;
  int64_t index = 0;   // Which input, output or slot.
  int64_t offset = 0;  // In bytes.
};

struct ModelStep {
  std::string name;  // The first four are for profiles.
  std::string description;
  int64_t flops = 0;
  int64_t bytes = 0;
  host::KernelCall call;
  std::vector<ModelArgument> arguments;
  size_t module = 0;  // Its kernel's number, and on a GPU its module's.
  // By phase, as in runtime::Waits. Empty for null.
  std::vector<std::vector<runtime::TaskRange>> waits = {};
};

// Stores `bytes` at `offset` in the weights.
using WeightSink = std::function<absl::Status(int64_t offset, std::string_view bytes)>;

struct ModelImage {
  Target target;
  std::vector<ModelTensor> inputs;
  std::vector<ModelTensor> outputs;  // Steps must write all of each. They may also read them.
  std::vector<std::string> objects;  // From EmitKernel. Several steps may call one kernel.
  std::vector<GpuModule> modules;    // In their place, on a GPU.
  std::vector<ModelStep> steps;
  int64_t arena_bytes = 0;
  int64_t weight_bytes = 0;
  // Called once, if set, to hand over the weights piece by piece, in any order. Gaps are zero.
  std::function<absl::Status(const WeightSink&)> write_weights;
  std::optional<ControlFlow> control;
  SizeProgram sizes;  // With `control`.
  std::vector<RunCheck> checks;
  std::string manifest;
};

// Writes the library into the empty `file`, and leaves it to the caller to commit. The same image
// gives the same bytes.
absl::Status WriteModel(const ModelImage& image, OutputFile& file);
// One model for several CPUs, the best first, whose kernels have different symbols. The first has
// the manifest.
absl::Status WriteModel(std::span<const ModelImage> images, OutputFile& file);

// The same as an object file, whose only global symbols are NAME_run and NAME_run_parallel.
absl::Status WriteBundle(std::span<const ModelImage> images, std::string_view name,
                         OutputFile& file);

// Element types as a model's API spells them.
HoneDataType ToApiType(DType type);
std::optional<DType> FromApiType(HoneDataType type);

}  // namespace hone::codegen
