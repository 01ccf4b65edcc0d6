#include "compiler/passes/rewrites/skip_padded_taps.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "compiler/passes/call_writer.h"
#include "compiler/passes/rewriting.h"

namespace hone::passes {
namespace {

// The outputs along one axis for which a tap meets the image.
struct TapReach {
  int64_t tap;
  Size first_input;
  Size first_output;
  Size count;
};

std::vector<TapReach> ReachAlong(const ops::GraphBuilder& builder, const Binding& convolution,
                                 int side) {
  const Attributes& attributes = convolution.As<CallNode>()->attributes;
  const Size inputs = builder[convolution.operands[0]].type.sizes()[1 + side];
  const Size outputs = convolution.type.sizes()[1 + side];
  std::vector<TapReach> reaches;
  for (int64_t tap = 0; tap < builder[convolution.operands[1]].type.shape()[2 + side]; ++tap) {
    const Size offset =
        tap * attributes["dilation"].AsInts()[side] - attributes["padding"].AsList()[side].AsSize();
    const Size first = Min(Max(-offset, 0), outputs);
    const Size count = Max(Min(outputs, inputs - offset) - Max(-offset, 0), 0);
    if (count != 0) reaches.push_back({tap, Min(Max(offset, 0), inputs), first, count});
  }
  // The sum joins the product that runs last, which should be the one that has every pixel.
  std::ranges::stable_partition(reaches,
                                [&](const TapReach& reach) { return reach.count != outputs; });
  return reaches;
}

bool MostlyReadsPadding(const ops::GraphBuilder& builder, const Binding& binding) {
  constexpr int64_t kLeastDilation = 4;
  constexpr int64_t kMostTaps = 9;
  constexpr int64_t kFewestChannels = 32;
  const CallNode* call = binding.AsCall(Op::kConv2d);
  if (call == nullptr || !IsPreciseFloat(binding.type.dtype())) return false;
  const Attributes& attributes = call->attributes;
  const Type& weights = builder[binding.operands[1]].type;
  if (attributes["data_layout"] != "NHWC" || attributes["kernel_layout"] != "OIHW" ||
      !attributes["out_layout"].IsNone() || attributes["groups"] != 1 ||
      attributes["strides"].AsInts() != Ints{1, 1} ||
      std::ranges::min(attributes["dilation"].AsInts()) < kLeastDilation ||
      builder.ConstantOf(binding.operands[1]) == nullptr ||
      weights.dtype() != binding.type.dtype() || weights.shape()[1] < kFewestChannels ||
      weights.shape()[2] * weights.shape()[3] > kMostTaps) {
    return false;
  }
  double share = 1;
  for (const int side : {0, 1}) {
    const std::vector<TapReach> reaches = ReachAlong(builder, binding, side);
    if (reaches.empty()) return false;
    double met = 0;
    for (const TapReach& reach : reaches) met += static_cast<double>(reach.count.Typical());
    share *= met / static_cast<double>(weights.shape()[2 + side] *
                                       binding.type.sizes()[1 + side].Typical());
  }
  constexpr double kLargestShare = 0.6;
  return share <= kLargestShare;
}

absl::StatusOr<ValueId> SumOverTaps(ops::GraphBuilder& builder, const Binding& binding,
                                    ValueId /*old*/) {
  if (!MostlyReadsPadding(builder, binding)) return builder.Add(binding);
  const ValueId data = binding.operands[0];
  const Sizes kernel = builder[binding.operands[1]].type.sizes();
  const Sizes& shape = binding.type.sizes();
  const std::vector<TapReach> columns = ReachAlong(builder, binding, 1);
  CallWriter w(builder);
  ValueId sum = -1;
  for (const TapReach& row : ReachAlong(builder, binding, 0)) {
    for (const TapReach& column : columns) {
      ValueId pixels = data;
      ValueId weights = binding.operands[1];
      std::vector<Sizes> widths(4, Sizes{0, 0});
      for (int axis = 1; const TapReach& reach : {row, column}) {
        pixels = w.Keep(
            AddSlice(builder, pixels, axis, reach.first_input, reach.first_input + reach.count),
            data);
        weights = w.Keep(AddSlice(builder, weights, axis + 1, reach.tap, reach.tap + 1), data);
        widths[axis] = {reach.first_output, shape[axis] - reach.first_output - reach.count};
        ++axis;
      }
      // A copy of the pixels is cheap beside the product, whose tiles then run on from row to row.
      const Sizes window = {shape[0], row.count, column.count, kernel[0]};
      const auto reshape = [&](ValueId value, const Sizes& sizes) {
        return w.Keep(AddReshape(builder, value, sizes), data);
      };
      ValueId term = reshape(w(Op::kDense, {reshape(pixels, {window.Product(0, 3), kernel[1]}),
                                            reshape(weights, {kernel[0], kernel[1]})}),
                             window);
      if (builder[term].type != binding.type) term = w(Op::kPad, {term}, {{"pad_width", widths}});
      sum = sum < 0 ? term : w(Op::kAdd, {sum, term});
    }
  }
  return w.Finish(sum);
}

}  // namespace

absl::StatusOr<Function> SkipPaddedTaps(const Function& function) {
  return ops::RewriteFunction(function, SumOverTaps);
}

}  // namespace hone::passes
