#include "host/thread_pool.h"

#include "absl/strings/str_cat.h"
#include "runtime/pool.h"
#include "runtime/system.h"
#include "runtime/topology.h"
#include "support/status.h"

namespace hone::host {

absl::StatusOr<std::shared_ptr<std::byte>> AllocatePages(int64_t bytes) {
  std::byte* pages = bytes < 0 ? nullptr : runtime::MapPages(bytes);
  if (pages == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("out of memory for ", bytes, " bytes"));
  }
  return std::shared_ptr<std::byte>(
      pages, [bytes](std::byte* start) { runtime::UnmapPages(start, bytes); });
}

absl::StatusOr<ThreadPool> ThreadPool::Create(int threads, bool pin) {
  if (threads == 0) threads = runtime::AllowedCpus().topology().cores;
  HonePool* handle = nullptr;
  HoneError error;
  if (runtime::CreatePool(threads, pin, &handle, &error) != HONE_OK) {
    return InvalidError(error.message);
  }
  ThreadPool pool;
  pool.pool_.reset(handle, handle->release);
  return pool;
}

int ThreadPool::threads() const { return pool_->threads; }

absl::Status ThreadPool::Run(std::span<const runtime::Phase> phases, int64_t scratch_bytes) {
  if (scratch_bytes > scratch_stride_) {
    const int64_t stride = runtime::RoundUp(scratch_bytes, runtime::kPageBytes);
    HONE_ASSIGN_OR_RETURN(scratch_, AllocatePages(stride * threads()));
    scratch_stride_ = stride;
  }
  pool_->run(pool_.get(),
             {phases.data(), phases.size(), scratch_.get(), static_cast<size_t>(scratch_stride_)});
  return absl::OkStatus();
}

}  // namespace hone::host
