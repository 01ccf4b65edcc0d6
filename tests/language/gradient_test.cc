// Gradients against central differences, in float64.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "compiler/graph/text/printer.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/language/passes.h"
#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

Array CentralDifferences(const Module& module, Arrays inputs, size_t which) {
  constexpr double kStep = 1e-6;
  const Array original = inputs[which];
  Array slopes(original.type(), original.shape());
  for (int64_t i = 0; i < slopes.size(); ++i) {
    for (const double step : {kStep, -kStep}) {
      inputs[which] = Array(original.type(), original.shape());
      std::copy_n(original.data(), original.byte_size(), inputs[which].mutable_data());
      inputs[which].SetFloat(i, original.GetFloat(i) + step);
      const double loss = interpreter::Interpret(module, inputs).value().front().GetFloat(0);
      slopes.SetFloat(i, slopes.GetFloat(i) + loss / (2 * step));
    }
  }
  return slopes;
}

// `body` reads %a, %b and so on. Its result gets uneven weights, so that no error cancels.
void Check(const std::vector<Shape>& shapes, std::string_view body, std::string_view globals = "") {
  SCOPED_TRACE(body);
  std::string text = absl::StrCat(globals, "def @main(");
  for (char name = 'a'; const Shape& shape : shapes) {
    absl::StrAppend(&text, "%", std::string(1, name++), ": ",
                    ToString(Type::Tensor(DType::kFloat64, shape)), ",");
  }
  absl::StrAppend(&text, ") { let %y = reshape({", body, R"(}, newshape=[-1]);
      sum(%y * sqrt(arange(1, ndarray_size(%y) + 1, 1, dtype="float64"))) })");
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(text));
  Random random(1);
  const Arrays inputs = RandomInputs(module, random);
  ASSERT_OK_AND_ASSIGN(Arrays expected, interpreter::Interpret(module, inputs));
  for (size_t i = 0; i < inputs.size(); ++i)
    expected.push_back(CentralDifferences(module, inputs, i));

  ASSERT_OK_AND_ASSIGN(const Module gradient, language::Gradient(module));
  EXPECT_EQ(DescribeMismatches(interpreter::Interpret(gradient, inputs), expected), "");
  EXPECT_EQ(DescribeMismatches(RunCompiled(gradient, inputs), expected), "");
  EXPECT_OK(ParseRelay(PrintModule(gradient)));
}

TEST(GradientTest, Elementwise) {
  Check({{2, 3}, {3}}, "(%a + %b) * (%a - %b) / (abs(%b) + 1f64) + negative(%a)");
  Check({{5}}, "exp(%a) + tanh(%a) * sigmoid(%a) + erf(%a) + floor(%a)");
  Check({{5}}, "sin(%a * 5f64) * cos(%a) + atan(%a * 3f64) + sort(%a) * %a");
  Check({{5}, {}}, "let %p = abs(%a); log(%p) + sqrt(%p) + rsqrt(%p) + power(%p, %b)");
  Check({{6}, {6}},
        "maximum(%a, %b) * minimum(%a, %b) + where(%a < %b, %a, %b * %b) + mod(%a, %b)");
  Check({{9}}, "nn.relu(%a) + nn.leaky_relu(%a, alpha=0.1f) + clip(%a, a_min=-0.5f, a_max=0.5f)");
  Check({{2, 3, 2}, {3}, {3}}, "nn.prelu(nn.bias_add(%a, %b), %c)");
}

TEST(GradientTest, Movement) {
  Check({{2, 3, 4}}, "transpose(%a, axes=[2, 0, 1])");
  Check({{5, 6}}, "strided_slice(%a, begin=[1, 4], end=[5, 0], strides=[2, -3])");
  Check({{2, 4}, {2, 1}}, R"(let %s = split(%a, indices_or_sections=[1, 2], axis=1);
                             concatenate((%s.2, %b, %s.0), axis=1))");
  Check({{2, 1}}, "tile(broadcast_to(%a, shape=[2, 3]), reps=[2, 1, 2])");
  Check({{3, 4}, {}}, "nn.pad(%a, %b, pad_width=[[1, 0], [-1, 2]])");
  Check({{3, 4}}, R"(nn.pad(%a, pad_width=[[1, 2], [2, 0]], pad_mode="reflect"))");
  Check({{2, 3}}, R"(take(%a, arange(0, 5, 1, dtype="int32"), axis=1, mode="wrap"))");
  Check({{2, 3}}, "gather(%a, argmax(%a, axis=[1], keepdims=True), axis=1)");
  Check({{1, 1, 2, 3}}, "image.resize2d(%a, size=[3, 5])");
}

TEST(GradientTest, ReductionsAndNormalizations) {
  Check({{3, 4}}, "sum(%a, axis=1) * mean(%a, axis=1) + max(%a, axis=1) * min(%a, axis=1)");
  Check({{3, 4}}, "prod(%a, axis=0) + variance(%a, mean(%a, axis=0, keepdims=True), axis=0)");
  Check({{3, 4}}, "nn.softmax(%a, axis=0) + nn.log_softmax(%a)");
  Check({{3, 4}, {4}, {4}}, "nn.layer_norm(%a, %b, %c)");
  Check({{2, 3, 2}, {3}, {3}, {3}, {3}}, "nn.batch_norm(%a, %b, %c, %d, abs(%e)).0");
  Check({{2, 4, 2}, {4}, {4}}, "nn.group_norm(%a, %b, %c, num_groups=2)");
}

TEST(GradientTest, Products) {
  Check({{2, 2, 3}, {4, 3}}, "nn.dense(%a, %b)");
  Check({{3}, {4, 3}}, "nn.dense(%a, %b)");
  Check({{3, 2}, {3, 4}}, "nn.matmul(%a, %b, transpose_a=True)");
  Check({{2, 2, 3}, {1, 4, 3}}, "nn.batch_matmul(%a, %b, transpose_b=True)");
  Check({{2, 2, 3}, {2, 3, 4}}, "nn.batch_matmul(%a, %b, transpose_b=False)");
}

TEST(GradientTest, ConvolutionsAndPools) {
  Check({{2, 4, 8}, {2, 2, 3}}, "nn.conv1d(%a, %b, strides=[2], padding=[1, 0], groups=2)");
  Check({{1, 5, 4, 2}, {2, 2, 2, 3}}, R"(nn.conv2d(%a, %b, dilation=[2, 1], padding=[1, 1],
                                         data_layout="NHWC", kernel_layout="HWIO"))");
  Check({{1, 1, 3, 3, 3}, {2, 1, 2, 1, 2}}, "nn.conv3d(%a, %b, strides=[1, 2, 1])");
  Check({{1, 2, 2, 3}, {2, 1, 3, 2}}, "nn.conv2d_transpose(%a, %b, strides=[2, 2])");
  Check({{1, 2, 5, 4}}, "nn.max_pool2d(%a, pool_size=[3, 2], strides=[2, 1], padding=[1, 0])");
  Check({{1, 5, 4, 2}}, R"(nn.avg_pool2d(%a, pool_size=[3, 3], strides=[2, 2], padding=[1, 1],
                                         ceil_mode=True, layout="NHWC"))");
  Check({{1, 2, 3, 2}}, "nn.global_avg_pool2d(%a) * nn.global_max_pool2d(%a)");
}

TEST(GradientTest, ClosuresReferencesAndGlobals) {
  Check({{3}, {3}}, "let %f = fn (%x) { tanh(%x * %b) }; %f(%f(%a))");
  Check({{3}, {3}}, R"(let %r = ref(%a);
                       let %step = fn () { ref_write(%r, ref_read(%r) * ref_read(%r) + %b) };
                       %step(); %step(); ref_read(%r))");
  Check({{3}}, "@shrink(exp(%a) * 9f64)", R"(def @shrink(%x: Tensor[(3), float64]) {
          if (max(%x) < 1f64) { %x } else { @shrink(%x * sigmoid(%x) * 0.7f64) } })");
  Check({{2}, {2}}, "@foldr(fn (%x, %s) { %x * tanh(%s) }, %a, Cons(%b, Cons(%a, Nil)))");
  Check({{4}}, "let %s = @id(split(%a, indices_or_sections=2)); %s.0 * exp(%s.1)");
}

TEST(GradientTest, RefusesAResultThatIsNoFloat) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay("def @main(%x: float32) { %x < 1f }"));
  EXPECT_THAT(language::Gradient(module).status().message(), ::testing::HasSubstr("give floats"));
}

TEST(GradientTest, ANetworkLearnsThroughCompiledCode) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(R"(
    def @main(%images: Tensor[(16, 1, 6, 6), float32], %classes: Tensor[(16), int32],
              %kernel: Tensor[(4, 1, 3, 3), float32], %head: Tensor[(2, 36), float32]) {
      %0 = nn.relu(nn.conv2d(%images, %kernel, padding=[1, 1]));
      %1 = nn.batch_flatten(nn.max_pool2d(%0, pool_size=[2, 2], strides=[2, 2]));
      %2 = one_hot(%classes, 1f, 0f, depth=2);
      nn.cross_entropy_with_logits(nn.log_softmax(nn.dense(%1, %head)), %2)
    })"));
  ASSERT_OK_AND_ASSIGN(const Module gradient, language::Gradient(module));
  ASSERT_OK_AND_ASSIGN(host::LoadedModel model, CompileAsWritten(gradient));
  Random random(1);
  Arrays inputs = RandomInputs(module, random);
  std::vector<double> losses;
  for (int step = 0; step < 200; ++step) {
    ASSERT_OK_AND_ASSIGN(const Arrays outputs, RunModel(model, gradient, inputs));
    losses.push_back(outputs[0].GetFloat(0));
    for (const int which : {2, 3}) {
      for (int64_t i = 0; i < inputs[which].size(); ++i)
        inputs[which].SetFloat(i,
                               inputs[which].GetFloat(i) - 0.05 * outputs[1 + which].GetFloat(i));
    }
  }
  EXPECT_LT(losses[100], losses[0] / 4);
  EXPECT_LT(losses.back(), losses[100]);
}

}  // namespace
}  // namespace hone
