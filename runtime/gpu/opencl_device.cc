// OpenCL's devices, on all its platforms.
#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/gpu/driver.h"
#include "runtime/gpu/heap.h"
#include "runtime/gpu/opencl_api.h"
#include "runtime/gpu/opencl_stream.h"

namespace hone::runtime {
namespace {

constexpr uint64_t kAllTypes = 0xffffffff;
constexpr uint64_t kGpuType = 4;
constexpr uint64_t kReadAndWrite = 1;
constexpr unsigned kDeviceType = 0x1000;
constexpr unsigned kComputeUnits = 0x1002;
constexpr unsigned kWorkGroupSize = 0x1004;
constexpr unsigned kFloat32Support = 0x101b;
constexpr uint64_t kRoundsDivisionCorrectly = 1U << 7U;
constexpr unsigned kLocalBytes = 0x1023;
constexpr unsigned kDeviceName = 0x102b;
constexpr unsigned kDeviceVersion = 0x102f;
constexpr unsigned kFloat64Support = 0x1032;
constexpr unsigned kBuildLog = 0x1183;

class OpenClDevice final : public GpuDevice {
 public:
  explicit OpenClDevice(const GpuInfo& info) : device_(info.handle) {}

  HoneStatus Open(HoneError* error) {
    int result = 0;
    context_ = api_.create_context(nullptr, 1, &device_, nullptr, nullptr, &result);
    return OpenClApi::Check(result, "open the device", error);
  }

  HoneStatus Allocate(size_t bytes, void*& buffer, HoneError* error) override {
    int result = 0;
    buffer =
        api_.create_buffer(context_, kReadAndWrite, std::max<size_t>(bytes, 1), nullptr, &result);
    return OpenClApi::Check(result, "allocate memory", error);
  }

  void Free(void* buffer) override {
    if (buffer != nullptr) api_.release_buffer(buffer);
  }

  HoneStatus Load(const GpuCode& code, void*& module, HoneError* error) override {
    int result = 0;
    void* program = api_.create_program(context_, 1, &code.text, nullptr, &result);
    if (result == 0) result = api_.build(program, 1, &device_, BuildOptions(), nullptr, nullptr);
    if (result == 0) {
      module = program;
      return HONE_OK;
    }
    const HoneStatus status = OpenClApi::Check(result, "compile the code", error);
    size_t size = 0;
    HeapArray<char> log;
    if (program != nullptr &&
        api_.build_info(program, device_, kBuildLog, 0, nullptr, &size) == 0 &&
        log.Reset(size, nullptr) == HONE_OK &&
        api_.build_info(program, device_, kBuildLog, size, log.data(), nullptr) == 0) {
      Append(error, "\n%s", log.data());
    }
    Unload(program);
    return status == HONE_GPU_ERROR ? HONE_UNSUPPORTED_GPU : status;
  }

  void Unload(void* module) override {
    if (module != nullptr) api_.release_program(module);
  }

  HoneStatus OpenStream(GpuStream*& stream, HoneError* error) override {
    return OpenOpenClStream(api_, context_, device_, stream, error);
  }

  void Release() override {
    if (context_ != nullptr) api_.release_context(context_);
    Delete(this);
  }

  int cuda_ordinal() const override { return -1; }

 private:
  // Division may be 2.5 units off by default, so that floor(41 / 41) is 0. A device that lacks the
  // option refuses it, and there the code corrects its quotients itself.
  const char* BuildOptions() const {
    uint64_t support = 0;
    api_.device_info(device_, kFloat32Support, sizeof support, &support, nullptr);
    return (support & kRoundsDivisionCorrectly) != 0
               ? "-cl-std=CL1.2 -cl-denorms-are-zero -w -cl-fp32-correctly-rounded-divide-sqrt"
               : "-cl-std=CL1.2 -cl-denorms-are-zero -w -DCORRECT_DIVISION";
  }

  OpenClApi api_;
  void* device_;
  void* context_ = nullptr;
};

// False if the device is older than OpenCL 1.2.
bool Describe(const OpenClApi& api, void* device, GpuInfo& info) {
  // Narrower values fill the low bytes.
  const auto read = [&](unsigned what) {
    uint64_t value = 0;
    api.device_info(device, what, sizeof(value), &value, nullptr);
    return value;
  };
  info = {.handle = device,
          .units = static_cast<int>(read(kComputeUnits)),
          .max_threads = static_cast<int>(std::min<uint64_t>(read(kWorkGroupSize), 1024)),
          .shared_bytes = static_cast<int64_t>(std::min<uint64_t>(read(kLocalBytes), 48 << 10)),
          .is_gpu = (read(kDeviceType) & kGpuType) != 0,
          .has_float64 = read(kFloat64Support) != 0};
  std::array<char, 1024> text = {};
  api.device_info(device, kDeviceName, text.size(), text.data(), nullptr);
  memcpy(info.name.data(), text.data(), info.name.size());
  api.device_info(device, kDeviceVersion, text.size(), text.data(), nullptr);
  return strstr(text.data(), "OpenCL 1.0") != text.data() &&
         strstr(text.data(), "OpenCL 1.1") != text.data();
}

HoneStatus List(GpuList& list, HoneError* error) {
  const OpenClApi api;
  if (api.missing != nullptr) {
    return Fail(error, HONE_UNSUPPORTED_GPU,
                "there is no OpenCL loader (libOpenCL.so.1); install ocl-icd, and your GPU's "
                "OpenCL driver or PoCL");
  }
  std::array<void*, 16> platforms = {};
  api.get_platforms(platforms.size(), platforms.data(), nullptr);
  for (void* platform : platforms) {
    std::array<void*, 16> devices = {};
    if (platform != nullptr)
      api.get_devices(platform, kAllTypes, devices.size(), devices.data(), nullptr);
    for (void* device : devices) {
      if (device != nullptr && list.count < list.slots.size() &&
          Describe(api, device, list.slots[list.count]))
        ++list.count;
    }
  }
  if (list.count > 0) return HONE_OK;
  return Fail(
      error, HONE_UNSUPPORTED_GPU,
      "there is no device of OpenCL 1.2 or later; install your GPU's OpenCL driver, or PoCL");
}

}  // namespace

const GpuDriver kOpenClDriver = {"OpenCL", List,
                                 [](const GpuInfo& info, GpuDevice*& device, HoneError* error) {
                                   return MakeAndOpen<OpenClDevice>(device, error, info);
                                 }};

}  // namespace hone::runtime
