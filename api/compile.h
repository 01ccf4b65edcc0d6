// From a model and tuning records to a library, a bundle or C.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "support/json.h"

namespace hone::api {

enum class Emit : uint8_t { kNothing, kGraph, kLoops, kLlvm, kAssembly, kSource };

enum class OutputFormat : uint8_t { kDefault, kModelLibrary, kBundle };

struct CompileOptions : CommonOptions {
  bool strict = false;
  Emit emit = Emit::kNothing;
  OutputFormat format = OutputFormat::kDefault;
  std::string module_name = "default";  // For --target c, or a bundle.
  bool lists_weights = true;            // With Emit::kGraph, so that the text is a whole model.
  std::string cache_folder;             // For CompileThroughCache. The default is the user's.
  // Also for that. Models of one family differ only in their weights, and share their kernels. If
  // those are kept but the library is not, it goes to `repacked_output` instead of the cache.
  std::string family;
  std::string repacked_output;
};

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

struct Compilation {
  std::string listing;                   // What `emit` asks for.
  std::optional<CompileResult> written;  // If there is an output.
};

struct CachedLibrary {
  std::string path;
  Json report;                           // Of the compile that made it, now or earlier.
  std::optional<CompileResult> written;  // Unless it was found.
};

struct SourceInC {
  std::string listing;
  int64_t kernels = 0;
  int64_t from_records = 0;
  int64_t weight_bytes = 0;
  int64_t workspace_bytes = 0;
};

// Whether the options suit each other. Each of the functions below checks that too.
absl::Status CheckOptions(const CompileOptions& options);

absl::StatusOr<Compilation> Compile(const CompileOptions& options);
// The cache chooses the output.
absl::StatusOr<CachedLibrary> CompileThroughCache(CompileOptions options);
absl::StatusOr<SourceInC> CompileToC(const CompileOptions& options);

// "12 kernels: 10 from records, 2 from the cost model".
std::string DescribeOrigins(const CompileResult& result);

}  // namespace hone::api
