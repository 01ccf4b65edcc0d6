// Runs single nodes through the interpreter. The expected values are worked from the specification.

#include "compiler/frontend/onnx/operators.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <numbers>
#include <optional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/testing.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/graph.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"
#include "support/testing.h"

namespace hone::frontend::onnx_text {
namespace {

using ::absl_testing::StatusIs;
using ::testing::HasSubstr;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr std::nullopt_t kOmitted = std::nullopt;

Array F(Shape shape, const std::vector<double>& values) {
  return Array::FromFloats(DType::kFloat32, std::move(shape), values);
}
Array F(const std::vector<double>& values) { return F({std::ssize(values)}, values); }
Array I(Shape shape, const Ints& values) {
  return Array::FromInts(DType::kInt64, std::move(shape), values);
}
Array I(const Ints& values) { return I({std::ssize(values)}, values); }
Array B(const Ints& values) { return Array::FromInts(DType::kBool, {std::ssize(values)}, values); }

// 0, 1, 2 and so on.
Array Count(Shape shape) {
  Array array(DType::kFloat32, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) array.SetInt(i, i);
  return array;
}

// The first input is given when the model runs, and the others are initializers.
struct Case {
  std::string op;
  std::string attributes;
  std::vector<std::optional<Array>> inputs;
  std::vector<Array> outputs = {};
  int opset = 23;
  bool all_constant = false;
};

absl::StatusOr<std::vector<Array>> RunCase(const Case& test) {
  std::string graph;
  std::vector<std::string> inputs;
  std::vector<Array> arguments;
  for (const std::optional<Array>& input : test.inputs) {
    inputs.push_back(input ? absl::StrCat("in", inputs.size()) : "");
    if (inputs.size() == 1 && !test.all_constant) {
      graph += Input(inputs.back(), input->type(), absl::StrJoin(input->shape(), ","));
      arguments.push_back(*input);
    } else if (input) {
      graph += Initializer(inputs.back(), *input);
    }
  }
  std::string outputs = "out0";
  for (size_t i = 1; i < test.outputs.size(); ++i) absl::StrAppend(&outputs, ",out", i);
  graph += Node(test.op, absl::StrJoin(inputs, ","), outputs, test.attributes) + Outputs(outputs);
  HONE_ASSIGN_OR_RETURN(const OnnxModel model, DecodeOnnx(OnnxBytes(graph, test.opset), ""));
  HONE_ASSIGN_OR_RETURN(const Module module, ImportOnnx(model, {}));
  return interpreter::Interpret(module, arguments);
}

void Check(const Case& test, std::source_location where = std::source_location::current()) {
  const ::testing::ScopedTrace trace(where.file_name(), where.line(), test.op);
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs, RunCase(test));
  ASSERT_EQ(outputs.size(), test.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    EXPECT_EQ(DescribeMismatch(outputs[i], test.outputs[i]), "");
}

TEST(OnnxOperatorsTest, Arithmetic) {
  Check({"Sub", "", {F({2, 1}, {10, 20}), F({1, 2})}, {F({2, 2}, {9, 8, 19, 18})}});
  Check({"Add",
         Attr("broadcast", "i", "1") + Attr("axis", "i", "0"),
         {Count({2, 2}), F({10, 20})},
         {F({2, 2}, {10, 11, 22, 23})},
         6});
  Check({"Div", "", {I({-7, 7, kHighest}), I({2, -2, 1})}, {I({-3, -3, kHighest})}});
  Check({"Mod", "", {I({-7, 7}), I({3, -3})}, {I({2, -2})}});
  Check({"Mod", Attr("fmod", "i", "1"), {I({-7, 7}), I({3, -3})}, {I({-1, 1})}});
  Check({"Pow", "", {F({-2, 3}), I({3, 2})}, {F({-8, 9})}});
  Check({"Pow", "", {I({4, 9}), F({1.5, 0.5})}, {I({8, 3})}});
  Check({"Max", "", {F({1, kNan}), F({2, 0}), F({3, 0})}, {F({3, kNan})}});
  Check({"Mean", "", {F({1, 2}), F({2, 4}), F({6, 0})}, {F({3, 2})}});
  Check({"Round", "", {F({0.5, 1.5, -2.5})}, {F({0, 2, -2})}});
  Check({"IsInf", Attr("detect_negative", "i", "0"), {F({kInf, -kInf, 1})}, {B({1, 0, 0})}});
  Check({"Cast", Attr("to", "i", "9"), {F({0, 0.5, -3})}, {B({0, 1, 1})}});
  Check({"Where", "", {B({1, 0}), F({2, 1}, {1, 2}), F({}, {9})}, {F({2, 2}, {1, 9, 2, 9})}});
  Check({"Dropout", "", {F({1, 2})}, {F({1, 2}), B({1, 1})}});
}

TEST(OnnxOperatorsTest, Activations) {
  const std::vector<double> xs = {-100, -4, -1, -0.25, 0, 0.5, 2, 4, 100};
  const auto check = [&](const char* op, const std::string& attributes,
                         double (*function)(double)) {
    for (const double x : xs) Check({op, attributes, {F({}, {x})}, {F({}, {function(x)})}, 24});
  };
  const std::string two = Attr("alpha", "f", "2");
  check("Celu", two, [](double x) { return x > 0 ? x : 2 * std::expm1(x / 2); });
  check("Elu", two, [](double x) { return x > 0 ? x : 2 * std::expm1(x); });
  check("Gelu", "", [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; });
  check("Gelu", Attr("approximate", "s", "'tanh'"),
        [](double x) { return x / 2 * (1 + std::tanh(0.7978846 * (x + 0.044715 * x * x * x))); });
  check("HardSigmoid", "", [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); });
  check("HardSwish", "", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
  check("LeakyRelu", "", [](double x) { return x > 0 ? x : 0.01 * x; });
  check("Mish", "", [](double x) { return x * std::tanh(std::log1p(std::exp(x))); });
  check("Selu", "", [](double x) { return 1.050701 * (x > 0 ? x : 1.673263 * std::expm1(x)); });
  check("Softplus", "", [](double x) { return std::log1p(std::exp(x)); });
  check("Softsign", "", [](double x) { return x / (1 + std::abs(x)); });
  check("Swish", two, [](double x) { return x / (1 + std::exp(-2 * x)); });
  check("ThresholdedRelu", two, [](double x) { return x > 2 ? x : 0; });

  const Array negative = F({1, 2, 2}, {-1, -1, -1, 5});
  Check({"PRelu", "", {negative, F({2, 3})}, {F({1, 2, 2}, {-2, -3, -2, 5})}});
  Check({"PRelu", "", {negative, F({2, 3})}, {F({1, 2, 2}, {-2, -2, -3, 5})}, 6});
}

TEST(OnnxOperatorsTest, Clip) {
  const Array x = F({-2, kNan, 2});
  Check({"Clip", Attr("min", "f", "-1"), {x}, {F({-1, kNan, 2})}, 6});
  Check({"Clip", "", {x, kOmitted, F({}, {1})}, {F({-2, kNan, 1})}});
  Check({"Clip", "", {x, F({}, {3}), F({}, {1})}, {F({1, kNan, 1})}});
  Check({"Clip", "", {I({kLowest, 5}), kOmitted, I({}, {1})}, {I({kLowest, 1})}});
}

TEST(OnnxOperatorsTest, Constants) {
  Check({"Constant", Attr("value_ints", "ints", "[4, 5]"), {}, {I({4, 5})}});
  Check({"Constant",
         Attr("value", "t", "{ data_type: 10 dims: 1 int32_data: 0x3e00 }"),
         {},
         {Array::FromFloats(DType::kFloat16, {1}, std::vector{1.5})}});
  Check(
      {"Shape", Attr("start", "i", "-2") + Attr("end", "i", "9"), {Count({2, 3, 4})}, {I({3, 4})}});
  Check({"Size", "", {Count({2, 3})}, {I({}, {6})}});
  Check({"ConstantOfShape", "", {I({1, 2})}, {F({1, 2}, {0, 0})}, 21, true});
  Check({"Range", "", {I({}, {10}), I({}, {3}), I({}, {-3})}, {I({10, 7, 4})}, 21, true});
  Check({"Range", "", {I({}, {3}), I({}, {2}), I({}, {5})}, {I({})}, 21, true});
  Check({"Range", "", {F({}, {1}), F({}, {2.25}), F({}, {0.5})}, {F({1, 1.5, 2})}, 21, true});
}

TEST(OnnxOperatorsTest, Reshapes) {
  Check({"Reshape", "", {Count({2, 3, 2}), I({0, -1})}, {Count({2, 6})}});
  Check({"Reshape", Attr("allowzero", "i", "1"), {Count({0, 3}), I({3, 0})}, {Count({3, 0})}});
  Check({"Flatten", Attr("axis", "i", "2"), {Count({2, 3})}, {Count({6, 1})}});
  Check({"Squeeze", "", {Count({1, 3, 1})}, {Count({3})}});
  Check({"Squeeze", Attr("axes", "ints", "[-1]"), {Count({1, 3, 1})}, {Count({1, 3})}, 11});
  Check({"Unsqueeze", "", {Count({2, 3}), I({-1, 1})}, {Count({2, 1, 3, 1})}});
  Check({"Transpose", "", {Count({2, 3})}, {F({3, 2}, {0, 3, 1, 4, 2, 5})}});
  const std::string block = Attr("blocksize", "i", "2");
  const Array spread = F({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7});
  Check({"DepthToSpace", block, {Count({1, 8, 1, 1})}, {spread}});
  Check({"DepthToSpace",
         block + Attr("mode", "s", "'CRD'"),
         {Count({1, 8, 1, 1})},
         {Count({1, 2, 2, 2})}});
  Check({"SpaceToDepth", block, {spread}, {Count({1, 8, 1, 1})}});
}

TEST(OnnxOperatorsTest, SliceAndSplit) {
  const Array x = Count({5});
  const auto one = [](int64_t value) { return I({1}, {value}); };
  Check({"Slice", "", {x, one(kHighest), one(kLowest), kOmitted, one(-2)}, {F({4, 2, 0})}});
  Check({"Slice", "", {x, one(-9), one(kLowest), kOmitted, one(kLowest)}, {Count({1})}});
  Check({"Slice", "", {x, one(3), one(-1), kOmitted, one(-1)}, {Count({0})}});
  Check({"Slice", "", {Count({2, 3}), one(-2), one(kHighest), one(-1)}, {F({2, 2}, {1, 2, 4, 5})}});
  Check(
      {"Slice", Attr("starts", "ints", "[1]") + Attr("ends", "ints", "[-2]"), {x}, {F({1, 2})}, 9});
  Check({"Split", Attr("num_outputs", "i", "2"), {x}, {F({0, 1, 2}), F({3, 4})}});
  Check({"Split", "", {x, I({0, 5})}, {Count({0}), x}});
  Check({"Split", Attr("split", "ints", "[1, 4]"), {x}, {Count({1}), F({1, 2, 3, 4})}, 11});
}

TEST(OnnxOperatorsTest, Movement) {
  const Array x = F({1, 2, 3});
  Check({"Concat", Attr("axis", "i", "-1"), {x, Count({0}), x}, {F({1, 2, 3, 1, 2, 3})}});
  Check({"Expand", "", {x, I({2, 1})}, {F({2, 3}, {1, 2, 3, 1, 2, 3})}});
  Check({"Tile", "", {Count({2, 1}), I({2, 2})}, {F({4, 2}, {0, 0, 1, 1, 0, 0, 1, 1})}});
  Check({"Pad", "", {x, I({1, -1}), F({}, {9})}, {F({9, 1, 2})}});
  Check({"Pad", Attr("mode", "s", "'reflect'"), {x, I({2, 1})}, {F({3, 2, 1, 2, 3, 2})}});
  Check({"Pad", Attr("mode", "s", "'wrap'"), {x, I({1, -1})}, {F({2, 1, 2})}});
  Check({"Pad", "", {F({1, 1}, {5}), I({0, 1}), kOmitted, I({1}, {-1})}, {F({1, 2}, {5, 0})}});
  Check({"Pad",
         Attr("pads", "ints", "[0, 1]") + Attr("value", "f", "7"),
         {x},
         {F({1, 2, 3, 7})},
         10});
  Check({"Trilu", "", {Count({2, 3}), I({}, {1})}, {F({2, 3}, {0, 1, 2, 0, 0, 5})}});
  Check({"Trilu", Attr("upper", "i", "0"), {Count({2, 3})}, {F({2, 3}, {0, 0, 0, 3, 4, 0})}});
}

TEST(OnnxOperatorsTest, Gathers) {
  const Array x = Count({2, 3});
  const std::string columns = Attr("axis", "i", "1");
  Check({"Gather", columns, {x, I({-1, 0})}, {F({2, 2}, {2, 0, 5, 3})}});
  Check({"Gather", columns, {x, I({}, {-2})}, {F({1, 4})}});
  Check({"GatherElements", columns, {x, I({1, 2}, {-1, 1})}, {F({1, 2}, {2, 1})}});
  Check({"GatherND", "", {x, I({2, 2}, {1, -1, -2, 1})}, {F({5, 1})}});
  Check({"GatherND",
         Attr("batch_dims", "i", "1"),
         {Count({2, 2, 2}), I({2, 1}, {1, 0})},
         {F({2, 2}, {2, 3, 4, 5})}});
}

TEST(OnnxOperatorsTest, Reductions) {
  const Array x = Count({2, 3});
  const Array rows = I({1}, {-1});
  const std::string drop = Attr("keepdims", "i", "0");
  Check({"ReduceSum", "", {x}, {F({1, 1}, {15})}});
  Check({"ReduceMean", Attr("axes", "ints", "[0]") + drop, {x}, {F({1.5, 2.5, 3.5})}, 13});
  Check({"ReduceProd", drop, {x, rows}, {F({0, 60})}});
  Check({"ReduceMax", drop, {Count({2, 0}), rows}, {F({-kInf, -kInf})}});
  Check({"ReduceMin", "", {B({1, 0})}, {B({0})}});
  Check({"ReduceL1", drop, {F({3, -4})}, {F({}, {7})}});
  Check({"ReduceL2", drop, {F({3, -4})}, {F({}, {5})}});
  Check({"ReduceSumSquare", Attr("noop_with_empty_axes", "i", "1"), {F({3, -4})}, {F({9, 16})}});
  Check({"ReduceLogSumExp",
         drop,
         {F({2, 2}, {200, 200, -kInf, -kInf}), rows},
         {F({200 + std::numbers::ln2, -kInf})}});
  Check({"ArgMax", drop, {F({3, 1, 3})}, {I({}, {0})}});
  Check({"ArgMin", Attr("select_last_index", "i", "1"), {F({1, 3, 1})}, {I({1}, {2})}});
  const Array steps = I({1, 2, 3, 4, 5});
  Check({"CumSum", "", {steps, I({}, {0})}, {I({1, 3, 6, 10, 15})}});
  Check({"CumSum",
         Attr("reverse", "i", "1") + Attr("exclusive", "i", "1"),
         {steps, rows},
         {I({14, 12, 9, 5, 0})}});
}

TEST(OnnxOperatorsTest, Normalizations) {
  const Array flat = F({1, 2, 2}, {3, 3, 3, 3});
  Check({"Softmax", "", {flat}, {F({1, 2, 2}, {0.5, 0.5, 0.5, 0.5})}, 13});
  Check({"Softmax", "", {flat}, {F({1, 2, 2}, {0.25, 0.25, 0.25, 0.25})}, 12});

  const std::string exact = Attr("epsilon", "f", "0");
  const Array x = F({1, 2, 2}, {1, 3, 10, 20});
  const Array scale = F({2, 3});
  const Array bias = F({10, 20});
  Check({"BatchNormalization",
         exact,
         {x, scale, bias, F({1, 10}), F({4, 25})},
         {F({1, 2, 2}, {10, 12, 20, 26})}});
  Check({"LayerNormalization", exact, {x, scale, bias}, {F({1, 2, 2}, {8, 23, 8, 23})}});
  Check({"LayerNormalization", exact, {x, scale}, {F({1, 2, 2}, {-2, 3, -2, 3})}});
  Check({"InstanceNormalization", exact, {x, scale, bias}, {F({1, 2, 2}, {8, 12, 17, 23})}});

  const Array y = F({1, 2, 2}, {1, 5, 5, 1});
  const std::string one_group = exact + Attr("num_groups", "i", "1");
  Check({"LayerNormalization",
         exact + Attr("axis", "i", "1"),
         {y, scale},
         {F({1, 2, 2}, {-2, 3, 2, -3}), F({1, 1, 1}, {3}), F({1, 1, 1}, {0.5})}});
  Check({"GroupNormalization", one_group, {y, scale, bias}, {F({1, 2, 2}, {8, 12, 23, 17})}});
  Check({"GroupNormalization",
         one_group,
         {y, F({1}, {2}), F({1}, {10})},
         {F({1, 2, 2}, {8, 12, 12, 8})},
         18});
  Check({"RMSNormalization", exact, {F({1, 7}), scale}, {F({0.4, 4.2})}});
}

TEST(OnnxOperatorsTest, Products) {
  const Array a = Count({2, 3});
  const Array v = F({1, 2, 3});
  Check({"MatMul", "", {a, v}, {F({8, 26})}});
  Check({"MatMul", "", {v, Count({2, 3, 1})}, {F({2, 1}, {8, 26})}});
  Check({"MatMul", "", {v, v}, {F({}, {14})}});
  Check({"Gemm",
         Attr("transB", "i", "1") + Attr("alpha", "f", "2") + Attr("beta", "f", "3"),
         {a, a, F({2, 1}, {1, 2})},
         {F({2, 2}, {13, 31, 34, 106})}});
  Check({"Gemm", Attr("transA", "i", "1"), {a, F({2, 1}, {1, 10})}, {F({3, 1}, {30, 41, 52})}});
}

TEST(OnnxOperatorsTest, Windows) {
  const Array x = F({1, 1, 4}, {1, 2, 3, 4});
  const Array w = F({1, 1, 2}, {10, 1});
  Check({"Conv", Attr("auto_pad", "s", "'SAME_UPPER'"), {x, w}, {F({1, 1, 4}, {12, 23, 34, 40})}});
  Check({"Conv", Attr("auto_pad", "s", "'SAME_LOWER'"), {x, w}, {F({1, 1, 4}, {1, 12, 23, 34})}});
  Check({"Conv",
         Attr("dilations", "ints", "[2]"),
         {x, w, F({1}, {100})},
         {F({1, 1, 2}, {113, 124})}});
  Check({"Conv",
         Attr("group", "i", "2") + Attr("pads", "ints", "[1, 0, 0, 1]"),
         {F({1, 2, 1, 1}, {1, 2}), F({2, 1, 1, 1}, {3, 4})},
         {F({1, 2, 2, 2}, {0, 0, 3, 0, 0, 0, 8, 0})}});
  Check(
      {"Conv", "", {Count({1, 1, 2, 2, 2}), Count({1, 1, 2, 2, 2})}, {F({1, 1, 1, 1, 1}, {140})}});

  const std::string ceiling = Attr("ceil_mode", "i", "1") + Attr("strides", "ints", "[2]");
  const std::string pair = Attr("kernel_shape", "ints", "[2]");
  const std::string triple = Attr("kernel_shape", "ints", "[3]") + Attr("pads", "ints", "[1, 1]");
  Check({"MaxPool", ceiling + pair, {Count({1, 1, 3})}, {F({1, 1, 2}, {1, 2})}});
  Check({"MaxPool", ceiling + pair + Attr("pads", "ints", "[0, 1]"), {x}, {F({1, 1, 2}, {2, 4})}});
  Check({"AveragePool", ceiling + triple, {x}, {F({1, 1, 3}, {1.5, 3, 4})}});
  Check({"AveragePool",
         ceiling + triple + Attr("count_include_pad", "i", "1"),
         {x},
         {F({1, 1, 3}, {1, 3, 2})}});
  Check({"GlobalAveragePool", "", {Count({1, 2, 1, 2})}, {F({1, 2, 1, 1}, {0.5, 2.5})}});
  Check({"GlobalMaxPool", "", {x}, {F({1, 1, 1}, {4})}});
}

TEST(OnnxOperatorsTest, ConvTranspose) {
  const auto check = [](const std::string& attributes, const std::vector<double>& taps,
                        const std::vector<double>& expected) {
    SCOPED_TRACE(attributes);
    Check({"ConvTranspose",
           Attr("strides", "ints", "[2]") + attributes,
           {F({1, 1, 2}, {1, 10}), F({1, 1, std::ssize(taps)}, taps)},
           {F({1, 1, std::ssize(expected)}, expected)}});
  };
  check("", {1, 2, 3, 4}, {1, 2, 13, 24, 30, 40});
  check("", {1, 2, 3}, {1, 2, 13, 20, 30});
  check(Attr("dilations", "ints", "[3]"), {1, 2}, {1, 0, 10, 2, 0, 20});
  check(Attr("pads", "ints", "[1, 2]"), {1, 2, 3, 4}, {2, 13, 24});
  check(Attr("output_padding", "ints", "[1]"), {1, 2}, {1, 2, 10, 20, 0});
  check(Attr("output_shape", "ints", "[4]"), {1, 2, 3}, {2, 13, 20, 30});
  check(Attr("auto_pad", "s", "'SAME_UPPER'"), {1, 2, 3}, {1, 2, 13, 20});
  Check(
      {"ConvTranspose",
       Attr("strides", "ints", "[2, 2]") + Attr("group", "i", "2"),
       {F({1, 2, 1, 1}, {1, 10}), Count({2, 2, 2, 2}), F({0, 100, 0, 1})},
       {F({1, 4, 2, 2}, {0, 1, 2, 3, 104, 105, 106, 107, 80, 90, 100, 110, 121, 131, 141, 151})}});
}

TEST(OnnxOperatorsTest, Resize) {
  const Array x = F({0, 12});
  const Array twice = F({1}, {2});
  const std::string linear = Attr("mode", "s", "'linear'");
  const auto coordinates = [](const char* mode) {
    return Attr("coordinate_transformation_mode", "s", mode);
  };
  Check({"Resize", "", {x, kOmitted, twice}, {F({0, 0, 12, 12})}});
  Check({"Resize", "", {Count({4}), kOmitted, kOmitted, I({1}, {2})}, {F({0, 2})}});
  Check({"Resize",
         Attr("nearest_mode", "s", "'round_prefer_ceil'"),
         {Count({4}), kOmitted, F({1}, {0.5})},
         {F({1, 3})}});
  Check({"Resize", linear, {x, kOmitted, twice}, {F({0, 3, 9, 12})}});
  Check({"Resize",
         linear + coordinates("'align_corners'"),
         {x, kOmitted, twice},
         {F({0, 4, 8, 12})}});
  Check({"Resize", linear, {x, twice}, {F({0, 6, 12, 12})}, 10});
  Check({"Upsample", Attr("scales", "floats", "[2]"), {x}, {F({0, 0, 12, 12})}, 7});
}

TEST(OnnxOperatorsTest, RefusesMalformedNodes) {
  const Array x = Count({2, 3});
  const Array image = Count({1, 1, 4});
  const std::vector<std::pair<Case, std::string>> cases = {
      {{"Add", "", {x}}, "lacks input 1"},
      {{"Relu", "", {x, x}}, "takes at most 1"},
      {{"Add", "", {x, Count({4})}}, "Add node 'out0'"},
      {{"Softmax", Attr("axis", "i", "2"), {x}}, "no axis 2"},
      {{"Softmax", Attr("axis", "f", "1"), {x}}, "wrong type"},
      {{"Cast", "", {x}}, "lacks the attribute 'to'"},
      {{"Reshape", "", {x, I({4, -1})}}, "cannot reshape (2, 3) to (4, -1)"},
      {{"Squeeze", "", {x, I({1}, {0})}}, "cannot squeeze axis 0"},
      {{"Unsqueeze", "", {x, I({0, 0})}}, "axis 0 twice"},
      {{"Split", "", {x, I({1}, {kHighest})}}, "cannot split"},
      {{"Gather", "", {x, I({0, 2})}}, "index 2 is outside"},
      {{"Tile", "", {x, I({2, -1})}}, "Tile node"},
      {{"Pad", "", {x, I({kHighest, 0, kHighest, 0})}}, "Pad node"},
      {{"Conv", Attr("strides", "ints", "[0]"), {image, image}}, "strides=[0]"},
      {{"ConvTranspose", Attr("group", "i", "2"), {image, image}}, "do not fit 1 input channels"},
      {{"ConvTranspose", Attr("pads", "ints", "[4, 4]"), {image, image}}, "leave no output"},
      {{"Range", "", {I({}, {0}), I({}, {1}), I({}, {0})}, {}, 21, true}, "delta is 0"},
  };
  for (const auto& [test, message] : cases) {
    EXPECT_THAT(RunCase(test), StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(message)));
  }
}

TEST(OnnxOperatorsTest, RefusesWhatIsNotImplemented) {
  const Array x = Count({1, 1, 4});
  const std::vector<std::pair<Case, std::string>> cases = {
      {{"Relu", Attr("slope", "f", "1"), {x}}, "Relu (the attribute 'slope'"},
      {{"Relu", "", {x}, {x, x}}, "Relu (2 outputs"},
      {{"Reshape", "", {x, I({kHighest, kHighest, -1})}}, "too large"},
      {{"Cast", Attr("to", "i", "8"), {x}}, "Cast (the element type STRING"},
      {{"Dropout", "", {x, kOmitted, B({1})}}, "Dropout (training_mode=1"},
      {{"Gemm", Attr("alpha", "f", "0.5"), {I({1, 1}, {2}), I({1, 1}, {2})}}, "fractions on int64"},
      {{"Range", "", {I({}, {kLowest}), I({}, {kHighest}), I({}, {1})}, {}, 21, true},
       "a table of more than"},
  };
  for (const auto& [test, message] : cases) {
    EXPECT_THAT(RunCase(test), StatusIs(absl::StatusCode::kUnimplemented, HasSubstr(message)));
  }
}

TEST(OnnxOperatorsTest, RefusesASequenceThatALoopChangesOtherThanByAppending) {
  const std::string body = Input("i", DType::kInt64, "") + Input("c", DType::kBool, "") +
                           "input { name: 's' } " + Node("Identity", "c", "d") +
                           Node("SequenceInsert", "s,i", "r") + Node("SequenceInsert", "r,i", "t") +
                           Outputs("d,t");
  const std::string graph =
      Input("n", DType::kInt64, "") + Node("SequenceConstruct", "n", "one") +
      Node("Loop", "n,,one", "all", "attribute { name: 'body' type: GRAPH g { " + body + " } }") +
      Node("SequenceLength", "all", "y") + Outputs("y");
  ASSERT_OK_AND_ASSIGN(const OnnxModel model, DecodeOnnx(OnnxBytes(graph), ""));
  EXPECT_THAT(ImportOnnx(model, {}).status(),
              StatusIs(absl::StatusCode::kUnimplemented, HasSubstr("length depends on the run")));
}

}  // namespace
}  // namespace hone::frontend::onnx_text
