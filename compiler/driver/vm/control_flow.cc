#include "compiler/driver/vm/control_flow.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "compiler/driver/vm/single_rows.h"
#include "compiler/driver/vm/typical_sizes.h"
#include "compiler/language/bytecode.h"
#include "compiler/passes/assign_symbols.h"
#include "compiler/passes/constant_pool.h"
#include "support/status.h"

namespace hone::driver {
namespace {

// Gathers segments into one graph, which holds each workload and each constant once.
class SegmentJoiner {
 public:
  explicit SegmentJoiner(passes::KernelGraph& whole) : whole_(whole) {}

  ControlFlow::Segment& Append(passes::KernelGraph part, SymbolTable symbols) {
    ControlFlow::Segment& segment =
        whole_.control->segments.emplace_back(part.calls.size(), part.inputs.size());
    segment.check_count = part.checks.size();
    segment.symbols = std::move(symbols);
    for (const passes::Port& output : part.outputs)
      segment.outputs.push_back({output.type, output.shape, output.extended});
    std::vector<int> constants;
    for (const Array& constant : part.constants) constants.push_back(constants_.Add(constant));
    const auto relocate = [&](passes::Location& location) {
      if (location.kind == passes::StorageKind::kConstant)
        location.index = constants[location.index];
      if (location.kind == passes::StorageKind::kIntermediate)
        location.index += std::ssize(whole_.intermediate_bytes);
      if (location.kind == passes::StorageKind::kReport)
        location.index += std::ssize(whole_.checks);
      if (location.kind == passes::StorageKind::kOutput) location.index += std::ssize(part.inputs);
      if (location.kind <= passes::StorageKind::kOutput) location.kind = passes::StorageKind::kSlot;
    };
    for (passes::WorkloadCall& call : part.calls) {
      const Workload& workload = part.workloads[call.workload];
      const auto [entry, is_new] =
          workload_of_key_.try_emplace(WorkloadKey(workload), whole_.workloads.size());
      if (is_new) whole_.workloads.push_back(workload);
      call.workload = entry->second;
      std::ranges::for_each(call.inputs, relocate);
      std::ranges::for_each(call.outputs, relocate);
      whole_.calls.push_back(std::move(call));
    }
    std::ranges::copy(part.intermediate_bytes, std::back_inserter(whole_.intermediate_bytes));
    std::ranges::copy(part.checks, std::back_inserter(whole_.checks));
    return segment;
  }

 private:
  passes::KernelGraph& whole_;
  std::map<std::string, int> workload_of_key_;
  passes::ConstantPool constants_{whole_.constants};
};

// Gives each of the inputs' open sizes a name, by which segments find its typical values.
std::vector<NamedSizes> NameSizes(Function& main, std::span<const std::vector<Shape>> typical) {
  std::vector<NamedSizes> variants(typical.size());
  for (int input = 0; !typical.empty() && input < std::ssize(typical[0]); ++input) {
    const Shape& shape = main[input].type.shape();
    std::vector<std::string>& names = std::get<ParameterNode>(main.bindings[input].node).size_names;
    names.resize(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != kOpenSize) continue;
      names[axis] = names[axis].empty() ? absl::StrCat(input, ".", axis) : "'" + names[axis];
      for (size_t k = 0; k < typical.size(); ++k)
        variants[k].emplace(names[axis], typical[k][input][axis]);
    }
  }
  return variants;
}

// Those that a segment's inputs have, each once.
std::vector<runtime::VmTypicalSize> FindSizes(const Function& segment, NamedSizes typical) {
  std::vector<runtime::VmTypicalSize> sizes;
  for (int input = 0; input < std::ssize(segment.parameters()); ++input) {
    for (int axis = 0; const std::string& name : segment[input].As<ParameterNode>()->size_names) {
      if (const auto found = typical.extract(name)) sizes.push_back({input, axis, found.mapped()});
      ++axis;
    }
  }
  return sizes;
}

struct Versions {
  passes::SymbolicFunction usual;
  std::optional<passes::SymbolicFunction> fallback = {};
};

// Sizes that share a name are only likely to be equal. That matters where they meet in a broadcast,
// since code that allows for either being 1 is slower.
absl::StatusOr<Versions> WriteVersions(const Function& segment, passes::SizeAssumptions assumed) {
  HONE_ASSIGN_OR_RETURN(passes::SymbolicFunction trusting, passes::AssignSymbols(segment, assumed));
  const auto has_names = [](const Binding& input) {
    return !input.As<ParameterNode>()->size_names.empty();
  };
  if (std::ranges::none_of(segment.parameters(), has_names)) return Versions{std::move(trusting)};
  assumed.trusts_names = false;
  HONE_ASSIGN_OR_RETURN(passes::SymbolicFunction wary, passes::AssignSymbols(segment, assumed));
  const auto count_doubts = [](const passes::SymbolicFunction& version) {
    return std::ranges::count(version.symbols.checks, SizeCheck::Relation::kBroadcastsTo,
                              &SizeCheck::relation);
  };
  if (count_doubts(wary) <= count_doubts(trusting)) return Versions{std::move(wary)};
  return Versions{std::move(trusting), std::move(wary)};
}

// Builds every version of every segment. The first ones keep the segments' own numbers.
class SegmentBuilder {
 public:
  SegmentBuilder(std::span<const language::Segment> sources, SegmentCompiler compile,
                 passes::KernelGraph& graph)
      : sources_(sources),
        shares_weights_(FindSharersOfWeights(sources)),
        compile_(compile),
        graph_(graph),
        segments_(graph.control->segments),
        joiner_(graph) {}

  absl::Status AddFixed() {
    for (size_t number = 0; number < sources_.size(); ++number)
      HONE_RETURN_IF_ERROR(Append(number, {sources_[number].function}));
    return absl::OkStatus();
  }

  absl::Status AddVariant(const NamedSizes& variant, TypicalSizes& chooser) {
    const bool is_first = segments_.empty();
    for (size_t number = 0; number < sources_.size(); ++number) {
      const Function& function = sources_[number].function;
      std::vector<runtime::VmTypicalSize> sizes = FindSizes(function, variant);
      if (!is_first && sizes.empty()) continue;
      HONE_ASSIGN_OR_RETURN(const passes::SizeAssumptions assumed,
                            chooser.Choose(function, sources_[number].output_names));
      HONE_ASSIGN_OR_RETURN(Versions versions, WriteVersions(function, assumed));
      if (versions.fallback) fallbacks_.try_emplace(number, *std::move(versions.fallback));
      if (is_first && TakesSteps(sources_[number])) steppers_.emplace(number, assumed);
      HONE_RETURN_IF_ERROR(Append(number, std::move(versions.usual)));
      segments_.back().typical_sizes = std::move(sizes);
      if (!is_first)
        segments_.back().next_variant =
            std::exchange(segments_[number].next_variant, segments_.size() - 1);
    }
    return absl::OkStatus();
  }

  absl::Status AddSingleRowsAndFallbacks() {
    for (const auto& [number, assumed] : steppers_) {
      HONE_ASSIGN_OR_RETURN(std::optional<passes::SymbolicFunction> single,
                            WriteSingleRowVersion(sources_[number].function, assumed));
      if (!single) continue;
      segments_[number].single_row = segments_.size();
      HONE_RETURN_IF_ERROR(Append(number, *std::move(single)));
    }
    const size_t usual_calls = graph_.calls.size();
    for (auto& [number, fallback] : fallbacks_) {
      segments_[number].fallback = segments_.size();
      HONE_RETURN_IF_ERROR(Append(number, std::move(fallback)));
    }
    for (passes::WorkloadCall& call : std::span(graph_.calls).subspan(usual_calls))
      call.is_fallback = true;
    return absl::OkStatus();
  }

 private:
  absl::Status Append(size_t number, passes::SymbolicFunction version) {
    HONE_ASSIGN_OR_RETURN(passes::KernelGraph part,
                          compile_(std::move(version.function), shares_weights_[number]));
    joiner_.Append(std::move(part), std::move(version.symbols));
    return absl::OkStatus();
  }

  std::span<const language::Segment> sources_;
  std::vector<bool> shares_weights_;
  SegmentCompiler compile_;
  passes::KernelGraph& graph_;
  std::vector<ControlFlow::Segment>& segments_;
  SegmentJoiner joiner_;
  std::map<size_t, passes::SymbolicFunction> fallbacks_;
  std::map<size_t, passes::SizeAssumptions> steppers_;
};

}  // namespace

absl::StatusOr<passes::KernelGraph> BuildWithControlFlow(
    language::StatefulModule program, std::span<const std::vector<Shape>> typical,
    SegmentCompiler compile) {
  auto& [module, states] = program;
  passes::KernelGraph graph;
  for (const Binding& input : module.main().parameters()) {
    graph.inputs.push_back(
        {input.type.dtype(), input.type.shape(), input.As<ParameterNode>()->size_names});
  }
  std::vector<NamedSizes> variants = NameSizes(module.main(), typical);
  if (variants.empty()) variants.emplace_back();
  HONE_ASSIGN_OR_RETURN(language::Bytecode bytecode,
                        language::CompileToBytecode(module, static_cast<int>(states.size())));
  for (const Type& output : module.main().result_type().Leaves())
    graph.outputs.push_back({output.dtype(), output.shape()});
  graph.inputs.resize(graph.inputs.size() - states.size());
  graph.outputs.resize(graph.outputs.size() - states.size());
  graph.control = {.code = std::move(bytecode.code),
                   .functions = std::move(bytecode.functions),
                   .constant_count = bytecode.constants.size(),
                   .optional_inputs = std::move(bytecode.optional_inputs),
                   .states = std::move(states),
                   .typical_shapes = {typical.begin(), typical.end()}};
  graph.constants = std::move(bytecode.constants);

  // Then even a fixed size must be checked, since the value may have come through a `?`.
  const bool has_open_size = std::ranges::any_of(module.functions, HasOpenSize);
  SegmentBuilder builder(bytecode.segments, compile, graph);
  if (!has_open_size) HONE_RETURN_IF_ERROR(builder.AddFixed());
  for (const NamedSizes& variant : variants) {
    TypicalSizes chooser(variant);
    if (has_open_size) HONE_RETURN_IF_ERROR(builder.AddVariant(variant, chooser));
    if (!typical.empty()) continue;
    std::vector<Shape>& shapes = graph.control->typical_shapes.emplace_back();
    for (const passes::Port& input : graph.inputs)
      shapes.push_back(chooser.ShapeOf(absl::StrCat(shapes.size()), input.shape.values()));
  }
  HONE_RETURN_IF_ERROR(builder.AddSingleRowsAndFallbacks());
  return graph;
}

}  // namespace hone::driver
