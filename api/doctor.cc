#include "api/doctor.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/internal/library.h"
#include "api/internal/paths.h"
#include "api/machine/target_choice.h"
#include "autotuner/database/inventory.h"
#include "compiler/codegen/resolve_target.h"
#include "rpc/client/device_pool.h"
#include "support/status.h"

namespace hone::api {
namespace {

absl::StatusOr<std::vector<autotuner::InventoryEntry>> ReadWholeDatabase(
    const CommonOptions& options) {
  HONE_ASSIGN_OR_RETURN(autotuner::SqlConnection sql, ConnectToRead(options));
  std::string verdict;
  HONE_RETURN_IF_ERROR(sql.Run("PRAGMA quick_check(1)", {},
                               [&](const autotuner::SqlRow& row) { verdict = row.Text(0); }));
  if (verdict != "ok") return absl::DataLossError("it is damaged: " + verdict);
  return autotuner::TakeInventory(sql);
}

DatabaseHealth ExamineDatabase(const CommonOptions& options) {
  const absl::StatusOr<std::vector<autotuner::InventoryEntry>> inventory =
      ReadWholeDatabase(options);
  DatabaseHealth health = {.path = DatabasePath(options), .problem = inventory.status()};
  if (!inventory.ok()) return health;
  for (const autotuner::InventoryEntry& workload : *inventory) {
    ++health.workloads;
    health.records += workload.records;
    health.outdated += workload.IsOutdated() ? workload.records : 0;
  }
  return health;
}

// `first` is the machine that the others must be like.
DeviceHealth ExamineDevice(const rpc::ListedAgent& agent,
                           std::optional<host::MachineDescription>& first) {
  DeviceHealth health = {.url = agent.client.url(), .problem = agent.info.status()};
  auto& answers = health.answers;
  answers.emplace_back("reachable", !absl::IsUnavailable(health.problem));
  if (answers.back().second)
    answers.emplace_back("trusted", !absl::IsUnauthenticated(health.problem));
  if (agent.info.ok()) {
    const host::MachineDescription& machine = agent.info->machine;
    if (!first) first = machine;
    const absl::StatusOr<Target> target = codegen::TargetOfMachine(machine);
    health.problem = target.status();
    health.problem.Update(rpc::CheckAlike(*first, machine));
    health.description = {agent.info->processor, target.ok() ? target->cpu : machine.cpu,
                          machine.threads, agent.info->jobs};
  }
  if (answers.back().second) answers.emplace_back("compatible", health.problem.ok());
  if (agent.info.ok()) answers.emplace_back("busy", agent.info->jobs > 0);
  return health;
}

}  // namespace

absl::StatusOr<Diagnosis> Diagnose(const CommonOptions& options) {
  Diagnosis diagnosis;
  diagnosis.processor = host::ProcessorName();
  HONE_ASSIGN_OR_RETURN(diagnosis.host, codegen::ResolveTarget("host"));
  std::vector<rpc::ListedAgent> agents;
  if (!options.devices.empty()) {
    HONE_ASSIGN_OR_RETURN(agents, rpc::ListAgents(options.devices, CredentialsFolder(options)));
  }
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine({}));
  diagnosis.cuda = ListGpus(*machine, GpuApi::kCuda);
  diagnosis.opencl = ListGpus(*machine, GpuApi::kOpenCl);
  diagnosis.database = ExamineDatabase(options);
  std::optional<host::MachineDescription> first;
  for (const rpc::ListedAgent& agent : agents)
    diagnosis.devices.push_back(ExamineDevice(agent, first));
  return diagnosis;
}

}  // namespace hone::api
