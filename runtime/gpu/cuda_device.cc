// CUDA's devices, through their primary contexts, which frameworks use too.
#include <algorithm>
#include <cinttypes>

#include "runtime/gpu/cuda_api.h"
#include "runtime/gpu/cuda_stream.h"
#include "runtime/gpu/driver.h"
#include "runtime/gpu/heap.h"

namespace hone::runtime {
namespace {

class CudaDevice final : public GpuDevice {
 public:
  explicit CudaDevice(const GpuInfo& info) : info_(info) {}

  HoneStatus Open(HoneError* error) {
    HONE_TRY(api_.Start(error));
    HONE_TRY(api_.Check(api_.get_device(&device_, info_.index), "open the device", error));
    return api_.Check(api_.retain_context(&context_, device_), "open the device", error);
  }

  HoneStatus Allocate(size_t bytes, void*& buffer, HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(api_.allocate(&buffer, std::max<size_t>(bytes, 1)), "allocate memory", error);
  }

  void Free(void* buffer) override {
    const CudaScope scope(api_, context_);
    if (buffer != nullptr) api_.free(buffer);
  }

  // A cubin runs within its generation, on any driver of its toolkit's major version. PTX runs on
  // later generations too, but only a driver as new as its toolkit can read it.
  HoneStatus Load(const GpuCode& code, void*& module, HoneError* error) override {
    if (info_.architecture < code.architecture) {
      return Fail(error, HONE_UNSUPPORTED_GPU,
                  "the code needs sm_%" PRId64 ", and %s is sm_%d; compile it for this device",
                  code.architecture, info_.name.data(), info_.architecture);
    }
    const bool fits_cubin = info_.architecture / 10 == code.architecture / 10;
    const int64_t needed = fits_cubin ? code.toolkit_version / 1000 * 1000 : code.toolkit_version;
    int version = 0;
    api_.driver_version(&version);
    if (version < needed) {
      return Fail(error, HONE_UNSUPPORTED_GPU,
                  "the code needs a driver for CUDA %" PRId64 ".%" PRId64
                  ", and this one is for %d.%d; upgrade "
                  "it, or compile for this device with an older NVRTC (HONE_NVRTC)",
                  needed / 1000, needed % 1000 / 10, version / 1000, version % 1000 / 10);
    }
    const CudaScope scope(api_, context_);
    // A driver may refuse a cubin of its own generation, and can then still compile the PTX.
    if (fits_cubin && api_.load_module(&module, code.cubin) == 0) return HONE_OK;
    return api_.Check(api_.load_module(&module, code.text), "load the code", error);
  }

  void Unload(void* module) override {
    const CudaScope scope(api_, context_);
    if (module != nullptr) api_.unload_module(module);
  }

  HoneStatus OpenStream(GpuStream*& stream, HoneError* error) override {
    return OpenCudaStream(api_, context_, stream, error);
  }

  void Release() override {
    if (context_ != nullptr) api_.release_context(device_);
    Delete(this);
  }

  int cuda_ordinal() const override { return info_.index; }

 private:
  CudaApi api_;
  GpuInfo info_;
  int device_ = 0;
  void* context_ = nullptr;
};

int Describe(const CudaApi& api, GpuInfo& info) {
  int device = 0;
  int result = api.get_device(&device, info.index);
  if (result == 0)
    result = api.device_name(info.name.data(), static_cast<int>(info.name.size()), device);
  const auto read = [&](int attribute) {
    int value = 0;
    if (result == 0) result = api.attribute(&value, attribute, device);
    return value;
  };
  info.architecture = 10 * read(kCudaMajor) + read(kCudaMinor);
  info.units = read(kCudaMultiprocessors);
  info.max_threads = read(kCudaMaxThreads);
  info.shared_bytes = read(kCudaSharedBytes);
  return result;
}

HoneStatus List(GpuList& list, HoneError* error) {
  const CudaApi api;
  HONE_TRY(api.Start(error));
  int count = 0;
  HONE_TRY(api.Check(api.device_count(&count), "list its devices", error));
  if (count == 0)
    return Fail(error, HONE_UNSUPPORTED_GPU, "CUDA finds no GPU; check that nvidia-smi lists one");
  list.count = std::min<size_t>(count, list.slots.size());
  for (size_t i = 0; i < list.count; ++i) {
    list.slots[i].index = static_cast<int>(i);
    HONE_TRY(api.Check(Describe(api, list.slots[i]), "describe a device", error));
  }
  return HONE_OK;
}

}  // namespace

const GpuDriver kCudaDriver = {"CUDA", List,
                               [](const GpuInfo& info, GpuDevice*& device, HoneError* error) {
                                 return MakeAndOpen<CudaDevice>(device, error, info);
                               }};

}  // namespace hone::runtime
