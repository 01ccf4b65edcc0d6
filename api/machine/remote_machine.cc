#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/machine/machine.h"
#include "api/machine/remote_model.h"
#include "compiler/codegen/resolve_target.h"
#include "rpc/client/device_pool.h"
#include "support/status.h"

namespace hone::api {
namespace {

class RemoteMachine final : public Machine {
 public:
  RemoteMachine(std::unique_ptr<rpc::DevicePool> pool, Target own)
      : pool_(std::move(pool)), own_(std::move(own)) {}

  absl::StatusOr<Target> ChooseCpu(std::string_view name, int threads) const override {
    if (threads == 0) threads = own_.threads;
    if (!codegen::MeansHost(name)) return codegen::ResolveTarget(name, threads);
    Target target = own_;
    target.threads = threads;
    return target;
  }

  absl::Status CheckCpuCanRun(const Target& target) const override {
    std::vector<std::string> missing = target.InstructionSets();
    std::erase_if(missing, [&](const std::string& feature) {
      return own_.Has(feature) || std::ranges::count(pool_->first().machine.features, feature) != 0;
    });
    if (missing.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("code for ", target.cpu, " needs instructions that the device lacks: ",
                     absl::StrJoin(missing, " "), "; leave out --target"));
  }

  std::string processor() const override { return pool_->first().processor; }
  int64_t cpus() const override { return own_.threads; }
  bool is_emulated() const override { return pool_->first().machine.is_emulated; }
  rpc::Device& device() override { return *pool_; }

  absl::StatusOr<std::unique_ptr<RunnableModel>> Load(const std::string& path,
                                                      int threads) override {
    return LoadRemoteModel(*pool_, path, threads);
  }

  absl::StatusOr<autotuner::MachineLimits> Limits(const Target& target) override {
    return autotuner::MeasureLimits(target, *pool_);
  }

 private:
  std::unique_ptr<rpc::DevicePool> pool_;
  Target own_;
};

}  // namespace

std::string CredentialsFolder(const CommonOptions& options) {
  const char* variable = std::getenv("HONE_CREDENTIALS");
  return options.credentials.empty() && variable != nullptr ? variable : options.credentials;
}

absl::StatusOr<std::unique_ptr<Machine>> ConnectToDevices(const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(std::vector<rpc::ListedAgent> agents,
                        rpc::ListAgents(options.devices, CredentialsFolder(options)));
  HONE_ASSIGN_OR_RETURN(
      std::unique_ptr<rpc::DevicePool> pool,
      rpc::DevicePool::Create(
          std::move(agents),
          [listener = options.listener](std::string_view message) { listener->Warn(message); }));
  absl::StatusOr<Target> own = codegen::TargetOfMachine(pool->first().machine);
  HONE_RETURN_IF_ERROR(At("the device", own.status()));
  return std::make_unique<RemoteMachine>(std::move(pool), *std::move(own));
}

}  // namespace hone::api
