#include "api/internal/in_simulator.h"

#include <utility>

#include "api/internal/inputs.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "autotuner/database/schema.h"
#include "support/status.h"

namespace hone::api {
namespace {

absl::StatusOr<hardware::Inference> InputsForHardware(const RunningOptions& options,
                                                      const HardwareModel& model,
                                                      std::span<const frontend::NamedArray> given) {
  return ChooseInputs(options, InputsOf(model.module), SeedsOf(model.module), given);
}

// Those of -i and --expect, twice, since a second inference finds the first's data in the windows.
absl::StatusOr<Samples> GivenSamples(const VerifyOptions& options, const HardwareModel& model,
                                     std::span<const frontend::NamedArray> given,
                                     driver::Reference& reference) {
  HONE_ASSIGN_OR_RETURN(const hardware::Inference inputs, InputsForHardware(options, model, given));
  const driver::Network& network = model.network;
  HONE_ASSIGN_OR_RETURN(
      const hardware::Inference expected,
      options.expected.empty()
          ? reference.Run(model.module, inputs)
          : ReadExpected(options.expected,
                         driver::NameTensors(network.graph.outputs, network.names.outputs)));
  return Samples{{inputs, inputs}, {expected, expected}};
}

}  // namespace

absl::StatusOr<HardwareModel> LoadForHardware(const CommonOptions& options,
                                              std::span<const frontend::NamedArray> given) {
  if (!options.devices.empty())
    return InvalidError("--device: a design is simulated on this machine");
  if (options.precision != Precision::kFloat32)
    return InvalidError("--precision: a design has only integers");
  if (!options.state.empty())
    return InvalidError("--state: a design keeps nothing between inferences");
  if (IsLibrary(options.model))
    return InvalidError(options.model,
                        " is a compiled library; give the model that it was made of");
  HONE_RETURN_IF_ERROR(RefuseTvmLog(options.database));
  HardwareModel model;
  HONE_ASSIGN_OR_RETURN(model.budget, hardware::ParseBudget(options.budget));
  HONE_ASSIGN_OR_RETURN(model.module, LoadWithDefaults(options, given));
  HONE_ASSIGN_OR_RETURN(model.network, BuildNetwork(options, model.module));
  absl::StatusOr<hardware::Dataflow> dataflow = hardware::PlanDataflow(model.network);
  HONE_RETURN_IF_ERROR(At(options.model, dataflow.status()));
  model.dataflow = *std::move(dataflow);
  return model;
}

absl::StatusOr<hardware::ChosenDesign> ChooseDesign(const CommonOptions& options,
                                                    const HardwareModel& model) {
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql, ConnectToRead(options));
  absl::StatusOr<hardware::ChosenDesign> chosen = hardware::ChooseDesign(
      model.dataflow, model.budget, *autotuner::MakeDatabase(std::move(sql)));
  HONE_RETURN_IF_ERROR(At(options.model, chosen.status()));
  return chosen;
}

absl::StatusOr<Samples> SeededSamples(const HardwareModel& model, driver::Reference& reference) {
  constexpr int kInferences = 4;
  Random random(0);
  Samples samples;
  for (int inference = 0; inference < kInferences; ++inference) {
    hardware::Inference& inputs = samples.inputs.emplace_back();
    for (const passes::Port& port : model.network.graph.inputs) {
      Array& array = inputs.emplace_back(port.type, port.shape.values());
      // Noise of full strength tends to saturate a trained network, which would hide faults.
      const auto level = static_cast<int64_t>(random.Next());
      for (int64_t i = 0; i < array.size(); ++i) {
        const int64_t value = inference == 0 ? static_cast<int64_t>(random.Next())
                                             : level / 2 + random.Below(256 >> inference);
        array.SetInt(i, WrapInteger(port.type, port.type == DType::kBool ? value & 1 : value));
      }
    }
    HONE_ASSIGN_OR_RETURN(samples.expected.emplace_back(), reference.Run(model.module, inputs));
  }
  return samples;
}

absl::StatusOr<RunResult> RunInSimulator(const RunOptions& options,
                                         std::span<const frontend::NamedArray> given) {
  if (options.repeat != 0 || options.profile || !options.trace.empty()) {
    return InvalidError("a simulated design has no times, so leave out --repeat, --profile and ",
                        "--trace; the report of 'hone compile' has each unit's cycles");
  }
  HONE_ASSIGN_OR_RETURN(const HardwareModel model, LoadForHardware(options, given));
  HONE_ASSIGN_OR_RETURN(const hardware::Inference inputs, InputsForHardware(options, model, given));
  HONE_ASSIGN_OR_RETURN(const hardware::ChosenDesign chosen, ChooseDesign(options, model));
  HONE_ASSIGN_OR_RETURN(const auto runs,
                        hardware::Simulate({{hardware::Trial{&chosen.design, {inputs}}}}, {{0}}));
  const auto& [outputs, finishes] = runs[0][0];
  RunResult result = {
      .model = options.model, .threads = 1, .is_emulated = true, .cycles = finishes[0] + 1};
  for (size_t i = 0; i < outputs[0].size(); ++i)
    result.outputs.push_back({model.network.names.outputs[i], outputs[0][i]});
  return result;
}

absl::StatusOr<VerifyResult> VerifyInSimulator(const VerifyOptions& options,
                                               std::span<const frontend::NamedArray> given) {
  if (!options.dump.empty())
    return InvalidError("--dump: a design has no kernels to run one by one");
  HONE_ASSIGN_OR_RETURN(const HardwareModel model, LoadForHardware(options, given));
  HONE_ASSIGN_OR_RETURN(const hardware::ChosenDesign chosen, ChooseDesign(options, model));
  HONE_ASSIGN_OR_RETURN(driver::Reference reference, driver::Reference::Create());
  HONE_ASSIGN_OR_RETURN(const Samples samples,
                        options.input.empty() && options.expected.empty()
                            ? SeededSamples(model, reference)
                            : GivenSamples(options, model, given, reference));
  const std::vector<int> stalls = {0, 60};
  HONE_ASSIGN_OR_RETURN(
      const auto runs,
      hardware::Simulate({{hardware::Trial{&chosen.design, samples.inputs}}}, stalls));
  VerifyResult result = {.model = options.model, .target = {.cpu = options.target}};
  if (options.expected.empty())
    result.reference =
        reference.used_compiled_code() ? ReferenceKind::kUnscheduled : ReferenceKind::kInterpreter;
  for (const std::string& name : model.network.names.outputs)
    result.outputs.push_back({.name = name});
  for (size_t run = 0; run < stalls.size(); ++run) {
    for (size_t inference = 0; inference < samples.inputs.size(); ++inference) {
      const std::string& label = result.runs.emplace_back(absl::StrCat(
          "inference ", inference + 1, stalls[run] == 0 ? ", back to back" : ", with stalls"));
      for (size_t i = 0; i < result.outputs.size(); ++i) {
        const auto [mismatch, error] =
            driver::Compare(runs[run][0].outputs[inference][i], samples.expected[inference][i]);
        OutputCheck& check = result.outputs[i];
        if (check.mismatch.empty() && !mismatch.empty())
          check = {check.name, mismatch, error, 0, label};
      }
    }
  }
  return result;
}

}  // namespace hone::api
