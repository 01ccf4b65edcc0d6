// Turns each stage of each call into a unit, and each place in memory into a place in a stream.
#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "compiler/tensor/edit.h"
#include "compiler/tensor/integer_math.h"
#include "hardware/dataflow.h"
#include "support/status.h"

namespace hone::hardware {
namespace {

constexpr std::string_view kQuantizeCommand = "'hone quantize --partition fully_integral'";

absl::Status CheckPorts(const driver::Network& network) {
  const passes::KernelGraph& graph = network.graph;
  for (const auto& [ports, names] : {std::pair(&graph.inputs, &network.names.inputs),
                                     {&graph.outputs, &network.names.outputs}}) {
    for (size_t i = 0; i < ports->size(); ++i) {
      if (IsFloat((*ports)[i].type)) {
        return UnsupportedError("hardware has only integers, and '", (*names)[i], "' is ",
                                DTypeName((*ports)[i].type), "; quantise it with ",
                                kQuantizeCommand,
                                " and give --entry quantized_main, or use an int8 TFLite file");
      }
    }
  }
  if (graph.control) {
    return UnsupportedError(
        "hardware needs a static graph, and this has open sizes or control flow; fix the sizes "
        "with --input-shapes, or export the part without branches and loops");
  }
  return graph.outputs.empty() ? InvalidError("it has no output") : absl::OkStatus();
}

absl::Status CheckCall(const passes::WorkloadCall& call, const Workload& workload) {
  if (workload.HasRoutine()) {
    return UnsupportedError(call.description,
                            " is an algorithm and no formula of each element, so it has no "
                            "pipeline; cut the model before it, and run that on a CPU");
  }

  for (const Stage& stage : workload.stages) {
    for (const Expr& value : stage.values) {
      if (Contains(value, [](const Expr& node) { return IsFloat(node.type()); }))
        return UnsupportedError("hardware has only integers, and ", call.description,
                                " computes in floats; quantise the model with ", kQuantizeCommand,
                                ", or leave that layer to a CPU");
    }
  }
  return absl::OkStatus();
}

// Borders and changes of type cost less at each use than a stream of their own would.
bool IsWorthInlining(const Workload& workload, int index) {
  const Stage& stage = workload.stages[index];
  if (stage.IsReduction() || workload.tensors[stage.results[0]].role != TensorRole::kTemporary)
    return false;
  const auto is_costly = [](const Expr& node) {
    return node.type() != kIndexType
               ? (node.kind() >= ExprKind::kMul && node.kind() <= ExprKind::kFloorMod)
               : node.Is(ExprKind::kCast);
  };
  constexpr int kLargestCopied = 200;
  return stage.values[0].size() <= kLargestCopied && !Contains(stage.values[0], is_costly);
}

Shape ValuesOf(const std::vector<Expr>& exprs) {
  Shape values;
  for (const Expr& expr : exprs) values.push_back(EvaluateExtent(expr));
  return values;
}

// Where a tensor lies in a unit's stream, or in a constant.
struct View {
  int source = 0;
  int64_t offset = 0;
  Shape strides;
};

// What one unit writes of a storage. Its axes have falling strides.
struct Piece {
  int unit = 0;
  int64_t offset = 0;
  Shape extents;
  Shape strides;
};

class DataflowBuilder {
 public:
  explicit DataflowBuilder(const driver::Network& network)
      : names_(network.names), graph_(network.graph) {}

  absl::StatusOr<Dataflow> Run() && {
    for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
      const passes::Port& port = graph_.inputs[i];
      const int64_t elements = ElementCount(port.shape.values());
      HONE_ASSIGN_OR_RETURN(const int unit, Add({.kind = Unit::Kind::kInput,
                                                 .type = port.type,
                                                 .stage = {.extents = {elements}, .rank = 1},
                                                 .name = names_.inputs[i]}));
      pieces_[{passes::StorageKind::kInput, i}] = {{unit, 0, {elements}, {1}}};
    }
    for (const passes::WorkloadCall& call : graph_.calls) HONE_RETURN_IF_ERROR(AddCall(call));
    for (int i = 0; i < std::ssize(graph_.outputs); ++i) {
      const passes::Port& port = graph_.outputs[i];
      const int64_t elements =
          ElementCount(dataflow_.output_shapes.emplace_back(port.shape.values()));
      if (elements == 0) return RefuseEmpty(names_.outputs[i]);
      HONE_ASSIGN_OR_RETURN(const int source,
                            StreamOf({passes::StorageKind::kOutput, i}, port.type));
      const Stage copy = {
          .extents = {elements}, .rank = 1, .values = {Read(source, port.type, {Axis(0)})}};
      HONE_RETURN_IF_ERROR(Add({.kind = Unit::Kind::kOutput,
                                .type = port.type,
                                .stage = copy,
                                .name = names_.outputs[i]})
                               .status());
    }
    return std::move(dataflow_);
  }

 private:
  using Storage = std::pair<passes::StorageKind, int>;

  static absl::Status RefuseEmpty(const std::string& name) {
    return UnsupportedError("a stream cannot be empty, as that of '", name, "' is; leave it out");
  }

  absl::StatusOr<int> Add(Unit unit) {
    if (unit.Iterations() == 0) return RefuseEmpty(unit.name);
    streamed_ += unit.Elements();
    if (streamed_ > kMostElements || unit.Iterations() > kMostIterations) {
      return UnsupportedError("hardware takes ", kMostElements, " elements in all streams, and ",
                              kMostIterations, " steps in a layer; use a smaller input or model");
    }
    dataflow_.units.push_back(std::move(unit));
    return static_cast<int>(dataflow_.units.size()) - 1;
  }

  absl::StatusOr<int> ConstantAt(int index) {
    const auto [found, is_new] =
        constants_.try_emplace(index, ~static_cast<int>(dataflow_.constants.size()));
    if (!is_new) return found->second;
    const Array& values = graph_.constants[index];
    weights_ += values.size();
    if (weights_ > kMostElements)
      return UnsupportedError("hardware takes ", kMostElements, " weights; use a smaller model");
    Range range;
    for (int64_t i = 0; i < values.size(); ++i) {
      const Wide value = ValueOf(values.type(), values.GetInt(i));
      range = i == 0 ? Range{value, value} : range.Hull({value, value});
    }
    dataflow_.constants.push_back({values, range});
    return found->second;
  }

  // The unit that sends what has been written of a storage.
  absl::StatusOr<int> StreamOf(Storage storage, DType type) {
    std::vector<Piece>& pieces = pieces_[storage];
    int64_t end = 0;
    std::set<int64_t, std::greater<>> strides = {1};
    for (const Piece& piece : pieces) {
      if (dataflow_.units[piece.unit].type != type)
        return UnsupportedError("a stream cannot be read as another type; use a cast");
      int64_t last = piece.offset;
      for (size_t i = 0; i < piece.extents.size(); ++i)
        last += (piece.extents[i] - 1) * piece.strides[i];
      end = std::max(end, last + 1);
      strides.insert(piece.strides.begin(), piece.strides.end());
    }
    if (pieces.size() == 1 && dataflow_.units[pieces[0].unit].Elements() == end)
      return pieces[0].unit;
    if (const auto found = merged_.find({storage, pieces.size()}); found != merged_.end())
      return found->second;

    Stage stage;
    Expr position = 0;
    int64_t outer = RoundUpInt(end, *strides.begin());
    for (const int64_t stride : strides) {
      if (outer % stride != 0) continue;
      position = position + Axis(stage.rank++) * stride;
      stage.extents.emplace_back(std::exchange(outer, stride) / stride);
    }
    Expr value = IntConstant(type, 0);
    for (const Piece& piece : pieces) {
      value = ReadIfInside(piece, position, value);
    }
    stage.values = {value};
    SimplifyStage(stage);
    HONE_ASSIGN_OR_RETURN(const int unit,
                          Add({.type = type, .stage = std::move(stage), .name = "concatenation"}));
    return merged_[{storage, pieces.size()}] = unit;
  }

  static Expr ReadIfInside(const Piece& piece, Expr position, const Expr& otherwise) {
    Expr is_inside = BoolConstant(true);
    Expr own_position = 0;
    int64_t offset = piece.offset;
    // Indices that count from the storage's start simplify best, but serve only a box in it.
    for (size_t i = 1; i < piece.extents.size(); ++i) {
      const int64_t outer = piece.strides[i - 1];
      if (outer % piece.strides[i] != 0 ||
          offset % outer / piece.strides[i] + piece.extents[i] > outer / piece.strides[i])
        position = position - std::exchange(offset, 0);
    }
    for (size_t i = 0; i < piece.extents.size(); ++i) {
      const int64_t stride = piece.strides[i];
      const int64_t start = offset / stride;
      const Expr index = FloorDiv(position, stride) - start;
      is_inside = And(is_inside, And(LessEqual(0, index), Less(index, piece.extents[i])));
      own_position = own_position * piece.extents[i] + index;
      position = FloorMod(position, stride);
      offset %= stride;
    }
    return Select(And(is_inside, Equal(position, offset)),
                  Read(piece.unit, otherwise.type(), {own_position}), otherwise);
  }

  absl::Status AddCall(const passes::WorkloadCall& call) {
    Workload workload = graph_.workloads[call.workload];

    for (int stage = 0; stage < std::ssize(workload.stages); ++stage) {
      if (IsWorthInlining(workload, stage)) InlineStage(workload, stage);
    }
    std::vector<View> views(workload.tensors.size());
    for (size_t i = 0; const int input : workload.Inputs()) {
      const passes::Location& place = call.inputs[i++];
      const Tensor& tensor = workload.tensors[input];
      HONE_ASSIGN_OR_RETURN(const int source,
                            place.kind == passes::StorageKind::kConstant
                                ? ConstantAt(place.index)
                                : StreamOf({place.kind, place.index}, tensor.type));
      views[input] = {source, place.byte_offset.value() / ByteWidth(tensor.type),
                      ValuesOf(tensor.strides)};
    }
    const std::vector<bool> is_live = LiveStages(workload);
    const std::vector<int> outputs = workload.Outputs();
    for (size_t i = 0; i < workload.stages.size(); ++i) {
      for (int result = 0; is_live[i] && result < std::ssize(workload.stages[i].results);
           ++result) {
        const int id = workload.stages[i].results[result];
        const auto output = std::ranges::find(outputs, id);
        if (output == outputs.end() && !IsRead(workload, id)) continue;
        HONE_ASSIGN_OR_RETURN(
            Piece piece, AddStage(call, workload.stages[i], result, workload.tensors[id], views));
        if (output == outputs.end()) continue;
        const passes::Location& place = call.outputs[output - outputs.begin()];
        piece.offset = place.byte_offset.value() / ByteWidth(workload.tensors[id].type);
        pieces_[{place.kind, place.index}].push_back(std::move(piece));
      }
    }
    return absl::OkStatus();
  }

  static bool IsRead(const Workload& workload, int tensor) {
    return std::ranges::any_of(workload.stages, [&](const Stage& stage) {
      return std::ranges::count(ReadsOf(stage), tensor, &Expr::id) > 0;
    });
  }

  absl::StatusOr<Piece> AddStage(const passes::WorkloadCall& call, const Stage& source, int result,
                                 const Tensor& tensor, std::vector<View>& views) {
    const Shape extents = ValuesOf(source.extents);
    const Shape strides =
        ValuesOf(tensor.role == TensorRole::kOutput ? tensor.strides : DenseStrides(tensor.shape));
    std::vector<int> order(extents.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.begin() + source.rank,
                     [&](int a, int b) { return strides[a] > strides[b]; });
    std::erase_if(order, [&](int axis) { return extents[axis] == 1; });

    Stage stage = {.initial = source.initial};
    Piece piece;
    View own = {.strides = Shape(source.rank)};
    std::vector<Expr> renamed(extents.size(), 0);
    for (const int axis : order) {
      renamed[axis] = Axis(stage.axis_count());
      stage.extents.emplace_back(extents[axis]);
      if (axis >= source.rank) continue;
      ++stage.rank;
      piece.extents.push_back(extents[axis]);
      piece.strides.push_back(strides[axis]);
      for (int64_t& stride : own.strides) stride *= extents[axis];
      own.strides[axis] = 1;
    }
    for (const Expr& value : source.values) {
      stage.values.push_back(
          Rewrite(Substitute(value, ExprKind::kAxis, renamed), [&](const Expr& node) {
            if (!node.Is(ExprKind::kRead)) return node;
            const View& view = views[node.id()];
            Expr position = view.offset;
            for (size_t i = 0; i < view.strides.size(); ++i)
              position = position + node[i] * view.strides[i];
            return Read(view.source, node.type(), {position});
          }));
    }
    stage.results = source.results;
    SimplifyStage(stage);
    HONE_ASSIGN_OR_RETURN(piece.unit, Add({.type = tensor.type,
                                           .stage = std::move(stage),
                                           .result = result,
                                           .name = call.description}));
    own.source = piece.unit;
    views[source.results[result]] = std::move(own);
    return piece;
  }

  const driver::PortNames& names_;
  const passes::KernelGraph& graph_;
  Dataflow dataflow_;
  std::map<Storage, std::vector<Piece>> pieces_;
  std::map<std::pair<Storage, size_t>, int> merged_;
  std::map<int, int> constants_;
  int64_t streamed_ = 0;
  int64_t weights_ = 0;
};

}  // namespace

absl::StatusOr<Dataflow> ToDataflow(const driver::Network& network) {
  HONE_RETURN_IF_ERROR(CheckPorts(network));
  for (const passes::WorkloadCall& call : network.graph.calls)
    HONE_RETURN_IF_ERROR(CheckCall(call, network.graph.workloads[call.workload]));
  if (!network.graph.checks.empty()) {
    return UnsupportedError(
        "hardware cannot fail a run, as this check may: ", network.graph.checks[0].text,
        "; clip those values to the valid range first");
  }
  return DataflowBuilder(network).Run();
}

}  // namespace hone::hardware
