#include <array>
#include <utility>
#include <vector>

#include "compiler/ops/ops.h"
#include "compiler/tensor/builder.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

int64_t OneOf(Random& random, std::initializer_list<int64_t> values) { return random.Pick(values); }

// The operands from `first_constant` on are weights.
WorkloadExample ExampleOfCall(const CallNode& call, std::vector<Array> operands,
                              size_t first_constant) {
  WorkloadBuilder builder;
  std::vector<TensorRef> tensors;
  for (const Array& array : operands) {
    const std::vector<Expr> shape(array.shape().begin(), array.shape().end());
    tensors.push_back(tensors.size() < first_constant ? builder.Input(array.type(), shape)
                                                      : builder.ConstantInput(array.type(), shape));
  }
  builder.Output(ops::DefineCall(call, tensors, builder)->front());
  return {std::move(builder).Finish(), {}, std::move(operands)};
}

}  // namespace

WorkloadExample BlockedProduct(Random& random, int64_t rows, int64_t columns, int64_t bits) {
  const int64_t block = OneOf(random, {16, 32, 32, 64});
  const int64_t blocks = OneOf(random, {1, 3, 6});
  const int64_t depth = block * blocks;
  // The extremes of both factors show a sum that saturates.
  const bool is_extreme = random.Below(4) == 0;
  Array data = RandomArray(DType::kFloat32, {rows, depth}, random);
  Array words(DType::kUInt32, {columns, depth * bits / 32});
  for (int64_t i = 0; is_extreme && i < data.size(); ++i) data.SetFloat(i, -1);
  for (int64_t i = 0; i < words.size(); ++i)
    words.SetInt(i, is_extreme ? 0xffffffff : random.Below(int64_t{1} << 32U));
  std::vector<Array> operands = {data, words};
  for (int64_t parts = OneOf(random, {1, 1, 2}); parts > 0; --parts)
    operands.push_back(RandomArray(DType::kFloat32, {columns, blocks}, random));
  return ExampleOfCall(
      {Op::kDenseBlocks, {{"bits", bits}, {"block_size", block}, {"depth", depth}}}, operands, 1);
}

WorkloadExample CausalAttention(Random& random) {
  const int64_t queries = OneOf(random, {1, 1, 7, 40});
  const int64_t past = OneOf(random, {0, 3, 50});
  const Shape cache = {2, OneOf(random, {1, 2}), past + queries, OneOf(random, {8, 32})};
  const Shape rows = {2, cache[1], OneOf(random, {1, 3}), queries, cache[3]};
  return ExampleOfCall(
      {Op::kCausalAttention,
       {{"scale", 0.5}, {"window", OneOf(random, {0, 0, 5})}, {"gaps", random.Chance(0.5)}}},
      {RandomArray(DType::kFloat32, rows, random), RandomArray(DType::kFloat32, cache, random),
       RandomArray(DType::kFloat32, cache, random),
       Array::FromInts(DType::kInt64, {2}, std::array{past, past / 2})},
      4);
}

}  // namespace hone
