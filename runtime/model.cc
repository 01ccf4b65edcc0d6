// The API's descriptions, models and pools.
#include "runtime/model.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/cpu.h"
#include "runtime/error.h"
#include "runtime/hone.h"
#include "runtime/note.h"
#include "runtime/pool.h"
#include "runtime/program.h"
#include "runtime/shared_pool.h"
#include "runtime/system.h"

namespace hone::runtime {

const Program* chosen_program = nullptr;

namespace {

[[gnu::constructor]] void Choose() { chosen_program = &ChooseProgram(); }

[[gnu::section(".note.hone"), gnu::used]] constexpr ModelNote kNote;

int AdviseWeights(size_t offset, size_t bytes, int advice) {
  return madvise(const_cast<std::byte*>(ThisProgram().weights) + offset, bytes, advice);
}

// The loader maps a file that ends too soon without complaint, and reading it would raise SIGBUS.
bool WeightsAreCutShort(size_t bytes) {
  return bytes != 0 &&
         AdviseWeights((bytes - 1) / kPageBytes * kPageBytes, 1, kPopulateRead) != 0 &&
         errno == EFAULT;
}

// Few file systems map huge pages. Gives null if a copy would gain nothing or cannot be had.
std::byte* CopyWeightsToHugePages(size_t bytes) {
  std::byte* copy = GetsHugePages(bytes) ? MapPages(bytes) : nullptr;
  if (copy == nullptr) return nullptr;
  for (size_t offset = 0; offset < bytes; offset += kHugePageBytes) {
    const size_t piece = std::min(kHugePageBytes, bytes - offset);
    AdviseWeights(offset, piece, kPopulateRead);
    memcpy(copy + offset, ThisProgram().weights + offset, piece);
    AdviseWeights(offset, piece, MADV_DONTNEED);
  }
  return copy;
}

}  // namespace
}  // namespace hone::runtime

namespace runtime = hone::runtime;
using runtime::ThisProgram;

int hone_api_version() { return HONE_API_VERSION; }

const HoneModelInfo* hone_model_info() { return &ThisProgram().info; }

const HoneTensorInfo* hone_input_info(size_t index) {
  return index < ThisProgram().info.input_count ? &ThisProgram().tensors[index] : nullptr;
}

const HoneTensorInfo* hone_optional_input_info(size_t index) {
  return index < ThisProgram().optional_count ? &ThisProgram().optional_inputs[index] : nullptr;
}

const HoneTensorInfo* hone_output_info(size_t index) {
  const HoneModelInfo& info = ThisProgram().info;
  return index < info.output_count ? &ThisProgram().tensors[info.input_count + index] : nullptr;
}

const HoneKernelInfo* hone_kernel_info(size_t index) {
  return index < ThisProgram().info.kernel_count ? &ThisProgram().kernels[index] : nullptr;
}

HoneStatus hone_model_load(HoneModel** model, HoneError* error) {
  if (model == nullptr) return runtime::FailOnNull(error, __func__);
  *model = nullptr;
  const HoneModelInfo& info = ThisProgram().info;
  const bool on_gpu = ThisProgram().gpu != nullptr;
  if (!on_gpu && runtime::CheckCpu(info.cpu, info.features, error) != HONE_OK)
    return HONE_UNSUPPORTED_CPU;
  if (runtime::WeightsAreCutShort(info.weight_bytes)) {
    return runtime::Fail(error, HONE_DAMAGED_LIBRARY,
                         "the model's file is truncated; copy or compile it again");
  }
  auto* loaded = runtime::New<HoneModel>();
  if (loaded == nullptr) return runtime::FailOnMemory(error);
  HoneStatus status = HONE_OK;
  if (on_gpu) {
    status = runtime::MakeAndOpen<runtime::GpuModel>(loaded->gpu, error);
  } else {
    loaded->copied_weights = runtime::CopyWeightsToHugePages(info.weight_bytes);
  }
  if (status == HONE_OK) {
    *model = loaded;
  } else {
    hone_model_release(loaded);
  }
  return status;
}

void hone_model_release(HoneModel* model) {
  if (model == nullptr) return;
  hone_pool_release(model->default_pool);
  runtime::UnmapPages(model->copied_weights, ThisProgram().info.weight_bytes);
  if (model->gpu != nullptr) model->gpu->Release();
  runtime::Delete(model);
}

HoneStatus hone_pool_create(int threads, unsigned flags, HonePool** pool, HoneError* error) {
  if (pool == nullptr) return runtime::FailOnNull(error, __func__);
  *pool = nullptr;
  if (flags != 0 && flags != HONE_POOL_PIN) {
    return runtime::Fail(error, HONE_INVALID_ARGUMENT, "%s: unknown flags %#x", __func__, flags);
  }
  if (threads == 0) {
    threads = std::min(static_cast<int>(ThisProgram().info.threads), runtime::AvailableThreads());
    if (flags == 0) return runtime::JoinSharedPool(threads, pool, error);
  }
  return runtime::CreatePool(threads, flags == HONE_POOL_PIN, pool, error);
}

int hone_pool_threads(const HonePool* pool) { return pool == nullptr ? 0 : pool->threads; }

void hone_pool_release(HonePool* pool) {
  if (pool != nullptr) pool->release(pool);
}
