// The requests of trial.proto that concern whole models.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "host/thread_pool.h"
#include "rpc/worker/trial.pb.h"
#include "support/descriptor.h"

namespace hone::rpc {

absl::Status ServeTimeModels(const trial::TimeModels& request, std::span<const Descriptor> files,
                             const host::ThreadPool& pool, trial::Response& response);

absl::Status ServeRunModel(const trial::RunModel& request, std::span<const Descriptor> files,
                           int threads, trial::Response& response);

}  // namespace hone::rpc
