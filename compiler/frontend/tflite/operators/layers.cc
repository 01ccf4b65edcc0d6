// The layers that multiply by weights: in floats, in integers, or with the data rounded as it
// comes.

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/formulas/transposed_convolution.h"
#include "compiler/frontend/tflite/integers.h"
#include "compiler/frontend/tflite/operators.h"
#include "compiler/frontend/tflite/operators/windows.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

struct Layer {
  int data = 0;
  int weights = 1;
  int bias = 2;
  int activation = 0;
  // For quantised weights beside data in floats: the axes that share a scale when the data is
  // rounded, and whether it gets a zero point. With none, the weights become floats.
  Ints rounded_axes = {};
  bool rounds_with_zero = false;
};

// Takes the data and the weights, and gives sums whose last axis is the channels.
using Multiplication = absl::FunctionRef<Term(const Term& data, const Term& weights)>;

Term WithBias(LiteCall& call, const Layer& layer, const Term& sums) {
  if (!call.Has(layer.bias)) return sums;
  return sums + (IsFloat(ElementTypeOf(sums)) ? call.Real(layer.bias)
                                              : call.In(layer.bias).Cast(DType::kInt32));
}

// Some of LiteRT's kernels take the product of two scales in float32.
std::vector<Multiplier> MultipliersOf(const TensorInfo& data, const TensorInfo& weights,
                                      const TensorInfo& result, bool is_in_double) {
  std::vector<Multiplier> multipliers;
  for (const double scale : weights.scaling.scales) {
    const double product = data.scaling.scales[0] * scale;
    multipliers.emplace_back((is_in_double ? product : static_cast<float>(product)) /
                             result.scaling.scales[0]);
  }
  return multipliers;
}

// The steps of the data's nearest bytes, and their scale.
std::pair<Term, Term> RoundData(const Term& x, const Layer& layer) {
  const auto extreme = [&](Op op, const Term& values) {
    return values.Reduce(op, layer.rounded_axes, /*keeps_axes=*/true);
  };
  if (!layer.rounds_with_zero) {
    const Term range = extreme(kMax, x.Apply(kAbs));
    const Term bytes =
        (x * range.Equals(0).Choose(0, 127 / range)).Apply(kRound).Cast(DType::kInt8);
    return {bytes.With(kSubtractZero, 0), range / 127};
  }
  const Term low = extreme(kMin, x).With(kMinimum, 0);
  const Term range = extreme(kMax, x).With(kMaximum, 0) - low;
  const Term scale = range.Equals(0).Choose(1, range / 255);
  const Term zero = (-128 - low / scale).Apply(kRound);
  return {(x * (1 / scale) + zero)
              .Apply(kRound)
              .Cast(DType::kInt8)
              .With(kSubtractZero, zero.Cast(DType::kInt8)),
          scale};
}

Term WriteLayer(LiteCall& call, const Layer& layer, const Term& data, Multiplication multiply) {
  const TensorInfo& weights = call.input(layer.weights);
  const bool has_bytes = weights.IsQuantized() && ByteWidth(Must(weights.type)) == 1;
  if (has_bytes && IsPlainBytes(call.input(layer.data)) && IsPlainBytes(call.output())) {
    const Term sums = multiply(Steps(data, call.input(layer.data).scaling),
                               Steps(call.In(layer.weights), weights.scaling));
    if (call.op() == "FULLY_CONNECTED") {
      return RequantizedExactly(
          WithBias(call, layer, sums),
          MultipliersOf(call.input(layer.data), weights, call.output(), /*is_in_double=*/true),
          call.output(), layer.activation);
    }
    const bool is_in_double =
        weights.scaling.scales.size() > 1 ||
        (call.op().find("CONV") != std::string::npos && Must(weights.type) == DType::kInt8);
    return Requantized(WithBias(call, layer, sums),
                       MultipliersOf(call.input(layer.data), weights, call.output(), is_in_double),
                       call.output(), layer.activation);
  }
  if (has_bytes && ElementTypeOf(data) == DType::kFloat32 && !layer.rounded_axes.empty()) {
    const auto [steps, scale] = RoundData(data, layer);
    const std::vector<double>& scales = weights.scaling.scales;
    const Term by_channel =
        call.Of(call.Constant(Array::FromFloats(DType::kFloat32, {std::ssize(scales)}, scales)));
    const Term sums =
        multiply(steps, Steps(call.In(layer.weights), weights.scaling)).Cast(DType::kFloat32);
    return Activated(WithBias(call, layer, sums * by_channel * scale), layer.activation);
  }
  call.SetInput(layer.data, data);
  return Activated(WithBias(call, layer, multiply(call.Real(layer.data), call.Real(layer.weights))),
                   layer.activation);
}

Results FullyConnected(LiteCall& call) {
  enum : uint8_t { kActivation, kWeightsFormat, kKeepsAxes, kRoundsWithZero };
  RefuseIf(call.Flag(kWeightsFormat), "shuffled weights");
  const Size depth = ShapeOf(call.In(1)).at(1);
  const Size count = ShapeOf(call.In(0)).Product();
  const bool keeps_axes = call.Flag(kKeepsAxes) && RankOf(call.In(0)) > 1;
  const Term rows =
      keeps_axes ? call.In(0)
                 : call.In(0).Reshape(
                       {count.DividedExactly(depth).value_or(FloorDiv(count, depth)), depth});
  const Layer layer = {.activation = call.Byte(kActivation),
                       .rounded_axes = {-1},
                       .rounds_with_zero = call.Flag(kRoundsWithZero)};
  const Term result = WriteLayer(call, layer, rows, [](const Term& x, const Term& weights) {
    return x.With(kDense, weights);
  });
  return call.Flag(kKeepsAxes) && !keeps_axes ? result.At(0, 0) : result;
}

Results BatchMatMul(LiteCall& call) {
  enum : uint8_t { kTransposesFirst, kTransposesSecond, kRoundsWithZero };
  const int64_t rank = RankOf(call.In(0));
  Expect(rank >= 2, "its factors must have rank 2 or more");
  const Term rows =
      call.Flag(kTransposesFirst) ? call.In(0).MoveAxis(rank - 1, rank - 2) : call.In(0);
  return WriteLayer(call, {.rounded_axes = {-1}, .rounds_with_zero = call.Flag(kRoundsWithZero)},
                    rows, [&](const Term& x, const Term& weights) {
                      return x.With(kMatmul, weights,
                                    {{"transpose_b", call.Flag(kTransposesSecond)}});
                    });
}

// The spatial sizes of weights that have `before` axes ahead of them.
Ints KernelOf(const Term& weights, int64_t rank, int64_t before = 1) {
  Expect(RankOf(weights) == rank + 2 && weights->sizes().IsFixed(), "its weights must have ",
         rank + 2, " fixed sizes");
  return {weights->shape().begin() + before, weights->shape().begin() + before + rank};
}

Results Convolution(LiteCall& call) {
  const bool is_depthwise = call.op() == "DEPTHWISE_CONV_2D";
  const int activation = is_depthwise ? 4 : 3;  // The dilations follow it.
  const Sizes shape = ShapeOf(call.In(0));
  const SlidingWindow window =
      ReadWindow(call, shape, KernelOf(call.In(1), 2),
                 {call.Int(activation + 2, 1), call.Int(activation + 1, 1)});
  const int64_t channels = Must(FixedSize(shape[3], "an axis of channels"));
  Attributes attributes = window.ToAttributes();
  attributes.Set("groups",
                 is_depthwise ? channels : channels / std::max<int64_t>(call.In(1)->shape()[3], 1));
  attributes.Set("data_layout", "NHWC");
  attributes.Set("kernel_layout", is_depthwise ? "IHWO" : "OHWI");
  const Layer layer = {.activation = call.Byte(activation),
                       .rounded_axes = {1, 2, 3},
                       .rounds_with_zero = is_depthwise || call.input(1).scaling.scales.size() > 1};
  return WriteLayer(call, layer, call.In(0), [&](const Term& x, const Term& weights) {
    return x.With(kConv2d, weights, attributes);
  });
}

Results Convolution3d(LiteCall& call) {
  enum : uint8_t { kActivation = 4, kDeepDilation, kWideDilation, kHighDilation };
  const SlidingWindow window = ReadWindow(
      call, ShapeOf(call.In(0)), KernelOf(call.In(1), 3, 0),
      {call.Int(kDeepDilation, 1), call.Int(kHighDilation, 1), call.Int(kWideDilation, 1)});
  return WriteLayer(call, {.activation = call.Byte(kActivation)}, call.In(0),
                    [&](const Term& x, const Term& weights) {
                      return ChannelsLast(Convolve(ChannelsFirst(x),
                                                   weights.Transpose({4, 3, 0, 1, 2}), window, 1));
                    });
}

// Its padding is that of the convolution that it undoes.
Results TransposedConvolution2d(LiteCall& call) {
  constexpr int kActivation = 3;
  const SlidingWindow window = ReadWindow(call, call.SizeList(0), KernelOf(call.In(1), 2));
  Expect(RankOf(call.In(2)) == 4 && !Differ(ShapeOf(call.In(2))[3], ShapeOf(call.In(1))[3]) &&
             ShapeOf(call.In(1)).Product() != 0 && ShapeOf(call.In(2)).Product() != 0,
         "its weights do not fit its input");
  std::vector<TransposedAxis> axes;
  for (const int k : {0, 1}) {
    Expect(!window.input[k].IsAtMost(0), "its result would be empty");
    // With sizes that vary, the result is a whole number of strides.
    const int64_t before = window.pads[k].AsInt().value_or(
        std::max<int64_t>(window.kernel[k] - window.strides[k], 0) / 2);
    axes.push_back({window.strides[k], 1, before, window.input[k]});
  }
  return WriteLayer(
      call, {.data = 2, .bias = 3, .activation = call.Byte(kActivation)}, call.In(2),
      [&](const Term& x, const Term& weights) {
        return ChannelsLast(call.Of(TransposedConvolution(
            call, Must(ChannelsFirst(x)), Must(weights.Transpose({3, 0, 1, 2})), 1, axes)));
      });
}

}  // namespace

std::vector<LiteOperator> Layers() {
  using enum LiteOperator::Kind;
  return {
      {"FULLY_CONNECTED", FullyConnected, kOwn, 5},         {"BATCH_MATMUL", BatchMatMul, kOwn, 3},
      {"CONV_2D DEPTHWISE_CONV_2D", Convolution, kOwn, 7},  {"CONV_3D", Convolution3d, kOwn, 8},
      {"TRANSPOSE_CONV", TransposedConvolution2d, kOwn, 5},
  };
}

}  // namespace hone::frontend::tflite
