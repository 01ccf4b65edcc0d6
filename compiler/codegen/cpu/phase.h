#pragma once

#include <string>

#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace llvm {
class Module;
}

namespace hone::codegen {

// Adds the function that emit.h describes, for one phase of an expanded kernel.
void AddPhaseFunction(const loop::Kernel& kernel, const loop::Phase& phase, const Target& target,
                      const std::string& name, llvm::Module& module);

}  // namespace hone::codegen
