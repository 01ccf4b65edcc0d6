#include "api/quantize.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/internal/inputs.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "api/internal/samples.h"
#include "api/machine/machine.h"
#include "compiler/language/passes.h"
#include "compiler/quantize/partition.h"
#include "compiler/quantize/quantizer.h"
#include "compiler/schedule/first_guess.h"
#include "support/status.h"
#include "support/temporary_folder.h"

namespace hone::api {
namespace {

// Errors settle sooner than ranges do.
constexpr size_t kMostReportedSamples = 32;

// Programs that run on a few samples are not worth a search.
class QuickSchedules final : public driver::ScheduleSource {
 public:
  absl::StatusOr<driver::ChosenSchedule> Choose(const Workload& workload,
                                                const Target& target) const override {
    return driver::ChosenSchedule{schedule::QuickSchedule(workload, target)};
  }
};

absl::StatusOr<quantize::Program> CompileQuickly(Module module, Machine& machine) {
  HONE_ASSIGN_OR_RETURN(const Target target, machine.ChooseCpu("host", 0));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, driver::BuildNetwork(std::move(module)));
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string path = folder.path() + "/model.so";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, /*executable=*/true));
  HONE_RETURN_IF_ERROR(
      driver::CompileNetwork(network.graph, network.names, target, QuickSchedules(), file)
          .status());
  HONE_RETURN_IF_ERROR(file.Commit());
  HONE_ASSIGN_OR_RETURN(const std::shared_ptr<RunnableModel> model, machine.Load(path, 0));
  return [model](std::span<const Array> inputs) -> absl::StatusOr<std::vector<Array>> {
    HONE_ASSIGN_OR_RETURN(const ModelRun run, model->Run(inputs, {}));
    std::vector<Array> outputs;
    for (const frontend::NamedArray& output : run.outputs) outputs.push_back(output.array);
    return outputs;
  };
}

absl::StatusOr<quantize::CalibrationProfile> ReadProfile(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  absl::StatusOr<quantize::CalibrationProfile> profile =
      quantize::ParseCalibrationProfile(file.bytes);
  HONE_RETURN_IF_ERROR(At(path, profile.status()));
  return profile;
}

// Of every tensor that any choice of layers would need, so that the profile serves them all.
quantize::QuantizationPlan WidestPlan(quantize::QuantizationPlan plan, const Function& function,
                                      quantize::PlanOptions planning) {
  planning.keep_float.clear();
  absl::StatusOr<quantize::QuantizationPlan> whole = quantize::PlanQuantization(function, planning);
  if (whole.ok()) plan.tensors.merge(whole->tensors);
  return plan;
}

absl::StatusOr<Module> Finish(Module module, const quantize::Annotations& annotations,
                              quantize::PartitionMode partition) {
  module = quantize::QuantizeModule(std::move(module), annotations);
  if (partition != quantize::PartitionMode::kDisabled && IsDataflow(module.main())) {
    Function& main = module.main();
    HONE_ASSIGN_OR_RETURN(main, driver::LowerToIntegers(std::move(main)));
  }
  return quantize::PartitionConversions(std::move(module), partition);
}

absl::Status Save(std::optional<OutputFile>& file, const std::string& text) {
  HONE_RETURN_IF_ERROR(file->Append(text));
  return file->Commit();
}

}  // namespace

absl::StatusOr<QuantizeResult> Quantize(const QuantizeOptions& options) {
  if (NamesOnnxFile(options.output) && options.partition != quantize::PartitionMode::kDisabled)
    return InvalidError(
        "--partition makes several functions, which ONNX lacks; give -o a name that ends in "
        ".relay");
  std::vector<std::string> files;
  if (!options.samples.empty()) {
    HONE_ASSIGN_OR_RETURN(files, ListSampleFiles(options.samples));
  }
  std::vector<FileInUse> in_use = {{options.profile, "the profile"}};
  for (const std::string& file : files) in_use.push_back({file, "a file of samples"});
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> output,
                        OpenOutput(options, {.flag = "-o", .path = options.output}, in_use));
  in_use.push_back({options.output, "the model to write"});
  HONE_ASSIGN_OR_RETURN(
      std::optional<OutputFile> saved_profile,
      OpenOutput(options, {.flag = "--save-profile", .path = options.saved_profile}, in_use));
  HONE_ASSIGN_OR_RETURN(Module module, LoadWithDefaults(options));
  HONE_ASSIGN_OR_RETURN(module, language::Simplify(std::move(module)));
  HONE_ASSIGN_OR_RETURN(const std::vector<quantize::Sample> samples,
                        ReadSamples(files, InputsOf(module)));
  const quantize::PlanOptions planning = {options.keep_float,
                                          options.partition != quantize::PartitionMode::kDisabled};
  const absl::StatusOr<quantize::QuantizationPlan> plan =
      quantize::PlanQuantization(module.main(), planning);
  HONE_RETURN_IF_ERROR(At(options.model, plan.status()));

  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine(options));
  const auto compile = [&](Module tapped) { return CompileQuickly(std::move(tapped), *machine); };
  HONE_ASSIGN_OR_RETURN(
      const quantize::CalibrationProfile profile,
      options.profile.empty()
          ? quantize::Calibrate(module, WidestPlan(*plan, module.main(), planning), samples,
                                compile)
          : ReadProfile(options.profile));
  // First, so that a later failure does not cost the calibration.
  if (saved_profile) HONE_RETURN_IF_ERROR(Save(saved_profile, ToString(profile)));
  const absl::StatusOr<quantize::Annotations> annotations =
      quantize::ChooseAnnotations(module, *plan, profile, options.calibration);
  HONE_RETURN_IF_ERROR(At(options.model, annotations.status()));
  const absl::StatusOr<Module> quantized = Finish(module, *annotations, options.partition);
  HONE_RETURN_IF_ERROR(At(options.model, quantized.status()));
  HONE_ASSIGN_OR_RETURN(const std::string contents, SerializeModule(options, *quantized));

  QuantizeResult report = {.samples = profile.samples,
                           .layers = std::ssize(annotations->plan.layers),
                           .quantized_layers = std::ssize(annotations->weights)};
  for (const auto& [value, layer] : annotations->plan.layers) {
    if (layer.stays_float) report.float_layers.push_back(layer.name);
  }
  if (!samples.empty()) {
    const auto reported = std::span(samples).first(std::min(samples.size(), kMostReportedSamples));
    HONE_ASSIGN_OR_RETURN(report.errors,
                          quantize::MeasureErrors(module, *annotations, reported, compile));
  }
  if (output) HONE_RETURN_IF_ERROR(Save(output, contents));
  return report;
}

}  // namespace hone::api
