#include "hardware/tools.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/codegen/c/outside_programs.h"
#include "runtime/topology.h"
#include "support/files.h"
#include "support/status.h"
#include "support/temporary_folder.h"

namespace hone::hardware {
namespace {

// Verilog names its memory images from the working folder.
absl::StatusOr<std::string> RunIn(const TemporaryFolder& folder, std::vector<std::string> words) {
  constexpr unsigned kMostSeconds = 4 * 3600;
  HONE_ASSIGN_OR_RETURN(const std::string shell, FindTool("sh"));
  const std::string tool = words[0];
  words.insert(words.begin(), {shell, "-c", R"(cd "$0" && exec "$@")", folder.path()});
  absl::StatusOr<std::string> printed = codegen::RunProgram(folder.path(), words, kMostSeconds);
  HONE_RETURN_IF_ERROR(At(tool, printed.status()));
  return printed;
}

std::string TrialName(size_t trial) { return absl::StrCat("trial", trial); }

// Gives the command that runs it.
absl::StatusOr<std::vector<std::string>> BuildSimulator(const TemporaryFolder& folder,
                                                        std::span<const Trial> trials,
                                                        Simulator simulator) {
  const bool is_icarus = simulator == Simulator::kIcarus;
  HONE_ASSIGN_OR_RETURN(const std::string tool, FindTool(is_icarus ? "iverilog" : "verilator"));
  std::string all = "module all;\n";
  std::string all_done = "1";
  for (size_t i = 0; i < trials.size(); ++i) {
    const std::string name = TrialName(i);
    HONE_RETURN_IF_ERROR(WriteFiles(folder.path(), WriteDesign(*trials[i].design, name)));
    HONE_RETURN_IF_ERROR(
        WriteFiles(folder.path(), WriteBench(*trials[i].design, name, trials[i].inputs)));
    absl::StrAppend(&all, "  ", BenchModule(name), " #(0) ", name, " ();\n");
    absl::StrAppend(&all_done, " && ", name, ".done");
  }
  absl::StrAppend(&all, "  initial begin\n    wait (", all_done,
                  ");\n    $finish;\n  end\nendmodule\n");
  HONE_RETURN_IF_ERROR(WriteFile(folder.path() + "/all.v", all));
  if (is_icarus) {
    HONE_ASSIGN_OR_RETURN(const std::string runner, FindTool("vvp"));
    HONE_RETURN_IF_ERROR(
        RunIn(folder, {tool, "-g2005", "-y", ".", "-y", kBenchFolder, "-o", "all", "all.v"})
            .status());
    return std::vector<std::string>{runner, "all"};
  }
  HONE_RETURN_IF_ERROR(
      RunIn(folder, {tool, "--binary", "-y", kBenchFolder, "-Wno-lint", "-Wno-fatal", "-j",
                     absl::StrCat(runtime::AllowedCpus().topology().cores), "-MAKEFLAGS",
                     "OPT_FAST=-O1 OPT_GLOBAL=-O0", "all.v"})
          .status());
  // What no reset sets starts at random.
  return std::vector<std::string>{"obj_dir/Vall", "+verilator+rand+reset+2", "+verilator+seed+1"};
}

absl::StatusOr<Simulation> ReadSimulation(const TemporaryFolder& folder, const std::string& printed,
                                          const Trial& trial, const std::string& name) {
  Simulation result = {std::vector<Inference>(trial.inputs.size()), Shape(trial.inputs.size())};
  for (const std::string_view line : absl::StrSplit(printed, '\n')) {
    const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
    if (words[0] != TopModule(name)) continue;
    size_t inference = 0;
    int64_t cycle = 0;
    if (words.size() != 5 || !absl::SimpleAtoi(words[2], &inference) ||
        !absl::SimpleAtoi(words[4], &cycle) || inference >= trial.inputs.size())
      return BugError("the test bench says: ", line);
    result.finishes[inference] = std::max(result.finishes[inference], cycle);
  }
  const Dataflow& dataflow = *trial.design->dataflow;
  for (size_t port = 0; const int unit : dataflow.UnitsOf(Unit::Kind::kOutput)) {
    HONE_ASSIGN_OR_RETURN(const FileContents file,
                          ReadFile(folder.path() + "/" + StreamFile(name, "output", port)));
    const auto lines = absl::StrSplit(file.bytes, '\n', absl::SkipEmpty());
    auto line = lines.begin();
    for (Inference& inference : result.outputs) {
      Array& array =
          inference.emplace_back(dataflow.units[unit].type, dataflow.output_shapes[port]);
      for (int64_t i = 0; i < array.size(); ++i, ++line) {
        uint64_t bits = 0;
        if (line == lines.end() || !absl::SimpleHexAtoi(*line, &bits))
          return BugError(name, " left element ", i, " of output ", port, " undefined");
        array.SetInt(i, WrapInteger(array.type(), static_cast<int64_t>(bits)));
      }
    }
    ++port;
  }
  return result;
}

// From Xilinx's 7 series CLB and memory user guides, UG474 and UG473.
Resources ResourcesOfCell(const std::string& type) {
  if (type == "DSP48E1") return {.dsp = 1};
  if (type == "RAMB36E1") return {.bram = 1};
  if (type == "RAMB18E1") return {.bram = 0.5};
  if (type.starts_with("RAM")) return {.lut = type == "RAM32X1D" || type == "RAM64X1D" ? 2.0 : 4.0};
  return {.lut = type.starts_with("LUT") || type.starts_with("SRL") || type == "INV" ? 1.0 : 0.0};
}

}  // namespace

absl::Status WriteFiles(const std::string& folder, const Files& files) {
  std::error_code ignored;  // Writing says what is wrong.
  std::filesystem::create_directory(std::filesystem::path(folder) / kBenchFolder, ignored);
  for (const auto& [name, text] : files)
    HONE_RETURN_IF_ERROR(WriteFile(absl::StrCat(folder, "/", name), text));
  return absl::OkStatus();
}

absl::StatusOr<std::string> FindTool(const std::string& program) {
  if (std::optional<std::string> path = codegen::FindProgram(program))
    return std::filesystem::absolute(*path);
  return absl::FailedPreconditionError(
      absl::StrCat(program,
                   " is not on the PATH; conda-forge has the packages verilator, yosys and "
                   "iverilog, whose environment must be active"));
}

absl::StatusOr<std::vector<std::vector<Simulation>>> Simulate(std::span<const Trial> trials,
                                                              std::span<const int> stalls,
                                                              Simulator simulator) {
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> command,
                        BuildSimulator(folder, trials, simulator));
  std::vector<std::vector<Simulation>> results;
  for (const int percent : stalls) {
    std::vector<std::string> words = command;
    words.push_back(absl::StrCat("+stall=", percent));
    HONE_ASSIGN_OR_RETURN(const std::string printed, RunIn(folder, words));
    results.emplace_back();
    for (size_t i = 0; i < trials.size(); ++i) {
      HONE_ASSIGN_OR_RETURN(results.back().emplace_back(),
                            ReadSimulation(folder, printed, trials[i], TrialName(i)));
    }
  }
  return results;
}

absl::StatusOr<Resources> Synthesize(const Design& design) {
  HONE_ASSIGN_OR_RETURN(const std::string yosys, FindTool("yosys"));
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string name = TrialName(0);
  HONE_RETURN_IF_ERROR(WriteFiles(folder.path(), WriteDesign(design, name)));
  // In Yosys 0.69, ABC's step &mfs aborts on a few designs.
  HONE_RETURN_IF_ERROR(
      RunIn(folder, {yosys, "-q", "-p",
                     absl::StrCat("read_verilog *.v; scratchpad -set abc9.nomfs 1; ",
                                  "synth_xilinx -noiopad -noclkbuf -top ", TopModule(name),
                                  "; flatten; tee -q -o cells.json stat -json")})
          .status());
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(folder.path() + "/cells.json"));
  const Json report = Json::parse(file.bytes, nullptr, /*allow_exceptions=*/false);
  const Json::json_pointer place("/design/num_cells_by_type");
  if (!report.contains(place)) return InvalidError("cannot read the counts of ", yosys);
  Resources total;
  for (const auto& [type, count] : report[place].items()) {
    if (type.starts_with("LD") || type.find("latch") != std::string::npos)
      return BugError("the design has a latch");
    const Resources each = ResourcesOfCell(type);
    const double cells = count.get<double>();
    total += {each.dsp * cells, each.bram * cells, each.lut * cells};
  }
  return total;
}

}  // namespace hone::hardware
