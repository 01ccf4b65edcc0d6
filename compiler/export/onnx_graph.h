// Adds nodes to an ONNX graph. Values are known by their names.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/graph/attributes.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/symbol_table.h"
#include "third_party/onnx.pb.h"

namespace hone::exporter {

int OnnxTypeCode(DType type);

class OnnxGraphWriter {
 public:
  // The graph has its inputs and outputs. `symbols` says what the sizes that vary stand for.
  OnnxGraphWriter(onnx::GraphProto& graph, const SymbolTable& symbols);

  // The nodes from now on are named after this.
  void SetSource(std::string source) { source_ = std::move(source); }

  std::string Node(std::string_view op, const std::vector<std::string>& inputs,
                   const Attributes& attributes = {});
  // Gives the last node another output.
  std::string AddOutput();
  void Deliver(const std::string& value, const std::string& output);

  std::string Constant(const Array& array);
  std::string Scalar(DType type, double value);
  std::string Cast(const std::string& x, DType type);
  // `x` itself if there is nothing to do.
  std::string Transpose(const std::string& x, const Ints& axes);
  std::string Reshape(const std::string& x, const Sizes& shape);
  // Of int64.
  std::string SizeVector(const Sizes& sizes);
  std::string SizeScalar(const Size& size);
  // Rounds down, as ONNX's Div does not.
  std::string FloorDivide(const std::string& a, const std::string& b);

 private:
  std::string NewName(const std::string& stem);
  // A vector of one element.
  std::string Formula(const Expr& size);
  std::string WriteFormula(const Expr& size);

  onnx::GraphProto& graph_;
  const SymbolTable& symbols_;
  std::string source_;
  std::set<std::string> names_;
  absl::flat_hash_map<Expr, std::string> formulas_;
};

}  // namespace hone::exporter
