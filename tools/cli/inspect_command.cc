// Both kinds of file are described as JSON first, and the text is made from that.
#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/outline.h"
#include "runtime/runner/library_file.h"
#include "support/files.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/model_source.h"
#include "tools/cli/units.h"

namespace hone {
namespace {

absl::StatusOr<Json> DescribeLibrary(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  const absl::StatusOr<ModelFileNotes> notes = ReadModelNotes(file.bytes);
  HONE_RETURN_IF_ERROR(At(path, notes.status()));
  Json json = {{"format", "library"}, {"api_version", notes->api_version}};
  if (!notes->manifest.empty()) json.update(Json::parse(notes->manifest));
  json.erase("testing");
  return json;
}

Json Describe(std::span<const TensorOutline> tensors) {
  Json list = Json::array();
  for (const TensorOutline& tensor : tensors) {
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
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(*std::move(module)));
  const KernelGraph& graph = network.graph;
  double flops = 0;
  for (const WorkloadCall& call : graph.calls) flops += CountFlops(graph.workloads[call.workload]);
  int64_t bytes = 0;
  for (const Array& constant : graph.constants) bytes += constant.byte_size();
  json["weight_bytes"] = bytes;
  json["kernels"] = graph.calls.size();
  json["flops"] = flops;
  if (graph.control)
    json["flops_at"] = FormatShapes(network.names.inputs, graph.control->typical_shapes[0]);
  return absl::OkStatus();
}

absl::StatusOr<Json> DescribeSource(const InspectCommand& command) {
  std::optional<ModelOutline> outline;
  if (IsRegularFile(command.model)) {
    HONE_ASSIGN_OR_RETURN(outline,
                          OutlineOnnx(command.model, {.input_shapes = command.input_shapes}));
  }
  if (!outline) {
    HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
    outline = OutlineModule(std::move(module));
  }
  Json json = {{"format", outline->opset ? "onnx" : "graph"}};
  if (outline->opset) json["opset"] = *outline->opset;
  json["inputs"] = Describe(outline->inputs);
  json["outputs"] = Describe(outline->outputs);
  json["operators"] = outline->operators;
  json["unsupported"] = outline->unsupported;
  json["refused_nodes"] = outline->refused_nodes;
  const absl::Status status = AddCost(std::move(outline->module), json);
  if (!status.ok() && outline->unsupported.empty()) json["problem"] = status.message();
  return json;
}

std::string Plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string Join(const Json& list, std::string_view separator) {
  return absl::StrJoin(list, separator,
                       [](std::string* out, const Json& item) { *out += Plain(item); });
}

std::string ListTensors(std::string_view title, const Json& tensors) {
  std::string text = absl::StrCat(title, ":\n");
  for (const Json& tensor : tensors) {
    absl::StrAppend(&text, "  ", Plain(tensor.at("name")));
    if (tensor.contains("dtype")) absl::StrAppend(&text, ": ", Plain(tensor["dtype"]));
    if (tensor.contains("shape")) absl::StrAppend(&text, " [", Join(tensor["shape"], ", "), "]");
    text += "\n";
  }
  return text;
}

std::string ListPorts(const Json& json) {
  std::string text =
      ListTensors("Inputs", json.at("inputs")) + ListTensors("Outputs", json.at("outputs"));
  if (json.contains("weight_bytes"))
    absl::StrAppend(&text, "Weights: ", FormatBytes(json["weight_bytes"]), "\n");
  return text;
}

std::string LibraryText(const Json& json) {
  const std::string api =
      absl::StrCat("with version ", Plain(json.at("api_version")), " of the C API\n");
  if (!json.contains("hone_version"))
    return absl::StrCat("A library ", api, "It has no manifest; compile it again to add one.\n");
  std::string text = absl::StrCat("A library from hone ", Plain(json["hone_version"]), ", ", api,
                                  "Target: ", Plain(json.at("target")), ", ",
                                  FormatCount(json.at("threads"), "thread"), "\n");
  if (!json.at("features").empty())
    absl::StrAppend(&text, "Needs: ", Join(json["features"], " "), "\n");
  for (const Json& other : json.value("other_targets", Json::array())) {
    absl::StrAppend(&text, "Or else: ", Plain(other.at("target")), ", which needs ",
                    Join(other.at("features"), " "), "\n");
  }
  text += ListPorts(json);
  for (const Json& source : json.at("sources"))
    absl::StrAppend(&text, "SHA-256 of the ", Plain(source.at("role")), ": ",
                    Plain(source.at("sha256")), "\n");
  return text;
}

std::string SourceText(const Json& json) {
  std::string text = json.contains("opset")
                         ? absl::StrCat("An ONNX model of opset ", Plain(json["opset"]), "\n")
                         : "";
  absl::StrAppend(&text, ListPorts(json), "Operators:\n");
  for (const auto& [name, count] : json["operators"].items())
    absl::StrAppendFormat(&text, "%7d %s\n", count.get<int64_t>(), name);
  if (json.contains("flops")) {
    absl::StrAppendFormat(&text, "Work: %.4g GFLOP in %s", json["flops"].get<double>() / 1e9,
                          FormatCount(json["kernels"], "kernel"));
    if (json.contains("flops_at"))
      absl::StrAppend(&text, ", if each runs once, at ", Plain(json["flops_at"]));
    text += "\n";
  }
  if (json.contains("problem"))
    return absl::StrCat(text, "Cannot be compiled: ", Plain(json["problem"]), "\n");
  if (json["unsupported"].empty()) return text + "Unsupported: nothing\n";
  return absl::StrCat(text, "Unsupported:\n  ", Join(json["unsupported"], "\n  "), "\n");
}

absl::Status InspectLibrary(const InspectCommand& command) {
  try {
    HONE_ASSIGN_OR_RETURN(const Json json, DescribeLibrary(command.model));
    return PrintResult(command.json ? Dump(json) : LibraryText(json));
  } catch (const Json::exception&) {
    return InvalidError(command.model, ": its manifest is damaged; copy or compile it again");
  }
}

}  // namespace

absl::Status Execute(const InspectCommand& command) {
  if (IsLibrary(command.model)) return InspectLibrary(command);
  HONE_ASSIGN_OR_RETURN(const Json json, DescribeSource(command));
  return PrintResult(command.json ? Dump(json) : SourceText(json));
}

}  // namespace hone
