// The execution provider of one session.
#pragma once

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "bindings/onnxruntime/compiler.h"
#include "bindings/onnxruntime/loaded_part.h"
#include "bindings/onnxruntime/ort.h"

namespace hone::provider {

inline constexpr const char* kProviderName = "HoneExecutionProvider";

class Provider : public OrtEp {
 public:
  Provider(Ort::ConstSessionOptions session, const OrtLogger* logger);

 private:
  // Only compiling shows what hone supports, so that is done here, and Adopt finds it ready.
  void Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims);
  std::vector<Part> CompileAll(Ort::ConstGraph graph, Division& division);
  std::unique_ptr<LoadedPart> Adopt(Ort::ConstNode fused);
  void Log(const std::string& message) const;

  Options options_;
  Ort::Logger logger_;
  std::shared_ptr<HonePool> pool_;
  std::vector<std::unique_ptr<LoadedPart>> claimed_;
  std::exception_ptr failure_;
};

}  // namespace hone::provider
