// RoiAlign with the channels last, so that each sample's weights serve whole vectors of them.

#include <array>
#include <string>

#include "compiler/ops/routines/routines.h"
#include "support/status.h"

namespace hone::ops {
namespace {

// The samples of one bin along one axis.
class BinSamples {
 public:
  struct Neighbours {
    std::array<Expr, 2> places;
    std::array<Expr, 2> weights;
  };

  BinSamples(RoutineWriter& writer, const Expr& start, const Expr& length, const Size& size,
             int64_t ratio)
      : writer_(writer), start_(writer.Local(start)), size_(size), taken_(ratio) {
    count_ =
        writer.Local(ratio > 0 ? Number(ratio) : Max(Unary(ExprKind::kCeil, length), Number(0)));
    step_ = writer.Local(length / Max(count_, Number(1)));
    if (ratio > 0) return;
    // However large a box is, only so many samples can fall on the image. One on each side does
    // not.
    const Expr before = Unary(ExprKind::kFloor, (Number(-1) - start_) / step_) - Number(1);
    skipped_ = writer.Local(Max(Min(before, count_ - Number(1)), Number(0)));
    taken_ = writer.Local(Min(Cast(kIndexType, count_ - skipped_), 2 * size + 8));
  }

  const Expr& count() const { return count_; }

  void ForEach(absl::FunctionRef<void(const Neighbours&)> body) {
    writer_.For(taken_, [&](const Expr& k) {
      const Expr number = skipped_.defined() ? skipped_ + Number(k) : Number(k);
      const Expr source = writer_.Local(start_ + (number + Constant(start_.type(), 0.5)) * step_);
      const Expr inside = writer_.Local(Min(Max(source, Number(0)), Number(size_ - 1)));
      const Expr below = writer_.Local(Min(Cast(kIndexType, inside), size_ - 1));
      const Expr is_outside = Or(Less(source, Number(-1)), Less(Number(size_), source));
      const Expr fraction = inside - Number(below);
      body({{below, writer_.Local(Min(below + 1, size_ - 1))},
            {writer_.Local(Select(is_outside, Number(0), Number(1) - fraction)),
             writer_.Local(Select(is_outside, Number(0), fraction))}});
    });
  }

 private:
  Expr Number(const Expr& integer) const { return Cast(start_.type(), integer); }

  RoutineWriter& writer_;
  Expr start_;
  Size size_;
  Expr taken_;
  Expr count_;
  Expr step_;
  Expr skipped_;
};

}  // namespace

absl::Status DefineBoxPool(OpCall& call) {
  const TensorRef& images = call[0];
  const DType type = images.type;
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  HONE_RETURN_IF_ERROR(call.ExpectType(2, Domain::kIntegers));
  if (call[1].type != type) return InvalidError("the boxes must hold ", DTypeName(type));
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 4));
  HONE_RETURN_IF_ERROR(call.ExpectRank(2, 1));
  const Size count = call.shape(2)[0];
  HONE_RETURN_IF_ERROR(call.ExpectShape(1, {count, 4}));
  HONE_ASSIGN_OR_RETURN(const Ints bins, call.IntList("bins"));
  HONE_ASSIGN_OR_RETURN(const int64_t ratio, call.Int("samples", 0));
  HONE_ASSIGN_OR_RETURN(const std::string mode, call.Choice("mode", {"avg", "max"}));
  constexpr int64_t kMostSamples = 1024;
  if (bins.size() != 2 || ratio > kMostSamples)
    return InvalidError("it needs two numbers of bins, and at most ", kMostSamples, " samples");
  const Sizes shape = call.shape(0);
  if (!call.checks().AtMost(Min(count, 1), Min(shape[0], Min(shape[1], shape[2]))))
    return InvalidError("it reads from an empty axis");

  RoutineWriter writer(call.builder());
  const TensorRef pooled = writer.Shared(type, {count, bins[0], bins[1], shape[3]});
  const bool averages = mode == "avg";
  ForEachRow(writer, {count, bins[0], bins[1], 1}, 3, shape[3] + 64, [&](Indices i) {
    const Expr image = writer.Local(Min(Max(Cast(kIndexType, call[2]({i[0]})), 0), shape[0] - 1));
    const auto samples = [&](int d) {
      const Expr length = call[1]({i[0], 2 + d}) / IntConstant(type, bins[d]);
      return BinSamples(writer, call[1]({i[0], d}) + Cast(type, i[1 + d]) * length, length,
                        shape[1 + d], ratio);
    };
    BinSamples down = samples(0);
    BinSamples across = samples(1);
    const Expr total = down.count() * across.count();
    const Expr zero = Constant(type, 0);
    const Expr share = writer.Local(Constant(type, 1) / Max(total, Constant(type, 1)));
    const auto for_each_channel = [&](absl::FunctionRef<Expr(const Expr&, const Expr&)> value) {
      writer.Lanes(shape[3], [&](const Expr& channel) {
        i[3] = channel;
        writer.Set(pooled(i), value(pooled(i), channel));
      });
    };
    const Expr start =
        writer.Local(averages ? zero : Select(Equal(total, zero), zero, Lowest(type)));
    for_each_channel([&](const Expr&, const Expr&) { return Expr(start); });
    down.ForEach([&](const BinSamples::Neighbours& y) {
      across.ForEach([&](const BinSamples::Neighbours& x) {
        std::array<Expr, 4> weights;
        for (int k = 0; k < 4; ++k) {
          const Expr weight = y.weights[k / 2] * x.weights[k % 2];
          weights[k] = writer.Local(averages ? weight * share : weight);
        }
        // ONNX takes the largest of the weighted neighbours, and not of their sums.
        for_each_channel([&](Expr value, const Expr& channel) {
          for (int k = 0; k < 4; ++k) {
            value = Binary(averages ? ExprKind::kAdd : ExprKind::kMax, value,
                           weights[k] * images({image, y.places[k / 2], x.places[k % 2], channel}));
          }
          return value;
        });
      });
    });
  });
  writer.Finish();
  return call.Return(pooled);
}

}  // namespace hone::ops
