// The integer operations of tensor expressions, built from gates.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "compiler/tensor/expr.h"
#include "hardware/circuit/netlist.h"

namespace hone::hardware {

// The exact result, before it wraps to a type.
NetId Operate(Netlist& nets, ExprKind kind, NetId a, NetId b);
// What `expr` makes of operands with these values.
NetId Operate(Netlist& nets, const Expr& expr, std::span<const NetId> operands);

// shared * a and shared * b from one DSP slice, if its ports are wide enough.
std::optional<std::array<NetId, 2>> MultiplyPair(Netlist& nets, NetId shared, NetId a, NetId b);

// Combines them in a balanced tree.
NetId OperateOnAll(Netlist& nets, ExprKind kind, std::vector<NetId> values, DType type);

}  // namespace hone::hardware
