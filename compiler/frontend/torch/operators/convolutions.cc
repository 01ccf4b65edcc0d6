// Convolutions, and the columns that they amount to.

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/transposed_convolution.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Term SpreadOut(AtenCall& call, const Term& x, const Term& weights, const SlidingWindow& window,
               int64_t groups) {
  const Ints extra = call.ForEachAxis("output_padding", window.rank(), Ints{0});
  Must(CheckWindowList("output_padding", extra, window.rank(), 0));
  const int64_t channels =
      Must(FixedSize(ShapeOf(weights).Product(), "a kernel")) > 0 ? weights->shape()[0] : 0;
  Expect(groups >= 1 && groups <= channels && channels % groups == 0 &&
             !Differ(ShapeOf(x)[1], channels) && window.input.Product() != 0,
         "its groups and its weights do not fit its input");
  std::vector<TransposedAxis> axes;
  for (int64_t k = 0; k < window.rank(); ++k) {
    const Size outputs =
        (window.input[k] - 1) * window.strides[k] + window.Span(k) + extra[k] - 2 * window.pads[k];
    Expect(window.pads[k].IsFixed() && !outputs.IsAtMost(0), "its padding leaves no output");
    axes.push_back({window.strides[k], window.dilations[k], window.pads[k].value(), outputs});
  }
  return call.Of(TransposedConvolution(call, Must(x), Must(weights), groups, axes));
}

Value Convolution(AtenCall& call) {
  const Term weights = call.Operand("weight");
  const Sizes taps = Replaced(ShapeOf(weights), 0, 2, {});
  Must(FixedSize(taps.Product(), "a kernel"));
  const Term x = WithBatch(call.Operand(0), std::ssize(taps));
  const SlidingWindow window = ReadWindow(call, ShapeOf(x), taps.values(), {1});
  const int64_t groups = call.Int("groups", 1);
  const bool is_transposed = call.Flag("transposed", call.op().starts_with("conv_transpose"));
  const Term sums = is_transposed ? SpreadOut(call, x, weights, window, groups)
                                  : Convolve(x, weights, window, groups);
  return BatchAsIn(call.self(),
                   call.Has("bias") ? sums.With(kBiasAdd, call.Operand("bias")) : sums);
}

Value ImageToColumns(AtenCall& call) {
  const Term x = WithBatch(call.self(), 2);
  const Sizes shape = ShapeOf(x);
  const SlidingWindow window = ReadWindow(call, shape, call.ForEachAxis("kernel_size", 2), {1});
  const Term coordinates = window.TapCoordinates(call, window.Outputs()).Transpose({1, 0, 2});
  const Term taps = x.Reshape(Merged(shape, 2, 4)).Take(2, PlacesAt(coordinates, window.input));
  const Term columns =
      IsWithin(coordinates, window.input).Choose(taps, 0).Reshape(Merged(ShapeOf(taps), 1, 3));
  return RankOf(call.self()) == 3 ? columns.At(0, 0) : columns;
}

Value ColumnsToImage(AtenCall& call) {
  const SlidingWindow window =
      ReadWindow(call, call.SizeList("output_size"), call.ForEachAxis("kernel_size", 2), {1});
  const Term images = FoldColumns(WithBatch(call.self(), 1), window);
  return RankOf(call.self()) == 2 ? images.At(0, 0) : images;
}

}  // namespace

std::vector<AtenOperator> Convolutions() {
  using enum AtenOperator::Kind;
  return {
      {"convolution _convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
       "conv_transpose3d",
       Convolution,
       "weight bias stride padding dilation transposed output_padding groups benchmark "
       "deterministic allow_tf32"},
      {"im2col", ImageToColumns, "kernel_size dilation padding stride", kExact},
      {"col2im", ColumnsToImage, "output_size kernel_size dilation padding stride"},
  };
}

}  // namespace hone::frontend::torch
