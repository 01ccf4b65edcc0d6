#include "host/loaded_model.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_split.h"
#include "host/library_file.h"
#include "runtime/system.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::host {
namespace {

// The functions of hone.h in one library.
struct Api {
  template <typename Function>
  Function* Find(const char* name) {
    void* function = dlsym(library.get(), name);
    if (function == nullptr) missing = name;
    return reinterpret_cast<Function*>(function);
  }

  std::shared_ptr<void> library;
  const char* missing = nullptr;

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define HONE_API_FUNCTION(name) \
  decltype(hone_##name)* name = Find<decltype(hone_##name)>("hone_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  HONE_API_FUNCTION(model_info);
  HONE_API_FUNCTION(input_info);
  HONE_API_FUNCTION(output_info);
  HONE_API_FUNCTION(kernel_info);
  HONE_API_FUNCTION(model_load);
  HONE_API_FUNCTION(model_release);
  HONE_API_FUNCTION(pool_create);
  HONE_API_FUNCTION(pool_threads);
  HONE_API_FUNCTION(pool_release);
  HONE_API_FUNCTION(context_create);
  HONE_API_FUNCTION(context_release);
  HONE_API_FUNCTION(set_input);
  HONE_API_FUNCTION(get_output);
  HONE_API_FUNCTION(run);
  HONE_API_FUNCTION(profile);
#undef HONE_API_FUNCTION

  // Libraries of earlier releases lack these.
  template <typename Function>
  Function* FindIfThere(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library.get(), name));
  }
  decltype(hone_optional_input_info)* optional_input_info =
      FindIfThere<decltype(hone_optional_input_info)>("hone_optional_input_info");
  decltype(hone_state_reset)* state_reset =
      FindIfThere<decltype(hone_state_reset)>("hone_state_reset");
};

absl::StatusOr<Api> OpenModel(const std::string& path) {
  // One descriptor serves both steps, so that the file which is checked is the one which is loaded.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return absl::ErrnoToStatus(errno, "cannot read " + path);
  const absl::StatusOr<FileContents> contents = ReadFile(file.Path());
  if (!contents.ok()) return ReadFile(path).status();  // For a message with the user's path.
  HONE_RETURN_IF_ERROR(At(path, CheckModelFile(contents->bytes)));
  absl::StatusOr<std::shared_ptr<void>> library = OpenLibrary(file);
  if (!library.ok()) return At(path, library.status());
  Api api{*std::move(library)};
  if (api.missing != nullptr) return InvalidError(path, ": the library lacks ", api.missing);
  return api;
}

TensorDescription Describe(const HoneTensorInfo& info) {
  const HoneTensor& tensor = info.tensor;
  TensorDescription described = {
      info.name, tensor.dtype, {tensor.shape, tensor.shape + tensor.ndim}};
  if (std::ranges::count(described.shape, HONE_ANY_SIZE) != 0)
    described.size_names.assign(info.size_names, info.size_names + tensor.ndim);
  return described;
}

ModelDescription Describe(const Api& api) {
  const HoneModelInfo& info = *api.model_info();
  ModelDescription model;
  for (size_t i = 0; i < info.input_count; ++i)
    model.inputs.push_back(Describe(*api.input_info(i)));
  const auto optional_info = api.optional_input_info;
  for (size_t i = 0; optional_info != nullptr && optional_info(i) != nullptr; ++i)
    model.optional_inputs.push_back(Describe(*optional_info(i)));
  for (size_t i = 0; i < info.output_count; ++i) {
    model.outputs.push_back(Describe(*api.output_info(i)));
  }
  for (size_t i = 0; i < info.kernel_count; ++i) {
    const HoneKernelInfo& kernel = *api.kernel_info(i);
    model.kernels.push_back({kernel.name, kernel.description, kernel.flops, kernel.bytes});
  }
  model.cpu = info.cpu;
  model.features = absl::StrSplit(info.features, ' ', absl::SkipEmpty());
  model.threads = static_cast<int>(info.threads);
  model.weight_bytes = info.weight_bytes;
  model.arena_bytes = info.arena_bytes;
  return model;
}

}  // namespace

// Members are released from the last to the first, as the API requires.
struct LoadedModel::State {
  absl::Status Check(HoneStatus status) const {
    if (status == HONE_OK) return absl::OkStatus();
    if (status == HONE_GPU_ERROR) return absl::AbortedError(error.message);
    const absl::StatusCode code = status == HONE_OUT_OF_MEMORY
                                      ? absl::StatusCode::kResourceExhausted
                                      : absl::StatusCode::kInvalidArgument;
    return {code, error.message};
  }

  absl::Status Start(int threads) {
    HoneModel* new_model = nullptr;
    HONE_RETURN_IF_ERROR(Check(api.model_load(&new_model, &error)));
    model.reset(new_model, api.model_release);
    if (pool == nullptr) {
      HonePool* new_pool = nullptr;
      HONE_RETURN_IF_ERROR(Check(api.pool_create(threads, 0, &new_pool, &error)));
      pool.reset(new_pool, api.pool_release);
    }
    HoneContext* new_context = nullptr;
    HONE_RETURN_IF_ERROR(Check(api.context_create(model.get(), pool.get(), &new_context, &error)));
    context.reset(new_context, api.context_release);
    return absl::OkStatus();
  }

  // For a run that starts from no state, as each one here does.
  HoneContext* FreshContext() const {
    if (api.state_reset != nullptr) api.state_reset(context.get());
    return context.get();
  }

  // Empty if it has HONE_ANY_SIZE, until there has been a run.
  HoneTensor Output(size_t index) const {
    HoneTensor tensor = {};
    const char* name = description.outputs[index].name.c_str();
    return api.get_output(context.get(), name, &tensor, nullptr) == HONE_OK ? tensor : HoneTensor{};
  }

  Api api;
  ModelDescription description = Describe(api);
  std::shared_ptr<HonePool> pool;
  std::shared_ptr<HoneModel> model;
  std::shared_ptr<HoneContext> context;

  HoneError error = {};
};

int64_t BytesOf(const TensorDescription& tensor) {
  int64_t bytes = tensor.type.bits / 8;
  for (const int64_t extent : tensor.shape) bytes *= extent;
  return bytes;
}

bool LooksLikeLibrary(std::string_view bytes) { return bytes.starts_with(ELFMAG); }

absl::StatusOr<ModelDescription> DescribeModel(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const Api api, OpenModel(path));
  return Describe(api);
}

absl::StatusOr<LoadedModel> LoadedModel::Load(const std::string& path, int threads) {
  return Load(path, threads, nullptr);
}

absl::StatusOr<LoadedModel> LoadedModel::Load(const std::string& path, const ThreadPool& pool) {
  return Load(path, pool.threads(), pool.handle());
}

absl::StatusOr<LoadedModel> LoadedModel::Load(const std::string& path, int threads,
                                              std::shared_ptr<HonePool> pool) {
  HONE_ASSIGN_OR_RETURN(Api api, OpenModel(path));
  auto state = std::make_unique<State>(std::move(api));
  state->pool = std::move(pool);
  HONE_RETURN_IF_ERROR(At(path, state->Start(threads)));
  return LoadedModel(std::move(state));
}

LoadedModel::LoadedModel(std::unique_ptr<State> state) : state_(std::move(state)) {}
LoadedModel::LoadedModel(LoadedModel&& other) noexcept = default;
LoadedModel& LoadedModel::operator=(LoadedModel&& other) noexcept = default;
LoadedModel::~LoadedModel() = default;

const ModelDescription& LoadedModel::description() const { return state_->description; }

int LoadedModel::threads() const { return state_->api.pool_threads(state_->pool.get()); }

absl::Status LoadedModel::SetInput(const TensorDescription& input, const void* data) {
  HoneTensor tensor = {};
  tensor.data = const_cast<void*>(data);
  tensor.device = {HONE_CPU, 0};
  tensor.ndim = static_cast<int32_t>(input.shape.size());
  tensor.dtype = input.type;
  tensor.shape = const_cast<int64_t*>(input.shape.data());
  return state_->Check(
      state_->api.set_input(state_->context.get(), input.name.c_str(), &tensor, &state_->error));
}

absl::Status LoadedModel::Run() {
  return state_->Check(state_->api.run(state_->FreshContext(), &state_->error));
}

absl::StatusOr<RunTimes> LoadedModel::Run(const RunPlan& plan) {
  for (int run = 0; run < plan.warm_up; ++run) HONE_RETURN_IF_ERROR(Run());
  RunTimes times;
  HONE_ASSIGN_OR_RETURN(times.calls, Time(plan.timed));
  if (plan.profiled > 0) {
    HONE_ASSIGN_OR_RETURN(times.kernels, Profile(plan.profiled));
  }
  return times;
}

std::span<const std::byte> LoadedModel::Output(size_t index) const {
  return {static_cast<const std::byte*>(state_->Output(index).data),
          static_cast<size_t>(BytesOf(DescribeOutput(index)))};
}

TensorDescription LoadedModel::DescribeOutput(size_t index) const {
  return Describe(HoneTensorInfo{description().outputs[index].name.c_str(), state_->Output(index)});
}

absl::StatusOr<std::vector<double>> LoadedModel::Time(int runs) {
  std::vector<double> seconds;
  for (int run = 0; run < runs; ++run) {
    const int64_t start = runtime::Nanoseconds();
    HONE_RETURN_IF_ERROR(Run());
    seconds.push_back(1e-9 * static_cast<double>(runtime::Nanoseconds() - start));
  }
  return seconds;
}

absl::StatusOr<std::vector<double>> LoadedModel::Profile(int runs) {
  if (runs < 1) return InvalidError("a profile needs at least one run");
  std::vector<double> seconds(description().kernels.size());
  std::vector<std::vector<double>> samples(seconds.size());
  for (int run = 0; run < runs; ++run) {
    HONE_RETURN_IF_ERROR(state_->Check(state_->api.profile(state_->FreshContext(), seconds.data(),
                                                           seconds.size(), &state_->error)));
    for (size_t i = 0; i < seconds.size(); ++i) samples[i].push_back(seconds[i]);
  }
  for (size_t i = 0; i < seconds.size(); ++i) {
    std::ranges::nth_element(samples[i], samples[i].begin() + runs / 2);
    seconds[i] = samples[i][runs / 2];
  }
  return seconds;
}

}  // namespace hone::host
