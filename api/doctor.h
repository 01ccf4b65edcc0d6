// Whether this machine, its database and its devices are fit for tuning.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"

namespace hone::api {

struct DatabaseHealth {
  std::string path;
  absl::Status problem;
  int64_t workloads = 0;
  int64_t records = 0;
  int64_t outdated = 0;
};

struct DeviceHealth {
  struct Description {
    std::string processor;
    std::string target;
    int64_t threads = 0;
    int64_t jobs = 0;
  };

  std::string url;
  absl::Status problem;
  std::optional<Description> description;  // If it answered.
  // Whether it is reachable, trusted, compatible and busy, as far as the first no of the three.
  std::vector<std::pair<const char*, bool>> answers;
};

struct Diagnosis {
  std::string processor;
  Target host;
  // Having no GPU is no problem.
  absl::StatusOr<std::vector<Gpu>> cuda;
  absl::StatusOr<std::vector<Gpu>> opencl;
  DatabaseHealth database;
  std::vector<DeviceHealth> devices;
};

absl::StatusOr<Diagnosis> Diagnose(const CommonOptions& options);

}  // namespace hone::api
