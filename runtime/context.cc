// The API's contexts: the memory of a run, and where each kernel's arguments are.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "runtime/error.h"
#include "runtime/gpu/gpu_segments.h"
#include "runtime/hone.h"
#include "runtime/model.h"
#include "runtime/pool.h"
#include "runtime/program.h"
#include "runtime/system.h"
#include "runtime/tensor_check.h"
#include "runtime/vm.h"

// Lives in one mapping with all that it points to.
struct HoneContext {
  const hone::runtime::Program* program;
  std::byte* mapping;
  size_t mapping_bytes;
  HonePool* pool;
  hone::runtime::Job job;
  hone::runtime::GpuContext* gpu;  // Null on a CPU, and with the VM.

  std::byte** regions;      // Where each starts. An input is null until it is set.
  std::byte** own_outputs;  // By the output's index. Null for one that has HONE_ANY_SIZE.
  hone::runtime::BoundTensor* tensors;
  hone::runtime::Phase* phases;
  hone::runtime::VmMemory vm;
  void** arguments;      // One for each of the program's.
  int64_t* nanoseconds;  // One for each phase.
  bool resolved;         // Whether `arguments` agrees with `regions`.
};

namespace hone::runtime {
namespace {

// Hands out consecutive pieces of a mapping. With none, it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::byte* mapping) : mapping_(mapping) {}

  template <typename T>
  T* Take(size_t count, size_t alignment = kCacheLineBytes) {
    const size_t offset = RoundUp(used_, alignment);
    used_ = offset + count * sizeof(T);
    return mapping_ == nullptr ? nullptr : reinterpret_cast<T*>(mapping_ + offset);
  }

  size_t used() const { return used_; }

 private:
  std::byte* mapping_;
  size_t used_ = 0;
};

// Builds a context in `mapping`, unless that is null. Returns the size that the mapping needs.
size_t LayOut(std::byte* mapping, const HoneModel& model, HonePool* pool, HoneContext** context) {
  const HoneModelInfo& info = ThisProgram().info;
  // Whole pages, which hardware prefetchers do not leave, keep threads' scratch apart.
  const size_t scratch_stride = RoundUp(ThisProgram().scratch_bytes, kPageBytes);
  Carver carver(mapping);
  auto* arena = carver.Take<std::byte>(model.gpu == nullptr ? info.arena_bytes : 0);
  auto* scratch = carver.Take<std::byte>(scratch_stride * pool->threads, kPageBytes);
  auto* header = carver.Take<HoneContext>(1);
  auto* phases = carver.Take<Phase>(ThisProgram().phase_count);
  auto* arguments = carver.Take<void*>(ThisProgram().argument_count);
  auto* nanoseconds = carver.Take<int64_t>(ThisProgram().phase_count);
  const size_t slots = ThisProgram().vm == nullptr ? 0 : ThisProgram().vm->slot_count;
  auto* regions =
      carver.Take<std::byte*>(kFirstTensorRegion + ThisProgram().tensor_count() + slots);
  auto* own_outputs = carver.Take<std::byte*>(info.output_count);
  for (size_t output = 0; output < info.output_count; ++output) {
    const size_t tensor = info.input_count + output;
    if (ThisProgram().tensors[tensor].bytes < 0) continue;
    auto* data = carver.Take<std::byte>(ThisProgram().tensors[tensor].bytes);
    if (mapping != nullptr) regions[kFirstTensorRegion + tensor] = own_outputs[output] = data;
  }
  auto* tensors = carver.Take<BoundTensor>(ThisProgram().tensor_count());
  for (size_t tensor = 0; tensor < ThisProgram().tensor_count(); ++tensor) {
    const HoneTensorInfo& declared = ThisProgram().tensors[tensor];
    auto* shape = carver.Take<int64_t>(declared.tensor.ndim, sizeof(int64_t));
    if (mapping == nullptr) continue;
    std::copy_n(declared.tensor.shape, declared.tensor.ndim, shape);
    tensors[tensor] = {shape, declared.bytes};
  }
  const size_t states = ThisProgram().vm == nullptr ? 0 : ThisProgram().vm->state_count;
  const VmMemory vm = {
      .sizes = carver.Take<int64_t>(ThisProgram().vm == nullptr ? 0 : ThisProgram().vm->size_count),
      .open_arena = nullptr,
      .open_arena_bytes = 0,
      .new_outputs = carver.Take<VmValue*>(info.output_count),
      .outputs = carver.Take<VmValue*>(info.output_count),
      .spares = {},
      .optional_inputs = carver.Take<std::byte*>(ThisProgram().optional_count),
      .runs = 0,
      .stream = {{carver.Take<StateTensor>(states), mapping == nullptr ? 0 : states}, false, 0}};
  if (mapping == nullptr) return carver.used();

  if (ThisProgram().vm != nullptr)
    std::copy_n(ThisProgram().vm->initial_sizes, ThisProgram().vm->size_count, vm.sizes);
  regions[kOpenArenaRegion] = mapping;  // For tensors that are empty.

  regions[kArenaRegion] = arena;
  regions[kWeightRegion] = model.copied_weights != nullptr
                               ? model.copied_weights
                               : const_cast<std::byte*>(ThisProgram().weights);
  for (size_t i = 0; i < ThisProgram().phase_count; ++i) {
    const ProgramPhase& phase = ThisProgram().phases[i];
    phases[i] = {phase.function, arguments + phase.first_argument, phase.symbols, phase.tasks};
  }
  *context = new (header) HoneContext{
      .program = &ThisProgram(),
      .mapping = mapping,
      .mapping_bytes = carver.used(),
      .pool = pool,
      .job = {phases, ThisProgram().phase_count, scratch, scratch_stride},
      .gpu = nullptr,
      .regions = regions,
      .own_outputs = own_outputs,
      .tensors = tensors,
      .phases = phases,
      .vm = vm,
      .arguments = arguments,
      .nanoseconds = nanoseconds,
      .resolved = false,
  };
  return carver.used();
}

HoneStatus GetDefaultPool(HoneModel& model, HonePool*& pool, HoneError* error) {
  pool = model.default_pool;
  if (pool != nullptr) return HONE_OK;
  HonePool* created = nullptr;
  const HoneStatus status = hone_pool_create(0, 0, &created, error);
  if (status != HONE_OK) return status;
  if (model.default_pool.compare_exchange_strong(pool, created)) {
    pool = created;
  } else {
    hone_pool_release(created);
  }
  return HONE_OK;
}

const char* Role(size_t tensor) {
  return tensor < ThisProgram().info.input_count ? "input" : "output";
}

std::byte*& Data(const HoneContext& context, size_t tensor) {
  return context.regions[kFirstTensorRegion + tensor];
}

bool FindTensor(bool is_input, const char* name, size_t& tensor, HoneError* error) {
  const size_t begin = is_input ? 0 : ThisProgram().info.input_count;
  const size_t end = is_input ? ThisProgram().info.input_count : ThisProgram().tensor_count();
  for (tensor = begin; tensor < end; ++tensor) {
    if (strcmp(ThisProgram().tensors[tensor].name, name) == 0) return true;
  }
  Fail(error, HONE_INVALID_ARGUMENT, "the model has no %s '%s'; it has%s",
       is_input ? "input" : "output", name, begin == end ? " none" : "");
  for (size_t i = begin; i < end; ++i) {
    Append(error, "%s '%s'", i == begin ? "" : ",", ThisProgram().tensors[i].name);
  }
  return false;
}

void SetData(HoneContext& context, size_t tensor, std::byte* data, bool is_on_device = false) {
  if (context.gpu != nullptr) context.gpu->SetOnDevice(tensor, is_on_device);
  if (Data(context, tensor) != data) context.resolved = false;
  Data(context, tensor) = data;
}

HoneStatus SetTensor(HoneContext& context, size_t tensor, const HoneTensor& given,
                     HoneError* error) {
  const HoneTensorInfo& wanted = ThisProgram().tensors[tensor];
  const HoneStatus status =
      CheckTensor(Role(tensor), wanted, given,
                  context.gpu != nullptr ? context.gpu->cuda_ordinal() : -1, error);
  if (status != HONE_OK) return status;
  BoundTensor& bound = context.tensors[tensor];
  if (!std::equal(given.shape, given.shape + given.ndim, bound.shape)) {
    std::copy_n(given.shape, given.ndim, bound.shape);
    bound.bytes = BytesOf(given, given.shape);
    context.resolved = false;
  }
  // An empty tensor need have no data, but null would mean that it was never set.
  SetData(
      context, tensor,
      bound.bytes == 0 ? context.mapping : static_cast<std::byte*>(given.data) + given.byte_offset,
      bound.bytes != 0 && IsOnCudaDevice(given));
  return HONE_OK;
}

HoneStatus SetOptionalInput(HoneContext& context, size_t index, const HoneTensor* given,
                            HoneError* error) {
  std::byte*& data = context.vm.optional_inputs[index];
  if (given == nullptr) {
    data = nullptr;
    return HONE_OK;
  }
  const HoneStatus status =
      CheckTensor("input", ThisProgram().optional_inputs[index], *given, -1, error);
  if (status != HONE_OK) return status;
  data = static_cast<std::byte*>(given->data) + given->byte_offset;
  context.resolved = false;
  return HONE_OK;
}

// Memory that is not set overlaps nothing.
bool Overlap(const HoneContext& context, size_t tensor, const std::byte* other, int64_t bytes) {
  const auto a = reinterpret_cast<uintptr_t>(Data(context, tensor));
  const auto b = reinterpret_cast<uintptr_t>(other);
  return a != 0 && b != 0 &&
         std::max(a, b) < std::min(a + context.tensors[tensor].bytes, b + bytes);
}

HoneStatus CheckApart(const HoneContext& context, size_t output, HoneError* error) {
  const Program& program = ThisProgram();
  const auto fail = [&](const char* role, const HoneTensorInfo& other) {
    return Fail(error, HONE_INVALID_ARGUMENT,
                "output '%s' overlaps %s '%s'; give it memory of its own",
                program.tensors[output].name, role, other.name);
  };
  for (size_t other = 0; other < output; ++other) {
    if (Overlap(context, output, Data(context, other), context.tensors[other].bytes))
      return fail(Role(other), program.tensors[other]);
  }
  for (size_t i = 0; i < program.optional_count; ++i) {
    if (Overlap(context, output, context.vm.optional_inputs[i], program.optional_inputs[i].bytes))
      return fail("input", program.optional_inputs[i]);
  }
  return HONE_OK;
}

// Checks the inputs and outputs together and points the kernels at them, if any has moved.
HoneStatus Resolve(HoneContext& context, HoneError* error) {
  if (context.resolved) return HONE_OK;
  const HoneTensorInfo* tensors = ThisProgram().tensors;
  for (size_t input = 0; input < ThisProgram().info.input_count; ++input) {
    if (Data(context, input) == nullptr)
      return Fail(error, HONE_INVALID_ARGUMENT, "input '%s' has not been set", tensors[input].name);
  }
  for (size_t output = ThisProgram().info.input_count; output < ThisProgram().tensor_count();
       ++output) {
    if (const HoneStatus status = CheckApart(context, output, error); status != HONE_OK)
      return status;
  }
  for (size_t i = 0; ThisProgram().vm == nullptr && i < ThisProgram().argument_count; ++i) {
    const ProgramArgument& argument = ThisProgram().arguments[i];
    Update<void*>(context.arguments[i], context.regions[argument.region] + argument.offset);
  }
  context.resolved = true;
  return HONE_OK;
}

HoneStatus Run(HoneContext& context, int64_t* nanoseconds, HoneError* error) {
  const HoneStatus status = Resolve(context, error);
  if (status != HONE_OK) return status;
  if (context.gpu != nullptr) return context.gpu->Run(&Data(context, 0), nanoseconds, error);
  if (ThisProgram().vm != nullptr)
    return RunVm({context.pool, context.job, context.phases, context.regions, context.tensors,
                  context.arguments, context.vm, nanoseconds},
                 error);
  context.job.nanoseconds = nanoseconds;
  RunOn(*context.pool, context.job, ThisProgram().waits);
  return JudgeReports(context.regions[kArenaRegion], 0, ThisProgram().check_count, error);
}

}  // namespace
}  // namespace hone::runtime

namespace runtime = hone::runtime;
using runtime::Fail;
using runtime::FailOnNull;
using runtime::ThisProgram;

HoneStatus hone_context_create(HoneModel* model, HonePool* pool, HoneContext** context,
                               HoneError* error) {
  if (context != nullptr) *context = nullptr;
  if (model == nullptr || context == nullptr) return FailOnNull(error, __func__);
  if (pool == nullptr) {
    const HoneStatus status = runtime::GetDefaultPool(*model, pool, error);
    if (status != HONE_OK) return status;
  }
  if (pool->version != runtime::kPoolVersion) {
    return Fail(error, HONE_INVALID_ARGUMENT,
                "the pool is from another release of hone; make one with this model's library");
  }
  const size_t bytes = runtime::LayOut(nullptr, *model, pool, context);
  std::byte* mapping = runtime::MapPages(bytes);
  if (mapping == nullptr) {
    return Fail(error, HONE_OUT_OF_MEMORY, "out of memory: a context needs %zu bytes", bytes);
  }
  runtime::LayOut(mapping, *model, pool, context);
  if (model->gpu == nullptr) return HONE_OK;
  const HoneStatus status =
      ThisProgram().vm != nullptr
          ? runtime::MakeAndOpen<runtime::GpuSegments>((*context)->vm.gpu, error, *model->gpu)
          : runtime::MakeAndOpen<runtime::GpuContext>((*context)->gpu, error, *model->gpu);
  if (status != HONE_OK) hone_context_release(std::exchange(*context, nullptr));
  return status;
}

void hone_context_release(HoneContext* context) {
  if (context == nullptr) return;
  if (context->gpu != nullptr) context->gpu->Release();
  context->vm.Release();
  runtime::UnmapPages(context->mapping, context->mapping_bytes);
}

HoneStatus hone_set_input(HoneContext* context, const char* name, const HoneTensor* tensor,
                          HoneError* error) {
  if (context == nullptr || name == nullptr) return FailOnNull(error, __func__);
  for (size_t i = 0; i < ThisProgram().optional_count; ++i) {
    if (strcmp(ThisProgram().optional_inputs[i].name, name) == 0)
      return runtime::SetOptionalInput(*context, i, tensor, error);
  }
  if (tensor == nullptr) return FailOnNull(error, __func__);
  size_t index = 0;
  if (!runtime::FindTensor(/*is_input=*/true, name, index, error)) return HONE_INVALID_ARGUMENT;
  return runtime::SetTensor(*context, index, *tensor, error);
}

HoneStatus hone_set_output(HoneContext* context, const char* name, const HoneTensor* tensor,
                           HoneError* error) {
  if (context == nullptr || name == nullptr) return FailOnNull(error, __func__);
  size_t index = 0;
  if (!runtime::FindTensor(/*is_input=*/false, name, index, error)) return HONE_INVALID_ARGUMENT;
  if (tensor != nullptr) return runtime::SetTensor(*context, index, *tensor, error);
  runtime::SetData(*context, index, context->own_outputs[index - ThisProgram().info.input_count]);
  return HONE_OK;
}

HoneStatus hone_get_output(const HoneContext* context, const char* name, HoneTensor* tensor,
                           HoneError* error) {
  if (context == nullptr || name == nullptr || tensor == nullptr)
    return FailOnNull(error, __func__);
  size_t index = 0;
  if (!runtime::FindTensor(/*is_input=*/false, name, index, error)) return HONE_INVALID_ARGUMENT;
  *tensor = ThisProgram().tensors[index].tensor;
  tensor->data = runtime::Data(*context, index);
  if (ThisProgram().tensors[index].bytes < 0) tensor->shape = context->tensors[index].shape;
  if (tensor->data == nullptr) {
    const runtime::VmValue* result = context->vm.outputs[index - ThisProgram().info.input_count];
    if (result == nullptr)
      return Fail(error, HONE_INVALID_ARGUMENT, "output '%s' has no shape until the model has run",
                  name);
    tensor->data = result->data;
    tensor->shape = const_cast<int64_t*>(result->shape);
  }
  if (context->gpu != nullptr && context->gpu->is_on_device(index)) {
    tensor->device = {HONE_CUDA, context->gpu->cuda_ordinal()};
  }
  return HONE_OK;
}

HoneStatus hone_take_output(HoneContext* context, const char* name, HoneTensor* tensor,
                            HoneBuffer** buffer, HoneError* error) {
  if (context == nullptr || name == nullptr || tensor == nullptr || buffer == nullptr)
    return FailOnNull(error, __func__);
  *buffer = nullptr;
  size_t index = 0;
  if (!runtime::FindTensor(/*is_input=*/false, name, index, error)) return HONE_INVALID_ARGUMENT;
  runtime::VmValue*& result = context->vm.outputs[index - ThisProgram().info.input_count];
  if (runtime::Data(*context, index) != nullptr || result == nullptr) {
    return Fail(error, HONE_INVALID_ARGUMENT,
                "output '%s' has no result to take: its size is fixed, its memory is yours, or "
                "the model has not run since",
                name);
  }
  const HoneStatus status = hone_get_output(context, name, tensor, error);
  *buffer = reinterpret_cast<HoneBuffer*>(std::exchange(result, nullptr));
  return status;
}

void hone_buffer_release(HoneBuffer* buffer) { free(buffer); }

HoneStatus hone_run(HoneContext* context, HoneError* error) {
  if (context == nullptr) return FailOnNull(error, __func__);
  return runtime::Run(*context, nullptr, error);
}

const char* hone_state_name(size_t index) {
  const runtime::VmProgram* vm = ThisProgram().vm;
  const bool exists = vm != nullptr && index < vm->state_count && !runtime::HoldsStarts(index);
  return exists ? vm->state_names[index] : nullptr;
}

int64_t hone_state_length(const HoneContext* context) {
  return context == nullptr ? 0 : context->vm.stream.Length();
}

void hone_state_reset(HoneContext* context) { hone_state_cut(context, 0, nullptr); }

HoneStatus hone_state_cut(HoneContext* context, int64_t length, HoneError* error) {
  if (context == nullptr) return FailOnNull(error, __func__);
  return context->vm.stream.Cut(length, error);
}

HoneStatus hone_state_copy(HoneContext* to, const HoneContext* from, HoneError* error) {
  if (to == nullptr || from == nullptr) return FailOnNull(error, __func__);
  if (to->program != from->program)
    return Fail(error, HONE_INVALID_ARGUMENT, "the contexts are of different libraries");
  return to->vm.stream.CopyFrom(from->vm.stream, error);
}

HoneStatus hone_state_gather(HoneContext* to, const HoneContext* const* from,
                             const int64_t* sequences, size_t count, HoneError* error) {
  if (to == nullptr || from == nullptr) return FailOnNull(error, __func__);
  for (const HoneContext* source : std::span(from, count)) {
    if (source == nullptr) return FailOnNull(error, __func__);
    if (source == to || source->program != to->program)
      return Fail(error, HONE_INVALID_ARGUMENT,
                  "each source must be another context of this library");
  }
  auto* parts = static_cast<runtime::BatchPart*>(calloc(count + 1, sizeof(runtime::BatchPart)));
  if (parts == nullptr) return Fail(error, HONE_OUT_OF_MEMORY, "out of memory for the batch");
  for (size_t i = 0; i < count; ++i)
    parts[i] = {&from[i]->vm.stream, sequences != nullptr ? sequences[i] : 0, sequences == nullptr};
  const HoneStatus status = to->vm.stream.Gather({parts, count}, error);
  free(parts);
  return status;
}

HoneStatus hone_profile(HoneContext* context, double* seconds, size_t count, HoneError* error) {
  if (context == nullptr || (seconds == nullptr && count != 0)) return FailOnNull(error, __func__);
  if (count != ThisProgram().info.kernel_count) {
    return Fail(error, HONE_INVALID_ARGUMENT, "%s: the model has %zu kernels, not %zu", __func__,
                ThisProgram().info.kernel_count, count);
  }
  const HoneStatus status = runtime::Run(*context, context->nanoseconds, error);
  if (status != HONE_OK || count == 0) return status;
  std::fill_n(seconds, count, 0.0);
  for (size_t i = 0; i < ThisProgram().phase_count; ++i) {
    seconds[ThisProgram().phases[i].kernel] += 1e-9 * static_cast<double>(context->nanoseconds[i]);
  }
  return HONE_OK;
}
