// What a C compiler would not find the best instructions for, and so is a call of a small function.
#pragma once

#include <string>
#include <string_view>

#include "compiler/codegen/gpu/c_values.h"
#include "compiler/loop/statement.h"

namespace hone::codegen {

// Prints the parts of a scalar that are such calls, so that `out` knows them by name.
void NameIdioms(const Expr& value, ValuePrinter& out);

// False, with nothing printed, unless the store only copies neighbouring elements.
bool PrintBlockCopy(const loop::Store& store, ValuePrinter& out);

// The functions that `kernels` call: in Arm's DSP instructions where there are any, and else plain.
std::string DefineIdioms(std::string_view kernels);

}  // namespace hone::codegen
