// A static network as C99 that allocates nothing, with the interface of TVM's AOT executor.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/driver/pipeline.h"

namespace hone::driver {

struct EmbeddedC {
  std::string name;                          // The module's. Its symbols start with "tvmgen_NAME_".
  std::vector<codegen::ModelTensor> inputs;  // Under their names in C.
  std::vector<codegen::ModelTensor> outputs;
  int64_t workspace_bytes = 0;
  int64_t weight_bytes = 0;

  std::string header;
  std::string model;  // The weights, the workspace, and the calls. It needs the header before it.
  std::string kernels;
};

absl::StatusOr<EmbeddedC> CompileToC(const Network& network, std::string_view name);

// A tar file in version 7 of the Model Library Format. `relay` is the model's text, for reading.
absl::StatusOr<std::string> PackModelLibrary(const EmbeddedC& code, std::string_view relay);

}  // namespace hone::driver
