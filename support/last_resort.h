// Ends the process tidily when memory or threads run out. An exception cannot do that: LLVM is
// built without them, and one that leaves a thread aborts.
#pragma once

#include <string>

namespace hone {

// From now on, a failed `new` or an uncaught exception prints why, and exits with status 1.
void ExitWhenOutOfResources();

// Removes what is registered below, prints "hone: error: " and the message, and exits with
// status 1.
[[noreturn]] void ExitWithError(const char* message);

// A file or folder that such an exit must not leave behind.
void RemoveOnSuddenExit(const std::string& path);
void KeepOnSuddenExit(const std::string& path);

}  // namespace hone
