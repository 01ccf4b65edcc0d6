#include "compiler/frontend/load_model.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/model_format.h"
#include "compiler/frontend/onnx/data_locations.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/relay/dialect.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/text/parser.h"
#include "compiler/ops/ops.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

absl::StatusOr<Module> LoadOnnx(std::string_view bytes, const std::string& path,
                                const LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(const OnnxModel model, DecodeOnnx(bytes, path));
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
  if (*format == ModelFormat::kRelayText) {
    HONE_ASSIGN_OR_RETURN(Module module, LoadRelay(file.bytes, path, options, relay));
    return module;
  }
  absl::StatusOr<Module> module = LoadOnnx(file.bytes, path, options);
  if (!module.ok()) return At(path, module.status());
  return Module{*std::move(module)};
}

std::vector<std::string> ExternalDataFiles(const std::string& path) {
  const absl::StatusOr<FileContents> file = ReadFile(path);
  if (!file.ok()) return {};
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::vector<std::string> files;
  for (const std::string& location : ExternalDataLocations(file->bytes)) {
    files.push_back(folder / std::filesystem::path(location).lexically_normal());
  }
  return files;
}

}  // namespace hone::frontend
