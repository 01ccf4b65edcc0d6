#include "compiler/graph/blocks.h"

#include <algorithm>
#include <optional>
#include <ranges>

namespace hone {
namespace {

// Blocks move with their owners, so it goes backwards and meets every user before what it uses.
class Sinker {
 public:
  explicit Sinker(const Function& function)
      : function_(function),
        tree_(function),
        homes_(function.size()),
        sites_(function.size()),
        members_(function.size() + 1) {}

  std::vector<ValueId> Order(const std::vector<bool>& movable) {
    sites_[function_.result] = kWholeBody;
    for (ValueId value = function_.size() - 1; value >= 0; --value) {
      const Binding& binding = function_[value];
      const bool closes = binding.As<CloseNode>() != nullptr;
      const bool closes_arm = closes && !tree_.IsFunction(binding.operands[0]);
      if (binding.As<OpenNode>() != nullptr) continue;
      homes_[value] = tree_.BlockOf(value);
      if (!closes_arm) {
        if (movable[value] && sites_[value]) Sink(value);
        members_[homes_[value] + 1].push_back(value);
      }
      for (const ValueId operand : binding.operands) {
        const ValueId site = closes ? binding.operands[0] : homes_[value];
        sites_[operand] = Enclosing(site, sites_[operand].value_or(site));
      }
    }
    Append(kWholeBody);
    return std::move(order_);
  }

 private:
  ValueId Parent(ValueId block) const { return homes_[tree_.OwnerOf(block)]; }

  int Depth(ValueId block) const { return block == kWholeBody ? 0 : 1 + Depth(Parent(block)); }

  ValueId Enclosing(ValueId a, ValueId b) const {
    for (int lead = a == b ? 0 : Depth(a) - Depth(b); a != b;) {
      if (lead > 0) {
        a = Parent(a);
        --lead;
      } else {
        b = Parent(b);
        ++lead;
      }
    }
    return a;
  }

  void Sink(ValueId value) {
    ValueId home = *sites_[value];
    for (ValueId block = home; block != homes_[value]; block = Parent(block)) {
      if (tree_.IsFunction(block)) home = Parent(block);
    }
    homes_[value] = home;
  }

  void Append(ValueId block) {
    if (block != kWholeBody) order_.push_back(block);
    const int arguments = tree_.ArgumentCount(block);
    for (int i = 1; i <= arguments; ++i) order_.push_back(block + i);
    for (const ValueId value : std::views::reverse(members_[block + 1])) {
      if (value > block && value <= block + arguments) continue;
      const Binding& binding = function_[value];
      if (binding.As<CloseNode>() != nullptr) Append(binding.operands[0]);
      for (size_t arm = 1; binding.As<BranchNode>() != nullptr && arm < binding.operands.size();
           ++arm) {
        Append(function_[binding.operands[arm]].operands[0]);
        order_.push_back(binding.operands[arm]);
      }
      order_.push_back(value);
    }
  }

  const Function& function_;
  BlockTree tree_;
  std::vector<ValueId> homes_;
  std::vector<std::optional<ValueId>> sites_;  // The innermost block around the uses so far.
  std::vector<std::vector<ValueId>> members_;  // Of each block + 1, backwards.
  std::vector<ValueId> order_;
};

}  // namespace

BlockTree::BlockTree(const Function& function)
    : function_(function),
      blocks_(function.size()),
      ends_(function.size()),
      owners_(function.size()) {
  ValueId block = kWholeBody;
  for (ValueId value = 0; value < function.size(); ++value) {
    const Binding& binding = function[value];
    if (binding.As<CloseNode>() != nullptr) {
      ends_[block] = owners_[block] = value;
      block = blocks_[block];
    }
    blocks_[value] = block;
    if (binding.As<OpenNode>() != nullptr) block = value;
    if (binding.As<BranchNode>() == nullptr) continue;
    for (const ValueId arm : std::span(binding.operands).subspan(1))
      owners_[function[arm].operands[0]] = value;
  }
}

ValueId BlockTree::ResultOf(ValueId block) const {
  return block == kWholeBody ? function_.result : function_[ends_[block]].operands[1];
}

bool BlockTree::IsFunction(ValueId block) const {
  return block == kWholeBody || function_[block].As<OpenNode>()->is_function;
}

bool BlockTree::IsLast(ValueId value) const {
  const ValueId block = blocks_[value];
  return value == ResultOf(block) && value == EndOf(block) - 1 &&
         (IsFunction(block) || IsLast(owners_[block]));
}

int BlockTree::ArgumentCount(ValueId block) const {
  if (block == kWholeBody) return static_cast<int>(function_.parameters().size());
  int count = 0;
  while (function_[block + 1 + count].As<ArgumentNode>() != nullptr) ++count;
  return count;
}

std::vector<ValueId> BlockTree::Statements(ValueId block) const {
  std::vector<ValueId> statements;
  for (ValueId value = block + 1 + ArgumentCount(block); value < EndOf(block); ++value) {
    if (function_[value].As<OpenNode>() != nullptr) value = owners_[value];
    statements.push_back(value);
  }
  return statements;
}

std::vector<ValueId> BlockTree::Captures(ValueId block) const {
  std::vector<ValueId> captures;
  for (ValueId value = block + 1; block != kWholeBody && value <= ends_[block]; ++value) {
    for (const ValueId operand : function_[value].operands) {
      if (operand < block) captures.push_back(operand);
    }
  }
  std::ranges::sort(captures);
  captures.erase(std::ranges::unique(captures).begin(), captures.end());
  return captures;
}

std::vector<ValueId> SinkIntoArms(const Function& function, const std::vector<bool>& movable) {
  return Sinker(function).Order(movable);
}

}  // namespace hone
