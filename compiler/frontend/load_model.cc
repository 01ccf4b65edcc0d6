#include "compiler/frontend/load_model.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/model_format.h"
#include "compiler/frontend/onnx/data_locations.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/relay/dialect.h"
#include "compiler/frontend/tflite/import.h"
#include "compiler/frontend/torch/import.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/text/parser.h"
#include "compiler/ops/ops.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

// The two functions trade names.
absl::Status ChooseEntry(Module& module, std::string_view entry) {
  if (module.Find(entry) == nullptr) {
    const auto name = [](std::string* out, const Function& f) {
      absl::StrAppend(out, "@", f.name);
    };
    return InvalidError("--entry: there is no @", entry, ", only ",
                        absl::StrJoin(module.functions, ", ", name));
  }
  const auto trade = [&](std::string& name) {
    if (name == entry || name == "main") name = name == entry ? "main" : entry;
  };
  for (Function& function : module.functions) {
    trade(function.name);
    for (Binding& binding : function.bindings) {
      if (auto* global = std::get_if<GlobalNode>(&binding.node)) trade(global->name);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> Import(ModelFormat format, const FileContents& file, const std::string& path,
                              const LoadOptions& options) {
  if (format == ModelFormat::kPyTorch) {
    HONE_ASSIGN_OR_RETURN(const torch::Program program, torch::ReadProgram(file));
    return torch::ImportProgram(program, options);
  }
  if (format == ModelFormat::kTflite) {
    HONE_ASSIGN_OR_RETURN(const tflite::Model model, tflite::DecodeModel(file));
    return tflite::ImportModel(model, options);
  }
  HONE_ASSIGN_OR_RETURN(const OnnxModel model, DecodeOnnx(file.bytes, path));
  return ImportOnnx(model, options);
}

absl::StatusOr<Module> LoadRelay(std::string_view text, const std::string& path,
                                 const LoadOptions& options, const RelayOptions& relay) {
  const ParseOptions parse_options = {.file_name = path,
                                      .input_shapes = options.ShapesByName(),
                                      .must_run = relay.must_run,
                                      .dialect = &TvmDialect(),
                                      .invent_constant = relay.invent_constant};
  HONE_ASSIGN_OR_RETURN(Module module, ParseModule(text, ops::CheckCall, parse_options));

  if (module.Find("main") == nullptr ||
      !std::ranges::all_of(module.main().parameters(), &Type::IsTensor, &Binding::type))
    return module;

  // The parser has filled in the sizes that are given. The names and the fixed ones must agree too.
  std::vector<DeclaredInput> inputs;
  for (const Binding& parameter : module.main().parameters()) {
    const std::vector<std::string>& names = parameter.As<ParameterNode>()->size_names;
    std::vector<DeclaredDimension> dimensions;
    for (const int64_t extent : parameter.type.shape())
      dimensions.push_back(
          {.extent = extent, .symbol = names.empty() ? "" : names[dimensions.size()]});
    inputs.push_back({parameter.As<ParameterNode>()->name, std::move(dimensions)});
  }
  HONE_RETURN_IF_ERROR(At(path, ResolveInputShapes(inputs, options).status()));
  return module;
}

}  // namespace

absl::StatusOr<Module> LoadModel(const std::string& path, const LoadOptions& options,
                                 const RelayOptions& relay) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  const absl::StatusOr<ModelFormat> format = DetectModelFormat(file.bytes);
  if (!format.ok()) return At(path, format.status());
  absl::StatusOr<Module> module;
  if (*format == ModelFormat::kRelayText) {
    // The parser would hold the shapes against the file's own @main.
    HONE_ASSIGN_OR_RETURN(
        module,
        LoadRelay(file.bytes, path, options.entry.empty() ? options : LoadOptions(), relay));
  } else {
    module = Import(*format, file, path, options);
  }
  HONE_RETURN_IF_ERROR(At(path, module.status()));
  if (!options.entry.empty() && *format != ModelFormat::kTflite)
    HONE_RETURN_IF_ERROR(At(path, ChooseEntry(*module, options.entry)));
  return module;
}

std::vector<std::string> ExternalDataFiles(const std::string& path) {
  const absl::StatusOr<FileContents> file = ReadFile(path);
  if (!file.ok() ||
      DetectModelFormat(file->bytes).value_or(ModelFormat::kTflite) != ModelFormat::kOnnx)
    return {};
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::vector<std::string> files;
  for (const std::string& location : ExternalDataLocations(file->bytes)) {
    files.push_back(folder / std::filesystem::path(location).lexically_normal());
  }
  return files;
}

}  // namespace hone::frontend
