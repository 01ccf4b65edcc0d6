#include "tests/language/evaluation.h"

#include <algorithm>

#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/relay/dialect.h"
#include "compiler/graph/text/parser.h"
#include "compiler/ops/ops.h"
#include "support/testing.h"

namespace hone {

absl::StatusOr<Module> ParseRelay(std::string_view text) {
  return ParseModule(
      text, ops::CheckCall,
      {.file_name = "m.relay", .must_run = false, .dialect = &frontend::TvmDialect()});
}

Arrays RandomInputs(const Module& module, Random& random) {
  Arrays inputs;
  for (const Binding& input : module.main().parameters())
    inputs.push_back(RandomArray(input.type.dtype(), input.type.shape(), random));
  return inputs;
}

absl::StatusOr<host::LoadedModel> CompileAsWritten(const Module& module,
                                                   const driver::ScheduleSource& schedules) {
  const std::string path = ::testing::TempDir() + "program.so";
  HONE_ASSIGN_OR_RETURN(const driver::Network network, driver::BuildNetworkAsWritten(module));
  HONE_ASSIGN_OR_RETURN(const Target target, codegen::ResolveTarget("host", 2));
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  HONE_RETURN_IF_ERROR(
      driver::CompileNetwork(network.graph, network.names, target, schedules, file).status());
  HONE_RETURN_IF_ERROR(file.Commit());
  return host::LoadedModel::Load(path);
}

absl::StatusOr<Arrays> RunModel(host::LoadedModel& model, const Module& module,
                                std::span<const Array> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i)
    HONE_RETURN_IF_ERROR(model.SetInput(
        {model.description().inputs[i].name, model.description().inputs[i].type, inputs[i].shape()},
        inputs[i].data()));
  HONE_RETURN_IF_ERROR(model.Run());
  Arrays outputs;
  for (const Type& type : module.main().result_type().Leaves()) {
    const std::span<const std::byte> bytes = model.Output(outputs.size());
    const Shape shape = model.DescribeOutput(outputs.size()).shape;
    std::ranges::copy(bytes, outputs.emplace_back(type.dtype(), shape).mutable_data());
  }
  return outputs;
}

absl::StatusOr<Arrays> RunCompiled(const Module& module, std::span<const Array> inputs) {
  HONE_ASSIGN_OR_RETURN(host::LoadedModel model, CompileAsWritten(module));
  return RunModel(model, module, inputs);
}

std::string DescribeMismatches(const absl::StatusOr<Arrays>& actual, const Arrays& expected) {
  if (!actual.ok()) return actual.status().ToString();
  if (actual->size() != expected.size()) return "the number of results differs";
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string mismatch = DescribeMismatch((*actual)[i], expected[i]);
    if (!mismatch.empty()) return absl::StrCat("result ", i, ": ", mismatch);
  }
  return "";
}

std::vector<double> Scalars(const Arrays& arrays) {
  std::vector<double> scalars;
  for (const Array& array : arrays) scalars.push_back(array.GetFloat(0));
  return scalars;
}

}  // namespace hone
