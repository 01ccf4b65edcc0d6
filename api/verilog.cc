#include "api/verilog.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_format.h"
#include "api/internal/in_simulator.h"
#include "api/internal/paths.h"
#include "api/internal/tune_graph.h"
#include "hardware/tune.h"
#include "support/status.h"
#include "support/units.h"

namespace hone::api {
namespace {

// Those of an earlier design with more units, which a tool that reads the whole folder would find.
void RemoveStaleUnits(const std::string& folder, const std::string& name,
                      const hardware::Files& files) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string file = entry.path().filename();
    if (hardware::IsFileOfUnit(file, name) && !files.contains(file))
      std::filesystem::remove(entry.path(), ignored);
  }
}

absl::Status WriteFolder(const CommonOptions& options, const std::string& name,
                         const hardware::ChosenDesign& chosen, const Samples& samples) {
  const hardware::Design& design = chosen.design;
  hardware::Files files = hardware::WriteDesign(design, name);
  files.merge(hardware::WriteBench(design, name, samples.inputs, samples.expected));
  Json report = Report(design, name);
  if (chosen.cells) report["cells"] = ToJson(*chosen.cells);
  files[hardware::TopModule(name) + "_report.json"] = Dump(report);

  HONE_RETURN_IF_ERROR(CreateFolder(options.output));
  HONE_RETURN_IF_ERROR(hardware::WriteFiles(options.output, files));
  RemoveStaleUnits(options.output, name, files);
  return absl::OkStatus();
}

std::string DescribeCells(const hardware::Resources& cells) {
  return absl::StrFormat("%.0f DSP slices, %.10g block RAMs and %.0f LUTs", cells.dsp, cells.bram,
                         cells.lut);
}

void DescribeSynthesis(const hardware::Resources& cells, Description& out) {
  out.json["cells"] = ToJson(cells);
  out.Line("Yosys maps it to ", DescribeCells(cells));
}

void DescribeCycles(const hardware::Design& design, int64_t interval, Description& out) {
  const int64_t products = out.Field("multiply_adds", CountMultiplyAdds(*design.dataflow));
  out.Line("An inference every ", out.Field("interval_cycles", interval),
           " cycles, with a latency of ", out.Field("latency_cycles", design.Latency()), ": ",
           absl::StrFormat("%.1f", static_cast<double>(products) / static_cast<double>(interval)),
           " multiply-adds a cycle");
}

}  // namespace

absl::StatusOr<Description> CompileToVerilog(const CompileOptions& options) {
  HONE_RETURN_IF_ERROR(CheckOptions(options));
  if (options.emit != Emit::kNothing || options.output.empty())
    return InvalidError("a design is several files; name their folder with -o, without --emit");
  if (hardware::NamesUnit(options.module_name))
    return InvalidError(
        "--module-name: one that ends in _unit and a number is another design's part");
  HONE_ASSIGN_OR_RETURN(const HardwareModel model, LoadForHardware(options));
  HONE_ASSIGN_OR_RETURN(const hardware::ChosenDesign chosen, ChooseDesign(options, model));
  if (options.strict && !chosen.cells) {
    return absl::FailedPreconditionError(
        "--strict: no record of this design; run 'hone tune' with the same --db, --target and "
        "--budget");
  }
  HONE_ASSIGN_OR_RETURN(driver::Reference reference, driver::Reference::Create());
  HONE_ASSIGN_OR_RETURN(const Samples samples, SeededSamples(model, reference));
  HONE_RETURN_IF_ERROR(WriteFolder(options, options.module_name, chosen, samples));
  Description out = {{{"model", options.model},
                      {"target", options.target},
                      {"estimate", ToJson(chosen.design.estimate)}}};
  out.Line(
      "Wrote ", out.Field("top", hardware::TopModule(options.module_name)), " to ",
      out.Field("output", options.output), ", scheduled ",
      out.Field("from_record", chosen.cells.has_value()) ? "from a record" : "by the estimate");
  DescribeCycles(chosen.design, chosen.design.interval, out);
  if (chosen.cells) {
    DescribeSynthesis(*chosen.cells, out);
  } else {
    out.Line("About ", DescribeCells(chosen.design.estimate));
  }
  return out;
}

absl::StatusOr<TunedVerilog> TuneVerilog(const TuneOptions& options) {
  if (options.shard) return InvalidError("--shard: a design is tuned on one machine");
  HONE_ASSIGN_OR_RETURN(const HardwareModel model, LoadForHardware(options));
  for (const char* tool : {"verilator", "yosys"})
    HONE_RETURN_IF_ERROR(hardware::FindTool(tool).status());
  if (!options.output.empty()) HONE_RETURN_IF_ERROR(CreateFolder(options.output));
  HONE_ASSIGN_OR_RETURN(driver::Reference reference, driver::Reference::Create());
  HONE_ASSIGN_OR_RETURN(const Samples samples, SeededSamples(model, reference));
  HONE_ASSIGN_OR_RETURN(const std::string path, WritableDatabasePath(options));
  HONE_ASSIGN_OR_RETURN(const auto database,
                        autotuner::OpenDatabase(path, autotuner::DatabaseAccess::kWrite));
  const absl::StatusOr<hardware::TunedDesign> tuned =
      hardware::TuneDesign(model.dataflow, model.budget, samples.inputs, samples.expected,
                           *database, StartSearch(options));
  options.listener->SearchEnds();
  HONE_RETURN_IF_ERROR(At(options.model, tuned.status()));
  Description out = {
      {{"model", options.model}, {"target", options.target}, {"budget", ToJson(model.budget)}}};
  out.Line("Tuned ", options.model, " for ", ToString(model.budget), " in ",
           FormatCount(out.Field("trials", tuned->trials), "trial"), ", with records in ",
           out.Field("database", path));
  const std::optional<hardware::MeasuredDesign>& best = tuned->best;
  if (!best) return TunedVerilog{std::move(out), true};
  DescribeCycles(best->design, best->interval, out);
  DescribeSynthesis(best->cells, out);
  if (!options.output.empty() && !tuned->is_stopped) {
    HONE_RETURN_IF_ERROR(
        WriteFolder(options, CompileOptions().module_name, {best->design, best->cells}, samples));
    out.Line("Wrote ", out.Field("output", options.output));
  }
  return TunedVerilog{std::move(out), tuned->is_stopped};
}

}  // namespace hone::api
