// The part of OpenCL 1.2 that hone uses, so that building needs no headers of its.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/error.h"
#include "runtime/gpu/vendor_library.h"
#include "runtime/hone.h"

namespace hone::runtime {

// A result is 0 on success. Handles are pointers, and so are the optional arguments that hone
// omits.
struct OpenClApi : VendorLibrary {
  OpenClApi() : VendorLibrary("libOpenCL.so.1") {}

  // Turns a result into a status whose message says what was being done.
  static HoneStatus Check(int result, const char* action, HoneError* error) {
    // No memory for a buffer, none on the host, and a buffer beyond the device's limit.
    const bool lacks_memory = result == -4 || result == -6 || result == -61;
    if (result == 0) return HONE_OK;
    return Fail(error, lacks_memory ? HONE_OUT_OF_MEMORY : HONE_GPU_ERROR,
                "OpenCL cannot %s: %s %d", action, lacks_memory ? "out of memory, error" : "error",
                result);
  }

  int (*get_platforms)(unsigned room, void**, unsigned* count) = Find("clGetPlatformIDs");
  int (*get_devices)(void* platform, uint64_t types, unsigned room, void**,
                     unsigned* count) = Find("clGetDeviceIDs");
  int (*device_info)(void* device, unsigned what, size_t, void* value,
                     size_t*) = Find("clGetDeviceInfo");
  void* (*create_context)(const void*, unsigned count, void* const* devices, void*, void*,
                          int* result) = Find("clCreateContext");
  int (*release_context)(void*) = Find("clReleaseContext");

  void* (*create_buffer)(void* context, uint64_t flags, size_t, void*,
                         int* result) = Find("clCreateBuffer");
  int (*release_buffer)(void*) = Find("clReleaseMemObject");
  void* (*create_program)(void* context, unsigned count, const char* const* sources, const size_t*,
                          int* result) = Find("clCreateProgramWithSource");
  int (*build)(void* program, unsigned count, void* const* devices, const char* options, void*,
               void*) = Find("clBuildProgram");
  int (*build_info)(void* program, void* device, unsigned what, size_t, void* value,
                    size_t* size) = Find("clGetProgramBuildInfo");
  int (*release_program)(void*) = Find("clReleaseProgram");
  void* (*create_kernel)(void* program, const char* name, int* result) = Find("clCreateKernel");
  int (*set_argument)(void* kernel, unsigned index, size_t,
                      const void* value) = Find("clSetKernelArg");
  int (*kernel_limit)(void* kernel, void* device, unsigned what, size_t, void* value,
                      size_t*) = Find("clGetKernelWorkGroupInfo");
  int (*release_kernel)(void*) = Find("clReleaseKernel");

  void* (*create_queue)(void* context, void* device, uint64_t properties,
                        int* result) = Find("clCreateCommandQueue");
  int (*release_queue)(void*) = Find("clReleaseCommandQueue");
  int (*launch)(void* queue, void* kernel, unsigned dimensions, const size_t*,
                const size_t* threads, const size_t* in_block, unsigned, const void*,
                void** event) = Find("clEnqueueNDRangeKernel");
  int (*upload)(void* queue, void* buffer, unsigned blocks, size_t offset, size_t, const void* data,
                unsigned, const void*, void**) = Find("clEnqueueWriteBuffer");
  int (*download)(void* queue, void* buffer, unsigned blocks, size_t offset, size_t, void* data,
                  unsigned, const void*, void**) = Find("clEnqueueReadBuffer");
  int (*finish)(void* queue) = Find("clFinish");
  int (*event_time)(void* event, unsigned what, size_t, void* value,
                    size_t*) = Find("clGetEventProfilingInfo");
  int (*release_event)(void*) = Find("clReleaseEvent");
};

}  // namespace hone::runtime
