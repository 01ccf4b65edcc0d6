// Running a model: the part that `run`, `verify` and `bench` share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "api/internal/library.h"
#include "api/options.h"
#include "api/run.h"
#include "compiler/codegen/link/model.h"
#include "compiler/driver/manifest.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/arrays/npz.h"
#include "host/loaded_model.h"

namespace hone::api {

// Compiles to a temporary library, and says where the schedules came from.
absl::StatusOr<std::unique_ptr<RunnableModel>> CompileAndLoad(const CommonOptions& options,
                                                              const driver::Network& network,
                                                              Machine& machine,
                                                              const Target& target,
                                                              const NetworkSchedules& schedules);

absl::StatusOr<std::vector<codegen::ModelTensor>> ToTensors(
    std::span<const host::TensorDescription> descriptions);

absl::StatusOr<driver::TestingNotes> TestingNotesOf(const std::string& library);

// Of one call or more.
Latency SummarizeLatency(std::vector<double> seconds);

}  // namespace hone::api
