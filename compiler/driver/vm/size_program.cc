#include "compiler/driver/vm/size_program.h"

#include <algorithm>
#include <map>
#include <vector>

#include "compiler/driver/memory_plan.h"
#include "compiler/driver/vm/size_code.h"

namespace hone::driver {
namespace {

using Register = SizeCodeWriter::Register;
using runtime::SizeOpcode;

// Rounded up to keep what follows aligned.
Register Largest(const Sizes& byte_counts, SizeCodeWriter& code) {
  Register largest = code.Evaluate(0);
  for (const Size& bytes : byte_counts) {
    largest = code.Emit(SizeOpcode::kMax, largest,
                        code.Evaluate(CeilDiv(bytes, kBufferAlignment) * kBufferAlignment));
  }
  return largest;
}

// The buffers of one segment whose sizes are not fixed. No order of sizes is sure to hold, so the
// arena is a row of shelves, each as large as the largest of the buffers that take turns on it.
class OpenArena {
 public:
  size_t Add(const Size& bytes, size_t step) {
    buffers_.push_back({bytes, step, step});
    return buffers_.size() - 1;
  }
  void Use(size_t buffer, size_t step) { buffers_[buffer].last = step; }

  // Gives the arena's size.
  Register Plan(SizeCodeWriter& code) {
    std::vector<Shelf> shelves;
    for (Buffer& buffer : buffers_) {
      buffer.shelf = ChooseShelf(shelves, buffer);
      if (buffer.shelf == shelves.size()) shelves.emplace_back();
      Shelf& shelf = shelves[buffer.shelf];
      if (std::ranges::count(shelf.sizes, buffer.bytes) == 0) shelf.sizes.push_back(buffer.bytes);
      shelf.last = buffer.last;
      shelf.typical = std::max(shelf.typical, buffer.bytes.Typical());
    }
    Register end = code.Evaluate(0);
    for (const Shelf& shelf : shelves) {
      offsets_.push_back(end);
      end = code.Emit(SizeOpcode::kAdd, end, Largest(shelf.sizes, code));
    }
    return end;
  }

  Register OffsetOf(size_t buffer) const { return offsets_[buffers_[buffer].shelf]; }

 private:
  struct Buffer {
    Size bytes;
    size_t first = 0;
    size_t last = 0;
    size_t shelf = 0;
  };
  struct Shelf {
    Sizes sizes;
    int64_t typical = 0;
    size_t last = 0;
  };

  // Of those that are free, one that is large enough, and then the one that the caches still hold.
  static size_t ChooseShelf(std::span<const Shelf> shelves, const Buffer& buffer) {
    const int64_t typical = buffer.bytes.Typical();
    const auto merit = [&](size_t k) {
      return std::pair(shelves[k].typical >= typical, shelves[k].last);
    };
    size_t best = shelves.size();
    for (size_t k = 0; k < shelves.size(); ++k) {
      if (shelves[k].last < buffer.first && (best == shelves.size() || merit(k) > merit(best)))
        best = k;
    }
    return best;
  }

  std::vector<Buffer> buffers_;    // In the order of their first uses.
  std::vector<Register> offsets_;  // By shelf.
};

class Planner {
 public:
  Planner(const passes::KernelGraph& graph, std::span<const CompiledKernel> kernels,
          const StepPlan& plan, SizeProgram& program)
      : graph_(graph), kernels_(kernels), plan_(plan), program_(program), code_(program) {}

  Register ShapeOf(const Array& constant) { return code_.List(constant.shape()); }

  void AddSegment(const ControlFlow::Segment& source) {
    runtime::VmSegment segment = {.first_phase = program_.phase_sizes.size(),
                                  .first_argument = program_.argument_offsets.size(),
                                  .first_instruction = program_.code.size(),
                                  .input_count = source.input_count,
                                  .output_count = source.outputs.size(),
                                  .first_output = program_.outputs.size(),
                                  .next_variant = source.next_variant,
                                  .fallback = source.fallback,
                                  .single_row = source.single_row,
                                  .first_typical_size = program_.typical_sizes.size(),
                                  .first_check = checks_,
                                  .end_check = checks_ + source.check_count};
    checks_ = segment.end_check;
    std::ranges::copy(source.typical_sizes, std::back_inserter(program_.typical_sizes));
    segment.end_typical_size = program_.typical_sizes.size();
    code_.StartSegment(source.symbols);
    for (const auto& [type, shape, extended] : source.outputs) {
      program_.outputs.push_back(
          {code_.Evaluate(shape.Product() * ByteWidth(type)), code_.List(shape),
           static_cast<int32_t>(shape.IsFixed() ? 0 : shape.size()), extended});
    }
    arena_ = {};
    open_arguments_.clear();
    Sizes scratch_sizes;
    for (size_t k = 0; k < source.call_count; ++k, ++step_) {
      const Size bytes = InSegmentSymbols(kernel().open_scratch_bytes) + kernel().scratch_bytes;
      if (std::ranges::count(scratch_sizes, bytes) == 0) scratch_sizes.push_back(bytes);
      AddPhases();
      AddArguments();
    }
    segment.open_arena_bytes = arena_.Plan(code_);
    segment.scratch_bytes = Largest(scratch_sizes, code_);
    for (const auto& [argument, buffer] : open_arguments_) {
      Register& offset = program_.argument_offsets[argument];
      offset = offset == code_.Evaluate(0)
                   ? arena_.OffsetOf(buffer)
                   : code_.Emit(SizeOpcode::kAdd, offset, arena_.OffsetOf(buffer));
    }
    segment.end_phase = program_.phase_sizes.size();
    segment.end_argument = program_.argument_offsets.size();
    segment.end_instruction = program_.code.size();
    program_.segments.push_back(segment);
  }

 private:
  const passes::WorkloadCall& call() const { return graph_.calls[step_]; }
  const loop::Kernel& kernel() const { return kernels_[call().workload].kernel; }
  Size InSegmentSymbols(const Expr& extent) const {
    return Size::Of(extent).Substituted(call().symbols);
  }

  // A kernel with nothing to write does not run, since it may load ahead of its empty loops.
  void AddPhases() {
    const Workload& workload = graph_.workloads[call().workload];
    const Size elements =
        InSegmentSymbols(ToSizes(workload.tensors[workload.Outputs()[0]].shape).Product());
    for (const loop::Phase& phase : kernel().phases) {
      Sizes sizes = call().symbols;
      sizes.insert(sizes.begin(), elements.IfPositive(InSegmentSymbols(phase.tasks), 0));
      program_.phase_sizes.push_back(code_.List(sizes));
    }
  }

  void AddArguments() {
    for (size_t k = 0; const codegen::ModelArgument& argument : plan_.steps[step_].arguments) {
      const loop::Buffer& buffer = kernel().buffers[k++];
      const bool is_open = argument.region == codegen::ModelArgument::Region::kOpenArena;
      const size_t number = program_.argument_offsets.size();
      program_.argument_offsets.push_back(code_.Evaluate(0));
      if (buffer.scope == loop::BufferScope::kShared && is_open)
        open_arguments_[number] =
            arena_.Add(InSegmentSymbols(buffer.elements) * ByteWidth(buffer.type), step_);
      if (buffer.scope != loop::BufferScope::kInput && buffer.scope != loop::BufferScope::kOutput)
        continue;
      const passes::Location& location =
          (buffer.scope == loop::BufferScope::kInput ? call().inputs
                                                     : call().outputs)[buffer.source];
      if (!location.byte_offset.IsFixed())
        program_.argument_offsets.back() = code_.Evaluate(location.byte_offset);
      if (!is_open) continue;
      const auto [entry, is_new] = buffer_of_intermediate_.try_emplace(location.index);
      if (is_new) entry->second = arena_.Add(graph_.intermediate_bytes[location.index], step_);
      arena_.Use(open_arguments_[number] = entry->second, step_);
    }
  }

  const passes::KernelGraph& graph_;
  std::span<const CompiledKernel> kernels_;
  const StepPlan& plan_;
  SizeProgram& program_;
  SizeCodeWriter code_;
  size_t step_ = 0;
  size_t checks_ = 0;
  OpenArena arena_;
  std::map<int, size_t> buffer_of_intermediate_;
  std::map<size_t, size_t> open_arguments_;  // Their buffers.
};

}  // namespace

SizeProgram PlanSizes(const ControlFlow& control, const passes::KernelGraph& graph,
                      std::span<const CompiledKernel> kernels, const StepPlan& plan,
                      Weights& weights) {
  SizeProgram program;
  Planner planner(graph, kernels, plan, program);
  for (int constant = 0; std::cmp_less(constant, control.constant_count); ++constant)
    program.constants.push_back(
        {weights.PlaceConstant(constant), planner.ShapeOf(graph.constants[constant])});
  for (const ControlFlow::Segment& segment : control.segments) planner.AddSegment(segment);
  return program;
}

}  // namespace hone::driver
