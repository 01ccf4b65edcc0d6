// A sequence is a tuple, so its length is known and it costs nothing. One whose length depends on
// the run is an empty tuple and then the stack of its items. An optional value is the value itself,
// or else a tuple of one empty tuple.
#pragma once

#include "compiler/frontend/onnx/node_writer.h"

namespace hone::frontend {

// The sequence with each of `rows` as a further item. All items must have one shape.
ValueOr Extended(NodeWriter& node, const TypedValue& sequence, const Term& rows);

}  // namespace hone::frontend
