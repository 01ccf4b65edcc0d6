// A network after fusion: a list of calls to workloads, with the place of every argument.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/tensor/array.h"
#include "compiler/tensor/control_flow.h"
#include "compiler/tensor/dtype.h"
#include "compiler/tensor/size.h"
#include "compiler/tensor/tolerance.h"
#include "compiler/tensor/workload.h"
#include "support/random_integers.h"

namespace hone::passes {

enum class StorageKind : uint8_t { kInput, kOutput, kConstant, kIntermediate, kSlot, kReport };

// Where an argument starts, aligned only for its type. The workload gives its shape and strides.
struct Location {
  StorageKind kind = StorageKind::kIntermediate;
  int index = 0;  // In the kernel graph's list for that kind.
  Size byte_offset = 0;

  friend bool operator==(const Location&, const Location&) = default;
};

struct WorkloadCall {
  int workload = 0;
  // One for each of Workload::Inputs(). Those whose role is kConstant, and only those, lie in a
  // constant, at offset 0. A call may read a model's output that an earlier call wrote.
  std::vector<Location> inputs;
  // One for each of Workload::Outputs(). Several calls may each write a part of one storage, and
  // a call may then read another part of it.
  std::vector<Location> outputs;
  std::vector<std::string> nodes;  // The names of the model's nodes that it computes.
  std::string description;         // Such as "nn.matmul(8x64, 64x32) add nn.relu -> 8x32".
  Sizes symbols = {};              // The values of the workload's.
  bool is_fallback = false;        // It runs only when sizes that share a name differ.

  // Whether it only tests values, for one of the graph's checks.
  bool IsCheck() const { return !outputs.empty() && outputs[0].kind == StorageKind::kReport; }
};

// A model's input or output, which is dense. Those of the VM may have kOpenSize.
struct Port {
  DType type = DType::kFloat32;
  Sizes shape;
  std::vector<std::string> size_names = {};  // As in ParameterNode.
  IntegerRange seeds = {};                   // Valid values for an input of integers.
  Lineage lineage = {};                      // Of an output.
  int extended = -1;  // The input that holds an output's first rows, which no call writes.
};

struct KernelGraph {
  std::vector<Port> inputs;   // The function's parameters, in order.
  std::vector<Port> outputs;  // Its results, in order. Calls write all of their elements.
  // A constant's shape may differ from that of the tensor that reads it.
  std::vector<Array> constants;
  Sizes intermediate_bytes;
  std::vector<Workload> workloads;  // Canonical, with distinct keys.
  std::vector<WorkloadCall> calls;  // In the order in which they run.
  // With it, the VM runs segments of the calls, which use slots in the place of inputs and outputs.
  std::optional<ControlFlow> control;
  std::vector<RunCheck> checks;  // A call writes the report of each.
};

// A line for each call.
std::string ToString(const KernelGraph& graph);

}  // namespace hone::passes
