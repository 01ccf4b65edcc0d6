// Decides where each value lies, so that views, concatenations and outputs cost few copies.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/passes/fusion/groups.h"
#include "compiler/passes/fusion/strided_layout.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::passes {

struct Place {
  StorageKind kind = StorageKind::kIntermediate;
  int index = 0;
  StridedLayout layout;

  friend bool operator==(const Place&, const Place&) = default;
};

// What one kernel does.
struct ValueStore {
  ValueId value = 0;
  Place destination;
  // If the kernel only copies the value from its own place: the binding that wants it here.
  // Otherwise the kernel computes the group whose root the value is.
  std::optional<ValueId> copy_for;
};

struct Placement {
  std::vector<Place> places;       // For each tensor that is not inside a group.
  std::vector<ValueStore> stores;  // In order.
  std::vector<Array> constants;
  Sizes intermediate_bytes;
  std::map<int, int> extended_inputs;  // By output. See Port.
};

Placement PlaceValues(const Function& function, const Groups& groups);

}  // namespace hone::passes
