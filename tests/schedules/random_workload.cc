#include "tests/schedules/random_workload.h"

#include <algorithm>
#include <array>
#include <utility>

#include "compiler/schedule/schedule.h"
#include "compiler/tensor/builder.h"

namespace hone {
namespace {

using enum ExprKind;

constexpr DType kF32 = DType::kFloat32;
constexpr std::array<int64_t, 10> kChannels = {1, 2, 3, 7, 8, 13, 16, 17, 24, 37};
constexpr std::array<int64_t, 6> kSides = {1, 2, 5, 7, 8, 11};

Indices With(Indices indices, size_t position, const Expr& index) {
  indices[position] = index;
  return indices;
}

// Every layer takes and gives a tensor of [rows, height, width, channels].
class Layers {
 public:
  Layers(WorkloadBuilder& builder, Random& random) : builder_(builder), random_(random) {}

  TensorRef AddAny(const TensorRef& x) {
    switch (random_.Below(9)) {
      case 0:
      case 1:
        return Product(x);
      case 2:
      case 3:
        return Convolution(x);
      case 4:
        return Depthwise(x);
      case 5:
        return Softmax(x);
      case 6:
        return Centre(x);
      case 7:
        return Rearrange(x);
      default:
        return BiasAndActivation(x);
    }
  }

  // The position of each row's largest element, and that element.
  std::vector<TensorRef> ArgMax(const TensorRef& x) {
    return builder_.Fold(
        {x.shape[0], x.shape[1], x.shape[2]}, {x.shape[3]}, {Expr(0), Lowest(kF32)},
        [&](const Indices& i, const Indices& r, const std::vector<Expr>& best) {
          const Expr value = x({i[0], i[1], i[2], r[0]});
          const Expr wins = Less(best[1], value);
          return std::vector{Select(wins, r[0], best[0]), Select(wins, value, best[1])};
        });
  }

 private:
  TensorRef BiasAndActivation(const TensorRef& x) {
    const TensorRef bias = builder_.ConstantInput(kF32, {x.shape[3]});
    const bool is_smooth = random_.Chance(0.3);
    return builder_.Compute(x.shape, [&](const Indices& i) {
      const Expr sum = x(i) + bias({i[3]});
      return is_smooth ? sum * Unary(kSigmoid, sum) : Max(sum, 0);
    });
  }
  TensorRef MaybeEpilogue(const TensorRef& x) {
    return random_.Chance(0.6) ? BiasAndActivation(x) : x;
  }

  TensorRef Product(const TensorRef& x) {
    const Expr columns = random_.Pick(kChannels);
    const bool transposed = random_.Chance(0.5);
    const Indices shape = transposed ? Indices{columns, x.shape[3]} : Indices{x.shape[3], columns};
    const TensorRef w =
        random_.Chance(0.6) ? builder_.ConstantInput(kF32, shape) : builder_.Input(kF32, shape);
    return MaybeEpilogue(builder_.Reduce(
        kAdd, With(x.shape, 3, columns), {x.shape[3]}, [&](const Indices& i, const Indices& r) {
          return x(With(i, 3, r[0])) * (transposed ? w({i[3], r[0]}) : w({r[0], i[3]}));
        }));
  }

  struct Window {
    TensorRef padded;
    Indices shape;  // Of the result.
    int64_t size;
    int64_t stride;
    int64_t dilation;

    Expr At(const Indices& i, const Indices& r, const Expr& channel) const {
      return padded(
          {i[0], i[1] * stride + r[0] * dilation, i[2] * stride + r[1] * dilation, channel});
    }
  };
  Window MakeWindow(const TensorRef& x, const Expr& fill) {
    const int64_t size = random_.Pick(std::array{2, 3, 3, 3, 5});
    const int64_t stride = random_.Chance(0.3) ? 2 : 1;
    const int64_t dilation = random_.Chance(0.2) ? 2 + random_.Below(2) : 1;
    const int64_t span = (size - 1) * dilation + 1;
    const int64_t before = random_.Below(span);
    const int64_t after = span - 1 - before + random_.Below(2);
    Window window{builder_.Pad(x, {0, before, before, 0}, {0, after, after, 0}, fill), x.shape,
                  size, stride, dilation};
    for (const int d : {1, 2}) {
      window.shape[d] = FloorDiv(window.padded.shape[d] - span, stride) + 1;
    }
    return window;
  }

  TensorRef Convolution(const TensorRef& x) {
    const Window window = MakeWindow(x, Constant(kF32, 0));
    const int64_t channels = x.shape[3].int_value();
    int64_t groups = channels % 2 == 0 && random_.Chance(0.3) ? 2 : 1;
    int64_t filters = random_.Pick(kChannels);
    if (channels % 4 == 0 && random_.Chance(0.3)) {  // Several groups share a vector.
      groups = channels / 4;
      filters = 2 + random_.Below(3);
    }
    const TensorRef w = builder_.ConstantInput(
        kF32, {filters * groups, channels / groups, window.size, window.size});
    return MaybeEpilogue(builder_.Reduce(
        kAdd, With(window.shape, 3, filters * groups),
        {window.size, window.size, channels / groups}, [&](const Indices& i, const Indices& r) {
          return window.At(i, r, FloorDiv(i[3], filters) * (channels / groups) + r[2]) *
                 w({i[3], r[2], r[0], r[1]});
        }));
  }

  TensorRef Depthwise(const TensorRef& x) {
    const bool pools = random_.Chance(0.4);
    const Window window = MakeWindow(x, Constant(kF32, pools ? -3 : 0));
    const TensorRef w = builder_.ConstantInput(kF32, {x.shape[3], window.size, window.size});
    return MaybeEpilogue(builder_.Reduce(pools ? kMax : kAdd, window.shape,
                                         {window.size, window.size},
                                         [&](const Indices& i, const Indices& r) {
                                           const Expr value = window.At(i, r, i[3]);
                                           return pools ? value : value * w({i[3], r[0], r[1]});
                                         }));
  }

  // Reduces one axis, and keeps it with extent 1.
  TensorRef Along(ExprKind combine, const TensorRef& x, size_t axis) {
    return builder_.Reduce(
        combine, With(x.shape, axis, 1), {x.shape[axis]},
        [&](const Indices& i, const Indices& r) { return x(With(i, axis, r[0])); });
  }

  TensorRef Softmax(const TensorRef& x) {
    const size_t axis = random_.Chance(0.7) ? 3 : 2;
    const TensorRef most = Along(kMax, x, axis);
    const TensorRef powers = builder_.Compute(
        x.shape, [&](const Indices& i) { return Unary(kExp, x(i) - most(With(i, axis, 0))); });
    const TensorRef total = Along(kAdd, powers, axis);
    return builder_.Compute(x.shape,
                            [&](const Indices& i) { return powers(i) / total(With(i, axis, 0)); });
  }

  // Along any axis, the symbolic one too.
  TensorRef Centre(const TensorRef& x) {
    const size_t axis = random_.Below(4);
    const TensorRef total = Along(kAdd, x, axis);
    return builder_.Compute(x.shape, [&](const Indices& i) {
      return x(i) - total(With(i, axis, 0)) * Constant(kF32, 0.25);
    });
  }

  TensorRef Rearrange(const TensorRef& x) {
    const Indices& s = x.shape;
    switch (random_.Below(3)) {
      case 0:  // Transposes.
        return builder_.Compute({s[0], s[1], s[3], s[2]},
                                [&](const Indices& i) { return x({i[0], i[1], i[3], i[2]}); });
      case 1:  // Reshapes.
        return builder_.Compute({s[0], s[2], s[1], s[3]}, [&](const Indices& i) {
          const Expr flat = i[1] * s[1] + i[2];
          return x({i[0], FloorDiv(flat, s[2]), FloorMod(flat, s[2]), i[3]});
        });
      default:  // Joins it to its mirror image.
        return builder_.Compute(With(s, 3, s[3] * 2), [&](const Indices& i) {
          return Select(Less(i[3], s[3]), x(i), x(With(i, 3, s[3] * 2 - 1 - i[3])));
        });
    }
  }

  WorkloadBuilder& builder_;
  Random& random_;
};

// Leaves a gap after each run of channels, or none.
std::vector<Expr> RandomStrides(const Indices& shape, Random& random) {
  return DenseStrides(With(shape, 3, shape[3] + (random.Chance(0.25) ? 3 : 0)));
}

}  // namespace

WorkloadExample RandomExample(Random& random) {
  WorkloadExample example;
  WorkloadBuilder builder;
  Indices shape = {random.Pick(std::array{1, 1, 2, 3}), random.Pick(kSides), random.Pick(kSides),
                   random.Pick(kChannels)};
  if (random.Chance(0.3)) {
    example.symbols = {random.Pick(std::array{0, 1, 5, 6, 19})};
    shape[0] = builder.AddSymbol();
    shape[1] = random.Pick(std::array{1, 1, 3});
    shape[2] = random.Pick(std::array{1, 1, 2});
  }
  Layers layers(builder, random);
  const TensorRef input = builder.Input(kF32, shape, RandomStrides(shape, random));
  TensorRef x = input;
  for (int64_t count = 1 + random.Below(3); count > 0; --count) {
    x = layers.AddAny(x);
    if (count == 1 || random.Chance(0.1)) builder.Output(x, RandomStrides(x.shape, random));
  }
  if (random.Chance(0.1)) {
    for (const TensorRef& result : layers.ArgMax(input)) builder.Output(result);
  }
  example.workload = std::move(builder).Finish();
  for (const int id : example.workload.Inputs()) {
    const int64_t span = EvaluateExtent(example.workload.tensors[id].Span(), example.symbols);
    example.inputs.push_back(RandomArray(kF32, {span}, random));
  }
  return example;
}

schedule::Trace RandomPrimitives(const Workload& workload, Random& random) {
  schedule::Schedule schedule(workload);
  for (auto stage = workload.stages.rbegin(); stage != workload.stages.rend(); ++stage) {
    const int name = stage->results[0];
    if (stage->axis_count() == 0) continue;
    std::vector<int> split;
    for (int axis = 0; axis < stage->axis_count(); ++axis) {
      if (random.Chance(0.6)) continue;
      split.push_back(axis);
      schedule.Split(name, axis, 2 + random.Below(4),
                     random.Chance(0.8) ? schedule::Tail::kPeel : schedule::Tail::kClamp);
    }
    // Shuffles the axes, keeping each one's loops in their order.
    std::vector<schedule::Loop> loops = schedule.of(name).loops;
    for (size_t swaps = 3 * loops.size(); swaps > 0 && loops.size() > 1; --swaps) {
      const int64_t i = random.Below(std::ssize(loops) - 1);
      if (loops[i].axis != loops[i + 1].axis) std::swap(loops[i], loops[i + 1]);
    }
    std::vector<int> order;
    for (const schedule::Loop& loop : loops) {
      order.push_back(loop.id);
      if (std::ranges::count(split, loop.id) == 0 || random.Chance(0.3)) continue;
      if (&loop == &loops.back()) {
        schedule.Vectorize(name, loop.id);
      } else if (random.Chance(0.4)) {
        schedule.Unroll(name, loop.id);
      }
    }
    schedule.Reorder(name, order);

    const std::vector<int> consumers = schedule.Consumers(name);
    if (consumers.size() == 1 && workload.tensors[name].role == TensorRole::kTemporary &&
        schedule.of(consumers[0]).loops.size() > 1 && random.Chance(0.7)) {
      const std::vector<schedule::Loop>& theirs = schedule.of(consumers[0]).loops;
      const int64_t depth = random.Below(std::min<int64_t>(std::ssize(theirs) - 1, 3));
      schedule.ComputeAt(name, consumers[0], theirs[depth].id);
    } else if (loops[0].axis < stage->rank &&
               schedule.of(name).loops[0].kind == loop::LoopKind::kSerial) {
      schedule.Parallelize(name, order[0]);
    }
  }
  return {.steps = schedule.steps()};
}

}  // namespace hone
