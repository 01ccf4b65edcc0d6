// NVIDIA's header declares these functions, and gives them their versioned names.
#include "tests/gpu/stand_in_driver.h"

#include <cuda.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/gpu/cuda_api.h"
#include "tests/gpu/emulated_kernels.h"

// The driver still exports the version of CUDA 12, which newer headers hide.
#undef cuEventElapsedTime

namespace hone {
namespace {

using runtime::CudaKernelNode;
static_assert(sizeof(CudaKernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS));
static_assert(offsetof(CudaKernelNode, block) == offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
static_assert(offsetof(CudaKernelNode, parameters) ==
              offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
static_assert(runtime::kCudaDynamicSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(runtime::kCudaOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);

using Work = std::vector<std::function<void()>>;
struct Instance {
  Work nodes;
  std::set<size_t> disabled;
};
using Instant = std::chrono::steady_clock::time_point;

// No process has such addresses.
uint64_t next_address = uint64_t{1} << 62U;
std::map<uint64_t, std::vector<std::byte>> allocations;
int pushed_contexts = 0;
CUresult fault = CUDA_SUCCESS;

int Setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : std::stoi(text);
}

CUresult Enter(const char* function, bool needs_context) {
  StandInDriver& driver = *StandInControls();
  ++driver.counts[function];
  if (driver.calls++ == driver.failing_call) {
    driver.failed_function = function;
    return std::string_view(function).starts_with("cuMemAlloc") ? CUDA_ERROR_OUT_OF_MEMORY
                                                                : CUDA_ERROR_UNKNOWN;
  }
  if (!needs_context) return CUDA_SUCCESS;
  return pushed_contexts > 0 ? fault : CUDA_ERROR_INVALID_CONTEXT;
}

template <typename Handle, typename Object>
CUresult Create(Handle* handle, Object object) {
  ++StandInControls()->live_objects;
  *handle = reinterpret_cast<Handle>(new Object(std::move(object)));
  return CUDA_SUCCESS;
}

template <typename Object>
Object& As(void* handle) {
  return *static_cast<Object*>(handle);
}

template <typename Object>
CUresult Destroy(void* handle) {
  --StandInControls()->live_objects;
  delete &As<Object>(handle);
  return CUDA_SUCCESS;
}

CUresult AddLaunch(Work& work, const CUDA_KERNEL_NODE_PARAMS& node) {
  const auto& kernel = As<EmulatedKernel>(node.func);
  if (node.blockDimX != kernel.threads || node.gridDimX == 0 ||
      node.gridDimY * node.gridDimZ * node.blockDimY * node.blockDimZ != 1) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  std::vector<uint64_t> addresses(kernel.parameters);
  for (size_t i = 0; i < addresses.size(); ++i) addresses[i] = As<uint64_t>(node.kernelParams[i]);
  work.emplace_back([&kernel, addresses, blocks = node.gridDimX] {
    std::vector<void*> arguments;
    for (const uint64_t address : std::span(addresses).first(addresses.size() - kernel.symbols))
      arguments.push_back(StandInMemory(address, 0));
    if (std::ranges::count(arguments, nullptr) > 0) fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    for (const uint64_t symbol : std::span(addresses).last(kernel.symbols))
      arguments.push_back(std::bit_cast<void*>(symbol));
    if (fault == CUDA_SUCCESS) RunGrid(kernel, blocks, arguments);
  });
  return CUDA_SUCCESS;
}

CUresult AddCopy(CUstream stream, void* to, const void* from, size_t bytes) {
  if (to == nullptr || from == nullptr) return CUDA_ERROR_INVALID_VALUE;
  StandInControls()->copied_bytes += bytes;
  As<Work>(stream).emplace_back([=] { std::memcpy(to, from, bytes); });
  return CUDA_SUCCESS;
}

}  // namespace

StandInDriver* StandInControls() {
  static auto* const kDriver =
      new StandInDriver{.version = Setting("STAND_IN_VERSION", 13020),
                        .architecture = Setting("STAND_IN_ARCHITECTURE", 80)};
  return kDriver;
}

std::byte* StandInMemory(uint64_t address, size_t bytes) {
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  auto& [start, memory] = *std::prev(after);
  return address - start + bytes <= memory.size() ? memory.data() + (address - start) : nullptr;
}

#define ENTER(needs_context) \
  if (const CUresult result = Enter(__func__, needs_context); result != CUDA_SUCCESS) return result

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuDriverGetVersion(int* version) {
  *version = StandInControls()->version;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char** name) {
  static const std::map<CUresult, const char*> kNames = {
      {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
      {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
  *name = kNames.contains(result) ? kNames.at(result) : nullptr;
  return *name == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuInit(unsigned) {
  if (const char* seconds = std::getenv("STAND_IN_START_SECONDS")) sleep(std::stoi(seconds));
  ENTER(false);
  return StandInControls()->devices > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  ENTER(false);
  *count = StandInControls()->devices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ENTER(false);
  *device = 100 + ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  ENTER(false);
  std::snprintf(name, size, "Stand-in (%c)", 'A' + device - 100);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  ENTER(false);
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, StandInControls()->architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, StandInControls()->architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 108},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10}};
  *value = values.at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  ENTER(false);
  ++StandInControls()->live_objects;
  *context = reinterpret_cast<CUcontext>(&pushed_contexts);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  --StandInControls()->live_objects;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  ++StandInControls()->live_objects;
  ++pushed_contexts;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  --StandInControls()->live_objects;
  --pushed_contexts;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  ENTER(true);
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  ++StandInControls()->live_objects;
  *address = std::exchange(next_address, next_address + (bytes / 256 + 2) * 256);
  allocations[*address].assign(bytes, std::byte{0xff});
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  if (pushed_contexts == 0 || allocations.erase(address) == 0) std::abort();
  --StandInControls()->live_objects;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  ENTER(true);
  return AddCopy(stream, StandInMemory(to, bytes), from, bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(true);
  return AddCopy(stream, to, StandInMemory(from, bytes), bytes);
}

// A module is its text, or its cubin up to the section headers, and so holds its functions' names.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER(true);
  const char* bytes = static_cast<const char*>(image);
  StandInControls()->loaded_ptx = !std::string_view(bytes).starts_with("\177ELF");
  if (StandInControls()->refuses_cubins && !StandInControls()->loaded_ptx)
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  size_t size = std::strlen(bytes);
  constexpr size_t kSectionHeadersField = 40;
  if (!StandInControls()->loaded_ptx)
    std::memcpy(&size, bytes + kSectionHeadersField, sizeof(size));
  return Create(module, std::string(bytes, size));
}

CUresult cuModuleUnload(CUmodule module) { return Destroy<std::string>(module); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ENTER(true);
  static EmulatedKernel faulting = {"Fault", 32, 0,
                                    [](auto) { fault = CUDA_ERROR_ILLEGAL_ADDRESS; }};
  static EmulatedKernel idle = {"Idle", 32, 0, [](auto) {}};
  auto* kernel = const_cast<EmulatedKernel*>(FindEmulatedKernel(StandInControls()->network, name));
  if (name == faulting.name) kernel = &faulting;
  if (name == idle.name) kernel = &idle;
  if (kernel == nullptr || As<std::string>(module).find(name) == std::string::npos)
    return CUDA_ERROR_NOT_FOUND;
  *function = reinterpret_cast<CUfunction>(kernel);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  ENTER(true);
  return Create(stream, Work());
}

CUresult cuStreamDestroy(CUstream stream) { return Destroy<Work>(stream); }

CUresult cuStreamSynchronize(CUstream stream) {
  const Work work = std::exchange(As<Work>(stream), {});
  ENTER(true);
  for (const auto& step : work) step();
  return fault;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned x, unsigned y, unsigned z, unsigned shared, CUstream stream,
                        void** parameters, void** extra) {
  ENTER(true);
  return AddLaunch(As<Work>(stream), {function, grid_x, grid_y, grid_z, x, y, z, shared, parameters,
                                      extra, nullptr, nullptr});
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  ENTER(true);
  return Create(event, Instant());
}

CUresult cuEventDestroy(CUevent event) { return Destroy<Instant>(event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER(true);
  As<Instant>(event) = {};
  As<Work>(stream).emplace_back([event] { As<Instant>(event) = Instant::clock::now(); });
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  ENTER(true);
  if (As<Instant>(end) == Instant()) return CUDA_ERROR_NOT_READY;
  *milliseconds =
      std::chrono::duration<float, std::milli>(As<Instant>(end) - As<Instant>(start)).count();
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  ENTER(true);
  return Create(graph, Work());
}

CUresult cuGraphDestroy(CUgraph graph) { return Destroy<Work>(graph); }

// A node is its place in the graph, from 1. Unless each follows the last, they would race.
CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  ENTER(true);
  Work& work = As<Work>(graph);
  if ((count == 1 ? reinterpret_cast<size_t>(dependencies[0]) : 0) != work.size())
    return CUDA_ERROR_INVALID_VALUE;
  *node = reinterpret_cast<CUgraphNode>(work.size() + 1);  // NOLINT(performance-no-int-to-ptr)
  return AddLaunch(work, *parameters);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* instance, CUgraph graph,
                                     unsigned long long) {  // NOLINT(google-runtime-int)
  ENTER(true);
  return Create(instance, Instance{As<Work>(graph)});
}

CUresult cuGraphExecDestroy(CUgraphExec instance) { return Destroy<Instance>(instance); }

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  ENTER(true);
  Work launch;
  const CUresult result = AddLaunch(launch, *parameters);
  if (result == CUDA_SUCCESS)
    As<Instance>(instance).nodes.at(reinterpret_cast<size_t>(node) - 1) = launch[0];
  return result;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec instance, CUgraphNode node, unsigned is_enabled) {
  ENTER(true);
  std::set<size_t>& disabled = As<Instance>(instance).disabled;
  disabled.insert(reinterpret_cast<size_t>(node) - 1);
  if (is_enabled != 0) disabled.erase(reinterpret_cast<size_t>(node) - 1);
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  ENTER(true);
  const auto& [nodes, disabled] = As<Instance>(instance);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!disabled.contains(i)) As<Work>(stream).push_back(nodes[i]);
  }
  return CUDA_SUCCESS;
}
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace hone
