#include "runtime/vm.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/error.h"
#include "runtime/gpu/gpu_segments.h"
#include "runtime/program.h"
#include "runtime/system.h"
#include "runtime/tensor_check.h"
#include "runtime/vm_sizes.h"

namespace hone::runtime {
namespace {

using enum Opcode;

constexpr size_t kMostFrames = 2'000'000;
constexpr size_t kMostRegisters = size_t{1} << 27U;

// The tag of a state's tensor is this plus its number. Once rows have been appended to it, the
// longer tensor has the negative of that.
constexpr int32_t kFirstStateTag = 2;

// Of plain data, which starts as zeros.
template <typename T>
struct Stack {
  Stack() = default;
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() { free(static_cast<void*>(items)); }

  bool Reserve(size_t count) {
    if (count <= capacity) return true;
    void* larger = calloc(2 * count, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    if (larger == nullptr) return false;
    std::copy_n(items, capacity, static_cast<T*>(larger));
    free(static_cast<void*>(items));
    items = static_cast<T*>(larger);
    capacity = 2 * count;
    return true;
  }

  T* items = nullptr;
  size_t capacity = 0;
};

class Machine {
 public:
  Machine(const VmHost& host, HoneError* error) : host_(host), error_(error) {}

  HoneStatus Run() {
    top_ = vm_.functions[0].registers;
    if (!registers_.Reserve(top_)) return FailOnMemory();
    HoneStatus status = HONE_OK;
    while (status == HONE_OK && next_ != nullptr) status = Step(static_cast<Opcode>(*next_++));
    return status;
  }

 private:
  struct Caller {
    const int32_t* next;
    size_t base;
    int32_t result;
  };

  HoneStatus FailOnMemory() { return Fail(error_, HONE_OUT_OF_MEMORY, "out of memory"); }
  int32_t Take() { return *next_++; }
  VmValue*& TakeRegister() { return registers_.items[base_ + Take()]; }

  HoneStatus Store(VmValue*& place, VmValue* value) {
    heap_.Assign(place, value);
    return value == nullptr ? FailOnMemory() : HONE_OK;
  }

  HoneStatus Borrow(VmValue*& place, std::byte* data, const int64_t* shape, size_t bytes) {
    VmValue* value = heap_.New(0, 0);
    if (value != nullptr) {
      value->data = data;
      value->shape = shape;
      value->bytes = bytes;
    }
    return Store(place, value);
  }

  HoneStatus JumpUnless(bool condition) {
    const int32_t place = Take();
    if (!condition) next_ = vm_.code + place;
    return HONE_OK;
  }

  HoneStatus Step(Opcode opcode) {
    if (opcode == kRunKernels) return RunSegment(vm_.segments[Take()]);
    if (opcode == kCall || opcode == kTailCall) return Call(opcode == kTailCall);
    if (opcode == kJump) return JumpUnless(false);
    if (opcode == kFailToMatch)
      return Fail(error_, HONE_PROGRAM_ERROR, "no clause of a match? fits its value");
    VmValue*& first = TakeRegister();
    switch (opcode) {
      case kInput: {
        const int32_t input = Take();
        return Borrow(first, host_.regions[kFirstTensorRegion + input], host_.tensors[input].shape,
                      host_.tensors[input].bytes);
      }
      case kOutput:
        return Output(first, Take());
      case kConstant: {
        const auto [offset, shape] = vm_.constants[Take()];
        return Borrow(first, host_.regions[kWeightRegion] + offset, sizes_ + shape,
                      0);  // A GPU has it already.
      }
      case kInputOrDefault: {
        const int32_t input = Take();
        std::byte* given = host_.memory.optional_inputs[input];
        VmValue* fallback = TakeRegister();
        return given == nullptr ? Store(first, fallback)
                                : Borrow(first, given, fallback->shape,
                                         ThisProgram().optional_inputs[input].bytes);
      }
      case kNextSeed:
        return DrawSeed(first);
      case kState:
        return ReadState(first, Take());
      case kNextState:
        return WriteState(first, Take());
      case kMake:
        return Make(first);
      case kField: {
        VmValue* whole = TakeRegister();
        return Store(first, whole->fields()[Take()]);
      }
      case kSetField:
        return Store(first->fields()[0], TakeRegister());
      case kMove:
        return Store(first, TakeRegister());
      case kDrop:
        heap_.Assign(first, nullptr);
        return HONE_OK;
      case kJumpUnlessTrue:
        return JumpUnless(*first->data != std::byte{0});
      case kJumpUnlessTag:
        return JumpUnless(first->tag == Take());
      default:
        return Return(first);
    }
  }

  HoneStatus Output(VmValue* value, size_t output) {
    const size_t tensor = ThisProgram().info.input_count + output;
    const HoneTensorInfo& info = ThisProgram().tensors[tensor];
    std::byte* const given = host_.regions[kFirstTensorRegion + tensor];
    const int64_t* wanted = given != nullptr ? host_.tensors[tensor].shape : info.tensor.shape;
    if (const HoneStatus status = CheckResultShape(info, value->shape, wanted, error_);
        status != HONE_OK)
      return status;
    const int64_t bytes = BytesOf(info.tensor, value->shape);
    if (given != nullptr) {
      memcpy(given, value->data, bytes);
      return HONE_OK;
    }
    return Keep(value, bytes, info.tensor.ndim, host_.memory.new_outputs[output]);
  }

  // Takes the tensor, or else a copy, out of the heap.
  HoneStatus Keep(VmValue* value, size_t bytes, size_t rank, VmValue*& place) {
    if (!VmHeap::Detach(value)) {
      VmValue* copy = heap_.NewTensor(bytes, value->shape, rank);
      if (copy == nullptr) return FailOnMemory();
      memcpy(copy->data, value->data, bytes);
      VmHeap::Detach(value = copy);
    }
    place = value;
    return HONE_OK;
  }

  HoneStatus ReadState(VmValue*& place, int32_t state) {
    const StateTensor& tensor = stream_.tensors[state];
    const HoneStatus status = Borrow(place, tensor.pages.data, tensor.shape.data(),
                                     StateBytes(state, tensor.shape.data()));
    if (status == HONE_OK) place->tag = kFirstStateTag + state;
    return status;
  }

  // An empty result stands for no change, as in the decoders that Optimum exports.
  HoneStatus WriteState(VmValue* value, int32_t state) {
    StateTensor& tensor = stream_.tensors[state];
    const size_t bytes = StateBytes(state, value->shape);
    if (value->tag == -(kFirstStateTag + state)) tensor.grown_rows = value->shape[0];
    if (bytes == 0 || value->data == tensor.pages.data) return HONE_OK;
    return Keep(value, bytes, vm_.states[state].rank, tensor.replacement);
  }

  // Makes an output whose first rows are those of `start`. A state lends it its own memory, once.
  HoneStatus Extend(VmValue& start, const VmOutput& output, VmValue*& place) {
    const int64_t* shape = sizes_ + output.shape;
    const int64_t bytes = sizes_[output.bytes];
    const bool is_state = start.tag >= kFirstStateTag;
    if (Store(place, heap_.NewTensor(is_state ? 0 : bytes, shape, output.sizes_kept)) != HONE_OK)
      return HONE_OUT_OF_MEMORY;
    if (!is_state) {
      if (bytes > 0) memcpy(place->data, start.data, bytes / shape[0] * start.shape[0]);
      return HONE_OK;
    }
    const size_t state = start.tag - kFirstStateTag;
    place->tag = -std::exchange(start.tag, 0);
    const HoneStatus status = stream_.Reserve(state, shape[0], bytes, error_);
    place->bytes = bytes;
    place->data = start.data = stream_.tensors[state].pages.data;
    return status;
  }

  // Each draw of a run differs, so that a loop does not repeat its noise.
  HoneStatus DrawSeed(VmValue*& place) {
    const std::byte* given = host_.memory.optional_inputs[Take()];
    uint64_t seed = Take() != 0 ? host_.memory.runs : static_cast<uint64_t>(Nanoseconds());
    if (given != nullptr) memcpy(&seed, given, sizeof(seed));
    constexpr uint64_t kOddAndIrregular = 0x9e3779b97f4a7c15U;
    seed += ++draws_ * kOddAndIrregular;
    VmValue* value = heap_.NewTensor(sizeof(seed), sizes_, 0);
    if (value != nullptr) memcpy(value->data, &seed, sizeof(seed));
    return Store(place, value);
  }

  HoneStatus Make(VmValue*& place) {
    const int32_t tag = Take();
    VmValue* value = heap_.New(tag, Take());
    for (int32_t i = 0; value != nullptr && i < value->field_count; ++i)
      ++(value->fields()[i] = TakeRegister())->references;
    return Store(place, value);
  }

  void ClearFrame() {
    for (size_t i = base_; i < top_; ++i) heap_.Assign(registers_.items[i], nullptr);
  }

  HoneStatus Call(bool is_tail) {
    const int32_t result = Take();
    const size_t count = Take();
    const VmFunction& function = vm_.functions[registers_.items[base_ + *next_]->tag];
    if (depth_ == kMostFrames || top_ > kMostRegisters) {
      return Fail(error_, HONE_PROGRAM_ERROR,
                  "calls are nested %zu deep; the recursion may have no end", depth_);
    }
    if (!registers_.Reserve(top_ + function.registers) || !callers_.Reserve(depth_ + 1))
      return FailOnMemory();
    VmValue** const arguments = registers_.items + top_;
    for (size_t i = 0; i < count; ++i) heap_.Assign(arguments[i], TakeRegister());
    if (is_tail) {
      ClearFrame();
      for (size_t i = 0; i < count; ++i) std::swap(registers_.items[base_ + i], arguments[i]);
    } else {
      callers_.items[depth_++] = {next_, base_, result};
      base_ = top_;
    }
    top_ = base_ + function.registers;
    next_ = vm_.code + function.entry;
    return HONE_OK;
  }

  HoneStatus Return(VmValue* value) {
    const Caller caller = depth_ == 0 ? Caller{} : callers_.items[--depth_];
    heap_.Assign(registers_.items[caller.base + caller.result], value);
    ClearFrame();
    top_ = base_;
    base_ = caller.base;
    next_ = caller.next;
    return HONE_OK;
  }

  // Growing by half makes a size that creeps up, as a sequence's does, cost few new mappings.
  bool ReserveOpenArena(size_t bytes) {
    VmMemory& memory = host_.memory;
    if (bytes > memory.open_arena_bytes) {
      const size_t wanted = std::max(bytes, memory.open_arena_bytes / 2 * 3);
      UnmapPages(memory.open_arena, memory.open_arena_bytes);
      memory.open_arena = host_.regions[kOpenArenaRegion] = MapPages(wanted);
      memory.open_arena_bytes = memory.open_arena == nullptr ? 0 : wanted;
    }
    return bytes <= memory.open_arena_bytes;
  }

  // The context's own scratch suffices for typical sizes. More lies at the end of the open arena.
  bool ReserveMemory(const VmSegment& segment, Job& job) {
    const size_t buffers = RoundUp(sizes_[segment.open_arena_bytes], kPageBytes);
    const size_t stride = RoundUp(sizes_[segment.scratch_bytes], kPageBytes);
    if (stride <= job.scratch_stride) return ReserveOpenArena(buffers);
    const auto threads = static_cast<size_t>(host_.pool->threads);
    if (stride > (SIZE_MAX - buffers) / threads || !ReserveOpenArena(buffers + stride * threads))
      return false;
    job.scratch = host_.memory.open_arena + buffers;
    job.scratch_stride = stride;
    return true;
  }

  // The product of the factors by which the inputs' sizes differ from the typical ones.
  double Distance(const VmSegment& segment) const {
    double distance = 1;
    for (size_t i = segment.first_typical_size; i < segment.end_typical_size; ++i) {
      const auto [input, axis, typical] = vm_.typical_sizes[i];
      const int64_t size = registers_.items[base_ + next_[input]]->shape[axis];
      distance *= static_cast<double>(std::max({size, typical, int64_t{1}})) /
                  static_cast<double>(std::max(std::min(size, typical), int64_t{1}));
    }
    return distance;
  }

  const VmSegment& NearestVariant(const VmSegment& first) const {
    const VmSegment* nearest = &first;
    for (size_t next = first.next_variant; next != 0; next = vm_.segments[next].next_variant) {
      if (Distance(vm_.segments[next]) < Distance(*nearest)) nearest = &vm_.segments[next];
    }
    return *nearest;
  }

  HoneStatus RunSegment(const VmSegment& first) {
    const auto fit = [&](const VmSegment& segment, HoneError* error) {
      return ComputeSizes(segment, registers_.items + base_, next_, sizes_, error);
    };
    if (first.single_row != 0 && fit(vm_.segments[first.single_row], nullptr) == HONE_OK)
      return RunKernels(vm_.segments[first.single_row]);
    const VmSegment* segment = &NearestVariant(first);
    HoneStatus status = fit(*segment, error_);
    if (status != HONE_OK && first.fallback != 0) {
      segment = &vm_.segments[first.fallback];
      status = fit(*segment, error_);
    }
    return status == HONE_OK ? RunKernels(*segment) : status;
  }

  // The outputs come first, since extending an input may move it.
  HoneStatus FillSlots(const VmSegment& segment) {
    std::byte** slots = host_.regions + kFirstTensorRegion + ThisProgram().tensor_count();
    const int32_t* ports = std::exchange(next_, next_ + segment.input_count);
    const auto input = [&](size_t i) { return registers_.items[base_ + ports[i]]; };
    for (size_t i = 0; i < segment.output_count; ++i) {
      const VmOutput& output = vm_.outputs[segment.first_output + i];
      VmValue*& place = TakeRegister();
      const HoneStatus status =
          output.extended >= 0
              ? Extend(*input(output.extended), output, place)
              : Store(place, heap_.NewTensor(sizes_[output.bytes], sizes_ + output.shape,
                                             output.sizes_kept));
      if (status != HONE_OK) return status;
      slots[segment.input_count + i] = place->data;
      if (gpu_ != nullptr)
        gpu_->Bind(segment.input_count + i, *place,
                   output.extended >= 0 && place->bytes > 0
                       ? place->bytes / place->shape[0] * input(output.extended)->shape[0]
                       : 0);
    }
    for (size_t i = 0; i < segment.input_count; ++i) {
      slots[i] = input(i)->data;
      if (gpu_ != nullptr) gpu_->Bind(i, *input(i), input(i)->bytes);
    }
    return HONE_OK;
  }

  HoneStatus RunKernels(const VmSegment& segment) {
    Job job = host_.job;
    if (gpu_ == nullptr && !ReserveMemory(segment, job)) return FailOnMemory();
    if (const HoneStatus status = FillSlots(segment); status != HONE_OK) return status;
    if (gpu_ != nullptr)
      return gpu_->Run(segment, sizes_, stream_.tensors, host_.nanoseconds, error_);
    for (size_t i = segment.first_argument; i < segment.end_argument; ++i) {
      const auto [region, offset] = ThisProgram().arguments[i];
      Update<void*>(host_.arguments[i],
                    host_.regions[region] + offset + sizes_[vm_.argument_offsets[i]]);
    }
    for (size_t i = segment.first_phase; i < segment.end_phase; ++i) {
      Update(host_.phases[i].tasks, sizes_[vm_.phase_sizes[i]]);
      Update<const int64_t*>(host_.phases[i].symbols, sizes_ + vm_.phase_sizes[i] + 1);
    }
    job.phase_count = host_.nanoseconds == nullptr ? segment.end_phase - segment.first_phase : 1;
    for (size_t phase = segment.first_phase; phase < segment.end_phase; phase += job.phase_count) {
      job.phases = host_.phases + phase;
      const int64_t start = host_.nanoseconds == nullptr ? 0 : Nanoseconds();
      host_.pool->run(host_.pool, job);
      if (host_.nanoseconds != nullptr) host_.nanoseconds[phase] += Nanoseconds() - start;
    }
    return JudgeReports(host_.regions[kArenaRegion], segment.first_check, segment.end_check,
                        error_);
  }

  const VmProgram& vm_ = *ThisProgram().vm;
  const VmHost& host_;
  int64_t* sizes_ = host_.memory.sizes;
  Stream& stream_ = host_.memory.stream;
  GpuSegments* gpu_ = host_.memory.gpu;
  HoneError* error_;
  VmHeap heap_{host_.memory.spares};
  Stack<VmValue*> registers_;
  Stack<Caller> callers_;
  size_t depth_ = 0;
  uint64_t draws_ = 0;
  // The running function's registers, and its next instruction.
  size_t base_ = 0;
  size_t top_ = 0;
  const int32_t* next_ = vm_.code;
};

}  // namespace

HoneStatus RunVm(const VmHost& host, HoneError* error) {
  if (host.nanoseconds != nullptr) std::fill_n(host.nanoseconds, ThisProgram().phase_count, 0);
  VmMemory& memory = host.memory;
  HoneStatus status = memory.stream.Begin(host.tensors, error);
  if (status == HONE_OK) status = Machine(host, error).Run();
  status = memory.stream.End(status, memory.spares, error);
  for (size_t i = 0; i < ThisProgram().info.output_count; ++i) {
    if (status == HONE_OK) std::swap(memory.outputs[i], memory.new_outputs[i]);
    memory.spares.Free(std::exchange(memory.new_outputs[i], nullptr));
  }
  memory.spares.EndRun(/*patience=*/1);
  ++memory.runs;
  return status;
}

void VmMemory::Release() {
  UnmapPages(std::exchange(open_arena, nullptr), open_arena_bytes);
  for (size_t i = 0; i < ThisProgram().info.output_count; ++i) free(outputs[i]);
  spares.EndRun(/*patience=*/0);
  stream.Release();
  if (gpu != nullptr) gpu->Release();
}

}  // namespace hone::runtime
