// `hone doctor`: whether this machine, its database and its devices are fit for tuning.
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "autotuner/database/inventory.h"
#include "compiler/codegen/resolve_target.h"
#include "rpc/client/device_pool.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/json.h"
#include "tools/cli/library.h"
#include "tools/cli/paths.h"
#include "tools/cli/target_choice.h"
#include "tools/cli/units.h"

namespace hone {
namespace {

struct Findings {
  Json json;
  std::string text;
  int64_t problems = 0;

  void AddProblem(const absl::Status& problem, Json& entry) {
    entry["problem"] = problem.message();
    absl::StrAppend(&text, "  problem: ", problem.message(), "\n");
    ++problems;
  }
};

void ExamineHost(const Target& host, Findings& findings) {
  findings.json["host"] = {{"processor", ProcessorName()}, {"target", host.cpu},
                           {"threads", host.threads},      {"features", host.features},
                           {"l1_bytes", host.l1_bytes},    {"l2_bytes", host.l2_bytes},
                           {"l3_bytes", host.l3_bytes}};
  absl::StrAppendFormat(
      &findings.text,
      "This machine: %s\n  target %s, %s, %d-bit vectors; caches of %d, %d and %d KiB\n  %s\n",
      ProcessorName(), host.cpu, FormatCount(host.threads, "thread"), 8 * host.vector_bytes,
      host.l1_bytes >> 10, host.l2_bytes >> 10, host.l3_bytes >> 10,
      absl::StrJoin(host.features, " "));
}

// Having no GPU is no problem.
absl::Status ExamineGpus(Findings& findings) {
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<Machine> machine, OpenMachine({}));
  for (const auto& [api, name] : {std::pair(GpuApi::kCuda, "cuda"), {GpuApi::kOpenCl, "opencl"}}) {
    Json& devices = findings.json["host"][name] = Json::array();
    const absl::StatusOr<std::vector<Gpu>> gpus = ListGpus(*machine, api);
    if (!gpus.ok())
      absl::StrAppend(&findings.text, "  ", name, ": ", gpus.status().message(), "\n");
    for (const Gpu& gpu : gpus.value_or(std::vector<Gpu>())) {
      absl::StrAppend(&findings.text, "  ", name, " ", devices.size(), ": ", gpu.device, ", ",
                      api == GpuApi::kCuda ? absl::StrCat("sm_", gpu.architecture, ", ") : "",
                      FormatCount(gpu.units, "unit"), "\n");
      devices.push_back(
          {{"name", gpu.device}, {"units", gpu.units}, {"architecture", gpu.architecture}});
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<InventoryEntry>> ReadWholeDatabase(const DoctorCommand& command) {
  HONE_ASSIGN_OR_RETURN(SqlConnection sql, ConnectToRead(command));
  std::string verdict;
  HONE_RETURN_IF_ERROR(
      sql.Run("PRAGMA quick_check(1)", {}, [&](const SqlRow& row) { verdict = row.Text(0); }));
  if (verdict != "ok") return absl::DataLossError("it is damaged: " + verdict);
  return TakeInventory(sql);
}

void ExamineDatabase(const DoctorCommand& command, Findings& findings) {
  Json& entry = findings.json["database"] = {{"path", DatabasePath(command)}};
  absl::StrAppend(&findings.text, "Database: ", DatabasePath(command), "\n");
  const absl::StatusOr<std::vector<InventoryEntry>> inventory = ReadWholeDatabase(command);
  if (!inventory.ok()) return findings.AddProblem(inventory.status(), entry);
  int64_t records = 0;
  int64_t outdated = 0;
  for (const InventoryEntry& workload : *inventory) {
    records += workload.records;
    outdated += workload.IsOutdated() ? workload.records : 0;
  }
  entry.update({{"workloads", inventory->size()}, {"records", records}, {"outdated", outdated}});
  absl::StrAppend(&findings.text, "  ", FormatCount(records, "record"), " of ",
                  FormatCount(std::ssize(*inventory), "workload"), ", ", outdated, " outdated\n");
}

// Each question is asked only if the one before got a yes.
void ExamineDevice(const ListedAgent& agent, std::optional<MachineDescription>& first,
                   Findings& findings) {
  absl::Status problem = agent.info.status();
  std::vector<std::pair<const char*, bool>> answers = {
      {"reachable", !absl::IsUnavailable(problem)}};
  if (answers.back().second) answers.emplace_back("trusted", !absl::IsUnauthenticated(problem));
  Json& entry = findings.json["devices"].emplace_back(Json{{"device", agent.client.url()}});
  absl::StrAppend(&findings.text, "Device: ", agent.client.url(), "\n");
  if (agent.info.ok()) {
    const MachineDescription& machine = agent.info->machine;
    if (!first) first = machine;
    const absl::StatusOr<Target> target = TargetOfMachine(machine);
    const std::string& cpu = target.ok() ? target->cpu : machine.cpu;
    problem = target.status();
    problem.Update(CheckAlike(*first, machine));
    entry.update({{"processor", agent.info->processor},
                  {"target", cpu},
                  {"threads", machine.threads},
                  {"jobs", agent.info->jobs}});
    absl::StrAppend(&findings.text, "  ", agent.info->processor, ": target ", cpu, ", ",
                    FormatCount(machine.threads, "thread"), "\n");
  }
  if (answers.back().second) answers.emplace_back("compatible", problem.ok());
  if (agent.info.ok()) answers.emplace_back("busy", agent.info->jobs > 0);
  std::vector<std::string> words;
  for (const auto& [question, answer] : answers) {
    entry[question] = answer;
    words.push_back(absl::StrCat(answer ? "" : "not ", question));
  }
  absl::StrAppend(&findings.text, "  ", absl::StrJoin(words, ", "), "\n");
  if (!problem.ok()) findings.AddProblem(problem, entry);
}

}  // namespace

absl::Status Execute(const DoctorCommand& command) {
  HONE_ASSIGN_OR_RETURN(const Target host, ResolveTarget("host"));
  std::vector<ListedAgent> agents;
  if (!command.devices.empty()) {
    HONE_ASSIGN_OR_RETURN(agents, ListAgents(command.devices, CredentialsFolder(command)));
  }
  Findings findings;
  ExamineHost(host, findings);
  HONE_RETURN_IF_ERROR(ExamineGpus(findings));
  ExamineDatabase(command, findings);
  findings.json["devices"] = Json::array();
  std::optional<MachineDescription> first;
  for (const ListedAgent& agent : agents) ExamineDevice(agent, first, findings);
  HONE_RETURN_IF_ERROR(PrintResult(command.json ? Dump(findings.json) : findings.text));
  if (findings.problems == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("found ", FormatCount(findings.problems, "problem")));
}

}  // namespace hone
