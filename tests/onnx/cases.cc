#include "tests/onnx/cases.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/verify/reference.h"
#include "compiler/frontend/onnx/import.h"
#include "host/loaded_model.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {
namespace {

using enum CaseOutcome::Kind;

struct DataSet {
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

absl::StatusOr<std::vector<Array>> ReadTensors(const std::string& prefix) {
  std::vector<Array> arrays;
  for (std::string path;
       std::filesystem::exists(path = absl::StrCat(prefix, arrays.size(), ".pb"));) {
    HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
    HONE_ASSIGN_OR_RETURN(arrays.emplace_back(), frontend::DecodeOnnxTensor(file.bytes));
  }
  return arrays;
}

absl::StatusOr<std::vector<DataSet>> ReadDataSets(const std::string& folder) {
  std::vector<DataSet> sets;
  for (std::string path;
       std::filesystem::exists(path = absl::StrCat(folder, "/test_data_set_", sets.size()));) {
    HONE_ASSIGN_OR_RETURN(sets.emplace_back().inputs, ReadTensors(path + "/input_"));
    HONE_ASSIGN_OR_RETURN(sets.back().outputs, ReadTensors(path + "/output_"));
  }
  if (sets.empty()) return InvalidError("there is no data set");
  return sets;
}

absl::StatusOr<host::LoadedModel> CompileOnnx(const frontend::OnnxModel& model,
                                              const frontend::LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(Module module, frontend::ImportOnnx(model, options));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, driver::BuildNetwork(std::move(module)));
  HONE_ASSIGN_OR_RETURN(const Target target, codegen::ResolveTarget("host", 2));
  HONE_ASSIGN_OR_RETURN(const Descriptor memory, Descriptor::InMemory(""));
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(memory.Path()));
  HONE_RETURN_IF_ERROR(driver::CompileNetwork(network.graph, network.names, target,
                                              driver::EstimatedSchedules(), file)
                           .status());
  HONE_RETURN_IF_ERROR(file.Commit());
  return host::LoadedModel::Load(memory.Path());
}

absl::StatusOr<std::vector<Array>> RunOnArrays(host::LoadedModel& model,
                                               std::span<const Array> inputs) {
  const host::ModelDescription& description = model.description();
  if (inputs.size() != description.inputs.size())
    return InvalidError("the number of inputs differs");
  for (size_t i = 0; i < inputs.size(); ++i) {
    HONE_RETURN_IF_ERROR(model.SetInput(
        {description.inputs[i].name, codegen::ToApiType(inputs[i].type()), inputs[i].shape()},
        inputs[i].data()));
  }
  HONE_RETURN_IF_ERROR(model.Run());
  std::vector<Array> outputs;
  for (size_t i = 0; i < description.outputs.size(); ++i) {
    const host::TensorDescription output = model.DescribeOutput(i);
    std::ranges::copy(
        model.Output(i),
        outputs.emplace_back(*codegen::FromApiType(output.type), output.shape).mutable_data());
  }
  return outputs;
}

std::string DescribeOnnxMismatch(const Array& actual, const Array& expected) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape() ||
      !IsFloat(actual.type()))
    return DescribeMismatch(actual, expected);
  // As in ONNX's own runner, bfloat16 may be two steps off.
  const double tolerance = actual.type() == DType::kBFloat16 ? 0x1p-6 : 1e-3;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double value = actual.GetFloat(i);
    const double wanted = expected.GetFloat(i);
    const bool is_close = std::isfinite(wanted)
                              ? std::abs(value - wanted) <= 1e-7 + tolerance * std::abs(wanted)
                              : value == wanted || (std::isnan(value) && std::isnan(wanted));
    if (!is_close) return absl::StrCat("element ", i, " is ", value, ", not ", wanted);
  }
  return "";
}

absl::Status Check(host::LoadedModel& model, const DataSet& set, bool in_norm) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Array> outputs, RunOnArrays(model, set.inputs));
  if (outputs.size() != set.outputs.size()) return InvalidError("the number of outputs differs");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string mismatch = in_norm && outputs[i].type() == set.outputs[i].type()
                                     ? driver::Compare(outputs[i], set.outputs[i]).mismatch
                                     : DescribeOnnxMismatch(outputs[i], set.outputs[i]);
    if (!mismatch.empty()) return InvalidError("output ", i, ": ", mismatch);
  }
  return absl::OkStatus();
}

absl::Status CheckOnce(const frontend::OnnxModel& model,
                       const absl::StatusOr<std::vector<DataSet>>& sets, bool in_norm) {
  HONE_ASSIGN_OR_RETURN(host::LoadedModel loaded, CompileOnnx(model, {}));
  HONE_RETURN_IF_ERROR(sets.status());
  for (const DataSet& set : *sets) HONE_RETURN_IF_ERROR(Check(loaded, set, in_norm));
  return absl::OkStatus();
}

// As `hone run MODEL` does.
absl::Status CheckSpecialized(const frontend::OnnxModel& model, std::span<const DataSet> sets,
                              bool in_norm) {
  for (const DataSet& set : sets) {
    frontend::LoadOptions options;
    for (size_t i = 0; i < std::min(set.inputs.size(), model.inputs.size()); ++i) {
      const std::string& name = model.inputs[i].declared.name;
      options.array_shapes.push_back({name, set.inputs[i].shape()});
      options.arrays.emplace(name, set.inputs[i]);
    }
    HONE_ASSIGN_OR_RETURN(host::LoadedModel loaded, CompileOnnx(model, options));
    HONE_RETURN_IF_ERROR(Check(loaded, set, in_norm));
  }
  return absl::OkStatus();
}

// Lists of one axis keep their lengths, which are often other tensors' ranks.
void OpenSizes(frontend::OnnxModel& model) {
  for (frontend::OnnxInput& input : model.inputs) {
    auto& dimensions = input.declared.dimensions;
    if (!dimensions || (dimensions->size() == 1 && input.type.ok() && IsInteger(*input.type)))
      continue;
    for (frontend::DeclaredDimension& dimension : *dimensions) dimension.extent.reset();
  }
}

bool IsPlain(const frontend::OnnxModel& model, const absl::StatusOr<std::vector<DataSet>>& sets) {
  const auto is_foreign = [](const frontend::OnnxNode& node) {
    return node.op.find('.') != std::string::npos;
  };
  const auto is_plain = [](const Array& array) { return array.type() != DType::kBFloat16; };
  return sets.ok() && std::ranges::none_of(model.nodes, is_foreign) &&
         std::ranges::all_of(model.inputs,
                             [](const frontend::OnnxInput& input) { return input.type.ok(); }) &&
         std::ranges::all_of(sets->front().inputs, is_plain) &&
         std::ranges::all_of(sets->front().outputs, is_plain);
}

}  // namespace

CaseOutcome RunOnnxCase(const std::string& folder, const CaseOptions& options) {
  const std::string path = folder + "/model.onnx";
  const absl::StatusOr<FileContents> file = ReadFile(path);
  absl::StatusOr<frontend::OnnxModel> model =
      file.ok() ? frontend::DecodeOnnx(file->bytes, path) : file.status();
  if (!model.ok()) return {kFailed, std::string(model.status().message())};
  if (options.open_sizes) OpenSizes(*model);
  const absl::StatusOr<std::vector<DataSet>> sets = ReadDataSets(folder);
  CaseOutcome outcome = {.is_plain = IsPlain(*model, sets)};
  absl::Status status = CheckOnce(*model, sets, options.in_norm);
  if (absl::IsUnimplemented(status) && sets.ok() && !options.open_sizes) {
    outcome = {kSpecialized, std::string(status.message()), outcome.is_plain};
    status = CheckSpecialized(*model, *sets, options.in_norm);
  }
  if (status.ok()) return outcome;
  return {absl::IsUnimplemented(status) ? kRefused : kFailed, std::string(status.message()),
          outcome.is_plain};
}

}  // namespace hone
