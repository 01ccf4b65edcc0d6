#include "tools/cli/model_source.h"

#include <sys/stat.h>

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiler/driver/bind_parameters.h"
#include "compiler/frontend/load_model.h"
#include "models/zoo.h"
#include "runtime/runner/loaded_model.h"
#include "support/files.h"
#include "support/status.h"
#include "tools/cli/console.h"

namespace hone {
namespace {

const std::string& NameOf(const Binding& parameter) { return parameter.As<ParameterNode>()->name; }

absl::StatusOr<Function> BindFile(Function function, const std::string& path) {
  HONE_ASSIGN_OR_RETURN(std::vector<NamedArray> arrays, ReadNpz(path));
  std::set<std::string_view> parameters;
  for (const Binding& parameter : function.parameters()) parameters.insert(NameOf(parameter));
  ParameterValues values;
  std::vector<std::string> unused;
  for (NamedArray& named : arrays) {
    if (parameters.contains(named.name)) {
      values.emplace(named.name, std::move(named.array));
    } else {
      unused.push_back(absl::StrCat("'", named.name, "'"));
    }
  }
  if (values.empty()) {
    return InvalidError(path, ": no array has the name of one of the model's parameters (",
                        absl::StrJoin(parameters, ", "), ")");
  }
  absl::StatusOr<Function> bound = BindParameters(std::move(function), values);
  HONE_RETURN_IF_ERROR(At(path, bound.status()));
  if (!unused.empty()) {
    PrintWarning(absl::StrCat(path, ": the model has no parameter ", absl::StrJoin(unused, ", ")));
  }
  return bound;
}

// The parameters that `shapes` names stay inputs. If it names none, the first one does.
absl::StatusOr<Function> BindRandomWeights(Function function, const LoadOptions& shapes) {
  std::set<std::string_view> inputs;
  for (const NamedShape& input : shapes.input_shapes) inputs.insert(input.name);
  for (const NamedShape& input : shapes.array_shapes) inputs.insert(input.name);
  inputs.erase("");
  const std::span<const Binding> parameters = function.parameters();
  if (inputs.empty() && !parameters.empty()) {
    inputs.insert(NameOf(parameters.front()));
    PrintNote(absl::StrCat("--random-params keeps '", *inputs.begin(),
                           "' as the only input; name the inputs with --input-shapes to choose"));
  }
  ParameterValues values;
  for (uint64_t seed = 1; const Binding& parameter : parameters) {
    if (inputs.contains(NameOf(parameter))) continue;
    absl::StatusOr<Array> weights = RandomWeights(parameter.type, seed++);
    HONE_RETURN_IF_ERROR(At(absl::StrCat("parameter '", NameOf(parameter), "'"), weights.status()));
    values.emplace(NameOf(parameter), *std::move(weights));
  }
  return BindParameters(std::move(function), values);
}

}  // namespace

bool IsLibrary(const std::string& model) {
  // Looking into a pipe would drain it.
  struct stat status = {};
  if (stat(model.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const absl::StatusOr<FileContents> contents = ReadFile(model);
  return contents.ok() && LooksLikeLibrary(contents->bytes);
}

absl::StatusOr<Module> LoadModule(const CommonOptions& options,
                                  std::span<const NamedArray> inputs) {
  LoadOptions shapes{.input_shapes = options.input_shapes};
  for (const NamedArray& input : inputs) {
    shapes.array_shapes.push_back({.name = input.name, .shape = input.array.shape()});
  }
  std::string_view name = options.model;
  HONE_ASSIGN_OR_RETURN(Module module, absl::ConsumePrefix(&name, "zoo:")
                                           ? BuildZooModel(name, shapes)
                                           : LoadModel(options.model, shapes));
  Function& function = module.main();
  if (!options.params.empty()) {
    HONE_ASSIGN_OR_RETURN(function, BindFile(std::move(function), options.params));
  }
  if (options.random_params) {
    HONE_ASSIGN_OR_RETURN(function, BindRandomWeights(std::move(function), shapes));
  }
  return module;
}

absl::StatusOr<Network> BuildNetwork(const CommonOptions& options, Module module) {
  absl::StatusOr<Network> network = BuildNetwork(std::move(module));
  HONE_RETURN_IF_ERROR(At(options.model, network.status()));
  return network;
}

}  // namespace hone
