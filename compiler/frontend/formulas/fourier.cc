// Complex rows are [rows, 2, n], with the real parts first.
#include "compiler/frontend/formulas/fourier.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numbers>

#include "compiler/frontend/formulas/control_writer.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

// exp(-2 pi i steps / period), or its conjugate, along a new first axis.
Term Phasors(const Term& steps, const Size& period, bool is_inverse, DType type) {
  const Term angles =
      steps.Cast(DType::kFloat64) * ((is_inverse ? 2 : -2) * std::numbers::pi) / period;
  return Stack({angles.Apply(Op::kCos), angles.Apply(Op::kSin)}, 0).Cast(type);
}

Term ComplexProduct(const Term& a, const Term& b) {
  const auto part = [](const Term& x, int k) { return x.Part(1, k, 1); };
  return Concatenate({part(a, 0) * part(b, 0) - part(a, 1) * part(b, 1),
                      part(a, 0) * part(b, 1) + part(a, 1) * part(b, 0)},
                     1);
}

// Pads the rows to `length`, which is a power of two.
Term FastTransform(const Term& rows, const Size& length, bool is_inverse) {
  if (!rows.ok()) return rows;
  return rows.Pad(2, 0, length - rows->sizes()[2])
      .With(Op::kFourier,
            Phasors(Count(rows.writer(), FloorDiv(length, 2)), length, is_inverse, rows->dtype()));
}

// The least that is no smaller.
absl::StatusOr<Size> PowerOfTwoAbove(FormulaWriter& writer, const Size& size) {
  if (size.IsFixed())
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(size.value(), 1)));
  constexpr int kBits = 48;
  const Term bits = Count(writer, kBits);
  const Term powers = bits.Like(1).With(Op::kLeftShift, bits);
  HONE_ASSIGN_OR_RETURN(const Sizes sum,
                        writer.SizesIn((powers < size).Choose(powers, 0).Apply(Op::kSum)));
  return Max(sum[0], 0) + 1;
}

// Bluestein's way: between two products with a chirp, any transform is a convolution.
Term ChirpTransform(FormulaWriter& writer, const Term& rows, const Transform& transform) {
  const auto& [length, outputs, is_inverse] = transform;
  const absl::StatusOr<Size> padded = PowerOfTwoAbove(writer, 2 * length - 1);
  if (!padded.ok() || !rows.ok()) return rows.ok() ? writer.Of(padded.status()) : rows;
  const auto chirp = [&](const Term& k, bool conjugates) {
    return Phasors((k * k).With(Op::kFloorMod, 2 * length), 2 * length, conjugates, rows->dtype())
        .Unsqueeze(0);
  };
  const Term place = Count(writer, *padded);
  const Term filter = chirp(place.With(Op::kMinimum, -place + *padded), !is_inverse) / *padded;
  const Term spread = ComplexProduct(rows, chirp(Count(writer, rows->sizes()[2]), is_inverse));
  const Term spectrum =
      ComplexProduct(FastTransform(spread, *padded, false), FastTransform(filter, *padded, false));
  return ComplexProduct(FastTransform(spectrum, *padded, true).Part(2, 0, outputs),
                        chirp(Count(writer, outputs), is_inverse));
}

// `x` is [rows, samples, parts], and so is the result.
Term MatrixTransform(const Term& x, const Transform& transform) {
  NetworkWriter& writer = x.writer();
  const auto& [length, outputs, is_inverse] = transform;
  const Sizes& shape = x->sizes();
  const Term phases =
      (Count(writer, shape[1]).Unsqueeze(1) * Count(writer, outputs)).With(Op::kFloorMod, length);
  const Term roots = Phasors(Count(writer, length), length, is_inverse, x->dtype());
  const Term c = roots.At(0, 0).Take(0, phases);
  const Term s = roots.At(0, 1).Take(0, phases);
  const Term matrix = Stack({Stack({c, s}, 2), Stack({-s, c}, 2)}, 1)
                          .Part(1, 0, shape[2])
                          .Reshape({shape[1] * shape[2], 2 * outputs});
  return x.Reshape({shape[0], shape[1] * shape[2]}).With(Op::kMatmul, matrix);
}

ValueOr TransformRows(FormulaWriter& writer, const Term& x, const Transform& transform) {
  constexpr int64_t kLongestMatrix = 512;
  constexpr int64_t kShortestFast = 128;
  const Size& length = transform.length;
  HONE_RETURN_IF_ERROR(x.status());
  HONE_ASSIGN_OR_RETURN(const Size power, PowerOfTwoAbove(writer, length));
  // So short a transform costs little in float64, where what should cancel does.
  constexpr int64_t kLongestInFloat64 = 32;
  if (length.IsAtMost(kLongestInFloat64))
    return MatrixTransform(x.Cast(DType::kFloat64), transform);
  if (length.IsFixed() && length.value() < (power == length ? kShortestFast : kLongestMatrix))
    return MatrixTransform(x, transform);
  const Term rows = x.Transpose({0, 2, 1}).Pad(1, 0, 2 - x->sizes()[2]);
  const auto fast = [&] {
    return AllOf({FastTransform(rows, length, transform.is_inverse).Part(2, 0, transform.outputs)});
  };
  HONE_ASSIGN_OR_RETURN(
      const Values results,
      WriteIf(writer, writer.Of(writer.SizeScalar(DType::kInt64, power)).Equals(length), fast,
              [&] { return AllOf({ChirpTransform(writer, rows, transform)}); }));
  return writer.Of(results[0]).Transpose({0, 2, 1});
}

}  // namespace

Term Fourier(FormulaWriter& writer, const Term& x, const Transform& transform) {
  if (!x.ok()) return x;
  Sizes shape = x->sizes();
  const Term rows = x.Cast(x->dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32)
                        .Reshape({shape.Product(0, x->rank() - 2), shape.end()[-2], shape.back()});
  shape.end()[-2] = transform.outputs;
  shape.back() = 2;
  const Term sums = writer.Of(TransformRows(writer, rows, transform)).Reshape(shape);
  return (transform.is_inverse ? sums / transform.length : sums).Cast(x->dtype());
}

Term RealSignal(FormulaWriter& writer, const Term& spectrum, const Size& length) {
  if (!spectrum.ok()) return spectrum;
  // The other half of the spectrum mirrors this one, and so doubles the real parts.
  const Term has_mirror =
      ~(Count(writer, spectrum->sizes().end()[-2]) * 2).With(Op::kFloorMod, length).Equals(0);
  return Fourier(writer, has_mirror.Unsqueeze(1).Choose(spectrum * 2, spectrum),
                 {length, length, true})
      .Part(spectrum->rank() - 1, 0, 1);
}

}  // namespace hone::frontend
