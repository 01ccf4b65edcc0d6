#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/link/tar.h"
#include "compiler/driver/embedded/embedded_c.h"
#include "compiler/graph/text/metadata.h"
#include "nlohmann/json.hpp"

namespace hone::driver {
namespace {

std::string Metadata(const EmbeddedC& code) {
  using Json = nlohmann::ordered_json;
  int64_t io_bytes = 0;
  const auto describe = [&](std::span<const codegen::ModelTensor> tensors) {
    Json table = Json::object();
    for (const codegen::ModelTensor& tensor : tensors) {
      table[tensor.name] = {{"dtype", DTypeName(tensor.type)}, {"size", tensor.byte_size()}};
      io_bytes += tensor.byte_size();
    }
    return table;
  };
  Json main = {
      {"device", 1}, {"inputs", describe(code.inputs)}, {"outputs", describe(code.outputs)}};
  main["workspace_size_bytes"] = code.workspace_bytes;
  main["constants_size_bytes"] = code.weight_bytes;
  main["io_size_bytes"] = io_bytes;
  Json document = {{"version", 7}};
  Json& module = document["modules"][code.name] = {{"model_name", code.name},
                                                   {"export_datetime", "1970-01-01 00:00:00Z"},
                                                   {"style", "full-model"}};
  module["target"] = Json::array({"c"});
  module["executors"] = Json::array({"aot"});
  module["external_dependencies"] = Json::array();
  module["memory"]["functions"] = {{"main", Json::array({main})},
                                   {"operator_functions", Json::array()}};
  return document.dump(2) + "\n";
}

}  // namespace

absl::StatusOr<std::string> PackModelLibrary(const EmbeddedC& code, std::string_view relay) {
  const std::string header = absl::StrCat("tvmgen_", code.name, ".h");
  const std::string source = absl::StrCat("codegen/host/src/", code.name, "_lib");
  // The weights are in the code, so the file of parameters lists none.
  constexpr std::array<uint64_t, 4> kNoParameters = {kTvmParametersMagic};
  const codegen::TarMember members[] = {
      {"metadata.json", Metadata(code)},
      {"codegen/host/include/" + header, code.header},
      {source + "0.c", absl::StrCat("#include \"", header, "\"\n\n", code.model)},
      {source + "1.c", code.kernels},
      {absl::StrCat("parameters/", code.name, ".params"),
       {reinterpret_cast<const char*>(kNoParameters.data()), sizeof kNoParameters}},
      {absl::StrCat("src/", code.name, ".relay"), std::string(relay)}};
  return codegen::PackTar(members);
}

}  // namespace hone::driver
