// A compiled part, as the kernel of the node that stands for it.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "bindings/onnxruntime/ort.h"
#include "runtime/hone.h"

namespace hone::provider {

class Library;

class LoadedPart : public OrtNodeComputeInfo {
 public:
  // All parts of a session take turns on `pool`, which the first one makes.
  LoadedPart(const std::string& path, std::shared_ptr<HonePool>& pool);
  LoadedPart(const LoadedPart&) = delete;
  LoadedPart& operator=(const LoadedPart&) = delete;
  ~LoadedPart();

  bool HasOutput(const std::string& name) const;

  // ONNX Runtime numbers the tensors in the order of its own node.
  void Bind(Ort::ConstNode fused);

 private:
  struct Port {
    const HoneTensorInfo* info;
    size_t place;
  };

  void Run(Ort::KernelContext call);
  void RunIn(HoneContext* context, Ort::KernelContext call) const;

  std::shared_ptr<Library> library_;
  std::shared_ptr<HonePool> pool_;
  HoneModel* model_ = nullptr;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::mutex mutex_;
  std::vector<HoneContext*> idle_;  // One for each caller that there has been at once.
};

}  // namespace hone::provider
