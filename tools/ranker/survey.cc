#include "tools/ranker/survey.h"

#include <cerrno>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/tensor/parse_workload.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, cpu, features, threads, vector_bytes, vector_registers,
                                   l1_bytes, l2_bytes, l3_bytes)
}  // namespace hone

namespace hone::autotuner {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimedTrace, trace, time)
}  // namespace hone::autotuner

namespace hone::ranker {
namespace {

using Json = nlohmann::json;

// Further digits are noise, and would not compress.
std::vector<autotuner::TimedTrace> Rounded(std::vector<autotuner::TimedTrace> trials) {
  for (autotuner::TimedTrace& trial : trials) {
    const double scale = trial.time < 2 ? 1000 : 100;
    trial.time = std::max(std::round(trial.time * scale), 1.0) / scale;
  }
  return trials;
}

absl::StatusOr<Survey> ParseSurvey(std::string_view line) try {
  const Json json = Json::parse(line);
  HONE_ASSIGN_OR_RETURN(Workload workload, ParseWorkload(json.at("workload").get<std::string>()));
  return Survey{json.at("network"),
                json.at("calls"),
                std::move(workload),
                json.at("target"),
                json.at("weights_in_l3"),
                json.at("reference"),
                json.at("reference_seconds"),
                json.at("random"),
                json.at("guided")};
} catch (const Json::exception& error) {
  return InvalidError(error.what());
}

}  // namespace

std::string Survey::Identity() const {
  return absl::StrCat(WorkloadKey(workload), " ", target.cpu, " ", target.threads);
}

absl::StatusOr<std::vector<Survey>> ReadSurveys(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  std::vector<Survey> surveys;
  for (const std::string_view line : absl::StrSplit(file.bytes, '\n', absl::SkipWhitespace())) {
    absl::StatusOr<Survey> survey = ParseSurvey(line);
    HONE_RETURN_IF_ERROR(At(absl::StrCat(path, ":", surveys.size() + 1), survey.status()));
    surveys.push_back(*std::move(survey));
  }
  return surveys;
}

absl::Status AppendSurvey(const std::string& path, const Survey& survey) {
  const Json json = {{"network", survey.network},
                     {"calls", survey.calls},
                     {"workload", ToString(survey.workload)},
                     {"target", survey.target},
                     {"weights_in_l3", survey.weights_in_l3},
                     {"reference", survey.reference},
                     {"reference_seconds", survey.reference_seconds},
                     {"random", Rounded(survey.random)},
                     {"guided", Rounded(survey.guided)}};
  std::ofstream file(path, std::ios::app);
  file << json.dump() + "\n" << std::flush;
  return file ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
}

}  // namespace hone::ranker
