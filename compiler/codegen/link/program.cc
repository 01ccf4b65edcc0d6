#include "compiler/codegen/link/program.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/link/data_object.h"
#include "runtime/note.h"
#include "runtime/program.h"
#include "runtime/system.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

using runtime::Program;
using runtime::ProgramArgument;
using runtime::ProgramPhase;

// The API finds tensors by C strings.
absl::Status CheckNames(const std::vector<ModelTensor>& tensors, std::string_view role) {
  std::set<std::string_view> names;
  for (const ModelTensor& tensor : tensors) {
    if (tensor.name.find('\0') != std::string::npos) {
      return UnsupportedError("the name of ", role, " '", absl::CEscape(tensor.name),
                              "' holds a zero byte; rename it");
    }
    if (!names.insert(tensor.name).second) {
      return InvalidError("two ", role, "s are named '", tensor.name, "'; rename one");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ProgramArgument> Locate(const ModelImage& image, const ModelArgument& argument) {
  using enum ModelArgument::Region;
  if (argument.region == kOpenArena)
    return ProgramArgument{runtime::kOpenArenaRegion, static_cast<size_t>(argument.offset)};
  if (argument.region == kSlot) {
    return ProgramArgument{
        runtime::kFirstTensorRegion + image.inputs.size() + image.outputs.size() + argument.index,
        static_cast<size_t>(argument.offset)};
  }
  size_t region = argument.region == kArena ? runtime::kArenaRegion : runtime::kWeightRegion;
  int64_t bytes = argument.region == kArena ? image.arena_bytes : image.weight_bytes;
  if (argument.region == kInput || argument.region == kOutput) {
    const std::vector<ModelTensor>& tensors =
        argument.region == kInput ? image.inputs : image.outputs;
    if (argument.index < 0 || argument.index >= std::ssize(tensors)) {
      return BugError("an argument names tensor ", argument.index, " of ", tensors.size());
    }
    region = runtime::kFirstTensorRegion + (argument.region == kInput ? 0 : image.inputs.size()) +
             argument.index;
    bytes = tensors[argument.index].byte_size();
  }
  if (argument.offset < 0 || argument.offset > bytes) {
    return BugError("an argument starts at byte ", argument.offset, " of ", bytes);
  }
  return ProgramArgument{region, static_cast<size_t>(argument.offset)};
}

std::vector<int64_t> RowMajorStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

size_t AddStrings(const std::vector<std::string>& strings, DataObject& object) {
  const size_t start = object.AddArray(std::vector<const char*>(strings.size()));
  for (size_t i = 0; i < strings.size(); ++i)
    object.Point(start + i * sizeof(char*), object.AddString(strings[i]));
  return start;
}

size_t AddTensors(const std::vector<ModelTensor>& tensors, DataObject& object) {
  std::vector<HoneTensorInfo> table;
  for (const ModelTensor& tensor : tensors) {
    table.push_back({.tensor = {.device = {HONE_CPU, 0},
                                .ndim = static_cast<int32_t>(tensor.shape.size()),
                                .dtype = ToApiType(tensor.type)},
                     .bytes = tensor.byte_size()});
  }
  const size_t start = object.AddArray(table);
  for (size_t row = start; const ModelTensor& tensor : tensors) {
    object.Point(row + offsetof(HoneTensorInfo, name), object.AddString(tensor.name));
    object.Point(row + offsetof(HoneTensorInfo, tensor.shape), object.AddArray(tensor.shape));
    if (tensor.IsOpen()) {
      std::vector<std::string> names = tensor.size_names;
      names.resize(tensor.shape.size());
      object.Point(row + offsetof(HoneTensorInfo, size_names), AddStrings(names, object));
    } else {
      object.Point(row + offsetof(HoneTensorInfo, tensor.strides),
                   object.AddArray(RowMajorStrides(tensor.shape)));
    }
    row += sizeof(HoneTensorInfo);
  }
  return start;
}

size_t AddKernels(const ModelImage& image, DataObject& object) {
  std::vector<HoneKernelInfo> table;
  for (const ModelStep& step : image.steps) {
    table.push_back({.flops = step.flops, .bytes = step.bytes});
  }
  const size_t start = object.AddArray(table);
  for (size_t row = start; const ModelStep& step : image.steps) {
    object.Point(row + offsetof(HoneKernelInfo, name), object.AddString(step.name));
    object.Point(row + offsetof(HoneKernelInfo, description), object.AddString(step.description));
    row += sizeof(HoneKernelInfo);
  }
  return start;
}

size_t AddChecks(const ModelImage& image, DataObject& object) {
  using runtime::ProgramCheck;
  std::vector<ProgramCheck> table;
  for (const RunCheck& check : image.checks)
    table.push_back({.shows_range = check.shows_range ? 1 : 0});
  const size_t start = object.AddArray(table);
  for (size_t row = start; const RunCheck& check : image.checks) {
    object.Point(row + offsetof(ProgramCheck, text), object.AddString(check.text));
    row += sizeof(ProgramCheck);
  }
  return start;
}

size_t AddPhases(const ModelImage& image, const std::vector<ProgramPhase>& table,
                 DataObject& object) {
  const size_t start = object.AddArray(table);
  for (size_t row = start; const ModelStep& step : image.steps) {
    const size_t symbols = object.AddArray(step.call.symbols);
    for (const host::PhaseCall& phase : step.call.phases) {
      if (!image.target.gpu)
        object.PointAtSymbol(row + offsetof(ProgramPhase, function), phase.function);
      object.Point(row + offsetof(ProgramPhase, symbols), symbols);
      row += sizeof(ProgramPhase);
    }
  }
  return start;
}

size_t AddWaits(const ModelImage& image, size_t phases, DataObject& object) {
  const size_t start = object.AddArray(std::vector<const runtime::TaskRange*>(phases));
  for (size_t row = start; const ModelStep& step : image.steps) {
    for (size_t phase = 0; phase < step.waits.size(); ++phase) {
      if (!step.waits[phase].empty())
        object.Point(row + phase * sizeof(void*), object.AddArray(step.waits[phase]));
    }
    row += step.call.phases.size() * sizeof(void*);
  }
  return start;
}

size_t AddGpuModules(const ModelImage& image, DataObject& object) {
  using runtime::GpuCode;
  std::vector<GpuCode> table;
  for (const GpuModule& module : image.modules) {
    table.push_back({.architecture = image.target.gpu->architecture,
                     .toolkit_version = module.toolkit_version});
  }
  const size_t start = object.AddArray(table);
  for (size_t row = start; const GpuModule& module : image.modules) {
    object.Point(row + offsetof(GpuCode, text), object.AddString(module.text));
    object.Point(row + offsetof(GpuCode, cubin), object.AddString(module.cubin));
    row += sizeof(GpuCode);
  }
  return start;
}

size_t AddGpuProgram(const ModelImage& image, DataObject& object) {
  using runtime::GpuPhase;
  using runtime::GpuProgram;
  std::vector<GpuPhase> phases;
  std::vector<size_t> names;
  for (const ModelStep& step : image.steps) {
    for (const host::PhaseCall& phase : step.call.phases) {
      phases.push_back({.module = step.module,
                        .argument_count = step.arguments.size(),
                        .symbol_count = step.call.symbols.size(),
                        .threads = phase.threads,
                        .shared_bytes = phase.shared_bytes});
      names.push_back(object.AddString(phase.function));
    }
  }
  const size_t table = object.AddArray(phases);
  for (size_t i = 0; i < names.size(); ++i) {
    object.Point(table + i * sizeof(GpuPhase) + offsetof(GpuPhase, function), names[i]);
  }
  const Gpu& gpu = *image.target.gpu;
  const size_t start = object.Add(
      GpuProgram{.architecture = gpu.architecture, .module_count = image.modules.size()});
  object.PointAtSymbol(start + offsetof(GpuProgram, driver),
                       gpu.api == GpuApi::kCuda ? runtime::kCudaSymbol : runtime::kOpenClSymbol);
  object.Point(start + offsetof(GpuProgram, device), object.AddString(gpu.device));
  object.Point(start + offsetof(GpuProgram, modules), AddGpuModules(image, object));
  object.Point(start + offsetof(GpuProgram, phases), table);
  return start;
}

void AddStates(std::span<const KeptTensor> kept, size_t program, DataObject& object) {
  using runtime::VmProgram;
  std::vector<runtime::VmState> states;
  std::vector<std::string> names;
  std::vector<runtime::VmTypicalSize> axes;
  for (const auto& [name, type, first_shape, most_rows] : kept) {
    states.push_back({axes.size(), first_shape.size(), ByteWidth(type), most_rows});
    names.push_back(name);
    axes.insert(axes.end(), first_shape.begin(), first_shape.end());
  }
  object.Point(program + offsetof(VmProgram, states), object.AddArray(states));
  object.Point(program + offsetof(VmProgram, state_names), AddStrings(names, object));
  object.Point(program + offsetof(VmProgram, state_axes), object.AddArray(axes));
}

size_t AddVmProgram(const ModelImage& image, DataObject& object) {
  using runtime::VmProgram;
  const SizeProgram& sizes = image.sizes;
  size_t slots = 0;
  for (const runtime::VmSegment& segment : sizes.segments)
    slots = std::max(slots, segment.input_count + segment.output_count);
  const size_t start = object.Add(VmProgram{.slot_count = slots,
                                            .state_count = image.control->states.size(),
                                            .size_count = sizes.initial_sizes.size()});
  AddStates(image.control->states, start, object);
  object.Point(start + offsetof(VmProgram, code), object.AddArray(image.control->code));
  object.Point(start + offsetof(VmProgram, functions), object.AddArray(image.control->functions));
  object.Point(start + offsetof(VmProgram, segments), object.AddArray(sizes.segments));
  object.Point(start + offsetof(VmProgram, outputs), object.AddArray(sizes.outputs));
  object.Point(start + offsetof(VmProgram, constants), object.AddArray(sizes.constants));
  object.Point(start + offsetof(VmProgram, typical_sizes), object.AddArray(sizes.typical_sizes));
  object.Point(start + offsetof(VmProgram, size_code), object.AddArray(sizes.code));
  object.Point(start + offsetof(VmProgram, initial_sizes), object.AddArray(sizes.initial_sizes));
  object.Point(start + offsetof(VmProgram, phase_sizes), object.AddArray(sizes.phase_sizes));
  object.Point(start + offsetof(VmProgram, argument_offsets),
               object.AddArray(sizes.argument_offsets));
  object.Point(start + offsetof(VmProgram, messages), AddStrings(sizes.messages, object));
  return start;
}

absl::StatusOr<size_t> AddProgram(const ModelImage& image, int64_t weight_offset,
                                  DataObject& object) {
  const auto joined = [](std::vector<ModelTensor> first, const std::vector<ModelTensor>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  };
  const std::vector<ModelTensor> optional = OptionalInputsOf(image.control);
  HONE_RETURN_IF_ERROR(CheckNames(joined(image.inputs, optional), "input"));
  HONE_RETURN_IF_ERROR(CheckNames(image.outputs, "output"));

  std::vector<ProgramPhase> phases;
  std::vector<ProgramArgument> arguments;
  int64_t scratch_bytes = 0;
  for (size_t kernel = 0; kernel < image.steps.size(); ++kernel) {
    const ModelStep& step = image.steps[kernel];
    for (const host::PhaseCall& phase : step.call.phases) {
      phases.push_back(
          {.tasks = phase.tasks, .first_argument = arguments.size(), .kernel = kernel});
    }
    for (const ModelArgument& argument : step.arguments) {
      const absl::StatusOr<ProgramArgument> located = Locate(image, argument);
      if (!located.ok()) return At(step.name, located.status());
      arguments.push_back(*located);
    }
    scratch_bytes = std::max(scratch_bytes, step.call.scratch_bytes);
  }

  const size_t program = object.Add(Program{
      .info = {.input_count = image.inputs.size(),
               .output_count = image.outputs.size(),
               .kernel_count = image.steps.size(),
               .threads = image.target.threads,
               .weight_bytes = image.weight_bytes,
               .arena_bytes = image.arena_bytes},
      .optional_count = optional.size(),
      .phase_count = phases.size(),
      .argument_count = arguments.size(),
      .scratch_bytes = static_cast<size_t>(scratch_bytes),
      .check_count = image.checks.size(),
  });
  object.Point(program + offsetof(Program, info.cpu), object.AddString(image.target.cpu));
  object.Point(program + offsetof(Program, info.features),
               object.AddString(absl::StrJoin(image.target.InstructionSets(), " ")));
  object.Point(program + offsetof(Program, tensors),
               AddTensors(joined(image.inputs, image.outputs), object));
  object.Point(program + offsetof(Program, optional_inputs), AddTensors(optional, object));
  object.Point(program + offsetof(Program, kernels), AddKernels(image, object));
  object.Point(program + offsetof(Program, phases), AddPhases(image, phases, object));
  object.Point(program + offsetof(Program, waits), AddWaits(image, phases.size(), object));
  object.Point(program + offsetof(Program, arguments), object.AddArray(arguments));
  object.Point(program + offsetof(Program, checks), AddChecks(image, object));
  object.PointAtSymbol(program + offsetof(Program, weights), runtime::kWeightsSymbol,
                       weight_offset);
  if (image.target.gpu)
    object.Point(program + offsetof(Program, gpu), AddGpuProgram(image, object));
  if (image.control) object.Point(program + offsetof(Program, vm), AddVmProgram(image, object));
  return program;
}

}  // namespace

std::vector<ModelTensor> OptionalInputsOf(const std::optional<ControlFlow>& control) {
  std::vector<ModelTensor> tensors;
  if (!control) return tensors;
  for (const auto& [name, type, shape] : control->optional_inputs)
    tensors.push_back({name, type, shape});
  return tensors;
}

std::vector<int64_t> WeightOffsets(std::span<const ModelImage> images) {
  std::vector<int64_t> offsets = {0};
  for (const ModelImage& image : images) {
    // The runtime advises the system about whole pages of them.
    const size_t alignment = std::cmp_less(image.weight_bytes, runtime::kHugePageBytes)
                                 ? runtime::kLargestArmPageBytes
                                 : runtime::kHugePageBytes;
    offsets.back() = static_cast<int64_t>(runtime::RoundUp(offsets.back(), alignment));
    offsets.push_back(offsets.back() + image.weight_bytes);
  }
  return offsets;
}

absl::StatusOr<std::vector<std::string>> ProgramObjects(std::span<const ModelImage> images) {
  using runtime::Programs;
  std::vector<std::string> objects;
  DataObject object;
  const size_t programs = object.Add(Programs{.count = images.size()});
  const size_t table = object.AddArray(std::vector<const Program*>(images.size()));
  object.Point(programs + offsetof(Programs, each), table);
  const std::vector<int64_t> offsets = WeightOffsets(images);
  for (size_t i = 0; i < images.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(const size_t program, AddProgram(images[i], offsets[i], object));
    object.Point(table + i * sizeof(void*), program);
    objects.insert(objects.end(), images[i].objects.begin(), images[i].objects.end());
  }
  const ModelImage& first = images.front();
  if (!first.manifest.empty()) object.AddNote(runtime::kManifestNote, first.manifest);
  objects.push_back(object.Finish(runtime::kProgramsSymbol, programs, first.target.architecture));
  return objects;
}

}  // namespace hone::codegen
