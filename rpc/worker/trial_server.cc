#include "rpc/worker/trial_server.h"

#include <new>
#include <utility>

#include "rpc/worker/gpu_kernel.h"
#include "rpc/worker/model_requests.h"
#include "support/status.h"

namespace hone::rpc {

trial::Response TrialServer::Handle(const trial::Request& request,
                                    std::span<const Descriptor> files) {
  trial::Response response;
  absl::Status status;
  try {
    status = Dispatch(request, files, response);
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("the device is out of memory");
  }
  if (!status.ok()) {
    response.Clear();
    response.set_code(status.raw_code());
    response.set_message(status.message());
  }
  return response;
}

absl::Status TrialServer::Dispatch(const trial::Request& request, std::span<const Descriptor> files,
                                   trial::Response& response) {
  if (request.has_list_gpus()) return ServeListGpus(request.list_gpus(), response);
  if (request.has_gpu() && request.kind_case() == trial::Request::KIND_NOT_SET)
    return ServeOpenGpu(request.gpu());
  if (request.has_run_model()) {
    bench_.reset();
    return ServeRunModel(request.run_model(), files, request.threads(), response);
  }
  if (request.threads() < 1) return InvalidError("the request names no number of threads");
  if (!pool_ || pool_->threads() != request.threads()) {
    absl::StatusOr<host::ThreadPool> pool = host::ThreadPool::Create(request.threads());
    // The machine's fault, for which no candidate must be blamed.
    if (!pool.ok()) return absl::FailedPreconditionError(pool.status().message());
    pool_ = *std::move(pool);
  }
  switch (request.kind_case()) {
    case trial::Request::kTimeKernels:
      if (!bench_ || !bench_->Serves(request.time_kernels().buffers())) {
        bench_.reset();
        HONE_ASSIGN_OR_RETURN(bench_, KernelBench::Create(request.time_kernels().buffers()));
      }
      return bench_->Time(request.time_kernels(), *pool_, response);
    case trial::Request::kRunKernel: {
      // Always new buffers: a faulty kernel may have written to its inputs.
      bench_.reset();
      HONE_ASSIGN_OR_RETURN(bench_, KernelBench::Create(request.run_kernel().buffers()));
      return bench_->Run(request.run_kernel(), *pool_, response);
    }
    case trial::Request::kTimeModels:
      bench_.reset();
      return ServeTimeModels(request.time_models(), files, *pool_, response);
    default:
      break;
  }
  return InvalidError("the request is of no known kind");
}

}  // namespace hone::rpc
