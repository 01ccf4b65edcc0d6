#include "compiler/passes/rewrites/merge_products.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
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

bool IsBlockedProduct(const Function& function, ValueId value) {
  const auto is_constant = [&](ValueId part) { return ConstantOf(function[part]) != nullptr; };
  return function[value].AsCall(Op::kDenseBlocks) != nullptr &&
         std::ranges::all_of(std::span(function[value].operands).subspan(1), is_constant);
}

// Products merge if they agree in this: the data, the attributes and the types.
std::string KindOf(const Function& function, const Binding& product) {
  const Attributes& attributes = product.As<CallNode>()->attributes;
  std::string kind = absl::StrCat(product.operands[0], " ", static_cast<int>(product.type.dtype()));
  if (product.AsCall(Op::kMatmul) != nullptr) {
    absl::StrAppend(&kind, " product ", attributes["transpose_a"].AsBool(),
                    attributes["transpose_b"].AsBool());
  } else {
    absl::StrAppend(&kind, " blocks ", attributes["bits"].AsInt(), " ",
                    attributes["block_size"].AsInt(), " ",
                    function[product.operands[1]].type.shape()[1]);
  }
  for (const ValueId weights : std::span(product.operands).subspan(1))
    absl::StrAppend(&kind, " ", static_cast<int>(function[weights].type.dtype()));
  return kind;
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

absl::StatusOr<ValueId> AddMergedBlocks(ops::GraphBuilder& builder, const Function& function,
                                        const Siblings& siblings, Binding product) {
  for (size_t operand = 1; operand < product.operands.size(); ++operand) {
    std::vector<ValueId> parts;
    for (const ValueId sibling : siblings.sums) {
      parts.push_back(builder.Constant(*ConstantOf(function[function[sibling].operands[operand]])));
      AppendSources(product.sources, function[sibling]);
    }
    HONE_ASSIGN_OR_RETURN(product.operands[operand], builder.Call(Op::kConcatenate, parts));
  }
  return builder.Add(product);
}

}  // namespace

absl::StatusOr<Function> MergeProducts(const Function& function) {
  const Users users = FindUsers(function);
  const auto is_elementwise = [&](ValueId user) {
    return user < function.size() && IsCallOf(function[user], ops::OpFamily::kElementwise);
  };
  std::vector<Siblings> families;
  absl::flat_hash_map<ValueId, size_t> family_of_sum;
  absl::flat_hash_map<std::string, size_t> open_families;
  for (ValueId sum = 0; sum < function.size(); ++sum) {
    const bool is_blocked = IsBlockedProduct(function, sum);
    if ((!is_blocked && !IsBiasedProduct(function, users, sum)) ||
        std::ranges::any_of(users[sum], is_elementwise))
      continue;
    const auto [entry, is_new] = open_families.try_emplace(
        KindOf(function, function[is_blocked ? sum : function[sum].operands[0]]));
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
          HONE_ASSIGN_OR_RETURN(
              siblings.merged,
              binding.AsCall(Op::kDenseBlocks) != nullptr
                  ? AddMergedBlocks(builder, function, siblings, binding)
                  : AddMerged(builder, function, siblings, builder[binding.operands[0]]));
        }
        const int64_t begin = siblings.columns_taken;
        siblings.columns_taken += binding.type.shape().back();
        return AddSlice(builder, *siblings.merged, binding.type.rank() - 1, begin,
                        siblings.columns_taken);
      });
}

}  // namespace hone::passes
