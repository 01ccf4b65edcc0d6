#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "api/machine/machine.h"
#include "rpc/worker/device.h"

namespace hone::api {

// Sends the library at `path`, which may be removed afterwards. Borrows `device`.
absl::StatusOr<std::unique_ptr<RunnableModel>> LoadRemoteModel(rpc::Device& device,
                                                               const std::string& path,
                                                               int threads);

}  // namespace hone::api
