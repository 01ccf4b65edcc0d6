// A static network as C99 that allocates nothing, with the interface of TVM's AOT executor.
#pragma once

#include <cstdint>
#include <optional>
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

struct OptionsForC {
  std::string name = "default";
  // For each workload, if it is not to have DeriveSchedule's own guess.
  std::vector<std::optional<schedule::Trace>> schedules = {};
  // Whether each step ends with calls of these functions, which the program must define:
  //   void hone_step_ends(void);  void hone_step_gave(const void* tensor, uint32_t bytes);  void
  //   hone_step_starts(void);
  bool is_watched = false;
};

absl::Status CheckIsStatic(const Network& network);

// The schedule that a workload has without a record.
schedule::Trace GuessScheduleForC(const Workload& workload, const Target& target);

absl::StatusOr<EmbeddedC> CompileToC(const Network& network, const Target& target,
                                     const OptionsForC& options);

// A tar file in version 7 of the Model Library Format. `relay` is the model's text, for reading.
absl::StatusOr<std::string> PackModelLibrary(const EmbeddedC& code, std::string_view relay);

}  // namespace hone::driver
