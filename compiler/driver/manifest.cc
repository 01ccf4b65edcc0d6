#include "compiler/driver/manifest.h"

#include "nlohmann/json.hpp"
#include "support/status.h"
#include "support/version.h"

namespace hone::driver {
namespace {

using Json = nlohmann::ordered_json;

Json Describe(std::span<const codegen::ModelTensor> tensors) {
  Json list = Json::array();
  for (const codegen::ModelTensor& tensor : tensors) {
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

std::string WriteManifest(std::span<const codegen::ModelImage> images,
                          const passes::KernelGraph& graph, std::span<const SourceHash> sources) {
  const codegen::ModelImage& image = images.front();
  Json manifest = {{"hone_version", kHoneVersion},       {"target", image.target.cpu},
                   {"features", image.target.features},  {"threads", image.target.threads},
                   {"inputs", Describe(image.inputs)},   {"outputs", Describe(image.outputs)},
                   {"weight_bytes", image.weight_bytes}, {"sources", Json::array()}};
  Json& testing = manifest["testing"] = {{"seeds", Json::array()}, {"tolerances", Json::array()}};
  for (const passes::Port& input : graph.inputs)
    testing["seeds"].push_back({input.seeds.least, input.seeds.most});
  for (const passes::Port& output : graph.outputs) {
    const auto [relative, is_quantized] = OutputTolerance(output.lineage, image.target.Tolerance());
    testing["tolerances"].push_back({relative, is_quantized});
  }
  if (graph.control) {
    testing["typical_shapes"] = graph.control->typical_shapes;
    for (const KeptTensor& state : graph.control->states) manifest["state"].push_back(state.name);
  }
  for (const auto& [role, sha256] : sources)
    manifest["sources"].push_back({{"role", role}, {"sha256", sha256}});
  for (const codegen::ModelImage& other : images.subspan(1)) {
    manifest["other_targets"].push_back(
        {{"target", other.target.cpu}, {"features", other.target.features}});
  }
  return manifest.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

absl::StatusOr<TestingNotes> ReadTestingNotes(std::string_view manifest) try {
  const Json json = manifest.empty() ? Json::object() : Json::parse(manifest);
  const Json testing = json.value("testing", Json::object());
  TestingNotes notes = {
      .product_tolerance =
          Target{.features = json.value("features", std::vector<std::string>())}.Tolerance(),
      .typical_shapes = testing.value("typical_shapes", std::vector<std::vector<Shape>>())};
  for (const Json& range : testing.value("seeds", Json::array()))
    notes.seeds.push_back({range.at(0), range.at(1)});
  for (const Json& tolerance : testing.value("tolerances", Json::array()))
    notes.tolerances.emplace_back(tolerance.at(0), tolerance.at(1));
  return notes;
} catch (const Json::exception&) {
  return InvalidError("its manifest is damaged; copy or compile it again");
}

}  // namespace hone::driver
