#include "compiler/language/state_gaps.h"

#include <algorithm>
#include <map>

namespace hone::language {

std::optional<std::set<ValueId>> FindReadersOfGaps(const Function& function,
                                                   const std::set<ValueId>& growths) {
  std::map<ValueId, ValueId> starts;  // By each value that has gaps.
  std::set<ValueId> readers;
  for (ValueId value = 0; value < function.size(); ++value) {
    const Binding& binding = function[value];
    if (binding.As<BranchNode>() != nullptr) return std::nullopt;
    const std::vector<ValueId>& operands = binding.operands;
    const auto has_gaps = [&](ValueId operand) { return starts.contains(operand); };
    if (std::ranges::none_of(operands, has_gaps)) {
      if (!growths.contains(value)) continue;
      if (binding.AsCall(Op::kUpdateCache) == nullptr) return std::nullopt;
      starts[value] = operands[2];
    } else if (binding.AsCall(Op::kStridedSlice) != nullptr && has_gaps(operands[0])) {
      starts[value] = starts.at(operands[0]);
    } else if (binding.AsCall(Op::kCausalAttention) != nullptr) {
      for (const ValueId cache : {operands[1], operands[2]}) {
        if (!has_gaps(cache) || starts.at(cache) != operands[3]) return std::nullopt;
      }
      readers.insert(value);
    } else if (value != function.result && binding.AsCall(Op::kSizesOf) == nullptr) {
      return std::nullopt;
    }
  }
  return readers.empty() ? std::nullopt : std::optional(readers);
}

}  // namespace hone::language
