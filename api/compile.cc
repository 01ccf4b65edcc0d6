#include "api/compile.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "api/descriptions.h"
#include "api/internal/compile_cache.h"
#include "api/internal/library.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "compiler/codegen/gpu/gpu_target.h"
#include "compiler/driver/embedded/bundle_header.h"
#include "compiler/driver/pipeline.h"
#include "compiler/graph/text/printer.h"
#include "support/status.h"
#include "support/units.h"

namespace hone::api {
namespace {

absl::StatusOr<std::string> ListGraph(const Module& module, bool with_weights) {
  HONE_ASSIGN_OR_RETURN(const Module prepared, driver::PrepareModule(module));
  return PrintModule(prepared, {.metadata = with_weights});
}

driver::Listing ListingFor(Emit emit) {
  if (emit == Emit::kLoops) return driver::Listing::kLoops;
  if (emit == Emit::kSource) return driver::Listing::kSource;
  return emit == Emit::kLlvm ? driver::Listing::kLlvm : driver::Listing::kAssembly;
}

absl::Status CheckForm(Emit emit, const Target& target) {
  if (!target.gpu) {
    if (emit != Emit::kSource) return absl::OkStatus();
    return UnsupportedError(
        "--emit source is for C, CUDA and OpenCL; for a CPU, use --emit llvm or --emit asm");
  }
  if (emit == Emit::kLlvm || (emit == Emit::kAssembly && target.gpu->api == GpuApi::kOpenCl)) {
    return UnsupportedError(target.cpu, " has no such form; use --emit source");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Naming(const std::string& model, absl::StatusOr<std::string> text) {
  return text.ok() ? std::move(text) : At(model, text.status());
}

// The best first: the one with the widest vectors, and then the most instruction sets.
absl::StatusOr<std::vector<TargetRecords>> OpenEveryTarget(const CompileOptions& options) {
  HONE_RETURN_IF_ERROR(CheckOptions(options));
  std::vector<TargetRecords> all;
  HONE_ASSIGN_OR_RETURN(all.emplace_back(), OpenRecords(options));
  for (CommonOptions other = options; const std::string& name : options.more_targets) {
    other.target = name;
    HONE_ASSIGN_OR_RETURN(TargetRecords added, OpenRecords(other));
    for (const TargetRecords& earlier : all) {
      const std::string both = absl::StrCat(earlier.target.cpu, " and ", added.target.cpu);
      if (earlier.target.architecture != added.target.architecture)
        return InvalidError(both, " are of different architectures; compile a library for each");
      if (earlier.target.features == added.target.features)
        return InvalidError(both, " need the same instructions, so only one could ever be chosen");
    }
    all.push_back(std::move(added));
  }
  std::ranges::stable_sort(all, std::greater(), [](const TargetRecords& records) {
    return std::pair(records.target.vector_bytes, records.target.features.size());
  });
  return all;
}

struct Outputs {
  std::optional<OutputFile> code;
  std::optional<OutputFile> header;
};

std::string HeaderPath(const CompileOptions& options) {
  if (options.format != OutputFormat::kBundle) return "";
  return std::filesystem::path(options.output).replace_extension(".h");
}

absl::StatusOr<CompileResult> WriteBundle(const CompileOptions& options, CompiledVariants compiled,
                                          Outputs& outputs) {
  HONE_RETURN_IF_ERROR(
      At(options.model, WriteBundle(compiled.images, options.module_name, *outputs.code)));
  HONE_RETURN_IF_ERROR(
      outputs.header->Append(driver::BundleHeader(compiled.images, options.module_name)));
  compiled.result.library_bytes = outputs.code->size();
  compiled.result.header = HeaderPath(options);
  HONE_RETURN_IF_ERROR(outputs.code->Commit());
  HONE_RETURN_IF_ERROR(outputs.header->Commit());
  return std::move(compiled.result);
}

absl::StatusOr<Compilation> CompileFor(const CompileOptions& options,
                                       std::span<const TargetRecords> targets,
                                       driver::KeptKernels* kept = nullptr) {
  Compilation result;
  const bool is_bundle = options.format == OutputFormat::kBundle;
  const Target& best = targets.front().target;
  HONE_RETURN_IF_ERROR(CheckForm(options.emit, best));
  Outputs outputs;
  HONE_ASSIGN_OR_RETURN(outputs.code, OpenOutput(options, /*executable=*/!is_bundle));
  HONE_ASSIGN_OR_RETURN(
      outputs.header, OpenOutput(options, Destination{.flag = "-o", .path = HeaderPath(options)}));
  HONE_ASSIGN_OR_RETURN(Module module, is_bundle ? LoadWithDefaults(options) : LoadModule(options));
  if (options.emit == Emit::kGraph) {
    HONE_ASSIGN_OR_RETURN(result.listing,
                          Naming(options.model, ListGraph(module, options.lists_weights)));
    if (!outputs.code && !options.strict) return result;
  }

  HONE_ASSIGN_OR_RETURN(const driver::Network network, BuildNetwork(options, std::move(module)));
  if (is_bundle && (network.graph.control || best.gpu)) {
    return UnsupportedError(options.model,
                            ": a bundle allocates nothing, so it takes only a static graph on a "
                            "CPU; fix the sizes with --input-shapes, or compile a library");
  }
  std::deque<NetworkSchedules> schedules;
  std::vector<Variant> variants;
  for (const TargetRecords& records : targets) {
    absl::StatusOr<NetworkSchedules> found =
        FindSchedules(options, *records.database, network.graph, records.target, options.strict);
    if (!found.ok())
      return targets.size() > 1 ? At(records.target.cpu, found.status()) : found.status();
    variants.push_back({records.target, schedules.emplace_back(*std::move(found)),
                        targets.size() == 1 ? kept : nullptr});
  }
  if (options.emit != Emit::kNothing && options.emit != Emit::kGraph) {
    HONE_ASSIGN_OR_RETURN(
        result.listing,
        Naming(options.model, driver::ListKernels(network.graph, best, schedules[0].source,
                                                  ListingFor(options.emit))));
  }
  if (!outputs.code) return result;
  HONE_ASSIGN_OR_RETURN(CompiledVariants compiled, CompileVariants(options, network, variants));
  HONE_ASSIGN_OR_RETURN(result.written,
                        is_bundle ? WriteBundle(options, std::move(compiled), outputs)
                                  : WriteLibrary(network, std::move(compiled), *outputs.code));
  return result;
}

bool HasEveryRecord(const Json& report) {
  return report.value("from_records", 0) == report.value("kernels", -1) &&
         std::ranges::all_of(report.value("other_targets", Json::array()), HasEveryRecord);
}

}  // namespace

absl::Status CheckOptions(const CompileOptions& options) {
  constexpr size_t kLongestName = 60;  // So that an archive's paths fit a tar header.
  const std::string& name = options.module_name;
  const auto is_in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, is_in_word))
    return InvalidError("--module-name: a name is up to ", kLongestName,
                        " letters, digits and underscores");
  const auto is_cpu = [](const std::string& target) {
    return !NamesEmbedded(target) && !NamesGpu(target);
  };
  if (!options.more_targets.empty()) {
    if (!is_cpu(options.target) || !std::ranges::all_of(options.more_targets, is_cpu))
      return InvalidError("several targets must all be CPUs");
    if (options.emit != Emit::kNothing) return InvalidError("--emit takes one --target");
  }
  if (options.format != OutputFormat::kBundle) return absl::OkStatus();
  if (!is_cpu(options.target))
    return InvalidError("a bundle is machine code for a CPU, not for --target ", options.target);
  if (options.output.empty() || options.output == HeaderPath(options))
    return InvalidError("name the bundle's object file with -o, as in -o model.o");
  if (absl::ascii_isdigit(name[0]))
    return InvalidError("a bundle's --module-name cannot start with a digit");
  return absl::OkStatus();
}

absl::StatusOr<Compilation> Compile(const CompileOptions& options) {
  HONE_ASSIGN_OR_RETURN(const std::vector<TargetRecords> targets, OpenEveryTarget(options));
  return CompileFor(options, targets);
}

absl::StatusOr<CachedLibrary> CompileThroughCache(CompileOptions options) {
  if (options.format != OutputFormat::kDefault)
    return InvalidError("the cache holds only libraries");
  HONE_ASSIGN_OR_RETURN(const std::vector<TargetRecords> targets, OpenEveryTarget(options));
  HONE_ASSIGN_OR_RETURN(const CacheEntry entry, CacheEntry::For(options, targets));
  options.output = entry.library();
  CachedLibrary library = {.path = options.output, .report = entry.Find().value_or(Json())};
  if (library.report.is_null() || (options.strict && !HasEveryRecord(library.report))) {
    const bool is_of_family = !options.family.empty();
    const std::string kernels = is_of_family ? entry.FindKernels() : "";
    const bool repacks = !kernels.empty() && !options.repacked_output.empty();
    if (repacks) library.path = options.output = options.repacked_output;
    driver::KeptKernels kept(kernels);
    HONE_ASSIGN_OR_RETURN(Compilation compiled,
                          CompileFor(options, targets, is_of_family ? &kept : nullptr));
    library.written = std::move(compiled.written);
    library.report = Describe(*library.written).json;
    if (!repacks) HONE_RETURN_IF_ERROR(entry.Store(library.report));
    if (kept.emitted() > 0) HONE_RETURN_IF_ERROR(entry.StoreKernels(kept.Serialize()));
    if (is_of_family) library.report["emitted_kernels"] = kept.emitted();
  }
  library.report.update(
      {{"model", options.model}, {"output", options.output}, {"cached", !library.written}});
  return library;
}

std::string DescribeOrigins(const CompileResult& result) {
  const int64_t related = result.Count(SourceKind::kRelated);
  const int64_t estimated = result.Count(SourceKind::kEstimate);
  std::string text = absl::StrCat(
      FormatCount(std::ssize(result.kernels), "kernel"), ": ", result.Count(SourceKind::kRecord),
      " from records, ", related > 0 ? absl::StrCat(related, " from related records, ") : "",
      estimated, " from the cost model");
  // Kernels are named by reason, since a whole network mostly misses for one.
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const KernelSource& kernel : result.kernels) {
    if (kernel.kind == SourceKind::kRecord) continue;
    const char* source = kernel.kind == SourceKind::kRelated ? "related, " : "cost model, ";
    by_reason[source + kernel.reason].push_back(kernel.name);
  }
  for (const auto& [reason, names] : by_reason) {
    const bool is_all = names.size() == result.kernels.size();
    absl::StrAppend(&text, "\n  ", reason, ": ", is_all ? "all" : absl::StrJoin(names, " "));
  }
  if (const int64_t count = result.cost_model.trained_records; count > 0) {
    absl::StrAppend(&text, "\n  the cost model was trained on ", FormatCount(count, "record"),
                    " of yours");
  }
  if (const int64_t count = result.cost_model.nearby_records; count > 0) {
    absl::StrAppend(&text, "\n  the cost model was refined by ", FormatCount(count, "record"),
                    " of like kernels");
  }
  return text;
}

}  // namespace hone::api
