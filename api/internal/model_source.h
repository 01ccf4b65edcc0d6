// From the MODEL argument and its flags to a module.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/arrays/npz.h"
#include "compiler/graph/graph.h"

namespace hone::api {

// Applies --input-shapes, --params and --random-params. `inputs` are the arrays that the model is
// about to run on, if they are known.
absl::StatusOr<Module> LoadModule(const CommonOptions& options,
                                  std::span<const frontend::NamedArray> inputs = {});

// The same, but inputs that have defaults become constants, as a static graph needs.
absl::StatusOr<Module> LoadWithDefaults(const CommonOptions& options,
                                        std::span<const frontend::NamedArray> inputs = {});

// The same, but the module need not be one that can run, and @main keeps its own types.
absl::StatusOr<Module> LoadAsWritten(const CommonOptions& options);

// Whether a model that is written to this path is to be ONNX, and not Relay text.
bool NamesOnnxFile(const std::string& path);
// The contents of the file that -o names.
absl::StatusOr<std::string> SerializeModule(const CommonOptions& options, Module module);

// From --state, and from a folder's own configuration.
absl::StatusOr<language::StateOptions> StateOf(const CommonOptions& options);

// For each --typical-shapes, the whole shape of each input that is no state. Equal ones count once.
absl::StatusOr<std::vector<std::vector<Shape>>> TypicalShapes(const CommonOptions& options,
                                                              const Module& module);

// Of the model, its external data and --params, where those are regular files.
std::vector<driver::SourceHash> HashSources(const CommonOptions& options);

// BuildNetwork, with --typical-shapes, the hashes of the files, and the model's name in a failure.
absl::StatusOr<driver::Network> BuildNetwork(const CommonOptions& options, Module module);

}  // namespace hone::api
