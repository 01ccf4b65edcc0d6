// What the commands found, before it is put into words or JSON.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "autotuner/measure/machine_limits.h"
#include "autotuner/tuning.h"
#include "compiler/frontend/npz.h"
#include "compiler/target/target.h"

namespace hone {

enum class SourceKind : uint8_t { kRecord, kRelated, kEstimate };

// Where a distinct kernel's schedule came from.
struct KernelSource {
  std::string name;
  std::string description;
  std::string workload;  // Its key.
  SourceKind kind = SourceKind::kEstimate;
  std::string reason;  // What a related record was tuned for, or why there is no record.
};

// The user's records that refined the pretrained ranker.
struct CostModelSource {
  int64_t trained_records = 0;  // By `hone db train`.
  int64_t nearby_records = 0;   // Of like workloads, in this compile.
};

struct CompileResult {
  std::string model;
  std::string output;
  Target target;
  int64_t calls = 0;
  std::vector<KernelSource> kernels = {};
  CostModelSource cost_model = {};
  int64_t library_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
  bool has_open_sizes = false;                    // If so, it needs more than that arena.
  std::string header = {};                        // Of a bundle.
  std::vector<CompileResult> other_targets = {};  // In the order in which the library tries them.

  int64_t Count(SourceKind kind) const {
    return std::ranges::count(kernels, kind, &KernelSource::kind);
  }
};

// The tuning of the kernels for one of several --typical-shapes.
struct TuneRound {
  std::string shapes;
  TuneSummary summary;
};

struct TuneResult {
  std::string model;
  std::string database;
  Target target;
  TuneSummary summary;
  std::optional<CompileResult> library;
  std::vector<TuneRound> rounds = {};  // `summary` then has their totals.
};

struct KernelProfile {
  std::string name;
  std::string description;
  std::vector<std::string> nodes;
  int64_t flops = 0;
  int64_t bytes = 0;
  double seconds = 0;
  double share = 0;     // Of all kernels' time.
  double gflops = 0;    // For each second.
  double roofline = 0;  // The least time that the machine's limits allow, over `seconds`.
  bool memory_bound = false;
};

struct ModelProfile {
  MachineLimits limits;
  std::vector<KernelProfile> kernels;  // In the order in which they run.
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
  bool is_emulated = false;
  std::optional<Latency> latency;
  std::optional<ModelProfile> profile;
};

enum class ReferenceKind : uint8_t { kExpected, kInterpreter, kUnscheduled };

struct OutputCheck {
  std::string name;
  std::string mismatch;  // Empty if it matches.
  double relative_error = 0;
  double tolerance = 0;
  std::string run = {};  // The one in which it differed.
};

struct DivergentKernel {
  int call = 0;
  std::string name;
  std::string description;
  std::vector<std::string> nodes;
  std::string workload_key;
  bool from_record = false;
  std::string trace;
  int output = 0;
  std::string mismatch;
};

struct VerifyResult {
  std::string model;
  Target target;
  bool is_library = false;
  ReferenceKind reference = ReferenceKind::kExpected;
  std::vector<std::string> runs = {};  // The inputs of each.
  std::vector<OutputCheck> outputs = {};
  bool checked_kernels = false;  // That happens here, so not for a device of another kind.
  std::optional<DivergentKernel> divergence = std::nullopt;
  std::string dump = {};  // The file that was written, if any.

  bool Matches() const {
    return !divergence && std::ranges::all_of(outputs, [](const OutputCheck& output) {
      return output.mismatch.empty();
    });
  }
};

// "12 kernels: 10 from records, 2 from the cost model".
std::string DescribeOrigins(const CompileResult& result);

// Lines for people.
std::string ToText(const CompileResult& result);
std::string ToText(const TuneResult& result);
std::string ToText(const RunResult& result);
std::string ToText(const VerifyResult& result);

// One object, and a line end. Bytes that are not UTF-8 become U+FFFD.
std::string ToJson(const CompileResult& result);
std::string ToJson(const TuneResult& result);
std::string ToJson(const RunResult& result);
std::string ToJson(const VerifyResult& result);

// The kernels' times, end to end, in the Trace Event Format.
std::string ToChromeTrace(const std::string& model, const ModelProfile& profile);

}  // namespace hone
