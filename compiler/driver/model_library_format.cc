#include <array>
#include <numeric>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/driver/embedded_c.h"
#include "compiler/graph/metadata.h"
#include "nlohmann/json.hpp"

namespace hone {
namespace {

constexpr size_t kBlockBytes = 512;

// In POSIX's ustar format. Times and owners are zero, so that the same model gives the same bytes.
void AppendToTar(std::string_view path, std::string_view contents, std::string& tar) {
  std::string header(kBlockBytes, '\0');
  const auto put = [&](size_t offset, std::string_view text) {
    header.replace(offset, text.size(), text);
  };
  put(0, path);
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  put(124, absl::StrFormat("%011o", contents.size()));
  put(136, "00000000000");
  put(148, "        0");  // Blanks for the checksum, then the type of a regular file.
  put(257, "ustar");
  put(263, "00");
  put(148, absl::StrFormat("%06o%c", std::accumulate(header.begin(), header.end(), 0), '\0'));
  absl::StrAppend(&tar, header, contents, std::string(-contents.size() % kBlockBytes, '\0'));
}

std::string Metadata(const EmbeddedC& code) {
  using Json = nlohmann::ordered_json;
  int64_t io_bytes = 0;
  const auto describe = [&](std::span<const ModelTensor> tensors) {
    Json table = Json::object();
    for (const ModelTensor& tensor : tensors) {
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

std::string PackModelLibrary(const EmbeddedC& code, std::string_view relay) {
  const std::string header = absl::StrCat("tvmgen_", code.name, ".h");
  const std::string source = absl::StrCat("./codegen/host/src/", code.name, "_lib");
  // The weights are in the code, so the file of parameters lists none.
  constexpr std::array<uint64_t, 4> kNoParameters = {kTvmParametersMagic};
  std::string tar;
  AppendToTar("./metadata.json", Metadata(code), tar);
  AppendToTar("./codegen/host/include/" + header, code.header, tar);
  AppendToTar(source + "0.c", absl::StrCat("#include \"", header, "\"\n\n", code.model), tar);
  AppendToTar(source + "1.c", code.kernels, tar);
  AppendToTar(absl::StrCat("./parameters/", code.name, ".params"),
              {reinterpret_cast<const char*>(kNoParameters.data()), sizeof kNoParameters}, tar);
  AppendToTar(absl::StrCat("./src/", code.name, ".relay"), relay, tar);
  return tar + std::string(2 * kBlockBytes, '\0');
}

}  // namespace hone
