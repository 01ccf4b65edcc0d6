// What the commands found, before it is put into words or JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "autotuner/tuning.h"
#include "compiler/frontend/npz.h"
#include "compiler/target/target.h"

namespace hone {

struct CompileResult {
  std::string model;
  std::string output;
  Target target;
  int64_t calls = 0;
  // Distinct kernels.
  int64_t from_records = 0;
  int64_t from_estimate = 0;
  int64_t library_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
};

struct TuneResult {
  std::string model;
  std::string database;
  Target target;
  TuneSummary summary;
  std::optional<CompileResult> library;
};

struct KernelProfile {
  std::string name;
  std::string description;
  std::vector<std::string> nodes;
  double seconds = 0;
  double share = 0;   // Of all kernels' time.
  double gflops = 0;  // For each second.
};

struct Latency {
  int runs = 0;
  double median_seconds = 0;
  double min_seconds = 0;
  double max_seconds = 0;
};

struct RunResult {
  std::string model;
  int threads = 0;
  std::vector<NamedArray> outputs;
  std::optional<Latency> latency;
  std::optional<std::vector<KernelProfile>> profile;  // In the order in which they run.
};

// "12 kernels: 10 from records, 2 from the estimate".
std::string DescribeOrigins(const CompileResult& result);

// Lines for people.
std::string ToText(const CompileResult& result);
std::string ToText(const TuneResult& result);
std::string ToText(const RunResult& result);

// One object, and a line end. Bytes that are not UTF-8 become U+FFFD.
std::string ToJson(const CompileResult& result);
std::string ToJson(const TuneResult& result);
std::string ToJson(const RunResult& result);

}  // namespace hone
