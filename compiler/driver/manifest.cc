#include "compiler/driver/manifest.h"

#include "nlohmann/json.hpp"
#include "support/version.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

Json Describe(std::span<const ModelTensor> tensors) {
  Json list = Json::array();
  for (const ModelTensor& tensor : tensors) {
    Json shape = Json::array();
    for (const int64_t size : tensor.shape) {
      const std::string name = tensor.size_names.empty() ? "" : tensor.size_names[shape.size()];
      shape.push_back(size != HONE_ANY_SIZE ? Json(size) : Json(name.empty() ? "?" : name));
    }
    list.push_back({{"name", tensor.name}, {"dtype", DTypeName(tensor.type)}, {"shape", shape}});
  }
  return list;
}

}  // namespace

std::string WriteManifest(std::span<const ModelImage> images, std::span<const SourceHash> sources) {
  const ModelImage& image = images.front();
  Json manifest = {{"hone_version", kHoneVersion},       {"target", image.target.cpu},
                   {"features", image.target.features},  {"threads", image.target.threads},
                   {"inputs", Describe(image.inputs)},   {"outputs", Describe(image.outputs)},
                   {"weight_bytes", image.weight_bytes}, {"sources", Json::array()}};
  for (const auto& [role, sha256] : sources)
    manifest["sources"].push_back({{"role", role}, {"sha256", sha256}});
  for (const ModelImage& other : images.subspan(1)) {
    manifest["other_targets"].push_back(
        {{"target", other.target.cpu}, {"features", other.target.features}});
  }
  return manifest.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace hone
