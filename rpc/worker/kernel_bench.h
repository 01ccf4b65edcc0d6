// Runs and times the programs of one workload, on buffers that they share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "host/kernel_call.h"
#include "host/kernel_library.h"
#include "host/thread_pool.h"
#include "rpc/worker/gpu_kernel.h"
#include "rpc/worker/trial.pb.h"
#include "rpc/worker/trial_data.h"

namespace hone::rpc {

class KernelBench {
 public:
  static absl::StatusOr<KernelBench> Create(const trial::Buffers& buffers);

  // Whether it was made from these buffers.
  bool Serves(const trial::Buffers& buffers) const;

  // Prepared weights hold arbitrary data here, which costs the same time as the real.
  absl::Status Time(const trial::TimeKernels& request, host::ThreadPool& pool,
                    trial::Response& response);
  absl::Status Run(const trial::RunKernel& request, host::ThreadPool& pool,
                   trial::Response& response);

 private:
  // Buffers that lie side by side on huge pages, as in a model's arena.
  struct Region {
    std::shared_ptr<std::byte> pages;
    std::vector<Memory> buffers;

    static absl::StatusOr<Region> Allocate(std::span<const int64_t> sizes);
  };
  struct LoadedProgram {
    std::string bytes;
    trial::Program program;
    std::optional<host::KernelLibrary> library;  // Either this or `gpu`.
    std::unique_ptr<GpuKernel> gpu;
    host::KernelCall call;
    bool warm = false;
  };
  // Where a program's arguments of each scope come from.
  using Sources = std::map<trial::Argument::Scope, std::vector<Memory>>;

  absl::StatusOr<LoadedProgram*> Load(const std::string& bytes);
  absl::Status Reserve(const trial::Program& program);
  Sources TimingSources(const trial::Program& program) const;
  absl::StatusOr<double> TimeOnce(const LoadedProgram& loaded, host::ThreadPool& pool) const;
  absl::StatusOr<Region> Prepare(const std::string& bytes, host::ThreadPool& pool);
  static absl::Status RunOnce(const LoadedProgram& loaded, Sources sources, host::ThreadPool& pool);

  trial::Buffers buffers_;
  Region inputs_;
  Region outputs_;
  Region scrub_;
  // For timing: one buffer for each scope and element type, which grows, and in which the prepared
  // and shared arguments of every program lie. Thus two programs meet the same pages.
  using SpareKind = std::tuple<trial::Argument::Scope, uint32_t, uint32_t>;
  static SpareKind KindOf(const trial::Argument& argument);
  std::map<SpareKind, Region> spares_;
  std::list<LoadedProgram> programs_;  // The most recently used first.
};

}  // namespace hone::rpc
