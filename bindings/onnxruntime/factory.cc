// The two functions that ONNX Runtime looks for in a plugin, and the factory that they give it.
#include <cstddef>
#include <memory>
#include <span>

#include "bindings/onnxruntime/ort.h"
#include "bindings/onnxruntime/provider.h"
#include "support/version.h"

namespace hone::provider {
namespace {

OrtStatus* OfferCpu(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware,
                    size_t hardware_count, OrtEpDevice** devices, size_t room,
                    size_t* count) noexcept {
  *count = 0;
  for (const OrtHardwareDevice* device : std::span(hardware, hardware_count)) {
    if (room == 0 || Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU)
      continue;
    OrtStatus* status = Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, devices);
    *count = status == nullptr ? 1 : 0;
    return status;
  }
  return nullptr;
}

// Tensors stay in ONNX Runtime's own memory, so there is no allocator, transfer or stream.
OrtEpFactory MakeFactory() {
  OrtEpFactory factory = {};
  factory.ort_version_supported = ORT_API_VERSION;
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "hone"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept {
    return kHoneVersion.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
  };
  factory.GetSupportedDevices = OfferCpu;
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                        const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* session,
                        const OrtLogger* logger, OrtEp** provider) noexcept {
    return Guard([&] {
      *provider = std::make_unique<Provider>(Ort::ConstSessionOptions(session), logger).release();
    });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** allocator) noexcept -> OrtStatus* {
    *allocator = nullptr;
    return nullptr;
  };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*,
                                  OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace hone::provider

extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                        size_t room, size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "hone needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  return hone::provider::Guard([&] {
    if (room == 0) hone::provider::Throw("there is no room for its factory");
    factories[0] = new OrtEpFactory(hone::provider::MakeFactory());
    *count = 1;
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
