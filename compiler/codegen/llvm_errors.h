#pragma once

namespace hone {

// LLVM aborts when its own allocations fail. From now on it calls ExitWithError.
void ExitWhenLlvmIsOutOfMemory();

}  // namespace hone
