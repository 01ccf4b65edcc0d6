#include "bindings/onnxruntime/loaded_part.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace hone::provider {

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define HONE_FIND(name) \
  decltype(&hone_##name) name = reinterpret_cast<decltype(&hone_##name)>(Find("hone_" #name))
// NOLINTEND(bugprone-macro-parentheses)

class Library {
 private:
  void* Find(const char* name) const {
    void* function = handle_ ? dlsym(handle_.get(), name) : nullptr;
    if (function == nullptr) Throw(std::string("cannot load a compiled part: ") + dlerror());
    return function;
  }

  std::unique_ptr<void, int (*)(void*)> handle_;

 public:
  explicit Library(const std::string& path)
      : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {}

  HONE_FIND(input_info);
  HONE_FIND(output_info);
  HONE_FIND(model_load);
  HONE_FIND(model_release);
  HONE_FIND(pool_create);
  HONE_FIND(pool_release);
  HONE_FIND(context_create);
  HONE_FIND(context_release);
  HONE_FIND(set_input);
  HONE_FIND(set_output);
  HONE_FIND(get_output);
  HONE_FIND(run);
};

namespace {

template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
  HoneError error;
  const HoneStatus status = function(arguments..., &error);
  if (status != HONE_OK)
    Throw(error.message, status == HONE_INVALID_ARGUMENT ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL);
}

bool IsOpen(const HoneTensorInfo& info) { return info.bytes < 0; }

}  // namespace

LoadedPart::LoadedPart(const std::string& path, std::shared_ptr<HonePool>& pool)
    : OrtNodeComputeInfo{}, library_(std::make_shared<Library>(path)) {
  if (pool == nullptr) {
    HonePool* created = nullptr;
    Call(library_->pool_create, 0, 0U, &created);
    pool.reset(created, [library = library_](HonePool* old) { library->pool_release(old); });
  }
  pool_ = pool;
  Call(library_->model_load, &model_);

  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return Guard([&] { static_cast<LoadedPart*>(self)->Run(Ort::KernelContext(call)); });
  };
}

LoadedPart::~LoadedPart() {
  for (HoneContext* context : idle_) library_->context_release(context);
  library_->model_release(model_);
}

bool LoadedPart::HasOutput(const std::string& name) const {
  for (size_t i = 0; const HoneTensorInfo* info = library_->output_info(i); ++i) {
    if (info->name == name) return true;
  }
  return false;
}

void LoadedPart::Bind(Ort::ConstNode fused) {
  const auto match = [](auto describe, const std::vector<Ort::ConstValueInfo>& values) {
    std::vector<Port> ports;
    while (const HoneTensorInfo* info = describe(ports.size())) {
      const auto found = std::ranges::find(values, info->name, &Ort::ConstValueInfo::GetName);
      if (found == values.end()) Throw(std::string("the fused node lacks '") + info->name + "'");
      ports.push_back({info, static_cast<size_t>(found - values.begin())});
    }
    return ports;
  };
  inputs_ = match(library_->input_info, fused.GetInputs());
  outputs_ = match(library_->output_info, fused.GetOutputs());
}

void LoadedPart::Run(Ort::KernelContext call) {
  const auto give_back = [this](HoneContext* context) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(context);
  };
  HoneContext* context = nullptr;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    context = idle_.back();
    idle_.pop_back();
  }
  if (context == nullptr) Call(library_->context_create, model_, pool_.get(), &context);
  const std::unique_ptr<HoneContext, decltype(give_back)> lease(context, give_back);
  RunIn(context, call);
}

void LoadedPart::RunIn(HoneContext* context, Ort::KernelContext call) const {
  for (const auto& [info, place] : inputs_) {
    const Ort::ConstValue value = call.GetInput(place);
    std::vector<int64_t> shape = value.GetTensorTypeAndShapeInfo().GetShape();
    const HoneTensor tensor = {.data = const_cast<void*>(value.GetTensorRawData()),
                               .device = info->tensor.device,
                               .ndim = static_cast<int32_t>(shape.size()),
                               .dtype = info->tensor.dtype,
                               .shape = shape.data()};
    Call(library_->set_input, context, info->name, &tensor);
  }
  const auto allocate = [&](size_t place, const HoneTensor& like) {
    return call.GetOutput(place, like.shape, like.ndim);
  };
  for (const auto& [info, place] : outputs_) {
    if (IsOpen(*info)) continue;
    HoneTensor tensor = info->tensor;
    tensor.data = allocate(place, tensor).GetTensorMutableRawData();
    Call(library_->set_output, context, info->name, &tensor);
  }
  Call(library_->run, context);
  // ONNX Runtime allocates every output itself, and needs the shape first.
  for (const auto& [info, place] : outputs_) {
    if (!IsOpen(*info)) continue;
    HoneTensor result;
    Call(library_->get_output, context, info->name, &result);
    Ort::UnownedValue output = allocate(place, result);
    if (const size_t bytes = output.GetTensorSizeInBytes(); bytes != 0)
      std::memcpy(output.GetTensorMutableRawData(), result.data, bytes);
  }
}

}  // namespace hone::provider
