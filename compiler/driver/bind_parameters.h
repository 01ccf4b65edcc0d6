// Turns parameters into constants, for models whose weights come apart from their graph.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/type.h"
#include "compiler/tensor/array.h"

namespace hone::driver {

using ParameterValues = std::map<std::string, Array, std::less<>>;

// Replaces each parameter that `values` names. The other parameters keep their order.
absl::StatusOr<Function> BindParameters(Function function, const ParameterValues& values);

// A stand-in for a trained tensor, scaled so that a deep network stays finite.
absl::StatusOr<Array> RandomWeights(const Type& type, uint64_t seed);

}  // namespace hone::driver
