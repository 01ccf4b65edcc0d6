#include "api/machine/remote_model.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <limits>
#include <utility>

#include "api/internal/running.h"
#include "rpc/worker/trial.pb.h"
#include "support/status.h"

namespace hone::api {
namespace {

// The agent's own --time-limit ends a run that hangs.
constexpr double kNoTimeout = std::numeric_limits<double>::max();

std::vector<host::TensorDescription> Decode(
    const google::protobuf::RepeatedPtrField<trial::Tensor>& all) {
  std::vector<host::TensorDescription> tensors;
  for (const trial::Tensor& tensor : all) {
    const trial::ElementType& type = tensor.type();
    tensors.push_back({tensor.name(),
                       {static_cast<uint8_t>(type.code()), static_cast<uint8_t>(type.bits()), 1},
                       {tensor.shape().begin(), tensor.shape().end()},
                       {tensor.size_names().begin(), tensor.size_names().end()}});
  }
  return tensors;
}

absl::StatusOr<Array> DecodeArray(const codegen::ModelTensor& tensor, const std::string& bytes) {
  auto expected = static_cast<double>(ByteWidth(tensor.type));
  for (const int64_t extent : tensor.shape)
    expected *= extent < 0 ? 1e30 : static_cast<double>(extent);
  if (expected != static_cast<double>(bytes.size())) {
    return absl::DataLossError("the device's outputs are malformed");
  }
  Array array(tensor.type, tensor.shape);
  std::copy_n(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size(), array.mutable_data());
  return array;
}

class RemoteModel final : public RunnableModel {
 public:
  RemoteModel(rpc::Device& device, Descriptor library, int threads) : device_(device) {
    files_[0] = std::move(library);
    request_.set_threads(threads);
    request_.mutable_run_model();
  }

  absl::Status Describe() {
    HONE_ASSIGN_OR_RETURN(const trial::Response response,
                          device_.Call(request_, kNoTimeout, std::span(files_).first(1)));
    const trial::Model& model = response.model();
    description_ = {.inputs = Decode(model.inputs()),
                    .optional_inputs = Decode(model.optional_inputs()),
                    .outputs = Decode(model.outputs()),
                    .cpu = model.cpu()};
    for (const trial::Kernel& kernel : model.kernels()) {
      description_.kernels.push_back(
          {kernel.name(), kernel.description(), kernel.flops(), kernel.bytes()});
    }
    threads_ = model.threads();
    return absl::OkStatus();
  }

  const host::ModelDescription& description() const override { return description_; }
  int threads() const override { return threads_; }

  absl::StatusOr<ModelRun> Run(std::span<const Array> inputs, const host::RunPlan& plan) override {
    HONE_ASSIGN_OR_RETURN(files_[1], Descriptor::InMemory(""));
    request_.mutable_run_model()->clear_inputs();
    request_.mutable_run_model()->clear_optional_inputs();
    std::vector<Array> all(inputs.begin(), inputs.end());
    for (const auto& [number, array] : optional_inputs()) {
      request_.mutable_run_model()->add_optional_inputs(number);
      all.push_back(array);
    }
    for (const Array& input : all) {
      request_.mutable_run_model()->add_inputs()->mutable_shape()->Add(input.shape().begin(),
                                                                       input.shape().end());
      const auto size = static_cast<size_t>(input.byte_size());
      if (!files_[1].Write({reinterpret_cast<const char*>(input.data()), size})) {
        return absl::ErrnoToStatus(errno, "cannot gather the inputs");
      }
    }
    request_.mutable_run_model()->set_warm_up(plan.warm_up);
    request_.mutable_run_model()->set_timed(plan.timed);
    request_.mutable_run_model()->set_profiled(plan.profiled);
    HONE_ASSIGN_OR_RETURN(const trial::Response response,
                          device_.Call(request_, kNoTimeout, files_));

    HONE_ASSIGN_OR_RETURN(const std::vector<codegen::ModelTensor> tensors,
                          ToTensors(Decode(response.model().outputs())));
    if (tensors.size() != description_.outputs.size() ||
        response.outputs_size() != std::ssize(tensors) ||
        response.candidate_seconds_size() != plan.timed ||
        response.kernel_seconds_size() !=
            (plan.profiled > 0 ? std::ssize(description_.kernels) : 0)) {
      return absl::DataLossError("the device's answer is malformed");
    }
    ModelRun run{
        .times = {{response.candidate_seconds().begin(), response.candidate_seconds().end()},
                  {response.kernel_seconds().begin(), response.kernel_seconds().end()}}};
    for (int i = 0; const codegen::ModelTensor& tensor : tensors) {
      HONE_ASSIGN_OR_RETURN(Array array, DecodeArray(tensor, response.outputs(i++)));
      run.outputs.push_back({tensor.name, std::move(array)});
    }
    return run;
  }

 private:
  rpc::Device& device_;
  std::array<Descriptor, 2> files_;  // The library and the inputs.
  trial::Request request_;
  host::ModelDescription description_;
  int threads_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RunnableModel>> LoadRemoteModel(rpc::Device& device,
                                                               const std::string& path,
                                                               int threads) {
  Descriptor library(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!library.is_open()) return absl::ErrnoToStatus(errno, "cannot read " + path);
  auto model = std::make_unique<RemoteModel>(device, std::move(library), threads);
  HONE_RETURN_IF_ERROR(At("on the device", model->Describe()));
  return model;
}

}  // namespace hone::api
