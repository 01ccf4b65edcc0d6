#include "compiler/quantize/narrow_weights.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/frontend/model_format.h"
#include "compiler/frontend/onnx/data_locations.h"
#include "compiler/frontend/onnx/stored_tensors.h"
#include "compiler/quantize/weight_blocks.h"
#include "support/status.h"

namespace hone::quantize {
namespace {

using onnx::GraphProto;
using onnx::NodeProto;
using onnx::TensorProto;

constexpr std::string_view kMicrosoftDomain = "com.microsoft";

bool IsStandard(const NodeProto& node, std::string_view op) {
  return node.op_type() == op && (node.domain().empty() || node.domain() == "ai.onnx") &&
         node.input_size() > 0 && node.output_size() == 1;
}

const onnx::AttributeProto* FindAttribute(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
  return found != node.attribute().end() ? &*found : nullptr;
}

bool IsSet(const NodeProto& node, std::string_view name) {
  return FindAttribute(node, name) != nullptr && FindAttribute(node, name)->i() != 0;
}

bool IsPlainGemm(const NodeProto& node) {
  const auto is_one = [&](std::string_view name) {
    return FindAttribute(node, name) == nullptr || FindAttribute(node, name)->f() == 1;
  };
  return IsStandard(node, "Gemm") && !IsSet(node, "transA") && is_one("alpha") && is_one("beta");
}

void SetCall(NodeProto& node, std::string_view op, const std::vector<std::string>& inputs,
             const std::map<std::string, int64_t>& attributes) {
  node.set_op_type(op);
  node.set_domain(kMicrosoftDomain);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.clear_attribute();
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(value);
  }
}

// Outer graphs come first. Protobuf's parser bounds the depth of the recursion.
void ListGraphs(GraphProto& graph, std::vector<GraphProto*>& graphs) {
  graphs.push_back(&graph);
  for (NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ListGraphs(*attribute.mutable_g(), graphs);
    }
  }
}

class WeightNarrower {
 public:
  WeightNarrower(onnx::ModelProto& model, const Narrowing& narrowing,
                 frontend::ExternalData& external)
      : main_(*model.mutable_graph()), narrowing_(narrowing), external_(external) {
    ListGraphs(main_, graphs_);
    for (const GraphProto* graph : graphs_) FindMatrices(*graph);
  }

  absl::StatusOr<NarrowedLayers> Narrow() {
    for (GraphProto* graph : graphs_) HONE_RETURN_IF_ERROR(Rewrite(*graph, /*tables=*/false));
    for (GraphProto* graph : graphs_) HONE_RETURN_IF_ERROR(Rewrite(*graph, /*tables=*/true));
    for (const std::string& pattern : narrowing_.keep_float) {
      if (!matched_.contains(pattern)) return InvalidError("no layer matches '", pattern, "'");
    }
    if (result_.layers.empty()) {
      return InvalidError("it has no product left whose weights are a constant matrix of floats, ",
                          kWeightBlock, " deep or more");
    }
    // The first round drops transpositions, and the second what they read.
    for (int round = 0; round < 2; ++round) DropUnusedMatrices();
    std::ranges::stable_sort(result_.layers, std::greater(), &NarrowedLayers::Layer::error);
    return std::move(result_);
  }

 private:
  struct StoredMatrix {
    const TensorProto* tensor = nullptr;
    bool is_transposed = false;

    int64_t rows() const { return tensor->dims(is_transposed ? 1 : 0); }
    int64_t depth() const { return tensor->dims(is_transposed ? 0 : 1); }
    StoredMatrix Transposed() const { return {tensor, !is_transposed}; }
  };
  struct Packed {
    WeightBlocks blocks;
    std::string fields;  // These two name initializers.
    std::string scales;
  };

  void FindMatrices(const GraphProto& graph) {
    for (const onnx::ValueInfoProto& input : graph.input()) ++definitions_[input.name()];
    for (const TensorProto& tensor : graph.initializer()) {
      ++definitions_[tensor.name()];
      if (tensor.dims_size() == 2 &&
          (tensor.data_type() == TensorProto::FLOAT || tensor.data_type() == TensorProto::FLOAT16))
        matrices_[tensor.name()] = {&tensor};
    }
    for (const NodeProto& node : graph.node()) {
      for (const std::string& output : node.output()) ++definitions_[output];
      if (!IsStandard(node, "Transpose")) continue;
      const onnx::AttributeProto* order = FindAttribute(node, "perm");
      const std::optional<StoredMatrix> matrix = Find(node.input(0));
      if (matrix && (order == nullptr || (order->ints_size() == 2 && order->ints(0) == 1)))
        matrices_[node.output(0)] = matrix->Transposed();
    }
  }

  // A name that is defined twice is an input's default, or means two things in two branches.
  std::optional<StoredMatrix> Find(const std::string& name) const {
    const auto found = matrices_.find(name);
    if (found == matrices_.end() || definitions_.at(name) > 1 ||
        definitions_.at(found->second.tensor->name()) > 1)
      return std::nullopt;
    return found->second;
  }

  absl::Status Rewrite(GraphProto& graph, bool tables) {
    auto& nodes = *graph.mutable_node();
    for (int place = 0; place < nodes.size(); ++place) {
      if (nodes[place].input_size() < 2) continue;
      const int count = nodes.size();
      HONE_RETURN_IF_ERROR(
          At(absl::StrCat("node '", nodes[place].name(), "'"),
             tables ? NarrowTable(graph, nodes[place]) : NarrowProduct(graph, nodes[place])));
      // A node that was added goes after the one that it came from.
      std::rotate(nodes.pointer_begin() + place + 1, nodes.pointer_begin() + count,
                  nodes.pointer_end());
    }
    return absl::OkStatus();
  }

  absl::Status NarrowProduct(GraphProto& graph, NodeProto& node) {
    if (!IsStandard(node, "MatMul") && !IsPlainGemm(node)) return absl::OkStatus();
    std::optional<StoredMatrix> matrix = Find(node.input(1));
    if (matrix && !IsSet(node, "transB")) matrix = matrix->Transposed();
    if (!matrix || matrix->depth() < kWeightBlock || matrix->rows() < 1 || StaysFloat(node))
      return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(WeightBlocks blocks, BlocksOf(*matrix));
    result_.layers.push_back({NameOf(node), blocks.error});
    const Packed* packed = FindPacked(blocks);
    if (packed == nullptr) packed = &Store(*matrix, std::move(blocks));
    if (node.input_size() > 2 && !node.input(2).empty()) {
      NodeProto& sum = *graph.add_node();
      sum.set_op_type("Add");
      sum.add_output(node.output(0));
      node.set_output(0, NewName(node.output(0)));
      sum.add_input(node.output(0));
      sum.add_input(node.input(2));
    }
    SetCall(node, "MatMulNBits", {node.input(0), packed->fields, packed->scales},
            {{"K", matrix->depth()},
             {"N", matrix->rows()},
             {"accuracy_level", 4},
             {"bits", narrowing_.bits},
             {"block_size", kWeightBlock}});
    return absl::OkStatus();
  }

  // Only a table that a product shares, since a lookup reads too little to gain speed.
  absl::Status NarrowTable(GraphProto& graph, NodeProto& node) {
    if (!IsStandard(node, "Gather") || IsSet(node, "axis")) return absl::OkStatus();
    const std::optional<StoredMatrix> table = Find(node.input(0));
    if (!table || table->depth() % kWeightBlock != 0) return absl::OkStatus();
    const Shape scales = {table->rows(), table->depth() / kWeightBlock};
    if (!packed_.contains(scales) || StaysFloat(node)) return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(const WeightBlocks blocks, BlocksOf(*table));
    const Packed* packed = FindPacked(blocks);
    if (packed == nullptr) return absl::OkStatus();
    result_.layers.push_back({NameOf(node), blocks.error});
    NodeProto& lookup = *graph.add_node();
    lookup.Swap(&node);
    const Shape flat = {table->rows(), table->depth() * narrowing_.bits / 8};
    node.set_op_type("Reshape");
    node.add_input(packed->fields);
    node.add_input(AddInitializer(packed->fields, TensorProto::INT64,
                                  Array::FromInts(DType::kInt64, {2}, flat)));
    node.add_output(NewName(packed->fields));
    SetCall(lookup, "GatherBlockQuantized", {node.output(0), lookup.input(1), packed->scales},
            {{"bits", narrowing_.bits},
             {"block_size", kWeightBlock},
             {"gather_axis", 0},
             {"quantize_axis", 1}});
    return absl::OkStatus();
  }

  static std::string NameOf(const NodeProto& node) {
    return node.name().empty() ? node.output(0) : node.name();
  }

  bool StaysFloat(const NodeProto& node) {
    const std::string name = NameOf(node);
    bool stays = false;
    for (const std::string& pattern : narrowing_.keep_float) {
      if (name != pattern && fnmatch(pattern.c_str(), name.c_str(), 0) != 0) continue;
      matched_.insert(pattern);
      stays = true;
    }
    if (stays) result_.float_layers.push_back(name);
    return stays;
  }

  absl::StatusOr<WeightBlocks> BlocksOf(const StoredMatrix& matrix) {
    HONE_ASSIGN_OR_RETURN(const Array array,
                          frontend::DecodeStoredTensor(*matrix.tensor, external_));
    return QuantizeInBlocks(array, matrix.is_transposed, narrowing_.bits);
  }

  const Packed* FindPacked(const WeightBlocks& blocks) const {
    for (auto [each, end] = packed_.equal_range(blocks.scales.shape()); each != end; ++each) {
      const WeightBlocks& other = each->second.blocks;
      if (other.scales == blocks.scales && other.fields == blocks.fields) return &each->second;
    }
    return nullptr;
  }

  const Packed& Store(const StoredMatrix& matrix, WeightBlocks blocks) {
    const std::string stem = absl::StrCat(matrix.tensor->name(), "_int", narrowing_.bits);
    Packed packed = {
        .fields = AddInitializer(stem, TensorProto::UINT8, blocks.fields),
        .scales = AddInitializer(stem + "_scales", matrix.tensor->data_type(), blocks.scales)};
    const Shape key = blocks.scales.shape();
    packed.blocks = std::move(blocks);
    return packed_.emplace(key, std::move(packed))->second;
  }

  std::string NewName(const std::string& stem) {
    std::string name = stem;
    for (int number = 2; definitions_.contains(name); ++number)
      name = absl::StrCat(stem, "_", number);
    ++definitions_[name];
    return name;
  }

  std::string AddInitializer(const std::string& stem, int type, const Array& array) {
    TensorProto& tensor = *main_.add_initializer();
    tensor.set_name(NewName(stem));
    tensor.set_data_type(type);
    tensor.mutable_dims()->Assign(array.shape().begin(), array.shape().end());
    tensor.set_raw_data(array.data(), array.byte_size());
    return tensor.name();
  }

  void DropUnusedMatrices() {
    std::set<std::string> used;
    for (const GraphProto* graph : graphs_) {
      for (const NodeProto& node : graph->node())
        used.insert(node.input().begin(), node.input().end());
      for (const onnx::ValueInfoProto& output : graph->output()) used.insert(output.name());
    }
    const auto is_unused = [&](const std::string& name) {
      return matrices_.contains(name) && definitions_.at(name) == 1 && !used.contains(name);
    };
    const auto erase = [](auto& items, const auto& is_dropped) {
      items.erase(std::remove_if(items.begin(), items.end(), is_dropped), items.end());
    };
    for (GraphProto* graph : graphs_) {
      erase(*graph->mutable_node(), [&](const NodeProto& node) {
        return IsStandard(node, "Transpose") && is_unused(node.output(0));
      });
      erase(*graph->mutable_initializer(), [&](const auto& t) { return is_unused(t.name()); });
      erase(*graph->mutable_value_info(), [&](const auto& v) { return is_unused(v.name()); });
    }
  }

  GraphProto& main_;
  const Narrowing& narrowing_;
  frontend::ExternalData& external_;
  std::vector<GraphProto*> graphs_;
  std::map<std::string, int> definitions_;
  std::map<std::string, StoredMatrix> matrices_;
  std::multimap<Shape, Packed> packed_;  // By the shape of the scales.
  std::set<std::string> matched_;
  NarrowedLayers result_;
};

absl::Status MoveToDataFile(std::string_view bytes, const ModelFiles& files, TensorProto& tensor) {
  constexpr int64_t kPage = 4096;  // ONNX asks for this, so that readers can map the data.
  HONE_RETURN_IF_ERROR(
      files.data->Append(std::string((kPage - files.data->size() % kPage) % kPage, 0)));
  tensor.clear_external_data();
  for (const auto& [key, value] : {std::pair("location", files.data_location),
                                   std::pair("offset", absl::StrCat(files.data->size())),
                                   std::pair("length", absl::StrCat(bytes.size()))}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  HONE_RETURN_IF_ERROR(files.data->Append(bytes));
  tensor.set_data_location(TensorProto::EXTERNAL);
  tensor.clear_raw_data();
  return absl::OkStatus();
}

absl::Status WriteDataFile(onnx::ModelProto& model, frontend::ExternalData& external,
                           const ModelFiles& files) {
  constexpr size_t kLongestInline = 1024;
  for (TensorProto* tensor : frontend::ExternalTensors(model)) {
    if (tensor->data_location() != TensorProto::EXTERNAL) continue;
    HONE_ASSIGN_OR_RETURN(const FileContents stored, frontend::MapStoredTensor(*tensor, external));
    HONE_RETURN_IF_ERROR(MoveToDataFile(stored.bytes, files, *tensor));
  }
  for (TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (tensor.raw_data().size() > kLongestInline)
      HONE_RETURN_IF_ERROR(MoveToDataFile(tensor.raw_data(), files, tensor));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NarrowedLayers> NarrowWeights(const std::string& path, const Narrowing& narrowing,
                                             const ModelFiles& files) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  const absl::StatusOr<frontend::ModelFormat> format = frontend::DetectModelFormat(file.bytes);
  HONE_RETURN_IF_ERROR(At(path, format.status()));
  if (*format != frontend::ModelFormat::kOnnx)
    return InvalidError(path, ": --weights takes an ONNX file, and this is Relay text");
  onnx::ModelProto model;
  if (file.bytes.size() > std::numeric_limits<int>::max() || !model.ParseFromString(file.bytes))
    return InvalidError(path, ": it is a damaged or truncated ONNX file");

  frontend::ExternalData external(path);
  absl::StatusOr<NarrowedLayers> layers = WeightNarrower(model, narrowing, external).Narrow();
  HONE_RETURN_IF_ERROR(At(path, layers.status()));
  if (std::ranges::count(model.opset_import(), kMicrosoftDomain,
                         &onnx::OperatorSetIdProto::domain) == 0) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(kMicrosoftDomain);
    opset.set_version(1);
  }
  // Before this version, an initializer had to be an input too.
  model.set_ir_version(std::max<int64_t>(model.ir_version(), 4));
  if (files.data != nullptr) HONE_RETURN_IF_ERROR(At(path, WriteDataFile(model, external, files)));
  HONE_RETURN_IF_ERROR(files.model->Append(model.SerializeAsString()));
  return layers;
}

}  // namespace hone::quantize
