#include "compiler/driver/vm/control_flow.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/hash/hash.h"
#include "compiler/language/bytecode.h"
#include "compiler/passes/assign_symbols.h"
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
      segment.outputs.push_back({output.type, output.shape});
    std::vector<int> constants;
    for (const Array& constant : part.constants) constants.push_back(Intern(constant));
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
  int Intern(const Array& constant) {
    constexpr int64_t kHashedBytes = 4096;
    const std::string_view start(reinterpret_cast<const char*>(constant.data()),
                                 std::min(constant.byte_size(), kHashedBytes));
    std::vector<int>& alike = constants_of_hash_[absl::HashOf(constant.shape(), start)];
    for (const int index : alike) {
      const Array& known = whole_.constants[index];
      const bool is_shared =
          known.data() == constant.data() && Type::Of(known) == Type::Of(constant);
      if (is_shared || known == constant) return index;
    }
    whole_.constants.push_back(constant);
    return alike.emplace_back(std::ssize(whole_.constants) - 1);
  }

  passes::KernelGraph& whole_;
  std::map<std::string, int> workload_of_key_;
  std::map<size_t, std::vector<int>> constants_of_hash_;
};

// Gives each of the inputs' open sizes a name, by which segments find its typical values.
std::vector<passes::TypicalSizes> NameSizes(Function& main,
                                            std::span<const std::vector<Shape>> typical) {
  std::vector<passes::TypicalSizes> variants(typical.size());
  for (int input = 0; !typical.empty() && input < std::ssize(main.parameters()); ++input) {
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
std::vector<runtime::VmTypicalSize> FindSizes(const Function& segment,
                                              passes::TypicalSizes typical) {
  std::vector<runtime::VmTypicalSize> sizes;
  for (int input = 0; input < std::ssize(segment.parameters()); ++input) {
    for (int axis = 0; const std::string& name : segment[input].As<ParameterNode>()->size_names) {
      if (const auto found = typical.extract(name)) sizes.push_back({input, axis, found.mapped()});
      ++axis;
    }
  }
  return sizes;
}

}  // namespace

absl::StatusOr<passes::KernelGraph> BuildWithControlFlow(
    Module module, std::span<const std::vector<Shape>> typical,
    absl::FunctionRef<absl::StatusOr<passes::KernelGraph>(Function)> build) {
  passes::KernelGraph graph;
  std::vector<Shape> typical_shapes;
  for (const Binding& input : module.main().parameters()) {
    graph.inputs.push_back(
        {input.type.dtype(), input.type.shape(), input.As<ParameterNode>()->size_names});
    typical_shapes.push_back(input.type.shape());
  }
  std::ranges::transform(typical_shapes, typical_shapes.begin(), TypicalShape);
  std::vector<passes::TypicalSizes> variants = NameSizes(module.main(), typical);
  if (variants.empty()) variants.emplace_back();
  HONE_ASSIGN_OR_RETURN(language::Bytecode bytecode, language::CompileToBytecode(module));
  for (const Type& output : module.main().result_type().Leaves())
    graph.outputs.push_back({output.dtype(), output.shape()});
  graph.control = {.code = std::move(bytecode.code),
                   .functions = std::move(bytecode.functions),
                   .constant_count = bytecode.constants.size(),
                   .typical_shapes = typical.empty() ? std::vector(1, typical_shapes)
                                                     : std::vector(typical.begin(), typical.end())};
  graph.constants = std::move(bytecode.constants);

  // Then even a fixed size must be checked, since the value may have come through a `?`.
  const bool has_open_size = std::ranges::any_of(module.functions, HasOpenSize);
  SegmentJoiner joiner(graph);
  std::vector<ControlFlow::Segment>& segments = graph.control->segments;
  for (const passes::TypicalSizes& variant : variants) {
    const bool is_first = &variant == variants.data();
    for (size_t number = 0; number < bytecode.segments.size(); ++number) {
      passes::SymbolicFunction segment = {bytecode.segments[number]};
      std::vector<runtime::VmTypicalSize> sizes = FindSizes(segment.function, variant);
      if (!is_first && sizes.empty()) continue;
      if (has_open_size) {
        HONE_ASSIGN_OR_RETURN(segment, passes::AssignSymbols(segment.function, variant));
      }
      HONE_ASSIGN_OR_RETURN(passes::KernelGraph part, build(std::move(segment.function)));
      ControlFlow::Segment& joined = joiner.Append(std::move(part), std::move(segment.symbols));
      joined.typical_sizes = std::move(sizes);
      if (!is_first)
        joined.next_variant = std::exchange(segments[number].next_variant, segments.size() - 1);
    }
  }
  return graph;
}

}  // namespace hone::driver
