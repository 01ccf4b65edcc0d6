#include "api/internal/model_source.h"

#include <sys/stat.h>

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "api/internal/model_folder.h"
#include "compiler/driver/bind_parameters.h"
#include "compiler/export/onnx_export.h"
#include "compiler/frontend/arrays/parameter_files.h"
#include "compiler/frontend/load_model.h"
#include "compiler/frontend/outline.h"
#include "compiler/graph/text/printer.h"
#include "compiler/language/interface.h"
#include "host/loaded_model.h"
#include "models/zoo.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::api {
namespace {

const std::string& NameOf(const Binding& parameter) { return parameter.As<ParameterNode>()->name; }

absl::StatusOr<Function> BindFile(Function function, const CommonOptions& options) {
  const std::string& path = options.params;
  HONE_ASSIGN_OR_RETURN(std::vector<frontend::NamedArray> arrays, frontend::ReadParameters(path));
  std::set<std::string_view> parameters;
  for (const Binding& parameter : function.parameters()) parameters.insert(NameOf(parameter));
  driver::ParameterValues values;
  std::vector<std::string> unused;
  for (frontend::NamedArray& named : arrays) {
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
  absl::StatusOr<Function> bound = driver::BindParameters(std::move(function), values);
  HONE_RETURN_IF_ERROR(At(path, bound.status()));
  if (!unused.empty()) {
    options.listener->Warn(
        absl::StrCat(path, ": the model has no parameter ", absl::StrJoin(unused, ", ")));
  }
  return bound;
}

// The parameters that `shapes` names stay inputs. If it names none, the first one does.
absl::StatusOr<Function> BindRandomWeights(Function function, const frontend::LoadOptions& shapes,
                                           Listener& listener) {
  std::set<std::string_view> inputs;
  for (const frontend::NamedShape& input : shapes.input_shapes) inputs.insert(input.name);
  for (const frontend::NamedShape& input : shapes.array_shapes) inputs.insert(input.name);
  inputs.erase("");
  const std::span<const Binding> parameters = function.parameters();
  if (inputs.empty() && !parameters.empty()) {
    inputs.insert(NameOf(parameters.front()));
    listener.Note(
        absl::StrCat("--random-params keeps '", *inputs.begin(),
                     "' as the only input; name the inputs with --input-shapes to choose"));
  }
  driver::ParameterValues values;
  for (uint64_t seed = 1; const Binding& parameter : parameters) {
    if (inputs.contains(NameOf(parameter)) || parameter.type.HasOpenSize()) continue;
    absl::StatusOr<Array> weights = driver::RandomWeights(parameter.type, seed++);
    HONE_RETURN_IF_ERROR(At(absl::StrCat("parameter '", NameOf(parameter), "'"), weights.status()));
    values.emplace(NameOf(parameter), *std::move(weights));
  }
  return driver::BindParameters(std::move(function), values);
}

absl::StatusOr<Module> ReadModel(const CommonOptions& options, const frontend::LoadOptions& shapes,
                                 bool must_run) {
  if (std::string_view name = options.model; absl::ConsumePrefix(&name, "zoo:")) {
    if (!shapes.entry.empty() && shapes.entry != "main")
      return InvalidError(options.model, ": --entry: it has only @main");
    return models::BuildZooModel(name, shapes);
  }
  int64_t invented = 0;
  const auto invent = [&](const Type& type, int64_t number) {
    ++invented;
    return driver::RandomWeights(type, ~static_cast<uint64_t>(number));
  };
  absl::StatusOr<Module> source =
      frontend::LoadModel(ModelFileOf(options.model), shapes,
                          {must_run, options.random_params ? invent : ConstantInventor()});
  if (source.ok() && invented > 0) {
    options.listener->Warn(absl::StrCat(
        options.model,
        " lacks its metadata, so its constants are random, in shapes that suit their uses"));
  }
  return source;
}

enum class Purpose : uint8_t { kLibrary, kStaticGraph, kAsWritten };

absl::StatusOr<Module> Load(const CommonOptions& options,
                            std::span<const frontend::NamedArray> inputs, Purpose purpose) {
  const bool must_run = purpose != Purpose::kAsWritten;
  frontend::LoadOptions shapes{.input_shapes = options.input_shapes,
                               .keeps_optional_inputs = purpose == Purpose::kLibrary,
                               .entry = std::string(absl::StripPrefix(options.entry, "@")),
                               .is_embedded = NamesEmbedded(options.target)};
  HONE_ASSIGN_OR_RETURN(const language::StateOptions state, StateOf(options));
  for (const std::string_view pair : state.pairs) {
    if (purpose == Purpose::kLibrary)
      shapes.kept_inputs.emplace_back(absl::StripAsciiWhitespace(pair.substr(pair.find('=') + 1)));
  }
  for (const frontend::NamedArray& input : inputs) {
    shapes.array_shapes.push_back({.name = input.name, .shape = input.array.shape()});
    shapes.arrays.emplace(input.name, input.array);
  }
  HONE_ASSIGN_OR_RETURN(Module source, ReadModel(options, shapes, must_run));

  const bool binds =
      !options.params.empty() || options.random_params || !options.input_shapes.empty();
  if (source.Find("main") == nullptr || (!must_run && !binds)) return source;

  absl::StatusOr<Module> module =
      language::FlattenInterface(std::move(source), shapes.ShapesByName());
  HONE_RETURN_IF_ERROR(At(options.model, module.status()));
  Function& function = module->main();
  if (!options.params.empty()) {
    HONE_ASSIGN_OR_RETURN(function, BindFile(std::move(function), options));
  }
  if (options.random_params) {
    HONE_ASSIGN_OR_RETURN(function,
                          BindRandomWeights(std::move(function), shapes, *options.listener));
  }
  return module;
}

}  // namespace

std::vector<driver::SourceHash> HashSources(const CommonOptions& options) {
  std::vector<driver::SourceHash> sources;
  const auto add = [&](const std::string& role, const std::string& path) {
    if (!IsRegularFile(path)) return;
    if (const absl::StatusOr<FileContents> file = ReadFile(path); file.ok())
      sources.push_back({role, Sha256(file->bytes)});
  };
  const std::string model = ModelFileOf(options.model);
  add("model", model);
  if (!sources.empty()) {
    for (const std::string& path : frontend::ExternalDataFiles(model)) add("external data", path);
  }
  if (const auto folder = ReadModelFolder(options.model).value_or(std::nullopt))
    add("configuration", folder->configuration);
  add("parameters", options.params);
  return sources;
}

bool IsRegularFile(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool IsLibrary(const std::string& model) {
  if (!IsRegularFile(model)) return false;
  const absl::StatusOr<FileContents> contents = ReadFile(model);
  return contents.ok() && host::LooksLikeLibrary(contents->bytes);
}

absl::StatusOr<Module> LoadModule(const CommonOptions& options,
                                  std::span<const frontend::NamedArray> inputs) {
  return Load(options, inputs, Purpose::kLibrary);
}

absl::StatusOr<Module> LoadWithDefaults(const CommonOptions& options,
                                        std::span<const frontend::NamedArray> inputs) {
  return Load(options, inputs, Purpose::kStaticGraph);
}

absl::StatusOr<Module> LoadAsWritten(const CommonOptions& options) {
  return Load(options, {}, Purpose::kAsWritten);
}

bool NamesOnnxFile(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".onnx"); }

absl::StatusOr<std::string> SerializeModule(const CommonOptions& options, Module module) {
  if (!NamesOnnxFile(options.output)) return PrintModule(module);
  if (module.Find("main") == nullptr) return InvalidError(options.model, ": it has no @main");
  absl::StatusOr<std::string> bytes = exporter::ExportOnnx(std::move(module));
  if (bytes.ok()) return bytes;
  return absl::Status(bytes.status().code(), absl::StrCat("cannot write ", options.output,
                                                          " as ONNX: ", bytes.status().message(),
                                                          "; give -o a name that ends in .relay"));
}

absl::StatusOr<language::StateOptions> StateOf(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(const std::optional<ModelFolder> folder, ReadModelFolder(options.model));
  language::StateOptions state = folder ? folder->state : language::StateOptions();
  state.pairs.insert(state.pairs.end(), options.state.begin(), options.state.end());
  return state;
}

absl::StatusOr<std::vector<std::vector<Shape>>> TypicalShapes(const CommonOptions& options,
                                                              const Module& module) {
  std::vector<std::vector<Shape>> variants;
  HONE_ASSIGN_OR_RETURN(const language::StateOptions state, StateOf(options));
  const auto pairs = language::MatchStatePairs(module.main(), state);
  HONE_RETURN_IF_ERROR(At(options.model, pairs.status()));
  std::vector<frontend::DeclaredInput> inputs;
  for (int input = 0; frontend::DeclaredInput& declared : frontend::DeclaredInputs(module.main())) {
    if (std::ranges::count(*pairs, input++, &language::StatePair::input) == 0)
      inputs.push_back(std::move(declared));
  }
  for (const std::vector<frontend::NamedShape>& listed : options.typical_shapes) {
    HONE_ASSIGN_OR_RETURN(
        std::vector<Shape> shapes,
        frontend::ResolveInputShapes(inputs, {.input_shapes = listed}, "--typical-shapes"));
    for (int input = 0; input < std::ssize(shapes); ++input) {
      if (std::ranges::count(shapes[input], kOpenSize) == 0) continue;
      return InvalidError("--typical-shapes leaves a size of '", inputs[input].name,
                          "' open; give its shape too");
    }
    if (std::ranges::count(variants, shapes) == 0) variants.push_back(std::move(shapes));
  }
  return variants;
}

absl::StatusOr<driver::Network> BuildNetwork(const CommonOptions& options, Module module) {
  HONE_ASSIGN_OR_RETURN(const auto typical, TypicalShapes(options, module));
  HONE_ASSIGN_OR_RETURN(const language::StateOptions state, StateOf(options));
  absl::StatusOr<driver::Network> network = driver::BuildNetwork(
      std::move(module), typical, state, /*saves_memory=*/NamesEmbedded(options.target));
  HONE_RETURN_IF_ERROR(At(options.model, network.status()));
  network->sources = HashSources(options);
  return network;
}

}  // namespace hone::api
