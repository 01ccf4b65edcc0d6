// The threads and memory of a compiled model, for hone's own use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/hone.h"
#include "runtime/phase.h"

namespace hone::host {

// Zeroed memory of the kind that holds a model's arena and weights: on huge pages where possible,
// and aligned to a page.
absl::StatusOr<std::shared_ptr<std::byte>> AllocatePages(int64_t bytes);

// The runtime's pool, with scratch for each thread. For one caller at a time.
class ThreadPool {
 public:
  // `threads` counts the caller; 0 means one for each core that the process may use.
  static absl::StatusOr<ThreadPool> Create(int threads, bool pin = false);

  int threads() const;

  // Runs the phases in order, in one parallel region, as a model does. Thread i of n starts on the
  // i-th n-th of each phase's tasks. It allocates only if `scratch_bytes` is the largest yet.
  absl::Status Run(std::span<const runtime::Phase> phases, int64_t scratch_bytes = 0);

  const std::shared_ptr<HonePool>& handle() const { return pool_; }

 private:
  ThreadPool() = default;

  std::shared_ptr<HonePool> pool_;
  std::shared_ptr<std::byte> scratch_;
  int64_t scratch_stride_ = 0;
};

}  // namespace hone::host
