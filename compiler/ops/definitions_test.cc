// The expected values were worked out with NumPy and PyTorch, in float64.

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "compiler/graph/text/parser.h"
#include "compiler/graph/text/printer.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/ops.h"
#include "support/testing.h"

namespace hone::ops {
namespace {

constexpr DType kF32 = DType::kFloat32;
constexpr DType kI32 = DType::kInt32;
constexpr DType kBool = DType::kBool;

Type F(const Shape& shape) { return Type::Tensor(kF32, shape); }
Type I(const Shape& shape) { return Type::Tensor(kI32, shape); }
Type B(const Shape& shape) { return Type::Tensor(kBool, shape); }

// Element i of input k is (7i + 5k + 3) % 13 - 6: halved for floats, and its being positive for
// booleans.
Array MakeInput(const Type& type, int64_t k) {
  Array array(type.dtype(), type.shape());
  for (int64_t i = 0; i < array.size(); ++i) {
    const auto value = static_cast<double>((7 * i + 5 * k + 3) % 13 - 6);
    array.SetFloat(i, type.dtype() == kBool ? value > 0 : type.dtype() == kF32 ? value / 2 : value);
  }
  return array;
}

// `body` reads the inputs as %a, %b and so on.
void Check(const std::vector<Type>& types, std::string_view body, DType type, const Shape& shape,
           std::string_view values) {
  SCOPED_TRACE(body);
  std::string text = "def @main(";
  std::vector<Array> inputs;
  for (const Type& input : types) {
    absl::StrAppend(&text, "%", std::string(1, 'a' + inputs.size()), ": ", ToString(input), ", ");
    inputs.push_back(MakeInput(input, std::ssize(inputs)));
  }
  ASSERT_OK_AND_ASSIGN(const Module module,
                       ParseModule(absl::StrCat(text, ") {", body, "}"), CheckCall));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs, interpreter::Interpret(module, inputs));
  std::vector<double> expected;
  for (const std::string_view value : absl::StrSplit(values, ' ', absl::SkipEmpty())) {
    ASSERT_TRUE(absl::SimpleAtod(value, &expected.emplace_back()));
  }
  EXPECT_EQ(DescribeMismatch(outputs.at(0), Array::FromFloats(type, shape, expected), 1e-5), "");

  // Checking the attributes' checked form must change nothing.
  ASSERT_OK_AND_ASSIGN(const Module reread, ParseModule(PrintModule(module), CheckCall));
  EXPECT_TRUE(reread == module) << PrintModule(module) << PrintModule(reread);
}

TEST(DefinitionTest, Arithmetic) {
  Check({F({2, 1}), F({3})}, "%a * %b - %b / %a + %a", kF32, {2, 3},
        "-2.33333 0.166667 -2.75 3.5 -1 4.25");
  Check({F({8}), F({8})}, "maximum(%a, %b)", kF32, {8}, "1 2 1.5 2.5 2 3 2.5 -0.5");
  Check({F({8}), F({8})}, "minimum(%a, %b)", kF32, {8}, "-1.5 -2 -1 -1.5 -0.5 -1 0 -3");
  Check({F({8}), F({8})}, "power(%a, %b)", kF32, {8}, "-1.5 0.25 nan 0.252982 0.25 0.333333 0 nan");
  Check({F({8}), F({8})}, "mod(%a, %b)", kF32, {8}, "-0.5 0 -1 1 -0.5 0 0 0");
  Check({F({8}), F({8})}, "floor_mod(%a, %b)", kF32, {8}, "0.5 0 0.5 -0.5 1.5 0 0 0");
  Check({F({8}), F({8})}, "floor_divide(%a, %b)", kF32, {8}, "-2 -1 -1 -2 -1 -3 0 6");
  Check({I({4, 1}), I({2})}, "divide(%a, %b)", kI32, {4, 2}, "-1 0 2 -1 -1 0 2 -1");
  Check({I({4, 1}), I({2})}, "mod(%a, %b)", kI32, {4, 2}, "-1 -3 0 0 0 -2 1 1");
  Check({I({4, 1}), I({2})}, "floor_mod(%a, %b)", kI32, {4, 2}, "1 -3 0 0 0 -2 1 -3");
  Check({I({4, 1}), I({2})}, "floor_divide(%a, %b)", kI32, {4, 2}, "-2 0 2 -1 -1 0 2 -2");
  Check({I({4, 1}), I({2})}, "bitwise_and(%a, %b)", kI32, {4, 2}, "0 -4 0 4 2 -4 0 4");
  Check({I({4, 1}), I({2})}, "bitwise_or(%a, %b)", kI32, {4, 2}, "-1 -3 6 -4 -2 -2 7 -3");
  Check({I({4, 1}), I({2})}, "bitwise_xor(%a, %b)", kI32, {4, 2}, "-1 1 6 -8 -4 2 7 -7");
  Check({I({8}), I({8})}, "power(%a, abs(%b) * 5)", kI32, {8},
        "59049 0 -32768 452807053 1 60466176 0 -7776");
  Check({I({13})}, "power(%a, -3)", kI32, {13}, "0 0 0 0 -1 0 0 0 1 0 0 0 0");
  Check({I({6})}, "right_shift(left_shift(bitwise_not(%a), 3), 4)", kI32, {6}, "1 -3 0 -3 0 -4");
}

TEST(DefinitionTest, ComparisonsAndLogic) {
  Check({F({4})}, "%a == -1f", kBool, {4}, "0 0 1 0");
  Check({F({4})}, "%a != -1f", kBool, {4}, "1 1 0 1");
  Check({F({4})}, "%a < -1f", kBool, {4}, "1 0 0 0");
  Check({F({4})}, "%a <= -1f", kBool, {4}, "1 0 1 0");
  Check({F({4})}, "%a > -1f", kBool, {4}, "0 1 0 1");
  Check({F({4})}, "%a >= -1f", kBool, {4}, "0 1 1 1");
  Check({B({2, 1}), B({2})}, "logical_and(%a, logical_not(%b))", kBool, {2, 2}, "0 0 0 1");
  Check({B({2, 1}), B({2})}, "logical_or(%a, logical_not(%b))", kBool, {2, 2}, "0 1 1 1");
  Check({B({2, 1}), B({2})}, "logical_xor(%a, logical_not(%b))", kBool, {2, 2}, "0 1 1 0");
  Check({B({2, 1}), F({3}), F({})}, "where(%a, %b, %c)", kF32, {2, 3}, "-3 -3 -3 1 -2 1.5");
}

TEST(DefinitionTest, Unary) {
  Check({F({7})}, "negative(%a)", kF32, {7}, "1.5 -2 1 -2.5 0.5 -3 0");
  Check({F({7})}, "abs(%a)", kF32, {7}, "1.5 2 1 2.5 0.5 3 0");
  Check({F({7})}, "sign(%a)", kF32, {7}, "-1 1 -1 1 -1 1 0");
  Check({F({7})}, "sqrt(%a)", kF32, {7}, "nan 1.41421 nan 1.58114 nan 1.73205 0");
  Check({F({7})}, "rsqrt(%a)", kF32, {7}, "nan 0.707107 nan 0.632456 nan 0.57735 inf");
  Check({F({7})}, "exp(%a)", kF32, {7}, "0.22313 7.38906 0.367879 12.1825 0.606531 20.0855 1");
  Check({F({7})}, "log(%a)", kF32, {7}, "nan 0.693147 nan 0.916291 nan 1.09861 -inf");
  Check({F({7})}, "erf(%a)", kF32, {7}, "-0.966105 0.995322 -0.842701 0.999593 -0.5205 0.999978 0");
  Check({F({7})}, "tanh(%a)", kF32, {7},
        "-0.905148 0.964028 -0.761594 0.986614 -0.462117 0.995055 0");
  Check({F({7})}, "sigmoid(%a)", kF32, {7},
        "0.182426 0.880797 0.268941 0.924142 0.377541 0.952574 0.5");
  Check({F({7})}, "floor(%a)", kF32, {7}, "-2 2 -1 2 -1 3 0");
  Check({F({7})}, "ceil(%a)", kF32, {7}, "-1 2 -1 3 0 3 0");
  Check({F({7})}, "round(%a)", kF32, {7}, "-2 2 -1 3 -1 3 0");
  Check({F({7})}, "round_even(%a)", kF32, {7}, "-2 2 -1 2 0 3 0");
  Check({F({7})}, "copy(%a)", kF32, {7}, "-1.5 2 -1 2.5 -0.5 3 0");
  Check({F({7})}, "nn.relu(%a)", kF32, {7}, "0 2 0 2.5 0 3 0");
  Check({F({7})}, "isnan(log(%a))", kBool, {7}, "1 0 1 0 1 0 0");
  Check({F({7})}, "isinf(log(%a))", kBool, {7}, "0 0 0 0 0 0 1");
  Check({F({7})}, "nn.relu(log(%a))", kF32, {7}, "nan 0.693147 nan 0.916291 nan 1.09861 0");
  Check({F({7})}, "clip(%a, a_min=-1, a_max=2.25f)", kF32, {7}, "-1 2 -1 2.25 -0.5 2.25 0");
  Check({I({7})}, "clip(%a, a_min=-inff, a_max=2f)", kI32, {7}, "-3 2 -2 2 -1 2 0");
  Check({F({7})}, R"(cast(%a, dtype="int32"))", kI32, {7}, "-1 2 -1 2 0 3 0");
  Check({F({7})}, R"(cast(%a, dtype="bool"))", kBool, {7}, "1 1 1 1 1 1 0");
  Check({F({7})}, "nn.leaky_relu(%a, alpha=0.1f)", kF32, {7}, "-0.15 2 -0.1 2.5 -0.05 3 0");
  Check({F({1, 3, 2}), F({3})}, "nn.prelu(%a, %b)", kF32, {1, 3, 2}, "-1.5 2 2 2.5 -0.75 3");
  Check({F({2, 3}), F({2})}, "nn.bias_add(%a, %b, axis=-2)", kF32, {2, 3}, "-0.5 3 0 0.5 -2.5 1");
  Check({F({3})}, "nn.dropout(%a).0", kF32, {3}, "-1.5 2 -1");
}

TEST(DefinitionTest, Reshapes) {
  Check({F({2, 3, 2})}, "reshape(%a, newshape=[3, -1])", kF32, {3, 4},
        "-1.5 2 -1 2.5 -0.5 3 0 -3 0.5 -2.5 1 -2");
  Check({F({2, 3, 2})}, "reshape(%a, newshape=[0, -3])", kF32, {2, 6},
        "-1.5 2 -1 2.5 -0.5 3 0 -3 0.5 -2.5 1 -2");
  Check({F({2, 3, 2})}, "reshape(%a, newshape=[-4, 1, -1, -2])", kF32, {1, 2, 3, 2},
        "-1.5 2 -1 2.5 -0.5 3 0 -3 0.5 -2.5 1 -2");
  Check({F({2, 3, 2})}, "reshape(%a, newshape=[4, 3, 1])", kF32, {4, 3, 1},
        "-1.5 2 -1 2.5 -0.5 3 0 -3 0.5 -2.5 1 -2");
  Check({F({1, 1})}, "reshape(%a, newshape=[])", kF32, {}, "-1.5");
  Check({F({1, 2, 1})}, "squeeze(%a)", kF32, {2}, "-1.5 2");
  Check({F({1, 2, 1})}, "squeeze(%a, axis=[-1])", kF32, {1, 2}, "-1.5 2");
  Check({F({2})}, "expand_dims(%a, axis=-1, num_newaxis=2)", kF32, {2, 1, 1}, "-1.5 2");
  Check({F({2, 2, 2})}, "nn.batch_flatten(%a)", kF32, {2, 4}, "-1.5 2 -1 2.5 -0.5 3 0 -3");
}

TEST(DefinitionTest, Movement) {
  Check({F({2, 3})}, "transpose(%a)", kF32, {3, 2}, "-1.5 2.5 2 -0.5 -1 3");
  Check({F({2, 3, 2})}, "transpose(%a, axes=[1, -1, 0])", kF32, {3, 2, 2},
        "-1.5 0 2 -3 -1 0.5 2.5 -2.5 -0.5 1 3 -2");
  Check({F({3, 4})}, "strided_slice(%a, begin=[1], end=[100])", kF32, {2, 4},
        "-0.5 3 0 -3 0.5 -2.5 1 -2");
  Check({F({2, 5})},
        "strided_slice(%a, begin=[-1], end=[-9223372036854775808], strides=[-2], axes=[1])", kF32,
        {2, 3}, "-0.5 -1 -1.5 -2.5 -3 3");
  Check({F({3, 4})}, "strided_slice(%a, begin=[None, 3], end=[None, 0], strides=[2, -1])", kF32,
        {2, 3}, "2.5 -1 2 -2 1 -2.5");
  Check({F({3, 4})}, R"(strided_slice(%a, begin=[1, 1], end=[-1, 2], slice_mode="size"))", kF32,
        {2, 2}, "3 0 -2.5 1");
  Check({F({2, 6})}, "split(%a, indices_or_sections=3, axis=1).2", kF32, {2, 2}, "-0.5 3 1 -2");
  Check({F({6})}, "split(%a, indices_or_sections=[1, 4]).1", kF32, {3}, "2 -1 2.5");
  Check({F({2, 1}), F({2, 0}), F({2, 2}), F({2, 1})}, "concatenate((%a, %b, %c, %d), axis=-1)",
        kF32, {2, 4}, "-1.5 -3 0.5 -0.5 2 -2.5 1 3");
  Check({F({2, 4})}, "concatenate(split(%a, indices_or_sections=2, axis=1))", kF32, {4, 2},
        "-1.5 2 -0.5 3 -1 2.5 0 -3");
  Check({F({2, 1})}, "broadcast_to(%a, shape=[2, 2, 2])", kF32, {2, 2, 2},
        "-1.5 -1.5 2 2 -1.5 -1.5 2 2");
  Check({F({2})}, "tile(%a, reps=[2, 3])", kF32, {2, 6},
        "-1.5 2 -1.5 2 -1.5 2 -1.5 2 -1.5 2 -1.5 2");
  Check({F({})}, R"(full(%a, shape=[2], dtype="int32"))", kI32, {2}, "-1 -1");
  Check({}, R"(zeros(shape=[2], dtype="bool"))", kBool, {2}, "0 0");
  Check({}, R"(ones(shape=[], dtype="float32"))", kF32, {}, "1");
  Check({F({2, 3})}, "nn.pad(%a, 9, pad_width=[[1, 0], [-1, 2]])", kF32, {3, 4},
        "9 9 9 9 2 -1 9 9 -0.5 3 9 9");
  Check({F({3})}, R"(nn.pad(%a, 0, pad_width=[[5, 4]], pad_mode="edge"))", kF32, {12},
        "-1.5 -1.5 -1.5 -1.5 -1.5 -1.5 2 -1 -1 -1 -1 -1");
  Check({F({3})}, R"(nn.pad(%a, 0, pad_width=[[5, 4]], pad_mode="reflect"))", kF32, {12},
        "2 -1.5 2 -1 2 -1.5 2 -1 2 -1.5 2 -1");
  Check({F({3})}, R"(nn.pad(%a, 0, pad_width=[[5, 4]], pad_mode="wrap"))", kF32, {12},
        "2 -1 -1.5 2 -1 -1.5 2 -1 -1.5 2 -1 -1.5");
}

TEST(DefinitionTest, Gathers) {
  Check({F({2, 5}), I({2, 2})}, "take(%a, %b, axis=1)", kF32, {2, 2, 2},
        "-1 -1.5 2.5 -1.5 -3 3 0.5 3");
  Check({F({2, 3}), I({5})}, R"(take(%a, %b, mode="wrap"))", kF32, {5}, "-1 -1 2.5 2.5 -0.5");
  Check({F({7, 2}), I({3})}, R"(take(%a, %b, axis=0, mode="fast"))", kF32, {3, 2},
        "-0.5 3 0 -3 0 -3");
  Check({F({3, 2})}, "take(%a, 1, axis=0)", kF32, {2}, "-1 2.5");
  Check({F({2, 7}), I({2, 3})}, R"(take(%a, %b, axis=1, batch_dims=1, mode="wrap"))", kF32, {2, 3},
        "-1 2.5 2.5 -2 -2 1.5");
  Check({F({7, 2}), I({3, 2})}, "gather(%a, %b, axis=0)", kF32, {3, 2}, "-0.5 -3 0 -2.5 0.5 -2");
  Check({F({2}), I({6})}, R"(gather(%a, %b, axis=0, mode="fast"))", kF32, {6},
        "2 -1.5 2 -1.5 2 -1.5");
}

TEST(DefinitionTest, Reductions) {
  Check({F({2, 3, 2})}, "sum(%a, axis=[0, -1])", kF32, {3}, "-2.5 -0.5 1.5");
  Check({F({2, 3, 2})}, "mean(%a, axis=[0, -1])", kF32, {3}, "-0.625 -0.125 0.375");
  Check({F({2, 3, 2})}, "max(%a, axis=[0, -1])", kF32, {3}, "2 2.5 3");
  Check({F({2, 3, 2})}, "min(%a, axis=[0, -1])", kF32, {3}, "-3 -2.5 -2");
  Check({F({2, 3, 2})}, "prod(%a, axis=[0, -1])", kF32, {3}, "0 3.125 3");
  Check({I({2, 3})}, "sum(%a)", kI32, {}, "9");
  Check({F({2, 3, 2})}, "sum(%a, axis=1, exclude=True, keepdims=True)", kF32, {1, 3, 1},
        "-2.5 -0.5 1.5");
  Check({F({3})}, "sum(%a, axis=[])", kF32, {3}, "-1.5 2 -1");
  Check({B({3, 2})}, "all(%a, axis=0)", kBool, {2}, "0 1");
  Check({B({4, 2})}, "any(%a, axis=1)", kBool, {4}, "1 1 1 0");
  Check({F({2, 5})}, "variance(%a, mean(%a, axis=1, keepdims=True), axis=1, unbiased=True)", kF32,
        {2}, "3.325 5.925");
  Check({F({2, 15})}, "argmax(%a, axis=1)", kI32, {2}, "5 3");
  Check({F({3, 9})}, "argmin(%a)", kI32, {}, "7");
  Check({F({30})}, "argmax(%a, select_last_index=True)", kI32, {}, "18");
  Check({F({9})}, "argmin(sqrt(%a + 2f))", kI32, {}, "7");
}

TEST(DefinitionTest, Normalizations) {
  Check({F({2, 3})}, "nn.softmax(%a)", kF32, {2, 3},
        "0.0279609 0.925939 0.0460998 0.370575 0.0184498 0.610975");
  Check({F({2, 3})}, "nn.softmax(%a * 1000f, axis=0)", kF32, {2, 3}, "0 1 0 1 0 1");
  Check({F({2, 3})}, "nn.log_softmax(%a)", kF32, {2, 3},
        "-3.57695 -0.0769466 -3.07695 -0.992699 -3.9927 -0.492699");
  Check({F({2, 3}), F({3}), F({3})}, "nn.layer_norm(%a, %b, %c, epsilon=0.1f)", kF32, {2, 3},
        "-3.84515 -2.24675 -3.29233 -2.47178 3.24675 -1.23227");
  Check({F({3, 2}), F({3})}, "nn.layer_norm(%a, %b, %b, axis=0, center=False, scale=False)", kF32,
        {3, 2}, "-1.22471 -1.22471 0 0 1.22471 1.22471");
  Check({F({1, 2, 3}), F({2}), F({2}), F({2})}, "nn.batch_norm(%a, %b, %c, %d, abs(%b)).0", kF32,
        {1, 2, 3}, "-4 -0.500012 -3.5 1.20711 5.44974 0.5");
}

TEST(DefinitionTest, Products) {
  Check({F({2, 1, 4}), F({3, 4})}, "nn.dense(%a, %b, units=3)", kF32, {2, 1, 3},
        "-10.75 -8.75 -0.25 -2 -2.5 -3");
  Check({F({2, 1, 1, 3}), F({2, 3, 2})}, "nn.matmul(%a, %b)", kF32, {2, 2, 1, 2},
        "-0.5 1 5.25 0.25 7.75 -7.25 -4.25 0.25");
  Check({F({3, 2}), F({4, 3})}, "nn.matmul(%a, %b, transpose_a=True, transpose_b=True)", kF32,
        {2, 4}, "-0.25 0.75 -4.75 2.75 1.5 -1 12.75 -6");
  Check({F({3}), F({2, 3, 2})}, "nn.matmul(%a, %b)", kF32, {2, 2}, "-0.5 1 5.25 0.25");
  Check({F({2, 3}), F({3})}, "nn.matmul(%a, %b)", kF32, {2}, "-7 8");
  Check({I({3}), I({3})}, "nn.matmul(%a, %b)", kI32, {}, "-28");
  Check({F({2, 2, 3}), F({1, 2, 3})}, "nn.batch_matmul(%a, %b, transpose_b=True)", kF32, {2, 2, 2},
        "-7 7.25 8 -7.75 6.75 -6.5 -7.5 7.75");
}

TEST(DefinitionTest, Convolutions) {
  Check({F({2, 2, 7}), F({2, 2, 3})}, "nn.conv1d(%a, %b, strides=2, padding=[2, 1], dilation=[2])",
        kF32, {2, 2, 3}, "-2 1.25 1.25 5.5 1.75 3 -0.25 1.25 -8.5 5.5 10.5 -7.75");
  Check({F({1, 2, 4, 5}), F({2, 2, 3, 2})},
        "nn.conv2d(%a, %b, strides=[2, 3], padding=[1, 0, 0, 2], channels=2)", kF32, {1, 2, 2, 2},
        "-13.5 15.25 14 -11.75 9 -25.5 -5 12.5");
  Check({F({1, 4, 3, 3}), F({6, 2, 2, 2})}, "nn.conv2d(%a, %b, groups=2, dilation=[2, 1])", kF32,
        {1, 6, 1, 2}, "-10.75 9.25 7 5 -4.5 -5.75 -5.5 10.25 3 6.5 -1.5 -10.25");
  Check({F({1, 3, 2, 2}), F({3, 3, 1, 4})},
        R"(nn.conv2d(%a, %b, groups=2, padding=[0, 1], data_layout="NHWC", )"
        R"(kernel_layout="HWIO"))",
        kF32, {1, 1, 2, 4}, "-2 -0.75 -16.5 19.25 -0.5 0.75 -0.25 -0.25");
  Check({F({1, 2, 2, 3}), F({3, 2, 1, 2})}, R"(nn.conv2d(%a, %b, out_layout="NHWC"))", kF32,
        {1, 2, 2, 3}, "-1 -3.5 -6 -1.25 -2.75 15.25 -1.75 -1.25 15.5 -2 -0.5 -5.5");
  Check({F({1, 2, 3, 2, 3}), F({2, 2, 2, 2, 2})}, "nn.conv3d(%a, %b)", kF32, {1, 2, 2, 1, 2},
        "2.5 4.25 0 -1.5 -2.75 15 -26.25 14.25");
  Check({I({1, 2, 2, 2}), I({1, 2, 2, 1})},
        R"(nn.conv2d(cast(%a, dtype="uint8"), cast(%b, dtype="int8"), out_dtype="int32"))", kI32,
        {1, 1, 1, 2}, "255 -744");
}

TEST(DefinitionTest, Pools) {
  Check({F({1, 2, 6})}, "nn.max_pool1d(%a, pool_size=2, dilation=3, padding=1, strides=2)", kF32,
        {1, 2, 3}, "-1 2 2.5 0.5 1 -2.5");
  Check({F({1, 1, 5, 6})},
        "nn.max_pool2d(%a, pool_size=[2, 3], strides=2, padding=[1, 0], ceil_mode=True)", kF32,
        {1, 1, 3, 3}, "2 2.5 3 2 2.5 2.5 3 2 2.5");
  Check({F({1, 2, 3, 2})}, R"(nn.max_pool2d(%a, pool_size=2, layout="NHWC"))", kF32, {1, 1, 2, 2},
        "0.5 2.5 1 3");
  Check({F({1, 1, 3, 2, 3})}, "nn.max_pool3d(%a, pool_size=[2, 1, 1], strides=[1, 2, 2])", kF32,
        {1, 1, 2, 1, 2}, "0 0.5 1.5 2");
  Check({F({1, 1, 4, 5})},
        "nn.avg_pool2d(%a, pool_size=3, strides=2, padding=1, ceil_mode=True, "
        "count_include_pad=False)",
        kF32, {1, 1, 3, 3}, "0.875 0.166667 0 0.583333 0.0555556 0.25 0.75 1.66667 1.5");
  Check({F({1, 1, 4, 5})},
        "nn.avg_pool2d(%a, pool_size=3, strides=2, padding=1, ceil_mode=True, "
        "count_include_pad=True)",
        kF32, {1, 1, 3, 3}, "0.388889 0.111111 0 0.388889 0.0555556 0.166667 0.25 0.833333 0.5");
  Check({F({1, 1, 5})}, "nn.avg_pool1d(%a, pool_size=3, dilation=2, padding=[3, 1])", kF32,
        {1, 1, 5}, "2 -1.25 2.25 -1 2.25");
  Check({F({1, 1, 2, 3, 2})}, "nn.avg_pool3d(%a, pool_size=2)", kF32, {1, 1, 1, 2, 1},
        "-0.375 0.125");
  Check({F({1, 3, 2, 2})}, "nn.global_max_pool2d(%a)", kF32, {1, 3, 1, 1}, "2.5 3 1");
  Check({F({1, 3, 2, 2})}, R"(nn.global_avg_pool2d(%a, layout="NHWC"))", kF32, {1, 1, 1, 2},
        "-0.25 0");
  Check({F({1, 1, 3})}, "nn.adaptive_max_pool1d(%a, output_size=[5])", kF32, {1, 1, 5},
        "-1.5 2 2 2 -1");
  Check({F({1, 1, 8, 4})}, "nn.adaptive_max_pool2d(%a, output_size=[3, 2])", kF32, {1, 1, 3, 2},
        "3 2.5 2.5 3 2.5 3");
  Check({F({1, 1, 2, 3, 4})}, "nn.adaptive_max_pool3d(%a, output_size=[1, 2, 2])", kF32,
        {1, 1, 1, 2, 2}, "3 3 3 3");
  Check({F({1, 1, 3})}, "nn.adaptive_avg_pool1d(%a, output_size=[5])", kF32, {1, 1, 5},
        "-1.5 0.25 2 0.5 -1");
  Check({F({1, 1, 8, 4})}, "nn.adaptive_avg_pool2d(%a, output_size=[3, 2])", kF32, {1, 1, 3, 2},
        "0.166667 -0.416667 -0.3125 0.1875 -0.25 0.25");
  Check({F({1, 1, 2, 3, 4})}, "nn.adaptive_avg_pool3d(%a, output_size=[1, 2, 2])", kF32,
        {1, 1, 1, 2, 2}, "0.625 0.3125 0 -0.3125");
}

TEST(DefinitionTest, EmptyTensors) {
  Check({F({0, 3}), F({3})}, "%a + %b", kF32, {0, 3}, "");
  Check({F({2, 0})}, "sum(%a, axis=1)", kF32, {2}, "0 0");
  Check({F({2, 0})}, "max(%a, axis=1)", kF32, {2}, "-inf -inf");
  Check({F({2, 0}), F({0, 2})}, "nn.matmul(%a, %b)", kF32, {2, 2}, "0 0 0 0");
  Check({F({2, 0})}, "reshape(%a, newshape=[0, 5], allowzero=True)", kF32, {0, 5}, "");
  Check({F({2, 0})}, "nn.softmax(%a)", kF32, {2, 0}, "");
  Check({F({4})}, "strided_slice(%a, begin=[3], end=[1])", kF32, {0}, "");
  Check({F({0})}, "nn.pad(%a, 1f, pad_width=[[1, 1]])", kF32, {2}, "1 1");
  Check({F({0, 2, 3}), F({1, 2, 2})}, "nn.conv1d(%a, %b)", kF32, {0, 1, 2}, "");
  Check({F({3}), I({0})}, "take(%a, %b)", kF32, {0}, "");
}

TEST(DefinitionTest, HalfFloatsAddUpInFloat32) {
  // In float16 itself the sum of these overflows.
  Check({}, R"(cast(mean(full(1000f16, shape=[500])), dtype="float32"))", kF32, {}, "1000");
}

}  // namespace
}  // namespace hone::ops
