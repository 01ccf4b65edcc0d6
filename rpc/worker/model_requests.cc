#include "rpc/worker/model_requests.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "host/loaded_model.h"
#include "rpc/worker/trial_data.h"
#include "rpc/worker/trial_timing.h"
#include "support/files.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

// No cache holds more, so one model's run cannot slow the other's by evicting its weights.
constexpr int64_t kCacheableWeightBytes = 128 << 20;

// The model's inputs, in the shapes that the request gives.
absl::StatusOr<std::vector<host::TensorDescription>> InputsOf(
    const host::LoadedModel& model,
    const google::protobuf::RepeatedPtrField<trial::Tensor>& given) {
  constexpr double kMostElements = 1e15;
  std::vector<host::TensorDescription> inputs = model.description().inputs;
  for (int i = 0; host::TensorDescription& input : inputs) {
    if (i < given.size()) input.shape.assign(given[i].shape().begin(), given[i].shape().end());
    double elements = 1;
    for (const int64_t size : input.shape)
      elements *= size < 0 ? HUGE_VAL : std::max(static_cast<double>(size), 1.0);
    if (elements > kMostElements)
      return InvalidError("the request gives input '", input.name, "' no valid shape");
    ++i;
  }
  return inputs;
}

absl::StatusOr<std::shared_ptr<std::byte>> MakeInput(const host::TensorDescription& input,
                                                     const IntegerRange& integers, Random& random) {
  const int64_t bytes = host::BytesOf(input);
  HONE_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> data,
                        host::AllocatePages(std::max<int64_t>(bytes, 1)));
  HONE_RETURN_IF_ERROR(
      FillRandomly(Memory(data.get(), bytes), input.type, -1, 1, integers, random));
  return data;
}

void AddOutputs(const host::LoadedModel& model, trial::Response& response) {
  for (size_t i = 0; i < model.description().outputs.size(); ++i) {
    response.add_outputs(model.Output(i).data(), model.Output(i).size());
  }
}

void Encode(const host::TensorDescription& tensor, trial::Tensor& encoded) {
  encoded.set_name(tensor.name);
  encoded.mutable_type()->set_code(tensor.type.code);
  encoded.mutable_type()->set_bits(tensor.type.bits);
  encoded.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
  for (const std::string& name : tensor.size_names) encoded.add_size_names(name);
}

void Encode(const host::LoadedModel& model, trial::Model& encoded) {
  const host::ModelDescription& description = model.description();
  for (const host::TensorDescription& input : description.inputs)
    Encode(input, *encoded.add_inputs());
  for (const host::TensorDescription& input : description.optional_inputs)
    Encode(input, *encoded.add_optional_inputs());
  for (const host::TensorDescription& output : description.outputs)
    Encode(output, *encoded.add_outputs());
  for (const host::KernelDescription& kernel : description.kernels) {
    trial::Kernel& added = *encoded.add_kernels();
    added.set_name(kernel.name);
    added.set_description(kernel.description);
    added.set_flops(kernel.flops);
    added.set_bytes(kernel.bytes);
  }
  encoded.set_cpu(description.cpu);
  encoded.set_threads(model.threads());
}

// The path of a descriptor would mean nothing to the client.
absl::Status WithoutPath(const absl::Status& status, const Descriptor& file) {
  return {status.code(), absl::StripPrefix(status.message(), file.Path() + ": ")};
}

}  // namespace

absl::Status ServeTimeModels(const trial::TimeModels& request, std::span<const Descriptor> files,
                             const host::ThreadPool& pool, trial::Response& response) {
  if (files.size() != 2) return InvalidError("two models must be sent");
  std::vector<host::LoadedModel> models;
  for (const Descriptor& file : files) {
    HONE_ASSIGN_OR_RETURN(host::LoadedModel model, host::LoadedModel::Load(file.Path(), pool));
    models.push_back(std::move(model));
  }
  std::vector<std::shared_ptr<std::byte>> inputs;
  Random random(1);
  HONE_ASSIGN_OR_RETURN(const std::vector<host::TensorDescription> tensors,
                        InputsOf(models[0], request.inputs()));
  if (request.integers_size() != std::ssize(tensors))
    return InvalidError("the request needs a range of integers for each input");
  for (const host::TensorDescription& input : tensors) {
    const trial::IntegerRange& range = request.integers(static_cast<int>(inputs.size()));
    HONE_ASSIGN_OR_RETURN(inputs.emplace_back(),
                          MakeInput(input, {range.least(), range.most()}, random));
    for (host::LoadedModel& model : models) {
      HONE_RETURN_IF_ERROR(model.SetInput(input, inputs.back().get()));
    }
  }
  for (host::LoadedModel& model : models) {
    HONE_RETURN_IF_ERROR(model.Run());
    AddOutputs(model, response);
  }
  std::map<std::string, trial::KernelTimes*> by_name;
  const auto profile = [&](host::LoadedModel& model, bool candidate) -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const std::vector<double> seconds, model.Profile(1));
    std::map<std::string, double> sums;
    for (size_t i = 0; i < seconds.size(); ++i)
      sums[model.description().kernels[i].name] += seconds[i];
    for (const auto& [name, sum] : sums) {
      trial::KernelTimes*& times = by_name[name];
      if (times == nullptr) (times = response.add_kernel_times())->set_name(name);
      candidate ? times->add_candidate_seconds(sum) : times->add_incumbent_seconds(sum);
    }
    return absl::OkStatus();
  };
  return TimeInAlternation(
      request.effort(),
      [&](bool candidate) -> absl::StatusOr<double> {
        host::LoadedModel& model = models[candidate ? 0 : 1];
        if (model.description().weight_bytes <= kCacheableWeightBytes) {
          HONE_RETURN_IF_ERROR(model.Run());
        }
        return TimeCall(
            [&] { return request.by_kernel() ? profile(model, candidate) : model.Run(); });
      },
      response);
}

absl::Status ServeRunModel(const trial::RunModel& request, std::span<const Descriptor> files,
                           int threads, trial::Response& response) {
  if (files.empty()) return InvalidError("no model was sent");
  absl::StatusOr<host::LoadedModel> model = host::LoadedModel::Load(files[0].Path(), threads);
  HONE_RETURN_IF_ERROR(WithoutPath(model.status(), files[0]));
  Encode(*model, *response.mutable_model());
  if (files.size() == 1) return absl::OkStatus();

  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(files[1].Path()));
  std::string_view rest = file.bytes;
  std::vector<std::shared_ptr<std::byte>> inputs;
  HONE_ASSIGN_OR_RETURN(std::vector<host::TensorDescription> tensors,
                        InputsOf(*model, request.inputs()));
  for (const size_t number : request.optional_inputs()) {
    const std::vector<host::TensorDescription>& optional = model->description().optional_inputs;
    if (number >= optional.size()) return InvalidError("the model has no such optional input");
    tensors.push_back(optional[number]);
  }
  for (const host::TensorDescription& input : tensors) {
    const int64_t bytes = host::BytesOf(input);
    if (std::ssize(rest) < bytes) return InvalidError("the inputs are too short");
    HONE_ASSIGN_OR_RETURN(inputs.emplace_back(), host::AllocatePages(std::max<int64_t>(bytes, 1)));
    std::copy_n(reinterpret_cast<const std::byte*>(rest.data()), bytes, inputs.back().get());
    rest.remove_prefix(bytes);
    HONE_RETURN_IF_ERROR(model->SetInput(input, inputs.back().get()));
  }
  HONE_ASSIGN_OR_RETURN(const host::RunTimes times,
                        model->Run({request.warm_up(), request.timed(), request.profiled()}));
  response.mutable_candidate_seconds()->Add(times.calls.begin(), times.calls.end());
  response.mutable_kernel_seconds()->Add(times.kernels.begin(), times.kernels.end());
  AddOutputs(*model, response);
  for (size_t i = 0; trial::Tensor& output : *response.mutable_model()->mutable_outputs()) {
    output.clear_shape();
    Encode(model->DescribeOutput(i++), output);
  }
  return absl::OkStatus();
}

}  // namespace hone::rpc
