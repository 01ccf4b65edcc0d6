#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/doctor.h"
#include "support/status.h"
#include "support/units.h"
#include "tools/cli/commands.h"

namespace hone::cli {
namespace {

struct Findings {
  Json json;
  std::string text;
  int64_t problems = 0;

  void AddProblem(const absl::Status& problem, Json& entry) {
    if (problem.ok()) return;
    entry["problem"] = problem.message();
    absl::StrAppend(&text, "  problem: ", problem.message(), "\n");
    ++problems;
  }
};

void AddHost(const std::string& processor, const Target& host, Findings& findings) {
  findings.json["host"] = {{"processor", processor},
                           {"target", host.cpu},
                           {"threads", host.threads},
                           {"features", host.features},
                           {"l1_bytes", host.l1_bytes},
                           {"l2_bytes", host.l2_bytes},
                           {"l3_bytes", host.l3_bytes},
                           {"l3_caches", host.L3Caches()},
                           {"memory_nodes", host.MemoryNodes()}};
  absl::StrAppendFormat(
      &findings.text,
      "This machine: %s\n  target %s, %s, %d-bit vectors; caches of %d, %d and %d KiB\n  %s\n",
      processor, host.cpu, FormatCount(host.threads, "thread"), 8 * host.vector_bytes,
      host.l1_bytes >> 10, host.l2_bytes >> 10, host.l3_bytes >> 10,
      absl::StrJoin(host.features, " "));
}

void AddGpus(const char* name, const absl::StatusOr<std::vector<Gpu>>& gpus, Findings& findings) {
  Json& devices = findings.json["host"][name] = Json::array();
  if (!gpus.ok()) absl::StrAppend(&findings.text, "  ", name, ": ", gpus.status().message(), "\n");
  for (const Gpu& gpu : gpus.value_or(std::vector<Gpu>())) {
    absl::StrAppend(&findings.text, "  ", name, " ", devices.size(), ": ", gpu.device, ", ",
                    gpu.api == GpuApi::kCuda ? absl::StrCat("sm_", gpu.architecture, ", ") : "",
                    FormatCount(gpu.units, "unit"), "\n");
    devices.push_back(
        {{"name", gpu.device}, {"units", gpu.units}, {"architecture", gpu.architecture}});
  }
}

void AddDatabase(const api::DatabaseHealth& database, Findings& findings) {
  const auto& [path, problem, workloads, records, outdated] = database;
  Json& entry = findings.json["database"] = {{"path", path}};
  absl::StrAppend(&findings.text, "Database: ", path, "\n");
  if (!problem.ok()) return findings.AddProblem(problem, entry);
  entry.update({{"workloads", workloads}, {"records", records}, {"outdated", outdated}});
  absl::StrAppend(&findings.text, "  ", FormatCount(records, "record"), " of ",
                  FormatCount(workloads, "workload"), ", ", outdated, " outdated\n");
}

void AddDevice(const api::DeviceHealth& device, Findings& findings) {
  Json& entry = findings.json["devices"].emplace_back(Json{{"device", device.url}});
  absl::StrAppend(&findings.text, "Device: ", device.url, "\n");
  if (device.description) {
    const auto& [processor, target, threads, jobs] = *device.description;
    entry.update(
        {{"processor", processor}, {"target", target}, {"threads", threads}, {"jobs", jobs}});
    absl::StrAppend(&findings.text, "  ", processor, ": target ", target, ", ",
                    FormatCount(threads, "thread"), "\n");
  }
  std::vector<std::string> words;
  for (const auto& [question, answer] : device.answers) {
    entry[question] = answer;
    words.push_back(absl::StrCat(answer ? "" : "not ", question));
  }
  absl::StrAppend(&findings.text, "  ", absl::StrJoin(words, ", "), "\n");
  findings.AddProblem(device.problem, entry);
}

}  // namespace

absl::Status Execute(const DoctorCommand& command, Form form) {
  HONE_ASSIGN_OR_RETURN(const api::Diagnosis diagnosis, api::Diagnose(command));
  Findings findings;
  AddHost(diagnosis.processor, diagnosis.host, findings);
  AddGpus("cuda", diagnosis.cuda, findings);
  AddGpus("opencl", diagnosis.opencl, findings);
  AddDatabase(diagnosis.database, findings);
  findings.json["devices"] = Json::array();
  for (const api::DeviceHealth& device : diagnosis.devices) AddDevice(device, findings);
  HONE_RETURN_IF_ERROR(PrintResult(form, {findings.json, findings.text}));
  if (findings.problems == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("found ", FormatCount(findings.problems, "problem")));
}

}  // namespace hone::cli
