// The integer operations of tensor expressions, built from gates.
#pragma once

#include <span>
#include <vector>

#include "compiler/tensor/expr.h"
#include "hardware/circuit/netlist.h"

namespace hone::hardware {

// The exact result, before it wraps to a type.
NetId Operate(Netlist& nets, ExprKind kind, NetId a, NetId b);
// What `expr` makes of operands with these values.
NetId Operate(Netlist& nets, const Expr& expr, std::span<const NetId> operands);

// Combines them in a balanced tree.
NetId OperateOnAll(Netlist& nets, ExprKind kind, std::vector<NetId> values, DType type);

}  // namespace hone::hardware
