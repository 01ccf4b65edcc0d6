#include "compiler/codegen/llvm_errors.h"

#include "llvm/Support/ErrorHandling.h"
#include "support/last_resort.h"

namespace hone::codegen {

void ExitWhenLlvmIsOutOfMemory() {
  llvm::install_bad_alloc_error_handler([](void* /*data*/, const char* /*reason*/,
                                           bool /*diagnose*/) { ExitWithError("out of memory"); });
}

}  // namespace hone::codegen
