#include "compiler/frontend/onnx/testing.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "google/protobuf/text_format.h"
#include "third_party/onnx.pb.h"

namespace hone::frontend::onnx_text {
namespace {

std::vector<std::string_view> SplitNames(std::string_view names) {
  if (names.empty()) return {};
  return absl::StrSplit(names, ',');
}

int TypeCode(DType type) {
  if (type == DType::kFloat32) return onnx::TensorProto::FLOAT;
  if (type == DType::kFloat64) return onnx::TensorProto::DOUBLE;
  onnx::TensorProto::DataType code{};
  CHECK(onnx::TensorProto::DataType_Parse(absl::AsciiStrToUpper(DTypeName(type)), &code));
  return code;
}

}  // namespace

std::string Attr(std::string_view name, std::string_view field, std::string_view value) {
  const std::string type = field == "i"   ? "INT"
                           : field == "f" ? "FLOAT"
                           : field == "s" ? "STRING"
                           : field == "t" ? "TENSOR"
                                          : absl::AsciiStrToUpper(field);
  return absl::StrCat("attribute { name: '", name, "' type: ", type, " ", field, ": ", value,
                      " } ");
}

std::string Node(std::string_view op, std::string_view inputs, std::string_view outputs,
                 std::string_view fields) {
  std::string text = absl::StrCat("node { op_type: '", op, "' ", fields);
  for (const std::string_view name : SplitNames(inputs))
    absl::StrAppend(&text, " input: '", name, "'");
  for (const std::string_view name : SplitNames(outputs))
    absl::StrAppend(&text, " output: '", name, "'");
  return text + " } ";
}

std::string Input(std::string_view name, DType type, std::string_view dimensions) {
  std::string shape;
  for (const std::string_view dimension : SplitNames(dimensions)) {
    absl::StrAppend(&shape, absl::ascii_isdigit(dimension.front())
                                ? absl::StrCat("dim { dim_value: ", dimension, " } ")
                                : absl::StrCat("dim { dim_param: '", dimension, "' } "));
  }
  return absl::StrCat("input { name: '", name, "' type { tensor_type { elem_type: ", TypeCode(type),
                      " shape { ", shape, "} } } } ");
}

std::string Initializer(std::string_view name, const Array& value) {
  const std::string_view bytes(reinterpret_cast<const char*>(value.data()), value.byte_size());
  return absl::StrCat("initializer { name: '", name, "' data_type: ", TypeCode(value.type()),
                      " dims: [", absl::StrJoin(value.shape(), ","), "] raw_data: '",
                      absl::CEscape(bytes), "' } ");
}

std::string Outputs(std::string_view names) {
  std::string text;
  for (const std::string_view name : SplitNames(names))
    absl::StrAppend(&text, "output { name: '", name, "' } ");
  return text;
}

std::string OnnxBytes(std::string_view graph, int opset) {
  onnx::ModelProto model;
  CHECK(google::protobuf::TextFormat::ParseFromString(
      absl::StrCat("ir_version: 10 graph { ", graph, " } opset_import { version: ", opset, " }"),
      &model))
      << graph;
  return model.SerializeAsString();
}

}  // namespace hone::frontend::onnx_text
