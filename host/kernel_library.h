// Loads and runs kernels that are not part of a model.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "host/kernel_call.h"
#include "host/thread_pool.h"
#include "runtime/phase.h"

namespace hone::host {

// Copies share the code, which is unloaded with the last of them.
class KernelLibrary {
 public:
  // Takes the bytes that LinkKernels made.
  static absl::StatusOr<KernelLibrary> Load(std::string_view bytes);

  // The phases to give to ThreadPool::Run. They borrow the library, `call` and `arguments`.
  absl::StatusOr<std::vector<runtime::Phase>> Bind(const KernelCall& call,
                                                   std::span<void* const> arguments) const;

  absl::Status Run(const KernelCall& call, std::span<void* const> arguments,
                   ThreadPool& pool) const;

 private:
  explicit KernelLibrary(std::shared_ptr<void> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<void> handle_;
};

}  // namespace hone::host
