#include "compiler/passes/rewrites/merge_products.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

constexpr size_t kMostMergedProducts = 8;

using Users = std::vector<std::vector<ValueId>>;

// Matches matmul(data, weights) + bias, as FoldScaleAndShift leaves it.
bool IsBiasedProduct(const Function& function, const Users& users, ValueId value) {
  const Binding& sum = function[value];
  if (sum.AsCall(Op::kAdd) == nullptr) return false;
  const Binding& product = function[sum.operands[0]];
  if (product.AsCall(Op::kMatmul) == nullptr || users[sum.operands[0]].size() != 1) return false;
  const Array* weights = ConstantOf(function[product.operands[1]]);
  const Array* bias = ConstantOf(function[sum.operands[1]]);
  return weights != nullptr && weights->shape().size() == 2 && bias != nullptr &&
         bias->shape() == Shape{product.type.shape().back()};
}

struct Siblings {
  std::vector<ValueId> sums;
  std::optional<ValueId> merged;  // In the new function.
  int64_t columns_taken = 0;
};

absl::StatusOr<ValueId> AddMerged(ops::GraphBuilder& builder, const Function& function,
                                  const Siblings& siblings, Binding product) {
  std::vector<ValueId> weights;
  std::vector<ValueId> biases;
  for (const ValueId sum : siblings.sums) {
    const Binding& sibling = function[function[sum].operands[0]];
    weights.push_back(builder.Constant(*ConstantOf(function[sibling.operands[1]])));
    biases.push_back(builder.Constant(*ConstantOf(function[function[sum].operands[1]])));
    AppendSources(product.sources, sibling);
    AppendSources(product.sources, function[sum]);
  }
  const int axis = product.As<CallNode>()->attributes["transpose_b"].AsBool() ? 0 : 1;
  HONE_ASSIGN_OR_RETURN(product.operands[1],
                        builder.Call(Op::kConcatenate, weights, {{"axis", axis}}));
  HONE_ASSIGN_OR_RETURN(const ValueId bias, builder.Call(Op::kConcatenate, biases));
  HONE_ASSIGN_OR_RETURN(const ValueId merged, builder.Add(product));
  return builder.Call(Op::kAdd, {merged, bias});
}

}  // namespace

absl::StatusOr<Function> MergeProducts(const Function& function) {
  const Users users = FindUsers(function);
  const auto is_elementwise = [&](ValueId user) {
    return user < function.size() && IsCallOf(function[user], ops::OpFamily::kElementwise);
  };
  std::vector<Siblings> families;
  absl::flat_hash_map<ValueId, size_t> family_of_sum;
  absl::flat_hash_map<std::tuple<ValueId, bool, bool, DType, DType>, size_t> open_families;
  for (ValueId sum = 0; sum < function.size(); ++sum) {
    if (!IsBiasedProduct(function, users, sum) || std::ranges::any_of(users[sum], is_elementwise)) {
      continue;
    }
    const Binding& product = function[function[sum].operands[0]];
    const Attributes& attributes = product.As<CallNode>()->attributes;
    const auto [entry, is_new] = open_families.try_emplace(
        {product.operands[0], attributes["transpose_a"].AsBool(),
         attributes["transpose_b"].AsBool(), function[product.operands[1]].type.dtype(),
         product.type.dtype()});
    if (is_new || families[entry->second].sums.size() == kMostMergedProducts) {
      entry->second = families.size();
      families.emplace_back();
    }
    families[entry->second].sums.push_back(sum);
    family_of_sum[sum] = entry->second;
  }

  return ops::RewriteFunction(
      function,
      [&](ops::GraphBuilder& builder, const Binding& binding,
          ValueId old) -> absl::StatusOr<ValueId> {
        const auto found = family_of_sum.find(old);
        if (found == family_of_sum.end() || families[found->second].sums.size() == 1) {
          return builder.Add(binding);
        }
        Siblings& siblings = families[found->second];
        if (!siblings.merged) {
          HONE_ASSIGN_OR_RETURN(siblings.merged, AddMerged(builder, function, siblings,
                                                           builder[binding.operands[0]]));
        }
        const int64_t begin = siblings.columns_taken;
        siblings.columns_taken += binding.type.shape().back();
        return AddSlice(builder, *siblings.merged, binding.type.rank() - 1, begin,
                        siblings.columns_taken);
      });
}

}  // namespace hone::passes
