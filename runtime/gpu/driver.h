// What hone asks of CUDA or OpenCL. The vendor's library is loaded only when a device is wanted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/hone.h"

#define HONE_TRY(call)                                                   \
  do {                                                                   \
    if (const HoneStatus tried = (call); tried != HONE_OK) return tried; \
  } while (false)

namespace hone::runtime {

inline constexpr int kOldestCudaArchitecture = 75;
inline constexpr int kOldestCudaDriver = 12000;
// A CUDA kernel that needs more leaves the size to its launch.
inline constexpr int64_t kMostStaticSharedBytes = 48 << 10;

struct GpuInfo {
  std::array<char, 128> name = {};  // Letters, digits, '-' and '_'.
  void* handle = nullptr;           // OpenCL's.
  int index = 0;
  int architecture = 0;  // CUDA's.
  int units = 0;
  int max_threads = 0;
  int64_t shared_bytes = 0;
  bool is_gpu = true;
  bool has_float64 = true;
};

struct GpuList {
  std::span<const GpuInfo> devices() const { return {slots.data(), count}; }

  std::array<GpuInfo, 64> slots;
  size_t count = 0;
};

struct GpuCode {
  const char* text;  // PTX, or OpenCL C.
  // For CUDA alone.
  const void* cubin;
  int64_t architecture;
  int64_t toolkit_version;
};

struct DeviceAddress {
  void* buffer = nullptr;  // With CUDA, any pointer to the device's memory.
  size_t offset = 0;
};

struct GpuLaunch {
  void* module = nullptr;
  const char* function = nullptr;
  std::span<const DeviceAddress> arguments;
  int64_t blocks = 0;  // May be 0.
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  std::span<const int64_t> symbols = {};  // They follow the arguments.
};

// Work that runs in order. For one thread at a time.
class GpuStream {
 public:
  // Replaces the launches that the next three run. That is quick if the functions stay the same.
  virtual HoneStatus Record(std::span<const GpuLaunch> launches, HoneError* error) = 0;
  virtual HoneStatus Replay(HoneError* error) = 0;
  // These two wait, and read the device's clock: for all launches, or for each.
  virtual HoneStatus Time(int64_t& nanoseconds, HoneError* error) = 0;
  virtual HoneStatus Profile(int64_t* nanoseconds, HoneError* error) = 0;

  // The host's memory must stay until Wait.
  virtual HoneStatus Upload(DeviceAddress to, const void* data, size_t bytes, HoneError* error) = 0;
  virtual HoneStatus Download(void* data, DeviceAddress from, size_t bytes, HoneError* error) = 0;
  virtual HoneStatus Wait(HoneError* error) = 0;
  virtual void Release() = 0;

 protected:
  ~GpuStream() = default;
};

// Thread-safe. Release it after all that it made. Free and Unload accept null.
class GpuDevice {
 public:
  virtual HoneStatus Allocate(size_t bytes, void*& buffer, HoneError* error) = 0;
  virtual void Free(void* buffer) = 0;
  virtual HoneStatus Load(const GpuCode& code, void*& module, HoneError* error) = 0;
  virtual void Unload(void* module) = 0;
  virtual HoneStatus OpenStream(GpuStream*& stream, HoneError* error) = 0;
  virtual void Release() = 0;

  // The number by which DLPack names it, or -1 if it takes no tensors of the caller's.
  virtual int cuda_ordinal() const = 0;

 protected:
  ~GpuDevice() = default;
};

struct GpuDriver {
  const char* name;
  HoneStatus (*list)(GpuList& list, HoneError* error);
  HoneStatus (*open)(const GpuInfo& info, GpuDevice*& device, HoneError* error);
};

// A model refers to one by its symbol, and the linker drops the other.
inline constexpr const char* kCudaSymbol = "hone_cuda_driver";
inline constexpr const char* kOpenClSymbol = "hone_opencl_driver";
extern const GpuDriver kCudaDriver asm("hone_cuda_driver");
extern const GpuDriver kOpenClDriver asm("hone_opencl_driver");

// At least one device, with real GPUs first. $HONE_GPU narrows them to the one with that number.
HoneStatus ListGpus(const GpuDriver& driver, GpuList& list, HoneError* error);

// The device with this name, or else the first that has at least the architecture, or the first.
const GpuInfo& ChooseGpu(const GpuList& list, const char* name, int64_t architecture);

}  // namespace hone::runtime
