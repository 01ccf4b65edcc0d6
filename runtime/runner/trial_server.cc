#include "runtime/runner/trial_server.h"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/runner/loaded_model.h"
#include "runtime/runner/trial_data.h"
#include "runtime/runner/trial_timing.h"
#include "support/random.h"
#include "support/status.h"

namespace hone {
namespace {

// No cache holds more, so one model's run cannot slow the other's by evicting its weights.
constexpr int64_t kCacheableWeightBytes = 128 << 20;

absl::StatusOr<std::shared_ptr<std::byte>> MakeInput(const TensorDescription& input,
                                                     Random& random) {
  int64_t bytes = input.type.bits / 8;
  for (const int64_t extent : input.shape) bytes *= extent;
  HONE_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> data,
                        AllocatePages(std::max<int64_t>(bytes, 1)));
  HONE_RETURN_IF_ERROR(FillRandomly(Memory(data.get(), bytes), input.type, -1, 1, random));
  return data;
}

}  // namespace

trial::Response TrialServer::Handle(const trial::Request& request) {
  trial::Response response;
  if (const absl::Status status = Dispatch(request, response); !status.ok()) {
    response.Clear();
    response.set_code(status.raw_code());
    response.set_message(status.message());
  }
  return response;
}

absl::Status TrialServer::Dispatch(const trial::Request& request, trial::Response& response) {
  if (request.threads() < 1) return InvalidError("the request names no number of threads");
  if (!pool_ || pool_->threads() != request.threads()) {
    HONE_ASSIGN_OR_RETURN(pool_, ThreadPool::Create(request.threads()));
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
    case trial::Request::kAppendModels:
      return AppendModels(request.append_models());
    case trial::Request::kTimeModels:
      return TimeModels(request.time_models(), response);
    case trial::Request::KIND_NOT_SET:
      break;
  }
  return InvalidError("the request is of no known kind");
}

absl::Status TrialServer::AppendModels(const trial::AppendModels& request) {
  const std::array<std::string_view, 2> pieces = {request.candidate(), request.incumbent()};
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (!model_files_[i].is_open()) {
      HONE_ASSIGN_OR_RETURN(model_files_[i], Descriptor::InMemory(""));
    }
    if (!model_files_[i].Write(pieces[i])) return absl::ErrnoToStatus(errno, "cannot keep a model");
  }
  return absl::OkStatus();
}

absl::Status TrialServer::TimeModels(const trial::TimeModels& request, trial::Response& response) {
  bench_.reset();
  std::vector<LoadedModel> models;
  for (Descriptor& file : std::exchange(model_files_, {})) {
    if (!file.is_open()) return InvalidError("no models were sent");
    HONE_ASSIGN_OR_RETURN(LoadedModel model, LoadedModel::Load(file.Path(), *pool_));
    models.push_back(std::move(model));
    file = Descriptor();
  }
  std::vector<std::shared_ptr<std::byte>> inputs;
  Random random(1);
  for (const TensorDescription& input : models[0].description().inputs) {
    HONE_ASSIGN_OR_RETURN(inputs.emplace_back(), MakeInput(input, random));
    for (LoadedModel& model : models) {
      HONE_RETURN_IF_ERROR(model.SetInput(input, inputs.back().get()));
    }
  }
  for (LoadedModel& model : models) {
    HONE_RETURN_IF_ERROR(model.Run());
    for (size_t i = 0; i < model.description().outputs.size(); ++i) {
      response.add_outputs(model.Output(i).data(), model.Output(i).size());
    }
  }
  return TimeInAlternation(
      request.effort(),
      [&](bool candidate) -> absl::StatusOr<double> {
        LoadedModel& model = models[candidate ? 0 : 1];
        if (model.description().weight_bytes <= kCacheableWeightBytes) {
          HONE_RETURN_IF_ERROR(model.Run());
        }
        return TimeCall([&] { return model.Run(); });
      },
      response);
}

}  // namespace hone
