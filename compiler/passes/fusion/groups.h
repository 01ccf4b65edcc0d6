// The rules of fusion: which calls share a workload.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/passes/fusion/view.h"

namespace hone::passes {

// Only a group's last call, its root, is used outside it. So groups form no cycle, and can run in
// the order of their roots. A call in no group is a view or a concatenation.
struct Groups {
  std::vector<std::vector<ValueId>> members;    // By root, in order. Empty for other values.
  std::vector<std::optional<ValueView>> views;  // By value.
};

// With `saves_memory`, a window does not join the convolution before it, whose rows it would need
// again.
Groups FormGroups(const Function& function, bool saves_memory = false);

// Whether a call reduces: each group forms around such calls, if it has any.
bool IsAnchor(const Binding& binding);

}  // namespace hone::passes
