#include "runtime/gpu/driver.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/error.h"

namespace hone::runtime {
namespace {

// Names go into records and messages, so they are made single words.
void MakeWord(std::array<char, 128>& name) {
  name.back() = '\0';
  size_t length = 0;
  for (const char* next = name.data(); *next != '\0'; ++next) {
    const char c = *next;
    if ((c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-') {
      name[length++] = c;
    } else if (length > 0 && name[length - 1] != '_') {
      name[length++] = '_';
    }
  }
  name[length > 0 && name[length - 1] == '_' ? length - 1 : length] = '\0';
}

}  // namespace

HoneStatus ListGpus(const GpuDriver& driver, GpuList& list, HoneError* error) {
  HONE_TRY(driver.list(list, error));
  const std::span<GpuInfo> devices(list.slots.data(), list.count);
  for (auto gpus_end = devices.begin(), device = gpus_end; device != devices.end(); ++device) {
    MakeWord(device->name);
    if (device->is_gpu) std::rotate(gpus_end++, device, device + 1);
  }
  const char* chosen = getenv("HONE_GPU");
  if (chosen == nullptr || *chosen == '\0') return HONE_OK;
  char* end = nullptr;
  const int64_t number = strtoll(chosen, &end, 10);
  if (*end != '\0' || number < 0 || number >= std::ssize(devices)) {
    return Fail(error, HONE_UNSUPPORTED_GPU,
                "HONE_GPU is '%s', but %s numbers its devices from 0 to %zu", chosen, driver.name,
                list.count - 1);
  }
  devices[0] = devices[number];
  list.count = 1;
  return HONE_OK;
}

const GpuInfo& ChooseGpu(const GpuList& list, const char* name, int64_t architecture) {
  for (const GpuInfo& device : list.devices()) {
    if (strcmp(device.name.data(), name) == 0) return device;
  }
  for (const GpuInfo& device : list.devices()) {
    if (device.architecture >= architecture) return device;
  }
  return list.slots[0];
}

}  // namespace hone::runtime
