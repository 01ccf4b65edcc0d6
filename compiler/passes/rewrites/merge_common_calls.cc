#include "compiler/passes/rewrites/merge_common_calls.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// Larger integer constants are likely to be quantised weights.
constexpr int64_t kLargestComparedBytes = 4096;

bool IsComparable(const Array& array) {
  return !IsFloat(array.type()) && array.byte_size() <= kLargestComparedBytes;
}

std::string KeyOfCall(const Binding& binding) {
  const CallNode& call = *binding.As<CallNode>();
  std::string key = absl::StrCat(OpName(call.op), " ", absl::StrJoin(binding.operands, " "));
  for (const auto& [name, attribute] : call.attributes) {
    absl::StrAppend(&key, " ", name, "=", ToString(attribute));
  }
  return key;
}

// Equal for bindings that are known to be equal.
std::optional<std::string> KeyOf(const ops::GraphBuilder& builder, const Binding& binding) {
  if (const Array* array = ConstantOf(binding)) {
    if (!IsComparable(*array)) return std::nullopt;
    return absl::StrCat(
        ToString(binding.type),
        std::string_view(reinterpret_cast<const char*>(array->data()), array->byte_size()));
  }
  const auto* call = binding.As<CallNode>();
  const auto is_weight = [&](ValueId operand) {
    const Array* array = builder.ConstantOf(operand);
    return array != nullptr && IsFloat(array->type());
  };
  if (call == nullptr || std::ranges::any_of(binding.operands, is_weight)) return std::nullopt;
  return KeyOfCall(binding);
}

}  // namespace

absl::StatusOr<Function> MergeCommonConstants(const Function& function) {
  absl::flat_hash_map<std::string, ValueId> seen;
  absl::flat_hash_set<ValueId> constants;
  return ops::RewriteFunction(
      function,
      [&](ops::GraphBuilder& builder, const Binding& binding, ValueId) -> absl::StatusOr<ValueId> {
        const Array* array = ConstantOf(binding);
        const auto is_constant = [&](ValueId operand) { return constants.contains(operand); };
        if (array == nullptr && (binding.As<CallNode>() == nullptr ||
                                 !std::ranges::all_of(binding.operands, is_constant)))
          return builder.Add(binding);
        const auto [entry, is_new] = seen.try_emplace(
            array == nullptr ? KeyOfCall(binding)
            : IsComparable(*array)
                ? *KeyOf(builder, binding)
                : absl::StrCat(reinterpret_cast<uintptr_t>(array->data()), ToString(binding.type)));
        if (is_new) {
          HONE_ASSIGN_OR_RETURN(entry->second, builder.Add(binding));
          constants.insert(entry->second);
        }
        return entry->second;
      });
}

absl::StatusOr<Function> MergeCommonCalls(const Function& function) {
  absl::flat_hash_map<std::string, ValueId> seen;
  return ops::RewriteFunction(
      function,
      [&](ops::GraphBuilder& builder, const Binding& binding, ValueId) -> absl::StatusOr<ValueId> {
        const std::optional<std::string> key = KeyOf(builder, binding);
        if (!key) return builder.Add(binding);
        const auto [entry, is_new] = seen.try_emplace(*key);
        if (is_new) {
          HONE_ASSIGN_OR_RETURN(entry->second, builder.Add(binding));
        }
        return entry->second;
      });
}

}  // namespace hone::passes
