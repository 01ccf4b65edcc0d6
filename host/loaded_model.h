// Loads, runs and times a compiled model, through its public API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "host/thread_pool.h"
#include "runtime/hone.h"

namespace hone::host {

struct TensorDescription {
  std::string name;
  HoneDataType type = {};
  std::vector<int64_t> shape;                // In a model's description, it may have HONE_ANY_SIZE.
  std::vector<std::string> size_names = {};  // Only then, as in HoneTensorInfo.
};

// Of a tensor whose sizes are all known.
int64_t BytesOf(const TensorDescription& tensor);

struct KernelDescription {
  std::string name;
  std::string description;
  int64_t flops = 0;
  int64_t bytes = 0;
};

struct ModelDescription {
  std::vector<TensorDescription> inputs;
  std::vector<TensorDescription> optional_inputs;
  std::vector<TensorDescription> outputs;
  std::vector<KernelDescription> kernels;
  std::string cpu;
  std::vector<std::string> features;
  int threads = 1;  // The number that it was compiled for.
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
};

// Calls of a model, in this order.
struct RunPlan {
  int warm_up = 1;
  int timed = 0;
  int profiled = 0;
};

struct RunTimes {
  std::vector<double> calls;    // Seconds of each timed call.
  std::vector<double> kernels;  // As Profile gives them.
};

// Whether a file that starts with these bytes is meant for LoadedModel rather than a frontend.
bool LooksLikeLibrary(std::string_view bytes);

// Reads a model's description without loading its weights, so on any CPU.
absl::StatusOr<ModelDescription> DescribeModel(const std::string& path);

// A model with one context. For one caller at a time.
class LoadedModel {
 public:
  // `threads` is as in hone_pool_create. Loading a path again after its file has been replaced
  // gives the new model, and the file may be removed once this returns.
  static absl::StatusOr<LoadedModel> Load(const std::string& path, int threads = 0);
  // Models that are timed in turns should share a pool, because an idle one spins for a while.
  static absl::StatusOr<LoadedModel> Load(const std::string& path, const ThreadPool& pool);
  // `threads` counts only if `pool` is null.
  static absl::StatusOr<LoadedModel> Load(const std::string& path, int threads,
                                          std::shared_ptr<HonePool> pool);

  LoadedModel(LoadedModel&& other) noexcept;
  LoadedModel& operator=(LoadedModel&& other) noexcept;
  ~LoadedModel();

  const ModelDescription& description() const;
  int threads() const;

  // Checks the name, type and shape. Borrows `data`, which is row-major, for all later runs.
  absl::Status SetInput(const TensorDescription& input, const void* data);

  absl::Status Run();
  absl::StatusOr<RunTimes> Run(const RunPlan& plan);

  // The bytes of description().outputs[index], and its shape, in the last run. The next one ends
  // them.
  std::span<const std::byte> Output(size_t index) const;
  TensorDescription DescribeOutput(size_t index) const;

  // The seconds that each of `runs` calls took. It does not warm up first.
  absl::StatusOr<std::vector<double>> Time(int runs);

  // For each of description().kernels, its median seconds over `runs` calls.
  absl::StatusOr<std::vector<double>> Profile(int runs);

 private:
  struct State;
  explicit LoadedModel(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace hone::host
