// Relay's qnn operators, compiled. The expected values follow by hand from TVM's formulas.
#include <string>
#include <vector>

#include "support/testing.h"
#include "tests/language/evaluation.h"

namespace hone {
namespace {

using enum DType;

Array Of(DType type, const Shape& shape, const std::vector<double>& values) {
  return Array::FromFloats(type, shape, values);
}

// `body` reads %a, %b and so on.
void Check(const Arrays& inputs, std::string_view body, const Array& expected) {
  SCOPED_TRACE(body);
  std::string text = "def @main(";
  for (char name = 'a'; const Array& input : inputs)
    absl::StrAppend(&text, "%", std::string(1, name++), ": ", ToString(Type::Of(input)), ",");
  ASSERT_OK_AND_ASSIGN(const Module module, ParseRelay(absl::StrCat(text, ") {", body, "}")));
  EXPECT_EQ(DescribeMismatches(RunCompiled(module, inputs), {expected}), "");
}

TEST(QnnTest, QuantizingRoundsHalvesAwayFromZero) {
  Check({Of(kFloat32, {6}, {-1.25, -0.25, 0.25, 1.25, 200, -200})},
        R"(qnn.quantize(%a, 0.5f, 3, out_dtype="int8"))", Of(kInt8, {6}, {0, 2, 4, 6, 127, -128}));
  Check(
      {Of(kUInt8, {2, 2}, {0, 255, 10, 20}), Of(kFloat32, {2}, {0.5, 2}), Of(kInt32, {2}, {5, 10})},
      "qnn.dequantize(%a, %b, %c, axis=0)", Of(kFloat32, {2, 2}, {-2.5, 125, 0, 20}));
}

TEST(QnnTest, RequantizingIsInFixedPoint) {
  const Array sums = Of(kInt32, {7}, {-22, -6, -5, 2, 6, 10, 2000000000});
  Check({sums}, R"(qnn.requantize(%a, 0.25f, 0, 1f, 1, out_dtype="int8"))",
        Of(kInt8, {7}, {-4, 0, 0, 2, 3, 4, 127}));
  Check({sums}, R"(qnn.requantize(%a, 0.25f, 0, 1f, 1, rounding="TONEAREST", out_dtype="int8"))",
        Of(kInt8, {7}, {-5, -1, 0, 2, 3, 4, 127}));
  // float32 could not tell these two apart.
  Check({Of(kInt32, {2}, {100000001, 100000002})},
        R"(qnn.requantize(%a, 3f, 1, 1f, 0, out_dtype="int32"))",
        Of(kInt32, {2}, {300000000, 300000003}));
  Check({Of(kInt32, {3}, {-3, 3, 100})}, "fixed_point_multiply(%a, multiplier=1610612736, shift=1)",
        Of(kInt32, {3}, {-4, 5, 150}));
  Check({Of(kInt32, {2, 2}, {8, 8, 12, 12})},
        R"(qnn.requantize(%a, stack((0.25f, 2f), axis=0), 0, 1f, 0, axis=1, out_dtype="uint8"))",
        Of(kUInt8, {2, 2}, {2, 16, 3, 24}));
}

TEST(QnnTest, ProductsSubtractBothZeroPoints) {
  const Array data = Of(kUInt8, {1, 3}, {255, 0, 11});
  const Array weights = Of(kInt8, {2, 3}, {-128, 127, 1, 3, 2, 1});
  Check({data, weights}, R"(qnn.dense(%a, %b, 10, 1, 1f, 1f, units=2, out_dtype="int32"))",
        Of(kInt32, {1, 2}, {-32865, 480}));
  Check({data.Reshaped({1, 1, 3}), weights.Reshaped({1, 2, 3})},
        "qnn.batch_matmul(%a, %b, 10, 1, 1f, 1f)", Of(kInt32, {1, 1, 2}, {-32865, 480}));
  // The border counts as the zero point.
  Check(
      {data.Reshaped({1, 1, 3, 1})},
      R"(qnn.conv2d(%a, full(3, shape=[1, 2, 1, 1], dtype="int8"), 10, 1, 1f, 1f, padding=[0, 1], channels=1,
           kernel_size=[1, 2], data_layout="NHWC", kernel_layout="HWIO", out_dtype="int32"))",
      Of(kInt32, {1, 1, 4, 1}, {490, 470, -18, 2}));
}

TEST(QnnTest, ElementwiseOperatorsRescaleEachOperand) {
  const Arrays both = {Of(kUInt8, {3}, {14, 11, 255}), Of(kUInt8, {3}, {2, 5, 200})};
  const std::string scales = "(%a, %b, 0.5f, 10, 2f, 1, 1f, 20)";
  Check(both, "qnn.add" + scales, Of(kUInt8, {3}, {24, 29, 255}));
  Check(both, "qnn.subtract" + scales, Of(kUInt8, {3}, {20, 13, 0}));
  Check(both, "qnn.mul" + scales, Of(kUInt8, {3}, {24, 24, 255}));
  Check(both, "qnn.concatenate((%a, %b), (0.5f, 2f), (10, 1), 1f, 20, axis=0)",
        Of(kUInt8, {6}, {22, 21, 143, 22, 28, 255}));
  Check({both[0]}, "qnn.sqrt(%a, 1f, 10, 0.25f, 1)", Of(kUInt8, {3}, {9, 5, 64}));
}

TEST(QnnTest, AScaleThatIsNotConstantIsNamed) {
  EXPECT_THAT(
      ParseRelay(
          "def @main(%a: Tensor[(2), int32], %s: float32) { qnn.requantize(%a, %s, 0, 1f, 0) }")
          .status()
          .message(),
      testing::HasSubstr("constant scale"));
}

}  // namespace
}  // namespace hone
