#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/inspect.h"
#include "support/status.h"
#include "support/units.h"
#include "tools/cli/commands.h"

namespace hone::cli {
namespace {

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

}  // namespace

absl::Status Execute(const InspectCommand& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const Json json, api::Inspect(command));
  if (form == Form::kJson) return PrintResult(Dump(json));
  try {
    return PrintResult(json.at("format") == "library" ? LibraryText(json) : SourceText(json));
  } catch (const Json::exception&) {
    return api::DamagedManifestError(command.model);
  }
}

}  // namespace hone::cli
