#include "bindings/onnxruntime/provider.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

namespace hone::provider {

Provider::Provider(Ort::ConstSessionOptions session, const OrtLogger* logger)
    : OrtEp{}, logger_(logger) {
  constexpr std::string_view kPrefix = "ep.honeexecutionprovider.";
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key.starts_with(kPrefix)) options_.Set(key.substr(kPrefix.size()), value);
  }

  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return Guard([&] { static_cast<Provider*>(self)->Claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph**, const OrtNode** nodes, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
    return Guard([&] {
      std::vector<std::unique_ptr<LoadedPart>> parts;
      for (const OrtNode* node : std::span(nodes, count))
        parts.push_back(static_cast<Provider*>(self)->Adopt(Ort::ConstNode(node)));
      for (size_t i = 0; i < count; ++i) kernels[i] = parts[i].release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (OrtNodeComputeInfo* kernel : std::span(kernels, count))
      delete static_cast<LoadedPart*>(kernel);
  };
}

void Provider::Log(const std::string& message) const {
  ORT_CXX_LOG_NOEXCEPT(logger_, ORT_LOGGING_LEVEL_INFO, ("hone: " + message).c_str());
}

std::vector<Part> Provider::CompileAll(Ort::ConstGraph graph, Division& division) {
  // Leaving a node may change other parts too. Those that stay are not compiled twice.
  std::map<std::vector<size_t>, std::pair<std::unique_ptr<LoadedPart>, std::string>> done;
  std::vector<Part> parts;
  for (size_t left = -1; left != division.left().size();) {
    parts = division.Parts();
    left = division.left().size();
    for (const Part& part : parts) {
      if (done.contains(part.nodes)) continue;
      const auto result = CompilePart(graph, division, part, options_);
      if (const auto* compiled = std::get_if<Compiled>(&result)) {
        done[part.nodes] = {std::make_unique<LoadedPart>(compiled->library, pool_),
                            compiled->summary};
        continue;
      }
      const auto& [nodes, reason] = std::get<Unsupported>(result);
      Log(reason);
      for (const size_t node : nodes) division.Leave(node, "hone cannot compile it");
      break;
    }
  }
  for (const Part& part : parts) {
    auto& [loaded, summary] = done.at(part.nodes);
    claimed_.push_back(std::move(loaded));
    Log("takes " + summary);
  }
  return parts;
}

void Provider::Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
  claimed_.clear();
  Division division(graph);
  std::vector<Part> parts;
  try {
    parts = CompileAll(graph, division);
  } catch (const std::exception&) {
    // ONNX Runtime would only log a failure here, and run everything itself.
    failure_ = std::current_exception();
    parts = division.Parts();
  }
  for (const auto& [place, reason] : division.left()) {
    const Ort::ConstNode node = division.nodes()[place];
    Log("leaves " + node.GetOperatorType() + " node '" + node.GetName() + "', since " + reason);
  }
  const OrtNodeFusionOptions fusion = {.ort_version_supported = ORT_API_VERSION,
                                       .drop_constant_initializers = true};
  for (const Part& part : parts) {
    std::vector<const OrtNode*> nodes;
    for (const size_t place : part.nodes) nodes.push_back(division.nodes()[place]);
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                        nodes.size(), &fusion));
  }
}

std::unique_ptr<LoadedPart> Provider::Adopt(Ort::ConstNode fused) {
  if (failure_) std::rethrow_exception(failure_);
  const std::string output = fused.GetOutputs().at(0).GetName();
  const auto found = std::ranges::find_if(
      claimed_, [&](const auto& part) { return part != nullptr && part->HasOutput(output); });
  if (found == claimed_.end()) Throw("no compiled part gives '" + output + "'");
  (*found)->Bind(fused);
  return std::move(*found);
}

}  // namespace hone::provider
