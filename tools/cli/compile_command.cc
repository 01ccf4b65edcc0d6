#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/driver/bundle_header.h"
#include "compiler/driver/pipeline.h"
#include "compiler/graph/printer.h"
#include "support/status.h"
#include "tools/cli/commands.h"
#include "tools/cli/compile_cache.h"
#include "tools/cli/compile_to_c.h"
#include "tools/cli/console.h"
#include "tools/cli/library.h"
#include "tools/cli/model_source.h"
#include "tools/cli/paths.h"
#include "tools/cli/results.h"

namespace hone {
namespace {

absl::StatusOr<std::string> PrintGraph(const Module& module) {
  HONE_ASSIGN_OR_RETURN(const Module prepared, PrepareModule(module));
  // The weights make the text a complete model, but they would flood a terminal.
  return PrintModule(prepared, {.metadata = isatty(STDOUT_FILENO) == 0});
}

Listing ListingFor(Emit emit) {
  if (emit == Emit::kLoops) return Listing::kLoops;
  if (emit == Emit::kSource) return Listing::kSource;
  return emit == Emit::kLlvm ? Listing::kLlvm : Listing::kAssembly;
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

absl::Status Print(const CompileCommand& command, const absl::StatusOr<std::string>& text) {
  return text.ok() ? PrintResult(*text) : At(command.model, text.status());
}

// The best first: the one with the widest vectors, and then the most instruction sets.
absl::StatusOr<std::vector<TargetRecords>> OpenEveryTarget(const CompileCommand& command) {
  std::vector<TargetRecords> all;
  HONE_ASSIGN_OR_RETURN(all.emplace_back(), OpenRecords(command));
  for (CommonOptions options = command; const std::string& name : command.more_targets) {
    options.target = name;
    HONE_ASSIGN_OR_RETURN(TargetRecords added, OpenRecords(options));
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

std::string HeaderPath(const CompileCommand& command) {
  if (command.format != OutputFormat::kBundle) return "";
  return std::filesystem::path(command.output).replace_extension(".h");
}

absl::StatusOr<CompileResult> WriteBundle(const CompileCommand& command, CompiledVariants compiled,
                                          Outputs& outputs) {
  HONE_RETURN_IF_ERROR(
      At(command.model, WriteBundle(compiled.images, command.module_name, *outputs.code)));
  HONE_RETURN_IF_ERROR(outputs.header->Append(BundleHeader(compiled.images, command.module_name)));
  compiled.result.library_bytes = outputs.code->size();
  compiled.result.header = HeaderPath(command);
  HONE_RETURN_IF_ERROR(outputs.code->Commit());
  HONE_RETURN_IF_ERROR(outputs.header->Commit());
  return std::move(compiled.result);
}

// Prints what --emit asks for. Gives nothing if there is no file to write.
absl::StatusOr<std::optional<CompileResult>> Compile(const CompileCommand& command,
                                                     std::span<const TargetRecords> targets) {
  const bool is_bundle = command.format == OutputFormat::kBundle;
  const Target& best = targets.front().target;
  HONE_RETURN_IF_ERROR(CheckForm(command.emit, best));
  Outputs outputs;
  HONE_ASSIGN_OR_RETURN(outputs.code, OpenOutput(command, /*executable=*/!is_bundle));
  HONE_ASSIGN_OR_RETURN(
      outputs.header, OpenOutput(command, Destination{.flag = "-o", .path = HeaderPath(command)}));
  HONE_ASSIGN_OR_RETURN(Module module, LoadModule(command));
  if (command.emit == Emit::kGraph) {
    HONE_RETURN_IF_ERROR(Print(command, PrintGraph(module)));
    if (!outputs.code && !command.strict) return std::nullopt;
  }

  HONE_ASSIGN_OR_RETURN(const Network network, BuildNetwork(command, std::move(module)));
  if (is_bundle && (network.graph.control || best.gpu)) {
    return UnsupportedError(command.model,
                            ": a bundle allocates nothing, so it takes only a static graph on a "
                            "CPU; fix the sizes with --input-shapes, or compile a library");
  }
  std::deque<NetworkSchedules> schedules;
  std::vector<Variant> variants;
  for (const TargetRecords& records : targets) {
    absl::StatusOr<NetworkSchedules> found =
        FindSchedules(*records.database, network.graph, records.target, command.strict);
    if (!found.ok())
      return targets.size() > 1 ? At(records.target.cpu, found.status()) : found.status();
    variants.push_back({records.target, schedules.emplace_back(*std::move(found))});
  }
  if (command.emit != Emit::kNothing && command.emit != Emit::kGraph) {
    HONE_RETURN_IF_ERROR(Print(
        command, ListKernels(network.graph, best, schedules[0].source, ListingFor(command.emit))));
  }
  if (!outputs.code) return std::nullopt;
  HONE_ASSIGN_OR_RETURN(CompiledVariants compiled, CompileVariants(command, network, variants));
  return is_bundle ? WriteBundle(command, std::move(compiled), outputs)
                   : WriteLibrary(network, std::move(compiled), *outputs.code);
}

bool HasEveryRecord(const Json& report) {
  return report.value("from_records", 0) == report.value("kernels", -1) &&
         std::ranges::all_of(report.value("other_targets", Json::array()), HasEveryRecord);
}

absl::Status CompileThroughCache(CompileCommand command, std::span<const TargetRecords> targets) {
  HONE_ASSIGN_OR_RETURN(const CacheEntry entry, CacheEntry::For(command, targets));
  command.output = entry.library();
  std::optional<Json> report = entry.Find();
  const bool was_cached = report && (!command.strict || HasEveryRecord(*report));
  std::string text = absl::StrCat("Found ", command.output, " in the cache\n");
  if (!was_cached) {
    HONE_ASSIGN_OR_RETURN(const std::optional<CompileResult> result, Compile(command, targets));
    text = ToText(*result);
    report = Json::parse(ToJson(*result));
    HONE_RETURN_IF_ERROR(entry.Store(*report));
  }
  report->update({{"model", command.model}, {"output", command.output}, {"cached", was_cached}});
  return PrintResult(command.json ? Dump(*report) : text);
}

}  // namespace

absl::Status Execute(const CompileCommand& command) {
  if (command.target == "c") return ExecuteForC(command);
  HONE_ASSIGN_OR_RETURN(const std::vector<TargetRecords> targets, OpenEveryTarget(command));
  if (command.uses_cache) return CompileThroughCache(command, targets);
  HONE_ASSIGN_OR_RETURN(const std::optional<CompileResult> result, Compile(command, targets));
  if (!result) return absl::OkStatus();
  if (command.emit == Emit::kNothing)
    return PrintResult(command.json ? ToJson(*result) : ToText(*result));
  PrintProgress(ToText(*result));  // Standard output holds the listing alone.
  return absl::OkStatus();
}

}  // namespace hone
