// GPUs as targets, and their spelling in records.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/target/target.h"

namespace hone::codegen {

std::optional<Precision> ParsePrecision(std::string_view name);

// Fails if the device is too old for hone, or for the precision.
absl::StatusOr<Target> MakeGpuTarget(const Gpu& gpu, Architecture host);

// The inverse, from its `cpu` and `features`.
absl::StatusOr<Target> DescribeGpuTarget(std::string_view name,
                                         std::span<const std::string> features);

// A typical device, if the name is "cuda:sm_80" or the like.
std::optional<Gpu> GpuOfArchitecture(std::string_view name);

}  // namespace hone::codegen
