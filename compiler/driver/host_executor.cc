#include "compiler/driver/host_executor.h"

#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/driver/host_memory.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/tensor/canonicalize.h"
#include "host/kernel_library.h"
#include "host/thread_pool.h"
#include "support/status.h"

namespace hone::driver {
namespace {

// The thread count that the fixed target's schedules assume. Any number can run them.
constexpr int kScheduledThreads = 4;

struct Program {
  CompiledKernel kernel;
  host::KernelLibrary library;
};

absl::Status CheckInputs(const Workload& workload, std::span<const Array> inputs,
                         std::span<const int64_t> symbols) {
  const std::vector<int> tensors = workload.Inputs();
  if (inputs.size() != tensors.size() || std::ssize(symbols) != workload.symbol_count) {
    return InvalidError("the workload takes ", tensors.size(), " inputs and ",
                        workload.symbol_count, " symbols, not ", inputs.size(), " and ",
                        symbols.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = workload.tensors[tensors[i]];
    const int64_t elements = EvaluateExtent(tensor.Span(), symbols);
    if (inputs[i].type() != tensor.type || inputs[i].size() < elements) {
      return InvalidError("the workload's input ", i, " needs ", elements, " elements of ",
                          DTypeName(tensor.type));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Array> Allocate(DType type, Shape shape) {
  HONE_RETURN_IF_ERROR(CheckFitsInMemory(ElementCount(shape) * ByteWidth(type)));
  return Array(type, std::move(shape));
}

absl::StatusOr<std::vector<Array>> AllocateOutputs(const Workload& workload,
                                                   std::span<const int64_t> symbols) {
  std::vector<Array> outputs;
  for (const int id : workload.Outputs()) {
    const Tensor& tensor = workload.tensors[id];
    Shape shape;
    if (tensor.strides == DenseStrides(tensor.shape)) {
      for (const Expr& extent : tensor.shape) shape.push_back(EvaluateExtent(extent, symbols));
    } else {
      shape = {EvaluateExtent(tensor.Span(), symbols)};
    }
    HONE_ASSIGN_OR_RETURN(outputs.emplace_back(), Allocate(tensor.type, std::move(shape)));
  }
  return outputs;
}

std::vector<Array> ConstantsAmong(const Workload& workload, std::span<const Array> inputs) {
  std::vector<Array> constants;
  for (size_t i = 0; const int id : workload.Inputs()) {
    if (workload.tensors[id].role == TensorRole::kConstant) constants.push_back(inputs[i]);
    ++i;
  }
  return constants;
}

}  // namespace

class HostExecutor::State {
 public:
  State(Target target, host::ThreadPool pool)
      : target_(std::move(target)), pool_(std::move(pool)) {}

  absl::StatusOr<Program> Build(const Workload& workload, const schedule::Trace& trace) const {
    HONE_ASSIGN_OR_RETURN(CompiledKernel kernel, CompileKernel(workload, trace, target_));
    HONE_ASSIGN_OR_RETURN(const std::string bytes, kernel.Link());
    HONE_ASSIGN_OR_RETURN(host::KernelLibrary library, host::KernelLibrary::Load(bytes));
    return Program{.kernel = std::move(kernel), .library = std::move(library)};
  }

  absl::StatusOr<const Program*> FindOrBuild(const Workload& workload) {
    const Workload canonical = Canonicalize(workload);
    std::string key = WorkloadKey(canonical);
    {
      const std::scoped_lock lock(programs_mutex_);
      if (auto found = programs_.find(key); found != programs_.end()) return &found->second;
    }
    HONE_ASSIGN_OR_RETURN(Program program,
                          Build(canonical, schedule::QuickSchedule(canonical, target_)));
    const std::scoped_lock lock(programs_mutex_);
    return &programs_.try_emplace(std::move(key), std::move(program)).first->second;
  }

  absl::Status Run(const Program& program, std::span<void* const> arguments,
                   std::span<const int64_t> symbols) {
    const std::scoped_lock lock(pool_mutex_);
    return program.library.Run(program.kernel.Call(symbols), arguments, pool_);
  }

  // `program` was built from `workload` or from its canonical form.
  absl::StatusOr<std::vector<Array>> Execute(const Workload& workload, const Program& program,
                                             std::span<const Array> inputs,
                                             std::span<const int64_t> symbols) {
    return Execute(
        workload, program.kernel, inputs, symbols,
        [&](std::span<void* const> arguments) { return Run(program, arguments, symbols); });
  }

  absl::StatusOr<std::vector<Array>> Execute(const Workload& workload, const CompiledKernel& kernel,
                                             std::span<const Array> inputs,
                                             std::span<const int64_t> symbols, Launch launch) {
    HONE_RETURN_IF_ERROR(CheckInputs(workload, inputs, symbols));
    std::vector<Array> prepared;
    if (const Workload& prepare = kernel.prepare; !prepare.Outputs().empty()) {
      HONE_ASSIGN_OR_RETURN(const Program* preparer, FindOrBuild(prepare));
      HONE_ASSIGN_OR_RETURN(prepared, Execute(prepare, *preparer, ConstantsAmong(workload, inputs),
                                              symbols.first(prepare.symbol_count)));
    }
    HONE_ASSIGN_OR_RETURN(std::vector<Array> outputs, AllocateOutputs(workload, symbols));

    std::vector<Array> arrays;
    std::vector<void*> pointers;
    for (const KernelArgument& argument : kernel.Arguments(symbols)) {
      Array& array = arrays.emplace_back();
      if (argument.scope == loop::BufferScope::kInput) {
        array = inputs[argument.source];
      } else if (argument.scope == loop::BufferScope::kPrepared) {
        array = prepared[argument.source];
      } else if (argument.scope == loop::BufferScope::kOutput) {
        array = outputs[argument.source];
      } else {
        HONE_ASSIGN_OR_RETURN(array, Allocate(DType::kUInt8, {argument.bytes}));
      }
      if (array.byte_size() < argument.bytes) {
        return BugError("a kernel's argument ", pointers.size(), " is larger than its tensor");
      }
      pointers.push_back(array.mutable_data());
    }
    HONE_RETURN_IF_ERROR(launch(pointers));
    return outputs;
  }

 private:
  const Target target_;
  std::mutex pool_mutex_;
  host::ThreadPool pool_;
  std::mutex programs_mutex_;
  std::map<std::string, Program> programs_;  // By workload key. Entries never move.
};

HostExecutor::HostExecutor(std::unique_ptr<State> state) : state_(std::move(state)) {}
HostExecutor::HostExecutor(HostExecutor&& other) noexcept = default;
HostExecutor& HostExecutor::operator=(HostExecutor&& other) noexcept = default;
HostExecutor::~HostExecutor() = default;

absl::StatusOr<HostExecutor> HostExecutor::Create() {
  HONE_ASSIGN_OR_RETURN(Target target, codegen::ResolveTarget("x86-64-v3", kScheduledThreads));
  if (!codegen::CheckHostCanRun(target).ok()) {
    HONE_ASSIGN_OR_RETURN(target, codegen::ResolveTarget("host", kScheduledThreads));
  }
  return Create(target, /*threads=*/0);
}

absl::StatusOr<HostExecutor> HostExecutor::Create(const Target& target) {
  HONE_RETURN_IF_ERROR(codegen::CheckHostCanRun(target));
  return Create(target, target.threads);
}

absl::StatusOr<HostExecutor> HostExecutor::Create(const Target& target, int threads) {
  HONE_ASSIGN_OR_RETURN(host::ThreadPool pool, host::ThreadPool::Create(threads));
  return HostExecutor(std::make_unique<State>(target, std::move(pool)));
}

absl::StatusOr<std::vector<Array>> HostExecutor::Run(const Workload& workload,
                                                     std::span<const Array> inputs,
                                                     std::span<const int64_t> symbols) {
  HONE_ASSIGN_OR_RETURN(const Program* program, state_->FindOrBuild(workload));
  return state_->Execute(workload, *program, inputs, symbols);
}

absl::StatusOr<std::vector<Array>> HostExecutor::Run(const Workload& workload,
                                                     const schedule::Trace& trace,
                                                     std::span<const Array> inputs,
                                                     std::span<const int64_t> symbols) {
  HONE_ASSIGN_OR_RETURN(const Program program, state_->Build(workload, trace));
  return state_->Execute(workload, program, inputs, symbols);
}

absl::StatusOr<std::vector<Array>> HostExecutor::RunElsewhere(const Workload& workload,
                                                              const CompiledKernel& kernel,
                                                              std::span<const Array> inputs,
                                                              Launch launch) {
  return state_->Execute(workload, kernel, inputs, {}, launch);
}

absl::Status HostExecutor::Precompile(const Workload& workload) {
  return state_->FindOrBuild(workload).status();
}

}  // namespace hone::driver
