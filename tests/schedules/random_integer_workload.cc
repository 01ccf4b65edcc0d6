#include <algorithm>
#include <array>
#include <utility>

#include "compiler/tensor/builder.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

using enum ExprKind;

// Half of the elements are the type's extremes, which a sum that saturates gets wrong.
Array FullRangeArray(const Tensor& tensor, std::span<const int64_t> symbols, Random& random) {
  Array array(tensor.type, {EvaluateExtent(tensor.Span(), symbols)});
  const std::array extremes = {Lowest(tensor.type).int_value(), Highest(tensor.type).int_value()};
  for (int64_t i = 0; i < array.size(); ++i) {
    array.SetInt(i, random.Chance(0.5) ? random.Pick(extremes)
                                       : WrapInteger(tensor.type, random.Below(1 << 16)));
  }
  return array;
}

DType RandomType(Random& random) {
  return random.Pick(std::array{DType::kUInt8, DType::kUInt8, DType::kInt8, DType::kInt8,
                                DType::kInt8, DType::kInt16});
}

TensorRef Weights(WorkloadBuilder& builder, const Indices& shape, Random& random) {
  const bool is_fixed = std::ranges::all_of(shape, [](const Expr& e) { return e.Is(kInt); });
  return is_fixed && random.Chance(0.7) ? builder.ConstantInput(RandomType(random), shape)
                                        : builder.Input(RandomType(random), shape);
}

Expr Wide(const Expr& narrow) { return Cast(DType::kInt32, narrow); }

TensorRef Product(WorkloadBuilder& builder, std::vector<int64_t>& symbols, Random& random) {
  const auto maybe_open = [&](int64_t extent) -> Expr {
    if (!random.Chance(0.15)) return extent;
    symbols.push_back(extent);
    return builder.AddSymbol();
  };
  const Expr rows = maybe_open(random.Pick(std::array{1, 2, 7, 19}));
  const Expr depth = maybe_open(random.Pick(std::array{2, 3, 4, 13, 32, 70, 264}));
  const Expr columns = random.Pick(std::array{1, 5, 16, 37, 64});
  const bool transposes_x = random.Chance(0.2);
  const bool transposes_w = random.Chance(0.5);
  const auto ordered = [](bool swaps, const Expr& a, const Expr& b) {
    return swaps ? Indices{b, a} : Indices{a, b};
  };
  const TensorRef x = builder.Input(RandomType(random), ordered(transposes_x, rows, depth));
  const TensorRef w = Weights(builder, ordered(transposes_w, depth, columns), random);
  return builder.Reduce(kAdd, {rows, columns}, {depth}, [&](const Indices& i, const Indices& r) {
    return Wide(x(ordered(transposes_x, i[0], r[0]))) * Wide(w(ordered(transposes_w, r[0], i[1])));
  });
}

TensorRef Convolution(WorkloadBuilder& builder, Random& random) {
  const int64_t groups = random.Pick(std::array{1, 1, 1, 2, 19});
  const int64_t channels = groups > 2 ? 1 : random.Pick(std::array{1, 3, 4, 6, 8, 17});
  const int64_t filters = groups > 2 ? 1 : random.Pick(std::array{3, 16, 20});
  const int64_t window = random.Pick(std::array{1, 3, 3, 4});
  const int64_t stride = 1 + random.Below(2);
  const int64_t border = random.Below(window);
  const bool channels_first = random.Chance(0.3);
  const auto ordered = [&](const Expr& y, const Expr& x, const Expr& c) {
    return channels_first ? Indices{c, y, x} : Indices{y, x, c};
  };
  const TensorRef x = builder.Input(RandomType(random), ordered(5, 9, groups * channels));
  const TensorRef padded = builder.Pad(x, ordered(border, border, 0), ordered(border, border, 0),
                                       IntConstant(x.type, random.Pick(std::array{0, 7, -3})));
  const TensorRef w = Weights(builder, {groups * filters, channels, window, window}, random);
  const auto output = [&](int64_t input) { return (input + 2 * border - window) / stride + 1; };
  return builder.Reduce(
      kAdd, {output(5), output(9), groups * filters}, {window, window, channels},
      [&](const Indices& i, const Indices& r) {
        const Expr channel = FloorDiv(i[2], filters) * channels + r[2];
        return Wide(padded(ordered(i[0] * stride + r[0], i[1] * stride + r[1], channel))) *
               Wide(w({i[2], r[2], r[0], r[1]}));
      });
}

}  // namespace

WorkloadExample RandomIntegerExample(Random& random) {
  WorkloadBuilder builder;
  WorkloadExample example;
  TensorRef result =
      random.Chance(0.4) ? Product(builder, example.symbols, random) : Convolution(builder, random);
  if (random.Chance(0.4)) {  // Exact, and with many halves.
    const DType type = random.Chance(0.5) ? DType::kInt8 : DType::kUInt8;
    result = builder.Compute(result.shape, [&, sums = result](const Indices& i) {
      const Expr few = Binary(kRem, sums(i), 1201);
      return Cast(type,
                  Unary(kRoundEven, Cast(DType::kFloat32, few) * Constant(DType::kFloat32, 0.25)));
    });
  }
  builder.Output(result);
  example.workload = std::move(builder).Finish();
  for (const int input : example.workload.Inputs()) {
    example.inputs.push_back(
        FullRangeArray(example.workload.tensors[input], example.symbols, random));
  }
  return example;
}

}  // namespace hone
