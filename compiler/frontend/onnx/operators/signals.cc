// Fourier transforms, their windows and mel filters.

#include <numbers>

#include "compiler/frontend/formulas/fourier.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

constexpr double kTurn = 2 * std::numbers::pi;

ValueOr Window(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Size size, node.OneSize(0, "size"));
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("output_datatype", DType::kFloat32));
  const Term angle =
      Count(node, size, DType::kFloat64) * kTurn / (node.Flag("periodic", true) ? size : size - 1);
  if (node.op() == "BlackmanWindow")
    return (0.42 - angle.Apply(kCos) * 0.5 + (angle * 2).Apply(kCos) * 0.08).Cast(type);
  if (node.op() == "HammingWindow" && node.opset() >= 29)
    return (node.Float("alpha", 0.54F) - angle.Apply(kCos) * node.Float("beta", 0.46F)).Cast(type);
  const double mean = node.op() == "HannWindow" ? 0.5 : 25.0 / 46;
  return (mean - angle.Apply(kCos) * (1 - mean)).Cast(type);
}

ValueOr Dft(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2, kMaxRank));
  HONE_ASSIGN_OR_RETURN(
      const Ints axes,
      node.KnownInts(2, "axis", Ints{node.Int("axis", node.opset() < 20 ? 1 : -2)}));
  HONE_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(axes.size() == 1 ? axes[0] : -1, x.rank()));
  const int64_t last = x.rank() - 2;
  if (axis > last) return InvalidError("it needs one axis, other than the last");
  const bool is_inverse = node.Flag("inverse");
  const bool gives_reals = is_inverse && node.Flag("onesided");
  const Size given = x.sizes()[axis];
  HONE_ASSIGN_OR_RETURN(const Size length,
                        node.OneSize(1, "dft_length", gives_reals ? 2 * given - 2 : given));
  const Size half = FloorDiv(length, 2) + 1;
  const Size samples = Min(given, gives_reals ? half : length);
  const Term signal = node.In(0).MoveAxis(axis, last).Part(last, 0, samples);
  if (!gives_reals)
    return Fourier(node, signal, {length, node.Flag("onesided") ? half : length, is_inverse})
        .MoveAxis(last, axis);
  return RealSignal(node, signal, length).MoveAxis(last, axis);
}

ValueOr Stft(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2, 3));
  const Term signal = node.input(0).rank() == 2 ? node.In(0).Unsqueeze(2) : node.In(0);
  const Size samples = node.input(0).sizes()[1];
  HONE_ASSIGN_OR_RETURN(const Size step, node.OneSize(1, "frame_step"));
  HONE_ASSIGN_OR_RETURN(const Size length, node.HasInput(2)
                                               ? node.input(2).sizes().Product()
                                               : node.OneSize(3, "frame_length", samples));
  const Term starts = Count(node, Max(FloorDiv(samples - length, step) + 1, 0)) * step;
  const Term frames = signal.Take(1, starts.Unsqueeze(1) + Count(node, length));
  return Fourier(node, node.HasInput(2) ? frames * node.In(2).AlongAxis(0, 2) : frames,
                 {length, node.Flag("onesided", true) ? FloorDiv(length, 2) + 1 : length});
}

// Triangles whose corners are evenly spaced in mels, and rounded down to the bins of the spectrum.
ValueOr MelWeightMatrix(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Size bands, node.OneSize(0, "num_mel_bins"));
  HONE_ASSIGN_OR_RETURN(const Size length, node.OneSize(1, "dft_length"));
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("output_datatype", DType::kFloat32));
  const auto real = [&](int index) { return node.In(index).Reshape({}).Cast(DType::kFloat64); };
  const auto mels = [&](int index) { return (real(index) / 700 + 1).Apply(kLog); };
  const Term hertz =
      ((Count(node, bands + 2, DType::kFloat64) * (mels(4) - mels(3)) / (bands + 2) + mels(3))
           .Apply(kExp) -
       1) *
      700;
  const Term corners = (hertz * (length + 1) / real(2)).Apply(kFloor);
  const Term low = corners.Part(0, 0, bands);
  const Term peak = corners.Part(0, 1, bands);
  const Term high = corners.Part(0, 2, bands);
  const Term bin = Count(node, FloorDiv(length, 2) + 1, DType::kFloat64).Unsqueeze(1);
  const Term slopes = (bin < peak).Choose((bin - low) / (peak - low), (high - bin) / (high - peak));
  return bin.Equals(peak).Choose(1, slopes.With(kMaximum, 0)).Cast(type);
}

}  // namespace

std::vector<OnnxOperator> OnnxSignals() {
  const OnnxAttributeRule type = {"output_datatype", kInt};
  const std::vector<OnnxAttributeRule> window = {type, {"periodic", kInt}};
  return {
      {"BlackmanWindow", Window, 1, 1, window},
      {"DFT", Dft, 1, 3, {{"axis", kInt}, {"inverse", kInt}, {"onesided", kInt}}},
      {"HammingWindow",
       Window,
       1,
       1,
       {type, {"periodic", kInt}, {"alpha", kFloat}, {"beta", kFloat}}},
      {"HannWindow", Window, 1, 1, window},
      {"MelWeightMatrix", MelWeightMatrix, 5, 5, {type}},
      {"STFT", Stft, 2, 4, {{"onesided", kInt}}},
  };
}

}  // namespace hone::frontend
