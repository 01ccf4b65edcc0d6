#include "tools/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "models/zoo.h"
#include "support/status.h"
#include "support/units.h"
#include "support/version.h"
#include "tools/cli/flags.h"
#include "tools/cli/language_flags.h"
#include "tools/cli/output_flags.h"
#include "tools/cli/quantize_flags.h"
#include "tools/cli/record_flags.h"

namespace hone::cli {
namespace {

constexpr int kMaxRepeat = 10'000'000;

void AddTuningFlags(CLI::App& app, api::TuneOptions& command) {
  AddFlagWithValue(app, "--time", "TIME",
                   "How long to tune, as in 90s, 3m or 1h (default: 3m, or no limit with --trials)",
                   [&command](const std::string& text) -> absl::Status {
                     HONE_ASSIGN_OR_RETURN(command.seconds, ParseSeconds(text));
                     return absl::OkStatus();
                   });
  AddFlagWithValue(app, "--trials", "N", "Stop after this many candidates",
                   Number(command.trials, int64_t{1}));
  AddFlagWithValue(app, "--seed", "N", "Seed of the search (default: 0)",
                   Number(command.seed, uint64_t{0}));
  app.add_flag("--no-early-stop", command.no_early_stop,
               "Spend the whole budget, even when trials have stopped gaining");
}

absl::Status ReadShard(const std::string& text, std::optional<autotuner::Shard>& shard) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, '/');
  autotuner::Shard read;
  if (parts.size() != 2 || !absl::SimpleAtoi(parts[0], &read.number) ||
      !absl::SimpleAtoi(parts[1], &read.count) || read.number < 1 || read.number > read.count) {
    return InvalidError("'", text, "' is not I/N with I from 1 to N");
  }
  shard = read;
  return absl::OkStatus();
}

CLI::App* AddDoctor(CLI::App& root, DoctorCommand& command) {
  CLI::App& app = *root.add_subcommand("doctor", "Check this machine, the database and devices");
  AddDatabaseFlag(app, command);
  AddDeviceFlags(app, command);
  AddJsonFlag(app);
  app.footer(R"(Example:
  hone doctor --device boards.txt --credentials keys/client)");
  return &app;
}

CLI::App* AddTune(CLI::App& root, api::TuneOptions& command, Printing& printing) {
  CLI::App& app =
      *root.add_subcommand("tune", "Search for the fastest kernels, here or on devices");
  AddModel(app, command, std::string(kModelHelp));
  AddFlagWithValue(app, "-o,--output", "OUT.so", "Compile the tuned model to this library",
                   Text(command.output));
  AddTuningFlags(app, command);
  app.add_flag("--missing", command.missing,
               "Tune only the kernels whose records are missing or no longer apply");
  AddFlagWithValue(app, "--shard", "I/N",
                   "Tune only share I of N of the kernels, for 'hone db merge' to join",
                   [&command](const std::string& text) { return ReadShard(text, command.shard); })
      ->excludes("--output");
  app.add_flag("--progress-lines", printing.progress_lines,
               "Print progress five times a second, a line each, for a program to show");
  AddCommonFlags(app, command);
  app.footer(
      R"(Every measurement is saved at once. Ctrl-C stops, and the next run goes on from there.

Examples:
  hone tune zoo:resnet18 --time 1m -o resnet18.so
  hone tune bert.onnx --input-shapes "ids:[1,128]" --threads 4 --db bert.db)");
  return &app;
}

CLI::App* AddBench(CLI::App& root, api::BenchOptions& command) {
  CLI::App& app = *root.add_subcommand("bench", "Tune and time several models, and keep the run");
  app.add_option("MODEL", command.models, "ONNX files, Relay text or zoo:NAME")
      ->type_name("")
      ->required();
  AddTuningFlags(app, command);
  AddFlagWithValue(app, "--libraries", "FOLDER", "Keep the compiled libraries here",
                   Text(command.libraries));
  AddFlagWithValue(app, "--history", "FILE",
                   "Where runs are kept (default: ~/.cache/hone/bench.db)", Text(command.history));
  AddFlagWithValue(app, "--commit", "LABEL", "A label to keep with the run", Text(command.commit));
  AddCommonFlags(app, command);
  app.footer(R"(--time and --trials are for each model.

Example:
  hone bench zoo:resnet18 bert.onnx --time 1m --libraries out --commit v0.1)");
  return &app;
}

absl::Status ReadEmit(const std::string& text, api::Emit& emit) {
  const std::map<std::string, api::Emit> forms = {{"graph", api::Emit::kGraph},
                                                  {"loops", api::Emit::kLoops},
                                                  {"llvm", api::Emit::kLlvm},
                                                  {"asm", api::Emit::kAssembly},
                                                  {"source", api::Emit::kSource}};
  if (!forms.contains(text))
    return InvalidError("'", text, "' is not graph, loops, llvm, asm or source");
  emit = forms.at(text);
  return absl::OkStatus();
}

CLI::App* AddCompile(CLI::App& root, CompileCommand& command) {
  CLI::App& app = *root.add_subcommand("compile", "Compile a model to a standalone library");
  AddModel(app, command, std::string(kModelHelp));
  AddFlagWithValue(app, "-o,--output", "OUT.so", "The library to write", Text(command.output));
  app.add_flag("--strict", command.strict, "Fail unless every kernel has a tuning record");
  AddFlagWithValue(app, "--emit", "FORM",
                   "Print graph, loops, llvm, asm or source; -o is then optional",
                   [&command](const std::string& text) { return ReadEmit(text, command.emit); });
  AddCommonFlags(app, command);
  AddOutputFlags(app, command);
  app.get_option("--emit")->excludes("--json");
  app.footer(
      R"(A kernel without a record of its own takes one that was tuned for a CPU with the same vectors or
for other threads, or else the cost model's pick, which your records of other kernels refine.

Examples:
  hone compile model.onnx -o model.so
  hone compile retrained.onnx -o model.so --db model.db --strict
  hone compile model.onnx --target x86-64-v3 --target x86-64-v4 -o model.so
  hone compile model.onnx -f bundle -o model.o
  hone compile zoo:resnet18 --target x86-64-v4 --emit asm)");
  return &app;
}

void AddInput(CLI::App& app, api::RunningOptions& command) {
  AddFlagWithValue(app, "-i,--input", "IN.npz", "Inputs, by name (default: seeded random ones)",
                   Text(command.input));
}

CLI::App* AddRun(CLI::App& root, api::RunOptions& command) {
  CLI::App& app = *root.add_subcommand("run", "Run, time or profile a model");
  AddModel(app, command, "A compiled library, an ONNX file, Relay text or zoo:NAME");
  AddInput(app, command);
  AddFlagWithValue(app, "-o,--output", "OUT.npz", "Save the outputs, by name",
                   Text(command.output));
  AddFlagWithValue(app, "--repeat", "N", "Warm up, then time this many runs",
                   Number(command.repeat, 1, kMaxRepeat));
  app.add_flag("--profile", command.profile, "Time each kernel, and compare it with its roofline");
  AddFlagWithValue(app, "--trace", "FILE", "Also save the profile as a Chrome trace",
                   Text(command.trace));
  AddCommonFlags(app, command);
  app.footer(R"(A model that is not a library is first compiled for the inputs at hand.

Examples:
  hone run model.so -i inputs.npz -o outputs.npz
  hone run model.so --repeat 100 --json
  hone run zoo:mobilenetv2 --profile)");
  return &app;
}

CLI::App* AddVerify(CLI::App& root, api::VerifyOptions& command) {
  CLI::App& app =
      *root.add_subcommand("verify", "Check that the compiled model computes the right outputs");
  AddModel(app, command, "A compiled library, an ONNX file, Relay text or zoo:NAME");
  AddInput(app, command);
  AddFlagWithValue(app, "--model", "MODEL", "For a library, the model that it must agree with",
                   Text(command.source));
  AddFlagWithValue(app, "--expect", "OUT.npz",
                   "The right outputs, by name (default: hone's reference)",
                   Text(command.expected));
  AddFlagWithValue(app, "--dump", "DIR", "Save the tensors of the first kernel that diverges",
                   Text(command.dump));
  AddCommonFlags(app, command);
  app.footer(R"(On a mismatch, it names the first kernel that diverges and exits with status 1.

Examples:
  hone verify zoo:resnet18
  hone verify model.so --model model.onnx
  hone verify model.onnx -i inputs.npz --expect outputs.npz --dump tensors)");
  return &app;
}

CLI::App* AddInspect(CLI::App& root, InspectCommand& command) {
  CLI::App& app = *root.add_subcommand("inspect", "Describe a model or a compiled library");
  AddModel(app, command, "A compiled library, an ONNX file, Relay text or zoo:NAME");
  AddSourceFlags(app, command);
  AddJsonFlag(app);
  app.footer(R"(Nothing in a library is run, so it may be for any machine.

Examples:
  hone inspect model.onnx
  hone inspect model.so --json)");
  return &app;
}

absl::Status CheckFlagsApply(const api::RunOptions& command, const CLI::App& app) {
  for (const char* flag :
       {"--db", "--target", "--typical-shapes", "--entry", "--params", "--random-params"}) {
    if (app.count(flag) > 0 && api::IsLibrary(command.model)) {
      return InvalidError(flag, " applies when compiling, and ", command.model,
                          " is already compiled");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFlagsApply(const api::VerifyOptions& command, const CLI::App& app) {
  if (!api::IsLibrary(command.model)) {
    if (command.source.empty() || !api::IsRegularFile(command.model)) return absl::OkStatus();
    return InvalidError("--model is for a compiled library, and ", command.model, " is none");
  }
  if (command.source.empty() == command.expected.empty())
    return InvalidError("a compiled library needs either --expect OUT.npz or --model MODEL");
  for (const char* flag : {"--db", "--target", "--precision", "--dump"}) {
    if (app.count(flag) > 0)
      return InvalidError(flag, " applies when compiling, and ", command.model,
                          " is already compiled");
  }
  return absl::OkStatus();
}

bool AsksForJson(const CLI::App& app) {
  const CLI::Option* flag = app.get_option_no_throw("--json");
  if (flag != nullptr && flag->count() > 0) return flag->as<bool>();
  return std::ranges::any_of(app.get_subcommands(),
                             [](const CLI::App* chosen) { return AsksForJson(*chosen); });
}

// Prints footers as they are written. CLI11 would reflow the examples.
std::shared_ptr<CLI::Formatter> MakeFormatter() {
  auto formatter = std::make_shared<CLI::Formatter>();
  formatter->enable_footer_formatting(false);
  formatter->column_width(32);
  return formatter;
}

}  // namespace

absl::StatusOr<Command> ParseCommandLine(std::vector<std::string> arguments, Printing& printing) {
  if (!arguments.empty() && arguments[0] == "serve")
    return ServeCommand{{arguments.begin() + 1, arguments.end()}};

  CLI::App root("hone compiles a neural network into a fast standalone library.", "hone");
  root.formatter(MakeFormatter());
  root.set_version_flag("--version", std::string(kHoneVersion), "Print the version");
  root.require_subcommand(0, 1);
  api::TuneOptions tune;
  CompileCommand compile;
  // The weights make the text a whole model, but they would flood a terminal.
  compile.lists_weights = !PrintsToTerminal();
  api::RunOptions run;
  api::VerifyOptions verify;
  const CLI::App* tune_app = AddTune(root, tune, printing);
  const CLI::App* compile_app = AddCompile(root, compile);
  const CLI::App* run_app = AddRun(root, run);
  const CLI::App* verify_app = AddVerify(root, verify);
  api::QuantizeOptions quantize;
  const CLI::App* quantize_app = AddQuantize(root, quantize);
  api::BenchOptions bench;
  const CLI::App* bench_app = AddBench(root, bench);
  api::TransformOptions opt;
  opt.lists_weights = compile.lists_weights;
  const CLI::App* opt_app = AddOpt(root, opt);
  InspectCommand inspect;
  const CLI::App* inspect_app = AddInspect(root, inspect);
  DbCommand db;
  const CLI::App* db_app = AddDb(root, db);
  ReportCommand report;
  const CLI::App* report_app = AddReport(root, report);
  root.add_subcommand("serve", "Let other machines measure on this one");
  DoctorCommand doctor;
  const CLI::App* doctor_app = AddDoctor(root, doctor);
  root.footer(absl::StrCat(R"(Examples:
  hone tune zoo:resnet18 --time 1m -o resnet18.so
  hone compile model.onnx -o model.so
  hone run model.so -i inputs.npz -o outputs.npz

Built-in networks, for zoo:NAME:
  )",
                           absl::StrJoin(models::ZooModelNames(), " "),
                           "\n\n'hone COMMAND --help' lists a command's flags."));

  const auto wrong_usage = [&](std::string_view problem) {
    const std::vector<CLI::App*> chosen = root.get_subcommands();
    return InvalidError(problem, "; see 'hone ", chosen.empty() ? "" : chosen[0]->get_name() + " ",
                        "--help'");
  };
  if (!arguments.empty() && !arguments[0].starts_with('-') &&
      root.get_subcommand_no_throw(arguments[0]) == nullptr) {
    return wrong_usage(absl::StrCat("'", arguments[0],
                                    "' is not tune, compile, run, verify, quantize, bench, opt, "
                                    "inspect, db, report, serve or doctor"));
  }
  try {
    std::ranges::reverse(arguments);  // As CLI11 takes them.
    root.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return PrintCommand{absl::StrCat(absl::StripTrailingAsciiWhitespace(root.help()), "\n")};
  } catch (const CLI::CallForVersion&) {
    return PrintCommand{absl::StrCat("hone ", kHoneVersion, "\n")};
  } catch (const CLI::ParseError& error) {
    return wrong_usage(error.what());
  }

  if (AsksForJson(root)) printing.form = Form::kJson;
  if (tune_app->parsed()) return tune;
  if (bench_app->parsed()) return bench;
  if (compile_app->parsed()) {
    if (const absl::Status status = SettleOutputFlags(*compile_app, compile); !status.ok())
      return wrong_usage(status.message());
    return compile;
  }
  if (run_app->parsed()) {
    const absl::Status status = CheckFlagsApply(run, *run_app);
    if (!status.ok()) return wrong_usage(status.message());
    return run;
  }
  if (verify_app->parsed()) {
    const absl::Status status = CheckFlagsApply(verify, *verify_app);
    if (!status.ok()) return wrong_usage(status.message());
    return verify;
  }
  if (quantize_app->parsed()) {
    const absl::Status status = SettleQuantizeFlags(*quantize_app, quantize);
    if (!status.ok()) return wrong_usage(status.message());
    return quantize;
  }
  if (opt_app->parsed()) return opt;
  if (inspect_app->parsed()) return inspect;
  if (report_app->parsed()) return report;
  if (doctor_app->parsed()) return doctor;
  if (db_app->parsed()) {
    if (!db_app->get_subcommands().empty()) return db;
    return wrong_usage(
        "give one of list, show, merge, export, import, prune, freeze, train or evaluate");
  }
  return wrong_usage(
      "give a command: tune, compile, run, verify, quantize, bench, opt, inspect, db, report, "
      "serve or "
      "doctor");
}

}  // namespace hone::cli
