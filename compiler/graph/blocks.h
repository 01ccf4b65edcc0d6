// How a function's blocks nest. graph.h says what they are.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

// A block is named by its OpenNode. This one is the function's whole body.
inline constexpr ValueId kWholeBody = -1;

class BlockTree {
 public:
  // Borrows the function.
  explicit BlockTree(const Function& function);

  // The innermost block that holds it. An OpenNode and its CloseNode lie outside their own.
  ValueId BlockOf(ValueId value) const { return blocks_[value]; }
  // The CloseNode, or the function's size.
  ValueId EndOf(ValueId block) const {
    return block == kWholeBody ? function_.size() : ends_[block];
  }
  // The binding that runs it: a local function's CloseNode, or an arm's BranchNode.
  ValueId OwnerOf(ValueId block) const { return owners_[block]; }
  ValueId ResultOf(ValueId block) const;
  bool IsFunction(ValueId block) const;
  // Whether its function ends with its value, and does nothing after it.
  bool IsLast(ValueId value) const;
  // Its parameters or arguments are the bindings from block + 1 on.
  int ArgumentCount(ValueId block) const;

  // Its own bindings in order, other than arguments, OpenNodes and the CloseNodes of arms.
  std::vector<ValueId> Statements(ValueId block) const;
  // The values from outside that it uses, in order.
  std::vector<ValueId> Captures(ValueId block) const;

 private:
  const Function& function_;
  std::vector<ValueId> blocks_;
  std::vector<ValueId> ends_;
  std::vector<ValueId> owners_;
};

// An order for SelectBindings, in which each `movable` statement lies in the innermost arm that
// holds all its uses. None moves into a local function, where it might run many times.
std::vector<ValueId> SinkIntoArms(const Function& function, const std::vector<bool>& movable);

}  // namespace hone
