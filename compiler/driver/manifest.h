// What a library says of itself, for `hone inspect`. docs/runtime.md has the format.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/link/model.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::driver {

// A file that a model was read from. It has no path, so that a copy gives the same library.
struct SourceHash {
  std::string role;
  std::string sha256;
};

std::string WriteManifest(std::span<const codegen::ModelImage> images,
                          const passes::KernelGraph& graph, std::span<const SourceHash> sources);

// What `run` and `verify` need of a manifest. The lists are empty for a library that predates them.
struct TestingNotes {
  double product_tolerance = 0;
  std::vector<IntegerRange> seeds;                 // For each input.
  std::vector<Tolerance> tolerances;               // For each output.
  std::vector<std::vector<Shape>> typical_shapes;  // Those that have kernels of their own.
};
absl::StatusOr<TestingNotes> ReadTestingNotes(std::string_view manifest);

}  // namespace hone::driver
