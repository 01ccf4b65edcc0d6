// Pools in one to three dimensions: sliding, adaptive and global.

#include <algorithm>
#include <utility>

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/window.h"
#include "support/status.h"

namespace hone::ops {
namespace {

enum class Pooling : uint8_t { kMax, kAverage };

// Writes a pool's stages. Shapes and indices here are in the standard order.
class Pool {
 public:
  static absl::StatusOr<Pool> Read(OpCall& call, Pooling pooling, int rank) {
    HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
    HONE_RETURN_IF_ERROR(call.ExpectRank(0, rank + 2));
    HONE_ASSIGN_OR_RETURN(AxisOrder order, AxisOrder::Read(call, "layout", AxisOrder::kData, rank));
    HONE_ASSIGN_OR_RETURN(const std::string out_layout, call.String("out_layout", order.name()));
    if (out_layout != order.name()) return UnsupportedError("out_layout must equal layout");
    call.Record("out_layout", {});
    return Pool(call, pooling, std::move(order));
  }

  const AxisOrder& order() const { return order_; }
  Sizes input_shape() const { return ToSizes(order_.ToStandard(call_[0].shape)); }
  // The value that changes no window's result.
  Expr Neutral() const { return IdentityOf(combine(), call_[0].type); }

  // `count` gives the divisor of an average.
  absl::Status Return(const Sizes& outputs, const Sizes& taps,
                      absl::FunctionRef<Expr(const Indices& i, const Indices& r)> element,
                      absl::FunctionRef<Expr(const Indices& i)> count) const {
    Sizes standard = input_shape();
    std::ranges::copy(outputs, standard.begin() + kFirstSpatialAxis);
    const std::vector<Expr> shape = order_.FromStandard(ToExtents(standard));
    const DType type = call_[0].type;
    // A small chip cannot divide 64 bits.
    constexpr int64_t kMostNarrowTaps = 1 << 15;
    const bool is_narrow =
        IsInteger(type) && ByteWidth(type) <= 2 && Sizes(taps).Product().IsAtMost(kMostNarrowTaps);
    const DType wide =
        pooling_ == Pooling::kMax ? SumType(type) : (is_narrow ? DType::kInt32 : MeanType(type));
    WorkloadBuilder& builder = call_.builder();
    const TensorRef pooled = Accumulate(builder, combine(), shape, ToExtents(taps),
                                        [&](const Indices& i, const Indices& r) {
                                          return Cast(wide, element(order_.ToStandard(i), r));
                                        });
    if (pooling_ == Pooling::kMax) return call_.Return(CastTensor(builder, pooled, type));
    return call_.Return(builder.Compute(shape, [&](const Indices& i) {
      const Expr divisor = count(order_.ToStandard(i));
      // An index constant converts by itself.
      return Cast(type, pooled(i) / (divisor.AsInt() ? divisor : Cast(wide, divisor)));
    }));
  }

 private:
  Pool(OpCall& call, Pooling pooling, AxisOrder order)
      : call_(call), pooling_(pooling), order_(std::move(order)) {}

  ExprKind combine() const { return pooling_ == Pooling::kMax ? ExprKind::kMax : ExprKind::kAdd; }

  OpCall& call_;
  Pooling pooling_;
  AxisOrder order_;
};

// How many of a window's taps fall on the input, or on the input and its padding. At least 1.
Expr CountTaps(const WindowAxis& axis, const Expr& window, bool with_padding) {
  const Size low = with_padding ? 0 : axis.before;
  const Size high = axis.before + axis.input + (with_padding ? axis.after : 0);
  const Size last_tap = (axis.output - 1) * axis.stride + (axis.size - 1) * axis.dilation;
  const bool stays_inside = axis.overhang == 0 && (with_padding || axis.after == 0);
  if (low == 0 && (stays_inside || high.IsAtLeast(last_tap + 1))) return axis.size;
  const Expr start = window * axis.stride;
  const Expr first = Max(CeilDiv(low - start, axis.dilation), 0);
  const Expr end = Min(CeilDiv(high - start, axis.dilation), axis.size);
  return Max(end - first, 1);
}

absl::Status DefineSliding(OpCall& call, Pooling pooling, int rank) {
  HONE_ASSIGN_OR_RETURN(const Pool pool, Pool::Read(call, pooling, rank));
  HONE_ASSIGN_OR_RETURN(const Ints sizes, ReadSpatialSizes(call, "pool_size", rank));
  HONE_RETURN_IF_ERROR(CheckShape(sizes, call.checks()));
  HONE_ASSIGN_OR_RETURN(const bool ceil_mode, call.Bool("ceil_mode", false));
  bool with_padding = false;
  if (pooling == Pooling::kAverage) {
    HONE_ASSIGN_OR_RETURN(with_padding, call.Bool("count_include_pad", false));
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<WindowAxis> window,
                        ReadWindow(call, pool.input_shape(), sizes, ceil_mode));
  const TensorRef padded =
      PadForWindow(call.builder(), call[0], pool.order(), window, pool.Neutral());
  Sizes outputs;
  for (const WindowAxis& axis : window) outputs.push_back(axis.output);
  const auto element = [&](Indices i, const Indices& r) {
    for (int k = 0; k < rank; ++k) {
      Expr& index = i[kFirstSpatialAxis + k];
      index = window[k].Tap(index, r[k]);
    }
    return padded(pool.order().FromStandard(i));
  };
  return pool.Return(outputs, sizes, element, [&](const Indices& i) {
    Expr count = 1;
    for (int k = 0; k < rank; ++k) {
      count = count * CountTaps(window[k], i[kFirstSpatialAxis + k], with_padding);
    }
    return count;
  });
}

// Covers an axis with `output` windows, which overlap and differ in length unless they divide it.
struct AdaptiveAxis {
  Size input;
  int64_t output;

  bool IsEven() const { return input.DividedExactly(output).has_value(); }
  Size Longest() const { return FloorDiv(input, output) + (IsEven() ? 0 : 2); }
  Expr Start(const Expr& window) const {
    return IsEven() ? window * Longest() : FloorDiv(window * input, output);
  }
  Expr Length(const Expr& window) const {
    return IsEven() ? Expr(Longest()) : CeilDiv((window + 1) * input, output) - Start(window);
  }
};

absl::Status ReturnAdaptive(const OpCall& call, const Pool& pool, const Ints& outputs) {
  const Sizes shape = pool.input_shape();
  std::vector<AdaptiveAxis> axes;
  Sizes taps;
  for (size_t k = 0; k < outputs.size(); ++k) {
    axes.push_back({.input = shape[kFirstSpatialAxis + k], .output = outputs[k]});
    HONE_RETURN_IF_ERROR(CheckShape({axes[k].input, axes[k].output}, call.checks()));
    taps.push_back(axes[k].Longest());
  }
  const auto element = [&](Indices i, const Indices& r) {
    Expr inside;
    for (size_t k = 0; k < axes.size(); ++k) {
      Expr& index = i[kFirstSpatialAxis + k];
      if (!axes[k].IsEven()) {
        const Expr in_window = Less(r[k], axes[k].Length(index));
        inside = inside.defined() ? And(inside, in_window) : in_window;
      }
      index = axes[k].output == 1 ? r[k] : axes[k].Start(index) + r[k];
    }
    const Expr value = call[0](pool.order().FromStandard(i));
    return inside.defined() ? Select(inside, value, pool.Neutral()) : value;
  };
  return pool.Return(outputs, taps, element, [&](const Indices& i) {
    Expr count = 1;
    for (size_t k = 0; k < axes.size(); ++k)
      count = count * axes[k].Length(i[kFirstSpatialAxis + k]);
    return count;
  });
}

absl::Status DefineAdaptive(OpCall& call, Pooling pooling, int rank) {
  HONE_ASSIGN_OR_RETURN(const Pool pool, Pool::Read(call, pooling, rank));
  const Sizes shape = pool.input_shape();
  const Sizes inputs(shape.begin() + kFirstSpatialAxis, shape.end());
  HONE_ASSIGN_OR_RETURN(
      const Ints outputs,
      ReadSpatialSizes(call, "output_size", rank,
                       inputs.IsFixed() ? std::optional(inputs.values()) : std::nullopt));
  return ReturnAdaptive(call, pool, outputs);
}

absl::Status DefineGlobal(OpCall& call, Pooling pooling, int rank) {
  HONE_ASSIGN_OR_RETURN(const Pool pool, Pool::Read(call, pooling, rank));
  return ReturnAdaptive(call, pool, Ints(rank, 1));
}

template <absl::Status (*kDefine)(OpCall&, Pooling, int), Pooling kPooling, int kRank>
absl::Status Define(OpCall& call) {
  return kDefine(call, kPooling, kRank);
}

}  // namespace

Definition FindPool(Op op) {
  switch (op) {
    case Op::kMaxPool1d:
      return Define<DefineSliding, Pooling::kMax, 1>;
    case Op::kMaxPool2d:
      return Define<DefineSliding, Pooling::kMax, 2>;
    case Op::kMaxPool3d:
      return Define<DefineSliding, Pooling::kMax, 3>;
    case Op::kAvgPool1d:
      return Define<DefineSliding, Pooling::kAverage, 1>;
    case Op::kAvgPool2d:
      return Define<DefineSliding, Pooling::kAverage, 2>;
    case Op::kAvgPool3d:
      return Define<DefineSliding, Pooling::kAverage, 3>;
    case Op::kAdaptiveMaxPool1d:
      return Define<DefineAdaptive, Pooling::kMax, 1>;
    case Op::kAdaptiveMaxPool2d:
      return Define<DefineAdaptive, Pooling::kMax, 2>;
    case Op::kAdaptiveMaxPool3d:
      return Define<DefineAdaptive, Pooling::kMax, 3>;
    case Op::kAdaptiveAvgPool1d:
      return Define<DefineAdaptive, Pooling::kAverage, 1>;
    case Op::kAdaptiveAvgPool2d:
      return Define<DefineAdaptive, Pooling::kAverage, 2>;
    case Op::kAdaptiveAvgPool3d:
      return Define<DefineAdaptive, Pooling::kAverage, 3>;
    case Op::kGlobalMaxPool2d:
      return Define<DefineGlobal, Pooling::kMax, 2>;
    case Op::kGlobalAvgPool2d:
      return Define<DefineGlobal, Pooling::kAverage, 2>;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
