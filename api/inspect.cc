#include "api/inspect.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/internal/model_folder.h"
#include "api/internal/model_source.h"
#include "compiler/frontend/outline.h"
#include "host/library_file.h"
#include "support/files.h"
#include "support/json.h"
#include "support/status.h"
#include "support/units.h"

namespace hone::api {
namespace {

absl::StatusOr<Json> DescribeLibrary(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  const absl::StatusOr<host::ModelFileNotes> notes = host::ReadModelNotes(file.bytes);
  HONE_RETURN_IF_ERROR(At(path, notes.status()));
  Json json = {{"format", "library"}, {"api_version", notes->api_version}};
  if (!notes->manifest.empty()) json.update(Json::parse(notes->manifest));
  json.erase("testing");
  return json;
}

Json Describe(std::span<const frontend::TensorOutline> tensors) {
  Json list = Json::array();
  for (const frontend::TensorOutline& tensor : tensors) {
    Json& json = list.emplace_back(Json{{"name", tensor.name}});
    if (tensor.type) json["dtype"] = DTypeName(*tensor.type);
    if (!tensor.dimensions) continue;
    json["shape"] = Json::array();
    for (const auto& [extent, symbol] : *tensor.dimensions)
      json["shape"].push_back(extent ? Json(*extent) : Json(symbol.empty() ? "?" : symbol));
  }
  return list;
}

absl::Status AddCost(absl::StatusOr<Module> module, Json& json) {
  HONE_RETURN_IF_ERROR(module.status());
  HONE_ASSIGN_OR_RETURN(const driver::Network network, driver::BuildNetwork(*std::move(module)));
  const passes::KernelGraph& graph = network.graph;
  double flops = 0;
  for (const passes::WorkloadCall& call : graph.calls)
    flops += call.is_fallback ? 0 : CountFlops(graph.workloads[call.workload]);
  int64_t bytes = 0;
  for (const Array& constant : graph.constants) bytes += constant.byte_size();
  json["weight_bytes"] = bytes;
  json["kernels"] = graph.calls.size();
  json["flops"] = flops;
  if (graph.control)
    json["flops_at"] = FormatShapes(network.names.inputs, graph.control->typical_shapes[0]);
  return absl::OkStatus();
}

absl::StatusOr<Json> DescribeSource(const CommonOptions& options) {
  std::optional<frontend::ModelOutline> outline;
  if (const std::string file = ModelFileOf(options.model); IsRegularFile(file)) {
    HONE_ASSIGN_OR_RETURN(
        outline, frontend::OutlineFile(
                     file, {.input_shapes = options.input_shapes, .entry = options.entry}));
  }
  if (!outline) {
    HONE_ASSIGN_OR_RETURN(Module module, LoadModule(options));
    outline = frontend::OutlineModule(std::move(module));
  }
  Json json = {{"format", outline->format}};
  if (outline->opset) json["opset"] = *outline->opset;
  if (!outline->signatures.empty()) json["signatures"] = outline->signatures;
  json["inputs"] = Describe(outline->inputs);
  json["outputs"] = Describe(outline->outputs);
  json["operators"] = outline->operators;
  json["unsupported"] = outline->unsupported;
  json["refused_nodes"] = outline->refused_nodes;
  const absl::Status status = AddCost(std::move(outline->module), json);
  if (!status.ok() && outline->unsupported.empty()) json["problem"] = status.message();
  return json;
}

}  // namespace

absl::StatusOr<Json> Inspect(const CommonOptions& options) {
  if (!IsLibrary(options.model)) return DescribeSource(options);
  try {
    return DescribeLibrary(options.model);
  } catch (const Json::exception&) {
    return DamagedManifestError(options.model);
  }
}

absl::Status DamagedManifestError(const std::string& library) {
  return InvalidError(library, ": its manifest is damaged; copy or compile it again");
}

}  // namespace hone::api
