// What compiled code should compute, found with no graph pass and no schedule.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/driver/host_executor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone::driver {

// Interprets what is small. The rest is compiled with the empty trace, as plain scalar loops.
class Reference {
 public:
  static absl::StatusOr<Reference> Create();

  // These take and return what Interpret and InterpretWorkload do.
  absl::StatusOr<std::vector<Array>> Run(const Module& module, std::span<const Array> inputs);
  absl::StatusOr<std::vector<Array>> Run(const Workload& workload, std::span<const Array> inputs);

  // Whether anything so far was too large for the interpreter.
  bool used_compiled_code() const { return used_compiled_code_; }

 private:
  explicit Reference(HostExecutor executor) : executor_(std::move(executor)) {}

  HostExecutor executor_;
  bool used_compiled_code_ = false;
};

struct Comparison {
  std::string mismatch;       // Empty if the arrays agree.
  double relative_error = 0;  // In the 2-norm, over the finite elements. May be infinite.
};

// DescribeMismatch, with a tolerance that suits the type. The arrays have one type.
Comparison Compare(const Array& actual, const Array& expected, Tolerance least = 0);

}  // namespace hone::driver
