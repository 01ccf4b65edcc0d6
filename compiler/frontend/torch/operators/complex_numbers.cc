// Complex numbers and Fourier transforms. A complex tensor has a last axis with its two parts.

#include "compiler/frontend/formulas/activations.h"
#include "compiler/frontend/formulas/fourier.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

struct Parts {
  Term real;
  Term imaginary;

  Term Joined() const {
    const Sizes shape = BroadcastShape({real, imaginary});
    return Stack({real.BroadcastTo(shape), imaginary.BroadcastTo(shape)}, std::ssize(shape));
  }
};

Parts PartsOf(AtenCall& call, const Value& value) {
  const Term x = Converted(call, value, call.work_type());
  if (!value.is_complex) return {x, x.Like(0)};
  return {x.At(RankOf(x) - 1, 0), x.At(RankOf(x) - 1, 1)};
}

// With a row that has this, an operator is a view.
Term Elements(AtenCall& /*call*/, const Term& elements) { return elements; }

Value OnePart(AtenCall& call) {
  if (!call[0].is_complex) return call.self();
  return call.self().At(RankOf(call.self()) - 1, call.op() == "real" ? 0 : 1);
}

Value Polar(AtenCall& call) {
  const Term angle = call.Operand(1);
  return Parts{call.Operand(0) * angle.Apply(kCos), call.Operand(0) * angle.Apply(kSin)}.Joined();
}

Value Conjugate(AtenCall& call) {
  const Parts z = PartsOf(call, call[0]);
  return call[0].is_complex ? Parts{z.real, -z.imaginary}.Joined() : call.self();
}

Value Modulus(AtenCall& call) { return VectorNorm(call.self().Cast(DType::kFloat64), 2, {-1}); }

Value Phase(AtenCall& call) {
  const Parts z = PartsOf(call, call[0]);
  return AngleOf(z.imaginary, call[0].is_complex ? z.real : z.real.Equals(0).Choose(0, z.real));
}

Value Combine(AtenCall& call) {
  const Parts a = PartsOf(call, call[0]);
  Parts b = PartsOf(call, call[1]);
  if (call.op() == "add") return Parts{a.real + b.real, a.imaginary + b.imaginary}.Joined();
  if (call.op() == "sub") return Parts{a.real - b.real, a.imaginary - b.imaginary}.Joined();
  if (call.op() == "div") {
    const Term square = b.real * b.real + b.imaginary * b.imaginary;
    b = {b.real / square, -b.imaginary / square};
  }
  return Parts{a.real * b.real - a.imaginary * b.imaginary,
               a.real * b.imaginary + a.imaginary * b.real}
      .Joined();
}

struct Spectrum {
  Ints axes;
  Sizes lengths;  // Of the signal.
  bool is_inverse;
  bool is_half;  // Along the last of the axes, since the signal is real.
  double power;  // The result is divided by this power of the number of points.
};

Term Transformed(AtenCall& call, Term x, const Spectrum& spectrum) {
  const int64_t last = RankOf(x) - 2;
  const auto count = std::ssize(spectrum.axes);
  Expect(count > 0 && spectrum.lengths.size() == spectrum.axes.size(),
         "it needs a length for each axis");
  for (int64_t step = 0; step < count; ++step) {
    // The real signal's axis comes first on the way there, and last on the way back.
    const int64_t k = spectrum.is_inverse ? step : count - 1 - step;
    const int64_t axis = Must(ResolveAxis(spectrum.axes[k], last + 1));
    const Size& length = spectrum.lengths[k];
    Expect(!length.IsAtMost(0), "it has no points");
    const Size bins = spectrum.is_half && k == count - 1 ? FloorDiv(length, 2) + 1 : length;
    const Term signal =
        x.MoveAxis(axis, last)
            .Part(last, 0, Min(ShapeOf(x)[axis], spectrum.is_inverse ? bins : length));
    const bool gives_reals = spectrum.is_inverse && spectrum.is_half && k == count - 1;
    x = (gives_reals ? RealSignal(call, signal, length)
                     : Fourier(call, signal, {length, bins, spectrum.is_inverse}))
            .MoveAxis(last, axis);
  }
  const double left = spectrum.power - (spectrum.is_inverse ? 1 : 0);
  if (left != 0) x = x * x.Like(spectrum.lengths.Product()).With(kPower, -left);
  return spectrum.is_inverse && spectrum.is_half ? x.At(last + 1, 0) : x;
}

Term Signal(AtenCall& call) {
  const Term x = call.self().Cast(call.work_type());
  return call[0].is_complex ? x : x.Unsqueeze(RankOf(x));
}

Sizes LengthsAlong(const Term& signal, const Ints& axes) {
  Sizes lengths;
  for (const int64_t axis : Must(ResolveAxes(axes, RankOf(signal) - 1)))
    lengths.push_back(ShapeOf(signal)[axis]);
  return lengths;
}

Value CoreTransform(AtenCall& call) {
  const Term x = Signal(call);
  const bool gives_reals = call.Has("last_dim_size");
  Spectrum spectrum = {.axes = call.IntList("dim"),
                       .lengths = LengthsAlong(x, call.IntList("dim")),
                       .is_inverse = gives_reals || !call.Flag("forward", true),
                       .is_half = gives_reals || call.Flag("onesided"),
                       .power = static_cast<double>(call.Int("normalization")) / 2};
  if (gives_reals) spectrum.lengths.at(spectrum.lengths.size() - 1) = call.OneSize("last_dim_size");
  return Transformed(call, x, spectrum);
}

// The functions of torch.fft, whose names are like "fft_irfft2".
Value NamedTransform(AtenCall& call) {
  const Term x = Signal(call);
  const std::string& name = call.op();
  const Sizes given = call.SizeList(call.Has("n") ? "n" : "s", Sizes());
  int64_t count = name.ends_with('2') ? 2 : 1;
  if (name.ends_with('n')) count = given.empty() ? RankOf(x) - 1 : std::ssize(given);
  Spectrum spectrum = {.axes = call.IntList("dim", AxesFrom(-count, 0)),
                       .is_inverse = name.starts_with("fft_i"),
                       .is_half = name.find("rfft") != std::string::npos};
  spectrum.lengths = LengthsAlong(x, spectrum.axes);
  if (spectrum.is_inverse && spectrum.is_half && !spectrum.axes.empty())
    spectrum.lengths.back() = 2 * spectrum.lengths.back() - 2;
  for (size_t k = 0; k < given.size(); ++k) {
    if (given[k] != -1) spectrum.lengths.at(k) = given[k];
  }
  const std::string norm = call.Text("norm", "backward");
  spectrum.power =
      norm == "ortho" ? 0.5 : static_cast<double>((norm == "backward") == spectrum.is_inverse);
  return Transformed(call, x, spectrum);
}

Value ShortTimeTransform(AtenCall& call) {
  RefuseIf(call[0].is_complex || call["window"].is_complex || call.Flag("align_to_window"),
           "a complex signal, or align_to_window");
  const Size length = call.OneSize("n_fft");
  const Size hop = call.OneSize("hop_length", FloorDiv(length, 4));
  const Size width = call.OneSize("win_length", length);
  const int64_t last = RankOf(call.self()) - 1;
  Term x = call.Vector();
  if (call.Flag("center", call.overload() == "center")) {
    std::vector<Sizes> widths(last + 1, Sizes{0, 0});
    widths.at(last) = {FloorDiv(length, 2), FloorDiv(length, 2)};
    const std::string mode = call.Text("pad_mode", "reflect");
    x = x.Apply(
        kPad, {{"pad_width", widths},
               {"pad_mode", mode == "replicate" ? "edge" : (mode == "circular" ? "wrap" : mode)}});
  }
  const Size before = FloorDiv(length - width, 2);
  const Term window =
      call.Operand("window", 1).BroadcastTo({width}).Pad(0, before, length - width - before);
  const Term starts = Count(call, FloorDiv(ShapeOf(x).at(last) - length, hop) + 1) * hop;
  const Term frames = x.Take(last, starts.Unsqueeze(1) + Count(call, length)) * window;
  const Spectrum spectrum = {
      {-1}, {length}, false, call.Flag("onesided", true), call.Flag("normalized") ? 0.5 : 0};
  return Swapped(Transformed(call, frames.Unsqueeze(last + 2), spectrum), last, last + 1);
}

}  // namespace

std::vector<AtenOperator> ComplexNumbers() {
  using enum AtenOperator::Kind;
  return {
      {"view_as_real view_as_complex", [](AtenCall& call) -> Value { return call.self(); }, "",
       kComplex, Elements},
      {"real imag", OnePart, "", kComplex, Elements},
      {"complex",
       [](AtenCall& call) -> Value { return Parts{call.Operand(0), call.Operand(1)}.Joined(); },
       "imag", kComplex},
      {"polar", Polar, "angle", kComplex},
      {"conj _conj conj_physical _conj_physical", Conjugate, "", kComplex},
      {"abs", Modulus, "", kComplex},
      {"angle", Phase, "", kComplex},
      {"add sub mul div", Combine, "other", kComplex},
      {"_fft_r2c _fft_c2r _fft_c2c", CoreTransform,
       "dim normalization onesided last_dim_size forward", kComplex},
      {"fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn fft_rfft fft_rfft2 fft_rfftn "
       "fft_irfft fft_irfft2 fft_irfftn",
       NamedTransform, "n s dim norm", kComplex},
      {"stft", ShortTimeTransform,
       "n_fft hop_length win_length window center pad_mode normalized onesided return_complex "
       "align_to_window",
       kComplex},
  };
}

}  // namespace hone::frontend::torch
