// Scalar operations as C text that means the same in CUDA and OpenCL, and what the interpreter
// does.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/tensor/expr.h"

namespace hone::codegen {

// The type that computes with it, and the one that holds it in memory.
std::string_view ValueType(DType type);
std::string_view StorageType(DType type);
std::string FromStorage(DType type, std::string_view text);
std::string ToStorage(DType type, std::string_view text);

std::string Literal(const Expr& constant);

// The operands are names or literals, since the result may repeat them.
std::string Operation(const Expr& node, std::span<const std::string> operands);

}  // namespace hone::codegen
