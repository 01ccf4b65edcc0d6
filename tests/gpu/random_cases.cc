#include "tests/gpu/random_cases.h"

#include <array>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "compiler/codegen/gpu/gpu_target.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "gtest/gtest.h"

namespace hone {
namespace {

using enum ExprKind;

constexpr DType kF32 = DType::kFloat32;

class ExampleWriter {
 public:
  explicit ExampleWriter(Random& random) : random_(random) {}

  Expr MaybeOpen(std::initializer_list<int64_t> extents) {
    const int64_t extent = random_.Pick(extents);
    if (!random_.Chance(0.3)) return extent;
    example_.symbols.push_back(extent);
    return builder.AddSymbol();
  }

  WorkloadExample Finish(const TensorRef& result) {
    builder.Output(result);
    example_.workload = std::move(builder).Finish();
    for (const int id : example_.workload.Inputs()) {
      const Tensor& tensor = example_.workload.tensors[id];
      const Shape shape = {EvaluateExtent(tensor.Span(), example_.symbols)};
      Array& array = example_.inputs.emplace_back(RandomArray(tensor.type, shape, random_));
      for (int64_t i = 0; IsInteger(tensor.type) && i < array.size(); ++i)
        array.SetInt(i, WrapInteger(tensor.type, random_.Below(256)));
    }
    return example_;
  }

  WorkloadBuilder builder;

 private:
  Random& random_;
  WorkloadExample example_;
};

// The mask hides whole chunks of keys, and all of one row's.
WorkloadExample MaskedAttention(Random& random) {
  ExampleWriter writer(random);
  WorkloadBuilder& b = writer.builder;
  const Expr queries = writer.MaybeOpen({3, 16, 21});
  const Expr keys = writer.MaybeOpen({5, 64, 100, 150});
  const Expr depth = random.Pick(std::array{8, 20});
  const TensorRef q = b.Input(kF32, {2, queries, depth});
  const TensorRef k = b.Input(kF32, {2, keys, depth});
  const TensorRef v = b.Input(kF32, {2, keys, depth});
  const auto over_keys = [&](ExprKind combine, const TensorRef& x) {
    return b.Reduce(combine, {2, queries}, {keys},
                    [&](const Indices& i, const Indices& r) { return x({i[0], i[1], r[0]}); });
  };
  const TensorRef products =
      b.Reduce(kAdd, {2, queries, keys}, {depth}, [&](const Indices& i, const Indices& r) {
        return q({i[0], i[1], r[0]}) * k({i[0], i[2], r[0]});
      });
  const TensorRef scores = b.Compute(products.shape, [&](const Indices& i) {
    return Select(Less(i[2], i[1] * i[1] * i[0]), Lowest(kF32), products(i) * 9);
  });
  const TensorRef peaks = over_keys(kMax, scores);
  const TensorRef weights = b.Compute(
      scores.shape, [&](const Indices& i) { return Unary(kExp, scores(i) - peaks({i[0], i[1]})); });
  const TensorRef totals = over_keys(kAdd, weights);
  const TensorRef sums =
      b.Reduce(kAdd, {2, queries, depth}, {keys}, [&](const Indices& i, const Indices& r) {
        return weights({i[0], i[1], r[0]}) * v({i[0], r[0], i[2]});
      });
  // A total that is NaN by the definition must not come out as 0.
  return writer.Finish(b.Compute(
      sums.shape, [&](const Indices& i) { return sums(i) / Max(totals({i[0], i[1]}), 1); }));
}

WorkloadExample ExampleOfKind(int kind, Random& random) {
  switch (kind) {
    case 0:
      return RandomIntegerExample(random);
    case 1:
      return RandomProduct(random);
    case 2:
      return RandomProduct(random, random.Chance(0.5) ? DType::kInt8 : DType::kUInt8);
    case 3:
      return MaskedAttention(random);
    case 4:
      return CausalAttention(random);
    case 5:
      return BlockedProduct(random, random.Pick(std::array{1, 9, 16}),
                            random.Pick(std::array{12, 32}), random.Pick(std::array{4, 4, 8}));
    default:
      return RandomExample(random);
  }
}

}  // namespace

Target CudaTarget(Precision precision, int units, int architecture) {
  return *codegen::MakeGpuTarget(
      {.architecture = architecture, .units = units, .precision = precision}, Architecture::kAmd64);
}

WorkloadExample RandomProduct(Random& random, DType data) {
  ExampleWriter writer(random);
  WorkloadBuilder& b = writer.builder;
  const DType sum = IsFloat(data) ? kF32 : DType::kInt32;
  const DType weights = IsFloat(data) ? kF32 : DType::kInt8;
  const bool is_constant = random.Chance(0.5);
  const Expr batch = writer.MaybeOpen({1, 1, 2});
  const Expr rows = writer.MaybeOpen({2, 16, 49});
  const Expr columns =
      is_constant ? random.Pick(std::array{8, 30, 64}) : writer.MaybeOpen({8, 32, 35});
  const Expr depth =
      is_constant ? random.Pick(std::array{27, 64, 136, 256}) : writer.MaybeOpen({27, 64, 136});
  const bool transposed = random.Chance(0.5);
  const Indices shape = transposed ? Indices{columns, depth} : Indices{depth, columns};
  const TensorRef x = b.Input(data, {batch, rows, depth});
  const TensorRef w = is_constant ? b.ConstantInput(weights, shape) : b.Input(weights, shape);
  const TensorRef sums =
      b.Reduce(kAdd, {batch, rows, columns}, {depth}, [&](const Indices& i, const Indices& r) {
        return Cast(sum, x({i[0], i[1], r[0]})) *
               Cast(sum, transposed ? w({i[2], r[0]}) : w({r[0], i[2]}));
      });
  return writer.Finish(b.Compute(sums.shape, [&](const Indices& i) { return Max(sums(i), -1); }));
}

GpuCase RandomGpuCase(int number) {
  constexpr int kKinds = 8;
  Random random(number + 1000 * GTEST_FLAG_GET(random_seed));
  const int kind = number % kKinds;
  const auto precision = static_cast<Precision>(kind == 1 ? number / kKinds % 3 : 0);
  const int architecture = precision == Precision::kFloat32 && random.Chance(0.25) ? 75 : 80;
  GpuCase drawn = {ExampleOfKind(kind, random),
                   CudaTarget(precision, random.Pick(std::array{1, 4, 108}), architecture)};
  if (precision != Precision::kFloat32) drawn.tolerance = 2e-3;
  Workload& workload = drawn.example.workload = Canonicalize(drawn.example.workload);
  // The limits refuse some draws from the space. Bytes always take their dot product.
  for (;;) {
    drawn.trace = *schedule::DeriveSchedule(workload, drawn.target, {{"dot0", 3}}, &random);
    const absl::Status status = Lower(workload, drawn.trace, drawn.target).status();
    if (status.ok()) return drawn;
    CHECK(absl::StrContains(status.message(), "the device allows")) << status << drawn.Describe();
  }
}

std::string CompareWithInterpreter(const GpuCase& drawn, const std::vector<Array>& outputs) {
  const auto& [workload, symbols, inputs] = drawn.example;
  const std::vector<Array> expected = *interpreter::InterpretWorkload(workload, inputs, symbols);
  std::string mismatches;
  for (size_t i = 0; i < expected.size(); ++i)
    mismatches +=
        DescribeMismatch(outputs.at(i).Reshaped(expected[i].shape()), expected[i], drawn.tolerance);
  return mismatches;
}

}  // namespace hone
