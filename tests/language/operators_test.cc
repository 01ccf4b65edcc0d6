// The operators of TVM's that hone expresses through its own. The expected values were worked out
// with PyTorch and NumPy, in float64.
#include <string>
#include <vector>

#include "compiler/interpreter/interpreter.h"
#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

// `body` reads %a, %b and so on. Element i of input k is ((7i + 5k + 3) % 13 - 6) / 2.
void Check(const std::vector<Shape>& shapes, std::string_view body, const Shape& shape,
           const std::vector<double>& values) {
  SCOPED_TRACE(body);
  std::string text = "def @main(";
  Arrays inputs;
  for (int64_t k = 0; k < std::ssize(shapes); ++k) {
    Array& input = inputs.emplace_back(DType::kFloat32, shapes[k]);
    for (int64_t i = 0; i < input.size(); ++i)
      input.SetFloat(i, static_cast<double>((7 * i + 5 * k + 3) % 13 - 6) / 2);
    absl::StrAppend(&text, "%", std::string(1, 'a' + k), ": ", ToString(Type::Of(input)), ",");
  }
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(absl::StrCat(text, ") {", body, "}")));
  EXPECT_EQ(DescribeMismatches(interpreter::Interpret(module, inputs),
                               {Array::FromFloats(DType::kFloat32, shape, values)}),
            "");
}

TEST(TvmOperatorsTest, Formulas) {
  Check({{5}}, "sinh(%a) + cosh(%a) * asinh(%a)", {5},
        {-4.93985, 9.0581, -2.53523, 16.1515, -1.06372});
  Check({{5}}, "acosh(abs(%a) + 1f) + atanh(%a / 4f)", {5},
        {1.17257, 2.31205, 1.06155, 2.65802, 0.836766});
  Check({{5}}, "log2(%a + 4f) - log10(%a + 4f)", {5},
        {0.923988, 1.80681, 1.10784, 1.88753, 1.26329});
  Check({{5}}, "trunc(%a) + trunc_divide(%a, 0.7f) * trunc_mod(%a, 2f)", {5}, {2, 2, 0, 3.5, 0});
  Check({{5}}, "cast_like(isfinite(log(%a)), %a) + full_like(%a, 2)", {5}, {2, 3, 2, 3, 2});
}

TEST(TvmOperatorsTest, Movement) {
  Check({{2, 2}}, "repeat(%a, repeats=2, axis=-1)", {2, 4}, {-1.5, -1.5, 2, 2, -1, -1, 2.5, 2.5});
  Check({{2, 3}}, "reverse(%a, axis=1)", {2, 3}, {-1, 2, -1.5, 3, -0.5, 2.5});
  Check({{3}, {3}}, "stack((%a, %b), axis=1)", {3, 2}, {-1.5, 1, 2, -2, -1, 1.5});
  Check({{2, 3}}, "one_hot(argmax(%a, axis=[1]), 5f, -1f, depth=3, axis=0)", {3, 2},
        {-1, -1, 5, -1, -1, 5});
  Check({{2, 3, 2}},
        R"(gather_nd(%a, reshape(arange(0, 4, 1, dtype="int32") / 2 * 2, newshape=[2, 2])))",
        {2, 2}, {-0.5, 3, -0.5, 3});
  Check({{2, 3}, {1, 3}}, "collapse_sum_like(%a, %b)", {1, 3}, {1, 1.5, 2});
  Check({{3, 3}, {2, 1}}, "slice_like(%a, %b)", {2, 1}, {-1.5, 2.5});
  Check({{2, 3}, {3, 2}}, "reshape_like(%a, %b)", {3, 2}, {-1.5, 2, -1, 2.5, -0.5, 3});
  Check({{1, 2, 1, 3}}, R"(layout_transform(%a, src_layout="NCHW", dst_layout="NHWC"))",
        {1, 1, 3, 2}, {-1.5, 2.5, 2, -0.5, -1, 3});
  Check({{2, 3}}, "nn.mirror_pad(%a, pad_width=[[1, 0], [0, 2]])", {3, 5},
        {-1.5, 2, -1, -1, 2, -1.5, 2, -1, -1, 2, 2.5, -0.5, 3, 3, -0.5});
  Check({{1, 8, 1, 2}}, R"(nn.depth_to_space(%a, block_size=2, mode="CRD"))", {1, 2, 2, 4},
        {-1.5, -1, 2, 2.5, -0.5, 0, 3, -3, 0.5, 1, -2.5, -2, 1.5, 2, -1.5, -1});
  Check({{1, 2, 2, 2}}, R"(nn.space_to_depth(%a, block_size=2, layout="NHWC"))", {1, 1, 1, 8},
        {-1.5, 2, -1, 2.5, -0.5, 3, 0, -3});
  Check({{1, 1, 1, 8}}, R"(nn.depth_to_space(%a, block_size=2, layout="NHWC"))", {1, 2, 2, 2},
        {-1.5, 2, -1, 2.5, -0.5, 3, 0, -3});
  Check({{1, 3, 2, 1}}, "nn.space_to_batch_nd(%a, block_shape=[2, 2], paddings=[[1, 0], [0, 0]])",
        {4, 2, 1, 1}, {0, -1, 0, 2.5, -1.5, -0.5, 2, 3});
  Check({{4, 1, 2, 1}}, "nn.batch_to_space_nd(%a, block_shape=[2, 2], crops=[[0, 0], [1, 0]])",
        {1, 2, 3, 1}, {-1, 2, 2.5, 0, 3, -3});
}

TEST(TvmOperatorsTest, Angles) {
  Check({{5}}, R"(sin(%a * 1000f) + cos(%a * 7f) * tan(%a))", {5},
        {7.69965, 0.631263, -2.00101, -0.814054, 0.97936});
  Check({{5}}, R"(atan(%a * 9f) + asin(%a / 2.5f) * 2f + acos(%a / -2.5f))", {5},
        {-1.85656, 5.86798, -1.12389, 7.80957, -0.385405});
}

TEST(TvmOperatorsTest, OrdersAndRunningSums) {
  Check({{20}}, R"(sort(%a))", {20},
        {-3, -2.5, -2, -1.5, -1.5, -1, -1, -0.5, -0.5, 0, 0, 0.5, 1, 1.5, 2, 2, 2.5, 2.5, 3, 3});
  Check({{20}}, R"(argsort(%a, is_ascend=False, dtype="float32"))", {20},
        {5, 18, 3, 16, 1, 14, 12, 10, 8, 6, 19, 4, 17, 2, 15, 0, 13, 11, 9, 7});
  Check({{5}}, R"(argsort(sqrt(%a), dtype="float32"))", {5}, {1, 3, 0, 2, 4});
  Check({{2, 3}}, R"(let %t = topk(%a, k=2, dtype="float32"); concatenate((%t.0, %t.1)))", {4, 2},
        {2, -1, 3, 2.5, 1, 2, 2, 0});
  Check({{20}}, R"(cumsum(%a))", {20}, {-1.5, 0.5,  -0.5, 2,    1.5, 4.5,  4.5, 1.5, 2,   -0.5,
                                        0.5,  -1.5, 0,    -1.5, 0.5, -0.5, 2,   1.5, 4.5, 4.5});
  Check({{2, 3}}, R"(cumprod(%a, axis=1, exclusive=True))", {2, 3}, {1, -1.5, -3, 1, 2.5, -1.25});
}

TEST(TvmOperatorsTest, Indexing) {
  Check({{2, 3}, {2, 3}}, R"(scatter(%a, cast(%b > 0f, dtype="int32"), %b, axis=1))", {2, 3},
        {-2, 1.5, -1, -1, 2, 3});
  Check({{2, 3}, {2, 3}}, R"(scatter_add(%a, cast(%b > 0f, dtype="int32"), %b, axis=0))", {2, 3},
        {-3, 0, -2, 3.5, 1.5, 4.5});
  Check(
      {{3, 2}, {2, 2}},
      R"(scatter_nd(%a, reshape(arange(0, 3, 2, dtype="int32"), newshape=[1, 2]), %b, mode="max"))",
      {3, 2}, {1, 2, -1, 2.5, 1.5, 3});
  Check({{2, 3}}, R"(cast(argwhere(%a > 0f), dtype="float32"))", {3, 2}, {0, 1, 1, 0, 1, 2});
  Check({{3, 3}}, R"(trilu(%a, 1) + trilu(%a, -1, upper=False))", {3, 3},
        {0, 2, -1, 2.5, 0, 3, 0, -3, 0});
  Check({{3, 3}}, R"(let %i = arange(0, 3, 1, dtype="int32"); adv_index((%a, %i, -1 - %i)))", {3},
        {-1, -0.5, 0});
}

TEST(TvmOperatorsTest, Layers) {
  Check({{1, 4, 1, 2}}, "nn.lrn(%a, size=3, alpha=0.5f, bias=1f)", {1, 4, 1, 2},
        {-1.08417, 0.947335, -0.708469, 0.850859, -0.43384, 0.891642, 0, -1.06066});
  Check({{1, 4, 2}, {4}, {4}}, "nn.group_norm(%a, %b, %c, num_groups=2)", {1, 4, 2},
        {-4.13137, -2.15147, 2.19705, -1.76274, -2.76379, -0.301713, 0.912069, 3.02242});
  Check({{1, 2, 2, 2}, {2}, {2}}, "nn.instance_norm(%a, %b, %c, axis=3)", {1, 2, 2, 2},
        {-4.34162, -0.226843, -3.44721, -0.642182, -2.55279, -1.05752, -1.65838, 3.92655});
  Check({{2, 3}}, "nn.l2_normalize(%a, eps=0.001f, axis=[1])", {2, 3},
        {-0.557086, 0.742781, -0.371391, 0.635001, -0.127, 0.762001});
  Check({{2, 3}, {2, 3}}, "nn.cross_entropy(nn.softmax(%a), %b)", {}, {7.02106});
  Check({{1, 4, 2}, {4, 1, 3}},
        R"(nn.conv1d_transpose(%a, %b, strides=[2], padding=[1], output_padding=[1],
           groups=2))",
        {1, 2, 4}, {1, -3, 1, 0.5, 0.25, 6, 7.5, 7.5});
  Check({{1, 2, 2, 2}, {2, 2, 1, 2}},
        R"(nn.conv2d_transpose(%a, %b, strides=[2, 1], dilation=[1, 2], data_layout="NHWC",
           kernel_layout="HWOI"))",
        {1, 4, 4, 1},
        {-5.5, -6, -5.25, -5.25, -5, -4.5, -4.75, -3.75, -6.5, 6, -5.25, 4.5, -4, 3, -2.75, 1.5});
  Check({{1, 2, 1, 2, 1}, {2, 1, 2, 2, 2}}, "nn.conv3d_transpose(%a, %b)", {1, 1, 2, 3, 2},
        {-4.5, 3, 10.25, -2.25, -4.5, -1.75, -0.5, 0.5, -4, -0.25, 0, 2.75});
  Check({{1, 1, 2, 2}, {1, 1, 3, 3}}, "nn.max_pool2d_grad(%a, %b, pool_size=[2, 2])", {1, 1, 3, 3},
        {0, 0, 0, 0, 0.5, 0, -1, 0, 2.5});
  Check({{1, 1, 2, 2}, {1, 1, 3, 3}},
        "nn.avg_pool2d_grad(%a, %b, pool_size=[3, 3], strides=[2, 2], padding=[1, 1])",
        {1, 1, 3, 3}, {-0.375, 0.125, 0.5, -0.625, 0.5, 1.125, -0.25, 0.375, 0.625});
}

TEST(TvmOperatorsTest, Resizing) {
  Check({{1, 1, 4}}, "image.resize1d(%a, size=[7])", {1, 1, 7},
        {-1.5, -0.25, 1.75, 0.5, -0.75, 1.25, 2.5});
  Check({{1, 2, 3, 1}}, R"(image.resize2d(%a, size=[3, 4], layout="NHWC",
           coordinate_transformation_mode="align_corners"))",
        {1, 3, 4, 1}, {-1.5, 0.833333, 1, -1, 0.5, 0.666667, 0.833333, 1, 2.5, 0.5, 0.666667, 3});
  Check(
      {{1, 1, 2, 4}}, R"(image.resize2d(%a, size=[2, 5], method="cubic", cubic_alpha=-0.75f))",
      {1, 1, 2, 5},
      {-1.71263, 1.35425, 0.5, -0.35425, 2.71263, -0.712625, 2.35425, 2.10938, -1.16775, -3.18225});
  Check({{1, 1, 2, 2, 3}}, "image.resize3d(%a, size=[3, 1, 2])", {1, 1, 3, 1, 2},
        {0.5625, 0.9375, -0.3125, 0.0625, -1.1875, -0.8125});
  Check({{1, 1, 2, 2}}, "nn.upsampling(%a, scale_h=2f, scale_w=1.5f)", {1, 1, 4, 3},
        {-1.5, -1.5, 2, -1.5, -1.5, 2, -1, -1, 2.5, -1, -1, 2.5});
  Check({{1, 1, 1, 2, 2}}, R"(nn.upsampling3d(%a, scale_d=2f, scale_h=1f, scale_w=2f,
           coordinate_transformation_mode="asymmetric"))",
        {1, 1, 2, 2, 4}, {-1.5, -1.5, 2, 2, -1, -1, 2.5, 2.5, -1.5, -1.5, 2, 2, -1, -1, 2.5, 2.5});
}

TEST(TvmOperatorsTest, ShapesAsOperands) {
  Check({{2, 3}, {3, 2}}, "dyn.reshape(%a, shape_of(%b), newshape=[])", {3, 2},
        {-1.5, 2, -1, 2.5, -0.5, 3});
  Check({{2}, {2, 2}},
        R"(dyn.broadcast_to(%a, shape_of(%b)) + dyn.ones(shape_of(%b), dtype="float32"))", {2, 2},
        {-0.5, 3, -0.5, 3});
  Check({{1, 1, 1, 2}}, "dyn.nn.upsampling(%a, 2f, 1f + 1f)", {1, 1, 2, 4},
        {-1.5, -1.5, 2, 2, -1.5, -1.5, 2, 2});
  Check({{7}, {2}}, "%0 = shape_of(%b); dyn.strided_slice(%a, %0, %0 * 9, %0)", {3}, {-1, -0.5, 0});
}

TEST(TvmOperatorsTest, SaysWhatIsWrong) {
  for (const auto& [body, message] : std::vector<std::pair<const char*, const char*>>{
           {"repeat(%a, repeats=2, axis=4)", "axis 4 is out of range"},
           {"repeat(%a, axis=0)", "attribute repeats is missing"},
           {"reverse(%a, axes=0)", "unknown attribute axes"},
           {"nn.group_norm(%a, %a, %a, num_groups=2)", "2 groups do not divide 3 channels"},
           {R"(image.resize2d(%a, size=[2, 2], method="area"))", "is not supported"},
           {"nn.conv2d_transpose(%a, %a)", "do not take 3 channels"},
           {R"(dyn.reshape(%a, dyn.zeros(%s, dtype="int64")))", "a few integers, in a fixed shape"},
       }) {
    const std::string text = absl::StrCat(
        "def @main(%a: Tensor[(1, 3, 2, 2), float32], %s: Tensor[(1), int64]) {", body, "}");
    EXPECT_THAT(ParseRelay(text).status().message(), ::testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace hone
