#include "compiler/driver/kept_kernels.h"

#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "support/json.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::driver {

// The JSON's checksum comes before it, since damaged code would crash.
KeptKernels::KeptKernels(std::string_view bytes) {
  const std::string_view text = bytes.substr(std::min(bytes.size(), Sha256("").size()));
  if (!bytes.starts_with(Sha256(text))) return;
  for (const Json& entry : Json::parse(text)) {
    absl::StatusOr<schedule::Trace> trace = schedule::ParseTrace(entry["trace"].get<std::string>());
    std::string object;
    if (trace.ok() && absl::Base64Unescape(entry["object"].get<std::string>(), &object))
      by_workload_[entry["workload"]] = {*std::move(trace), entry["name"], std::move(object)};
  }
}

absl::StatusOr<CompiledKernel> KeptKernels::Compile(const Workload& workload,
                                                    const ScheduleSource& schedules,
                                                    const Target& target, const std::string& name) {
  const std::string key = WorkloadKey(workload);
  std::optional<Kept> kept;
  if (const std::scoped_lock lock(mutex_); by_workload_.contains(key)) kept = by_workload_[key];
  if (kept && kept->name == name) {
    HONE_ASSIGN_OR_RETURN(CompiledKernel kernel, LowerKernel(workload, kept->trace, target, name));
    kernel.object = std::move(kept->object);
    return kernel;
  }
  HONE_ASSIGN_OR_RETURN(const ChosenSchedule chosen,
                        kept ? ChosenSchedule{kept->trace} : schedules.Choose(workload, target));
  HONE_ASSIGN_OR_RETURN(CompiledKernel kernel, CompileKernel(workload, chosen.trace, target, name));
  const std::scoped_lock lock(mutex_);
  by_workload_[key] = {chosen.trace, name, kernel.object};
  ++emitted_;
  return kernel;
}

std::string KeptKernels::Serialize() const {
  Json entries = Json::array();
  for (const auto& [key, kept] : by_workload_) {
    entries.push_back({{"workload", key},
                       {"trace", ToString(kept.trace)},
                       {"name", kept.name},
                       {"object", absl::Base64Escape(kept.object)}});
  }
  const std::string text = Dump(entries);
  return Sha256(text) + text;
}

}  // namespace hone::driver
