// The fuzzer's side in C++. For each line "SEED KIND FOLDER" of its input, it interprets
// FOLDER/model.onnx on inputs.npz, into interpreted.npz, and compiles model.so for a target of that
// kind. One for x86-64 it also runs, into compiled.npz. expected.npz gives the outputs' shapes.
// If error.txt has words, both runs must fail with them instead. It
// answers each with two lines: the target, and then "ok", "refused: WHY" or "failed: WHY".
#include <array>
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "compiler/codegen/gpu/gpu_target.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/arrays/npz.h"
#include "compiler/frontend/load_model.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "support/random.h"
#include "support/status.h"
#include "tests/fuzz/guarded_run.h"

namespace hone {
namespace {

class RandomSchedules final : public driver::ScheduleSource {
 public:
  explicit RandomSchedules(uint64_t seed) : seed_(seed) {}

  // A draw from the space may make more code than the limit.
  absl::StatusOr<driver::ChosenSchedule> Choose(const Workload& workload,
                                                const Target& target) const override {
    Random random(seed_ ^ std::hash<std::string>()(WorkloadKey(workload)));
    for (int attempt = 0; attempt < 5; ++attempt) {
      HONE_ASSIGN_OR_RETURN(schedule::Trace trace,
                            schedule::DeriveSchedule(workload, target, {}, &random));
      if (schedule::Lower(workload, trace, target).ok())
        return driver::ChosenSchedule{std::move(trace)};
    }
    return driver::EstimatedSchedules().Choose(workload, target);
  }

 private:
  uint64_t seed_;
};

absl::Status Save(const std::string& path, std::span<const frontend::NamedArray> arrays) {
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  HONE_RETURN_IF_ERROR(frontend::WriteNpz(arrays, file));
  return file.Commit();
}

absl::Status ExpectError(const absl::Status& status, std::string_view words) {
  if (absl::StrContains(status.message(), words)) return absl::OkStatus();
  return BugError("expected '", words, "', not '", status.message(), "'");
}

absl::Status RunGraph(const std::string& folder, const Target& target, uint64_t seed) {
  HONE_ASSIGN_OR_RETURN(Module module, frontend::LoadModel(folder + "/model.onnx"));
  HONE_ASSIGN_OR_RETURN(const std::vector<frontend::NamedArray> inputs,
                        frontend::ReadNpz(folder + "/inputs.npz"));
  HONE_ASSIGN_OR_RETURN(std::vector<frontend::NamedArray> outputs,
                        frontend::ReadNpz(folder + "/expected.npz"));

  std::vector<Array> arrays;
  for (const frontend::NamedArray& input : inputs) arrays.push_back(input.array);
  HONE_ASSIGN_OR_RETURN(const FileContents error, ReadFile(folder + "/error.txt"));
  const absl::StatusOr<std::vector<Array>> results = interpreter::Interpret(module, arrays);
  HONE_RETURN_IF_ERROR(error.bytes.empty() ? results.status()
                                           : ExpectError(results.status(), error.bytes));
  std::vector<frontend::NamedArray> interpreted = outputs;
  for (size_t i = 0; results.ok() && i < interpreted.size(); ++i)
    interpreted[i].array = results->at(i);
  HONE_RETURN_IF_ERROR(Save(folder + "/interpreted.npz", interpreted));

  HONE_ASSIGN_OR_RETURN(const driver::Network network, driver::BuildNetwork(std::move(module)));
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(folder + "/model.so"));
  HONE_RETURN_IF_ERROR(
      driver::CompileNetwork(network.graph, network.names, target, RandomSchedules(seed), file)
          .status());
  HONE_RETURN_IF_ERROR(file.Commit());
  if (target.gpu || target.architecture != Architecture::kAmd64) return absl::OkStatus();

  for (const GuardedEnd end : {GuardedEnd::kFirst, GuardedEnd::kLast}) {
    const absl::Status status = RunGuardedModel(folder + "/model.so", inputs, outputs, end);
    HONE_RETURN_IF_ERROR(error.bytes.empty() ? status : ExpectError(status, error.bytes));
  }
  for (const Workload& workload : network.graph.workloads) {
    if (workload.symbol_count != 0) continue;  // Only the model knows which sizes go together.
    HONE_ASSIGN_OR_RETURN(const driver::ChosenSchedule chosen,
                          RandomSchedules(seed).Choose(workload, target));
    HONE_ASSIGN_OR_RETURN(const driver::CompiledKernel kernel,
                          driver::CompileKernel(workload, chosen.trace, target));
    HONE_RETURN_IF_ERROR(RunGuardedKernel(kernel));
  }
  return Save(folder + "/compiled.npz", outputs);
}

std::vector<Target> RunnableTargets() {
  std::vector<Target> targets;
  for (const char* name : {"host", "x86-64", "x86-64-v2", "x86-64-v3", "alderlake", "x86-64-v4"}) {
    const absl::StatusOr<Target> target = codegen::ResolveTarget(name);
    if (target.ok() && codegen::CheckHostCanRun(*target).ok()) targets.push_back(*target);
  }
  return targets;
}

Target DrawTarget(std::string_view kind, Random& random) {
  if (kind == "opencl") {
    const Gpu gpu = {
        .api = GpuApi::kOpenCl, .units = random.Pick(std::array{1, 4, 108}), .max_threads = 256};
    return *codegen::MakeGpuTarget(gpu, Architecture::kAmd64);
  }
  Target target = kind == "aarch64"
                      ? *codegen::ResolveTarget(random.Pick(std::array{"aarch64", "cortex-a76"}))
                      : random.Pick(RunnableTargets());
  target.threads = 1 + static_cast<int>(random.Below(3));
  return target;
}

}  // namespace
}  // namespace hone

int main() {
  uint64_t seed = 0;
  for (std::string kind, folder; std::getline(std::cin >> seed >> kind >> std::ws, folder);) {
    hone::Random random(seed);
    const hone::Target target = hone::DrawTarget(kind, random);
    std::cout << target.cpu << " on " << target.threads << " threads\n" << std::flush;
    const absl::Status status = hone::RunGraph(folder, target, seed);
    const char* fault = absl::IsUnimplemented(status) ? "refused: " : "failed: ";
    std::cout << (status.ok() ? "ok" : fault)
              << absl::StrReplaceAll(status.message(), {{"\n", " "}}) << '\n'
              << std::flush;
  }
}
