// The fuzzer's side in C++. For each line "SEED FOLDER" of its input, it runs FOLDER/model.onnx on
// inputs.npz, into interpreted.npz and compiled.npz. expected.npz gives the outputs' shapes. It
// answers each with two lines: the target, and then "ok", "refused: WHY" or "failed: WHY".
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/load_model.h"
#include "compiler/frontend/npz.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "runtime/system.h"
#include "support/random.h"
#include "support/status.h"

namespace hone {
namespace {

class RandomSchedules final : public ScheduleSource {
 public:
  explicit RandomSchedules(uint64_t seed) : seed_(seed) {}

  // A draw from the space may make more code than the limit.
  absl::StatusOr<ChosenSchedule> Choose(const Workload& workload,
                                        const Target& target) const override {
    Random random(seed_ ^ std::hash<std::string>()(WorkloadKey(workload)));
    for (int attempt = 0; attempt < 5; ++attempt) {
      HONE_ASSIGN_OR_RETURN(Trace trace, DeriveSchedule(workload, target, {}, &random));
      if (Lower(workload, trace, target).ok()) return ChosenSchedule{std::move(trace)};
    }
    return EstimatedSchedules().Choose(workload, target);
  }

 private:
  uint64_t seed_;
};

// Sanitizers do not see generated code, so one end of the bytes touches a page that faults.
class GuardedTensor {
 public:
  GuardedTensor(const Array& like, bool guards_end)
      : shape_(like.shape()),
        mapped_(runtime::RoundUp(like.byte_size(), runtime::kPageBytes) + 2 * kGuardBytes),
        pages_(static_cast<std::byte*>(
            mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    std::byte* start = pages_ + kGuardBytes;
    const size_t usable = mapped_ - 2 * kGuardBytes;
    mprotect(start, usable, PROT_READ | PROT_WRITE);
    std::memset(start, 0xff, usable);  // NaN, where nothing is written.
    tensor_ = {.data = guards_end ? start + usable - like.byte_size() : start,
               .device = {HONE_CPU, 0},
               .ndim = static_cast<int32_t>(shape_.size()),
               .dtype = ToApiType(like.type()),
               .shape = shape_.data()};
  }
  GuardedTensor(const GuardedTensor&) = delete;
  GuardedTensor& operator=(const GuardedTensor&) = delete;
  ~GuardedTensor() { munmap(pages_, mapped_); }

  const HoneTensor& tensor() const { return tensor_; }
  void ForbidWrites() { mprotect(pages_ + kGuardBytes, mapped_ - 2 * kGuardBytes, PROT_READ); }

 private:
  static constexpr size_t kGuardBytes = size_t{1} << 20U;

  Shape shape_;
  size_t mapped_;
  std::byte* pages_;
  HoneTensor tensor_ = {};
};

// Replaces the elements of `outputs`.
absl::Status RunGuarded(const std::string& path, std::span<const NamedArray> inputs,
                        std::span<NamedArray> outputs, bool guards_end) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) return InvalidError(dlerror());
#define API(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
  HoneModel* model = nullptr;
  HonePool* pool = nullptr;
  HoneContext* context = nullptr;
  const absl::Cleanup release = [&] {
    API(hone_context_release)(context);
    API(hone_pool_release)(pool);
    API(hone_model_release)(model);
    dlclose(library);
  };
  HoneError error;
  const auto threads = static_cast<int>(API(hone_model_info)()->threads);
  bool failed = API(hone_model_load)(&model, &error) ||
                API(hone_pool_create)(threads, 0, &pool, &error) ||
                API(hone_context_create)(model, pool, &context, &error);
  std::deque<GuardedTensor> tensors;
  for (const auto& [name, array] : outputs) {
    const HoneTensor& tensor = tensors.emplace_back(array, guards_end).tensor();
    failed = failed || API(hone_set_output)(context, name.c_str(), &tensor, &error);
  }
  for (const auto& [name, array] : inputs) {
    const HoneTensor& tensor = tensors.emplace_back(array, guards_end).tensor();
    std::copy_n(array.data(), array.byte_size(), static_cast<std::byte*>(tensor.data));
    tensors.back().ForbidWrites();
    failed = failed || API(hone_set_input)(context, name.c_str(), &tensor, &error);
  }
  if (failed || API(hone_run)(context, &error)) return InvalidError(error.message);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Array result(outputs[i].array.type(), outputs[i].array.shape());
    std::copy_n(static_cast<std::byte*>(tensors[i].tensor().data), result.byte_size(),
                result.mutable_data());
    outputs[i].array = std::move(result);
  }
  return absl::OkStatus();
}

absl::Status Save(const std::string& path, std::span<const NamedArray> arrays) {
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  HONE_RETURN_IF_ERROR(WriteNpz(arrays, file));
  return file.Commit();
}

absl::Status RunGraph(const std::string& folder, const Target& target, uint64_t seed) {
  HONE_ASSIGN_OR_RETURN(Module module, LoadModel(folder + "/model.onnx"));
  HONE_ASSIGN_OR_RETURN(const std::vector<NamedArray> inputs, ReadNpz(folder + "/inputs.npz"));
  HONE_ASSIGN_OR_RETURN(std::vector<NamedArray> outputs, ReadNpz(folder + "/expected.npz"));

  std::vector<Array> arrays;
  for (const NamedArray& input : inputs) arrays.push_back(input.array);
  HONE_ASSIGN_OR_RETURN(arrays, Interpret(module, arrays));
  std::vector<NamedArray> interpreted = outputs;
  for (size_t i = 0; i < interpreted.size(); ++i) interpreted[i].array = arrays.at(i);
  HONE_RETURN_IF_ERROR(Save(folder + "/interpreted.npz", interpreted));

  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(std::move(module)));
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(folder + "/model.so"));
  HONE_RETURN_IF_ERROR(
      CompileNetwork(network.graph, network.names, target, RandomSchedules(seed), file).status());
  HONE_RETURN_IF_ERROR(file.Commit());
  for (const bool guards_end : {false, true})
    HONE_RETURN_IF_ERROR(RunGuarded(folder + "/model.so", inputs, outputs, guards_end));
  return Save(folder + "/compiled.npz", outputs);
}

std::vector<Target> RunnableTargets() {
  std::vector<Target> targets;
  for (const char* name : {"host", "x86-64", "x86-64-v2", "x86-64-v3", "alderlake", "x86-64-v4"}) {
    const absl::StatusOr<Target> target = ResolveTarget(name);
    if (target.ok() && CheckHostCanRun(*target).ok()) targets.push_back(*target);
  }
  return targets;
}

}  // namespace
}  // namespace hone

int main() {
  const std::vector<hone::Target> targets = hone::RunnableTargets();
  uint64_t seed = 0;
  for (std::string folder; std::getline(std::cin >> seed >> std::ws, folder);) {
    hone::Random random(seed);
    hone::Target target = random.Pick(targets);
    target.threads = 1 + static_cast<int>(random.Below(3));
    std::cout << target.cpu << " on " << target.threads << " threads\n" << std::flush;
    const absl::Status status = hone::RunGraph(folder, target, seed);
    const char* kind = absl::IsUnimplemented(status) ? "refused: " : "failed: ";
    std::cout << (status.ok() ? "ok" : kind) << absl::StrReplaceAll(status.message(), {{"\n", " "}})
              << '\n'
              << std::flush;
  }
}
