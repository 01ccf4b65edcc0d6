#include "tests/fuzz/guarded_run.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "compiler/driver/memory_plan.h"
#include "compiler/driver/pipeline.h"
#include "host/kernel_library.h"
#include "runtime/system.h"
#include "support/status.h"

namespace hone {
namespace {

class GuardedBytes {
 public:
  GuardedBytes(int64_t bytes, GuardedEnd end, int fill)
      : usable_(runtime::RoundUp(bytes, runtime::kPageBytes)),
        pages_(static_cast<std::byte*>(mmap(nullptr, usable_ + 2 * kGuardBytes, PROT_NONE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        data_(pages_ + kGuardBytes + (end == GuardedEnd::kLast ? usable_ - bytes : 0)) {
    mprotect(pages_ + kGuardBytes, usable_, PROT_READ | PROT_WRITE);
    std::memset(pages_ + kGuardBytes, fill, usable_);
  }
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes() { munmap(pages_, usable_ + 2 * kGuardBytes); }

  std::byte* data() const { return data_; }
  void ForbidWrites() { mprotect(pages_ + kGuardBytes, usable_, PROT_READ); }

 private:
  static constexpr size_t kGuardBytes = size_t{1} << 20U;

  size_t usable_;
  std::byte* pages_;
  std::byte* data_;
};

struct GuardedTensor {
  static constexpr int kNan = 0xff;  // Shows where nothing is written.

  GuardedTensor(const Array& like, GuardedEnd end)
      : shape(like.shape()),
        bytes(like.byte_size(), end, kNan),
        tensor{.data = bytes.data(),
               .device = {HONE_CPU, 0},
               .ndim = static_cast<int32_t>(shape.size()),
               .dtype = codegen::ToApiType(like.type()),
               .shape = shape.data()} {}

  Shape shape;
  GuardedBytes bytes;
  HoneTensor tensor;
};

}  // namespace

absl::Status RunGuardedModel(const std::string& path, std::span<const frontend::NamedArray> inputs,
                             std::span<frontend::NamedArray> outputs, GuardedEnd end) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) return InvalidError(dlerror());
#define API(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
  HoneModel* model = nullptr;
  HonePool* pool = nullptr;
  HoneContext* context = nullptr;
  const absl::Cleanup release = [&] {
    API(hone_context_release)(context);
    API(hone_pool_release)(pool);
    API(hone_model_release)(model);
    dlclose(library);
  };
  HoneError error;
  const auto threads = static_cast<int>(API(hone_model_info)()->threads);
  bool failed = API(hone_model_load)(&model, &error) ||
                API(hone_pool_create)(threads, 0, &pool, &error) ||
                API(hone_context_create)(model, pool, &context, &error);
  std::deque<GuardedTensor> tensors;
  for (const auto& [name, array] : outputs) {
    const HoneTensor& tensor = tensors.emplace_back(array, end).tensor;
    failed = failed || API(hone_set_output)(context, name.c_str(), &tensor, &error);
  }
  for (const auto& [name, array] : inputs) {
    const HoneTensor& tensor = tensors.emplace_back(array, end).tensor;
    std::copy_n(array.data(), array.byte_size(), static_cast<std::byte*>(tensor.data));
    tensors.back().bytes.ForbidWrites();
    failed = failed || API(hone_set_input)(context, name.c_str(), &tensor, &error);
  }
  if (failed || API(hone_run)(context, &error)) return InvalidError(error.message);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Array result(outputs[i].array.type(), outputs[i].array.shape());
    std::copy_n(tensors[i].bytes.data(), result.byte_size(), result.mutable_data());
    outputs[i].array = std::move(result);
  }
  return absl::OkStatus();
}

absl::Status RunGuardedKernel(const driver::CompiledKernel& kernel) {
  HONE_ASSIGN_OR_RETURN(const std::string code, kernel.Link());
  HONE_ASSIGN_OR_RETURN(const host::KernelLibrary library, host::KernelLibrary::Load(code));
  const host::KernelCall call = kernel.Call();
  for (const GuardedEnd end : {GuardedEnd::kFirst, GuardedEnd::kLast}) {
    std::deque<GuardedBytes> buffers;
    std::vector<void*> pointers;
    for (const driver::KernelArgument& argument : kernel.Arguments()) {
      const bool is_read = argument.scope == loop::BufferScope::kInput;
      const bool may_be_callers = is_read || argument.scope == loop::BufferScope::kOutput;
      GuardedBytes& buffer = buffers.emplace_back(
          may_be_callers ? argument.bytes : driver::AlignedSize(argument.bytes), end, 0);
      if (is_read || argument.scope == loop::BufferScope::kPrepared) buffer.ForbidWrites();
      pointers.push_back(buffer.data());
    }
    const GuardedBytes scratch(driver::AlignedSize(call.scratch_bytes), end, 0);
    HONE_ASSIGN_OR_RETURN(const std::vector<runtime::Phase> phases, library.Bind(call, pointers));
    for (const runtime::Phase& phase : phases) {
      for (int64_t task = 0; task < phase.tasks; ++task)
        phase.function(phase.arguments, phase.symbols, scratch.data(), task);
    }
  }
  return absl::OkStatus();
}

}  // namespace hone
