// Optimises and fuses random graphs, and compares them with the interpreter.

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "compiler/graph/text/printer.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/passes/test_support.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::passes {
namespace {

class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : random_(seed) {}

  Function Build() && {
    const Shape shape = {1 + random_.Below(2), 1 + random_.Below(4), 2 + random_.Below(3),
                         1 + random_.Below(4)};
    values_ = {builder_.Parameter("x", Type::Tensor(DType::kFloat32, shape))};
    while (values_.size() < 14) {
      // Calls that break a type rule are simply drawn again.
      const absl::StatusOr<ValueId> value = random_.Chance(0.5) ? Compute(Pick()) : Move(Pick());
      if (value.ok() && ElementCount(builder_[*value].type.shape()) <= 400) {
        values_.push_back(*value);
      }
    }
    const ValueId result = builder_.Tuple({values_.back(), random_.Pick(values_)}).value();
    return RemoveUnused(std::move(builder_).Finish(result).value());
  }

 private:
  ValueId Pick() { return random_.Chance(0.75) ? values_.back() : random_.Pick(values_); }
  ValueId Weights(const Shape& shape) {
    return builder_.Constant(RandomArray(DType::kFloat32, shape, random_));
  }

  absl::StatusOr<ValueId> Compute(ValueId x) {
    Shape shape = builder_[x].type.shape();
    const int64_t axis = random_.Below(std::ssize(shape));
    const Op binary = random_.Pick(std::vector{Op::kAdd, Op::kSubtract, Op::kMultiply});
    const int64_t window = 1 + random_.Below(2);
    switch (random_.Below(10)) {
      case 0:
        return builder_.Call(Op::kTanh, {x});
      case 1:
        return builder_.Call(binary, {x, random_.Pick(values_)});
      case 2:
        for (int64_t& extent : shape) extent = random_.Chance(0.6) ? 1 : extent;
        return builder_.Call(binary, {x, Weights(Shape(shape.begin() + axis, shape.end()))});
      case 3:
        return builder_.Call(Op::kConv2d, {x, Weights({3, shape[shape.size() / 4], window, 1})});
      case 4: {
        const int64_t channels = shape[shape.size() / 4];
        return builder_.Call(Op::kConv2d, {x, Weights({channels, 1, 2, window})},
                             {{"groups", channels}, {"padding", Ints{1, 0, 0, 1}}});
      }
      case 5:
        return builder_.Call(Op::kMaxPool2d, {x}, {{"pool_size", Ints{2, window}}});
      case 6:
        return builder_.Call(Op::kDense, {x, Weights({1 + random_.Below(4), shape.back()})});
      case 7:
        return builder_.Call(Op::kMatmul, {x, Pick()}, {{"transpose_b", random_.Chance(0.5)}});
      case 8:
        return builder_.Call(Op::kSoftmax, {x}, {{"axis", axis}});
      default:
        return builder_.Call(
            Op::kMean, {x},
            {{"axis", Ints{axis}}, {"keepdims", shape.size() == 1 || random_.Chance(0.6)}});
    }
  }

  // Moves a factor between two axes, and may add or drop a unit axis.
  Shape Refactor(Shape shape) {
    const auto rank = std::ssize(shape);
    if (rank < 4) shape.insert(shape.begin() + random_.Below(rank + 1), 1);
    const int64_t from = random_.Below(rank);
    const int64_t factor = shape[from] % 2 == 0 && random_.Chance(0.5) ? 2 : shape[from];
    shape[from] /= factor;
    shape[random_.Below(std::ssize(shape))] *= factor;
    if (shape[from] == 1 && random_.Chance(0.3)) shape.erase(shape.begin() + from);
    return shape;
  }

  absl::StatusOr<ValueId> Move(ValueId x) {
    Shape shape = builder_[x].type.shape();
    const auto rank = std::ssize(shape);
    const int64_t axis = random_.Below(rank);
    switch (random_.Below(8)) {
      case 0:
      case 1: {
        Ints axes(rank);
        std::iota(axes.begin(), axes.end(), 0);
        for (int64_t k = 1; k < rank; ++k) std::swap(axes[k], axes[random_.Below(k + 1)]);
        return builder_.Call(Op::kTranspose, {x}, {{"axes", axes}});
      }
      case 2:
      case 3:
        return builder_.Call(Op::kReshape, {x}, {{"newshape", Refactor(shape)}});
      case 4: {
        const int64_t step = random_.Pick(Ints{1, 1, 2, -1});
        return builder_.Call(Op::kStridedSlice, {x},
                             {{"axes", Ints{axis}},
                              {"begin", Ints{random_.Below(shape[axis])}},
                              {"end", Ints{step * 999}},
                              {"strides", Ints{step}}});
      }
      case 5:
        return builder_.Call(Op::kConcatenate, {random_.Pick(values_), x}, {{"axis", axis}});
      case 6: {
        std::vector<Ints> widths(rank, {0, 0});
        widths[axis] = {random_.Below(2), random_.Below(2)};
        return builder_.Call(Op::kPad, {x, builder_.Scalar(DType::kFloat32, 0)},
                             {{"pad_width", widths}});
      }
      default:
        shape[axis] = shape[axis] == 1 ? 3 : shape[axis];
        return builder_.Call(Op::kBroadcastTo, {x}, {{"shape", shape}});
    }
  }

  Random random_;
  ops::GraphBuilder builder_;
  std::vector<ValueId> values_;
};

TEST(RandomGraphTest, KernelsMatchTheInterpreter) {
  for (uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    const Function function = RandomGraph(seed).Build();
    CompileAndCheck(function);
    if (HasFailure()) {
      ADD_FAILURE() << "seed " << seed << "\n"
                    << PrintModule({.functions = {function}}, {.metadata = false});
    }
  }
}

}  // namespace
}  // namespace hone::passes
