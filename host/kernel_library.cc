#include "host/kernel_library.h"

#include <dlfcn.h>

#include "host/library_file.h"
#include "runtime/cpu.h"
#include "support/descriptor.h"
#include "support/status.h"

namespace hone::host {

absl::StatusOr<KernelLibrary> KernelLibrary::Load(std::string_view bytes) {
  runtime::AskForTiles();  // A bare kernel does not say whether it needs them.
  HONE_ASSIGN_OR_RETURN(const Descriptor file, Descriptor::InMemory(bytes));
  HONE_ASSIGN_OR_RETURN(std::shared_ptr<void> handle, OpenLibrary(file));
  return KernelLibrary(std::move(handle));
}

absl::StatusOr<std::vector<runtime::Phase>> KernelLibrary::Bind(
    const KernelCall& call, std::span<void* const> arguments) const {
  std::vector<runtime::Phase> phases;
  for (const PhaseCall& phase : call.phases) {
    void* function = dlsym(handle_.get(), phase.function.c_str());
    if (function == nullptr) return BugError("the library has no function ", phase.function);
    phases.push_back({reinterpret_cast<runtime::PhaseFunction>(function), arguments.data(),
                      call.symbols.data(), phase.tasks});
  }
  return phases;
}

absl::Status KernelLibrary::Run(const KernelCall& call, std::span<void* const> arguments,
                                ThreadPool& pool) const {
  HONE_ASSIGN_OR_RETURN(const std::vector<runtime::Phase> phases, Bind(call, arguments));
  return pool.Run(phases, call.scratch_bytes);
}

}  // namespace hone::host
