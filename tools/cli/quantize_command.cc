#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "compiler/language/passes.h"
#include "compiler/quantize/partition.h"
#include "compiler/quantize/quantizer.h"
#include "compiler/schedule/first_guess.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/json.h"
#include "tools/cli/machine.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/samples.h"
#include "tools/cli/units.h"

namespace hone {
namespace {

// Errors settle sooner than ranges do.
constexpr size_t kMostReportedSamples = 32;

// Programs that run on a few samples are not worth a search.
class QuickSchedules final : public ScheduleSource {
 public:
  absl::StatusOr<ChosenSchedule> Choose(const Workload& workload,
                                        const Target& target) const override {
    return ChosenSchedule{QuickSchedule(workload, target)};
  }
};

absl::StatusOr<Program> Compile(Module module, Machine& machine) {
  HONE_ASSIGN_OR_RETURN(const Target target, machine.ChooseCpu("host", 0));
  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(std::move(module)));
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string path = folder.path() + "/model.so";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, /*executable=*/true));
  HONE_RETURN_IF_ERROR(
      CompileNetwork(network.graph, network.names, target, QuickSchedules(), file).status());
  HONE_RETURN_IF_ERROR(file.Commit());
  HONE_ASSIGN_OR_RETURN(const std::shared_ptr<RunnableModel> model, machine.Load(path, 0));
  return [model](std::span<const Array> inputs) -> absl::StatusOr<std::vector<Array>> {
    HONE_ASSIGN_OR_RETURN(const ModelRun run, model->Run(inputs, {}));
    std::vector<Array> outputs;
    for (const NamedArray& output : run.outputs) outputs.push_back(output.array);
    return outputs;
  };
}

absl::StatusOr<CalibrationProfile> ReadProfile(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  absl::StatusOr<CalibrationProfile> profile = ParseCalibrationProfile(file.bytes);
  HONE_RETURN_IF_ERROR(At(path, profile.status()));
  return profile;
}

// Of every tensor that any choice of layers would need, so that the profile serves them all.
QuantizationPlan WidestPlan(QuantizationPlan plan, const Function& function, PlanOptions options) {
  options.keep_float.clear();
  absl::StatusOr<QuantizationPlan> whole = PlanQuantization(function, options);
  if (whole.ok()) plan.tensors.merge(whole->tensors);
  return plan;
}

absl::StatusOr<Module> Finish(Module module, const Annotations& annotations,
                              PartitionMode partition) {
  module = QuantizeModule(std::move(module), annotations);
  if (partition != PartitionMode::kDisabled && IsDataflow(module.main())) {
    Function& main = module.main();
    HONE_ASSIGN_OR_RETURN(main, LowerToIntegers(std::move(main)));
  }
  return PartitionConversions(std::move(module), partition);
}

absl::Status Save(std::optional<OutputFile>& file, const std::string& text) {
  HONE_RETURN_IF_ERROR(file->Append(text));
  return file->Commit();
}

struct Report {
  const QuantizeCommand& command;
  const Annotations& annotations;
  int64_t samples;
  QuantizationErrors errors;
};

std::string ToJson(const Report& report) {
  Json json = {
      {"model", report.command.model}, {"output", report.command.output},
      {"samples", report.samples},     {"quantized_layers", report.annotations.weights.size()},
      {"float_layers", Json::array()}, {"outputs", Json::array()},
      {"layers", Json::array()}};
  for (const auto& [value, layer] : report.annotations.plan.layers) {
    if (layer.stays_float) json["float_layers"].push_back(layer.name);
  }
  for (const auto& [name, error] : report.errors.outputs)
    json["outputs"].push_back({{"name", name}, {"error", error}});
  for (const auto& [name, own, accumulated] : report.errors.layers) {
    json["layers"].push_back({{"name", name}, {"error", own}, {"accumulated_error", accumulated}});
  }
  return Dump(json);
}

std::string ToText(const Report& report) {
  std::string text;
  if (!report.errors.layers.empty()) text = "    error  accumulated  layer\n";
  for (const auto& [name, own, accumulated] : report.errors.layers) {
    absl::StrAppendFormat(&text, "%8.2f%% %11.2f%%  %s\n", 100 * own, 100 * accumulated, name);
  }
  for (const auto& [name, error] : report.errors.outputs) {
    absl::StrAppendFormat(&text, "The output '%s' differs from float32 by %.2f%%\n", name,
                          100 * error);
  }
  const QuantizeCommand& command = report.command;
  absl::StrAppendFormat(&text, "Wrote %s: %d of %s in int8, calibrated on %s\n",
                        command.output.empty() ? command.saved_profile : command.output,
                        report.annotations.weights.size(),
                        FormatCount(std::ssize(report.annotations.plan.layers), "layer"),
                        FormatCount(report.samples, "sample"));
  return text;
}

}  // namespace

absl::Status Execute(const QuantizeCommand& command) {
  if (NamesOnnxFile(command.output) && command.partition != PartitionMode::kDisabled)
    return InvalidError(
        "--partition makes several functions, which ONNX lacks; give -o a name that ends in "
        ".relay");
  std::vector<std::string> files;
  if (!command.samples.empty()) {
    HONE_ASSIGN_OR_RETURN(files, ListSampleFiles(command.samples));
  }
  std::vector<FileInUse> in_use = {{command.profile, "the profile"}};
  for (const std::string& file : files) in_use.push_back({file, "a file of samples"});
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> output,
                        OpenOutput(command, {.flag = "-o", .path = command.output}, in_use));
  in_use.push_back({command.output, "the model to write"});
  HONE_ASSIGN_OR_RETURN(
      std::optional<OutputFile> saved_profile,
      OpenOutput(command, {.flag = "--save-profile", .path = command.saved_profile}, in_use));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  HONE_ASSIGN_OR_RETURN(module, Simplify(std::move(module)));
  HONE_ASSIGN_OR_RETURN(const std::vector<Sample> samples, ReadSamples(files, InputsOf(module)));
  const PlanOptions options = {command.keep_float, command.partition != PartitionMode::kDisabled};
  const absl::StatusOr<QuantizationPlan> plan = PlanQuantization(module.main(), options);
  HONE_RETURN_IF_ERROR(At(command.model, plan.status()));

  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(command));
  const auto compile = [&](Module tapped) { return Compile(std::move(tapped), *machine); };
  HONE_ASSIGN_OR_RETURN(
      const CalibrationProfile profile,
      command.profile.empty()
          ? Calibrate(module, WidestPlan(*plan, module.main(), options), samples, compile)
          : ReadProfile(command.profile));
  // First, so that a later failure does not cost the calibration.
  if (saved_profile) HONE_RETURN_IF_ERROR(Save(saved_profile, ToString(profile)));
  const absl::StatusOr<Annotations> annotations =
      ChooseAnnotations(module, *plan, profile, command.calibration);
  HONE_RETURN_IF_ERROR(At(command.model, annotations.status()));
  const absl::StatusOr<Module> quantized = Finish(module, *annotations, command.partition);
  HONE_RETURN_IF_ERROR(At(command.model, quantized.status()));
  HONE_ASSIGN_OR_RETURN(const std::string contents, SerializeModule(command, *quantized));

  Report report{command, *annotations, profile.samples, {}};
  if (!samples.empty()) {
    const auto reported = std::span(samples).first(std::min(samples.size(), kMostReportedSamples));
    HONE_ASSIGN_OR_RETURN(report.errors, MeasureErrors(module, *annotations, reported, compile));
  }
  if (output) HONE_RETURN_IF_ERROR(Save(output, contents));
  return PrintResult(command.json ? ToJson(report) : ToText(report));
}

}  // namespace hone
