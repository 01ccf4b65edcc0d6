#pragma once

namespace hone::codegen {

// LLVM aborts when its own allocations fail. From now on it calls ExitWithError.
void ExitWhenLlvmIsOutOfMemory();

}  // namespace hone::codegen
