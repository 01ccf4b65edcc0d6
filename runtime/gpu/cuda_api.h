// The part of CUDA's driver API that hone uses, so that building needs no toolkit. The stand-in
// driver in tests/gpu checks it against NVIDIA's header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/gpu/vendor_library.h"
#include "runtime/hone.h"

namespace hone::runtime {

inline constexpr int kCudaOutOfMemory = 2;
inline constexpr int kCudaMaxThreads = 1;
inline constexpr int kCudaSharedBytes = 8;
inline constexpr int kCudaDynamicSharedBytes = 8;  // Of a function.
inline constexpr int kCudaMultiprocessors = 16;
inline constexpr int kCudaMajor = 75;
inline constexpr int kCudaMinor = 76;

struct CudaKernelNode {
  void* function = nullptr;
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
  unsigned dynamic_shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
  void* kernel = nullptr;
  void* context = nullptr;
};

// Each function returns 0 on success. Handles and the device's addresses are pointers.
struct CudaApi : VendorLibrary {
  CudaApi() : VendorLibrary("libcuda.so.1") {}

  // Checks the driver's age, and starts it.
  HoneStatus Start(HoneError* error) const;
  // Turns a result into a status whose message says what was being done.
  HoneStatus Check(int result, const char* action, HoneError* error) const;

  int (*driver_version)(int*) = Find("cuDriverGetVersion");
  int (*init)(unsigned flags) = Find("cuInit");
  int (*error_name)(int result, const char**) = Find("cuGetErrorName");
  int (*device_count)(int*) = Find("cuDeviceGetCount");
  int (*get_device)(int* device, int ordinal) = Find("cuDeviceGet");
  int (*device_name)(char*, int size, int device) = Find("cuDeviceGetName");
  int (*attribute)(int* value, int attribute, int device) = Find("cuDeviceGetAttribute");
  int (*retain_context)(void**, int device) = Find("cuDevicePrimaryCtxRetain");
  int (*release_context)(int device) = Find("cuDevicePrimaryCtxRelease_v2");
  int (*push_context)(void*) = Find("cuCtxPushCurrent_v2");
  int (*pop_context)(void**) = Find("cuCtxPopCurrent_v2");

  int (*allocate)(void**, size_t) = Find("cuMemAlloc_v2");
  int (*free)(void*) = Find("cuMemFree_v2");
  int (*upload)(void* to, const void* from, size_t, void* stream) = Find("cuMemcpyHtoDAsync_v2");
  int (*download)(void* to, void* from, size_t, void* stream) = Find("cuMemcpyDtoHAsync_v2");
  int (*load_module)(void**, const void* image) = Find("cuModuleLoadData");
  int (*unload_module)(void*) = Find("cuModuleUnload");
  int (*get_function)(void**, void* module, const char* name) = Find("cuModuleGetFunction");
  int (*set_attribute)(void* function, int attribute, int value) = Find("cuFuncSetAttribute");

  int (*create_stream)(void**, unsigned flags) = Find("cuStreamCreate");
  int (*destroy_stream)(void*) = Find("cuStreamDestroy_v2");
  int (*synchronize)(void* stream) = Find("cuStreamSynchronize");
  int (*launch)(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                unsigned shared_bytes, void* stream, void** parameters,
                void** extra) = Find("cuLaunchKernel");
  int (*create_event)(void**, unsigned flags) = Find("cuEventCreate");
  int (*destroy_event)(void*) = Find("cuEventDestroy_v2");
  int (*record_event)(void*, void* stream) = Find("cuEventRecord");
  int (*elapsed)(float* milliseconds, void* start, void* end) = Find("cuEventElapsedTime");

  int (*create_graph)(void**, unsigned flags) = Find("cuGraphCreate");
  int (*destroy_graph)(void*) = Find("cuGraphDestroy");
  int (*add_node)(void**, void* graph, void* const* dependencies, size_t count,
                  const CudaKernelNode*) = Find("cuGraphAddKernelNode_v2");
  int (*instantiate)(void**, void* graph, uint64_t flags) = Find("cuGraphInstantiateWithFlags");
  int (*update_node)(void* instance, void* node,
                     const CudaKernelNode*) = Find("cuGraphExecKernelNodeSetParams_v2");
  int (*enable_node)(void* instance, void* node,
                     unsigned is_enabled) = Find("cuGraphNodeSetEnabled");
  int (*destroy_instance)(void*) = Find("cuGraphExecDestroy");
  int (*launch_graph)(void* instance, void* stream) = Find("cuGraphLaunch");
};

// Makes a context current, and then gives the caller's thread its own back. If that fails, so do
// the calls that are made meanwhile.
class CudaScope {
 public:
  CudaScope(const CudaApi& api, void* context)
      : api_(api), is_pushed_(api.push_context(context) == 0) {}
  CudaScope(const CudaScope&) = delete;
  CudaScope& operator=(const CudaScope&) = delete;
  ~CudaScope() {
    void* popped = nullptr;
    if (is_pushed_) api_.pop_context(&popped);
  }

 private:
  const CudaApi& api_;
  bool is_pushed_;
};

}  // namespace hone::runtime
