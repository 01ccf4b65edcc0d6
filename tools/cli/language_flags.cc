#include "tools/cli/language_flags.h"

#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "support/status.h"
#include "tools/cli/flags.h"

namespace hone::cli {
namespace {

absl::Status ReadPasses(const std::string& text, std::vector<api::LanguagePass>& passes) {
  using enum api::LanguagePass;
  const std::map<std::string, api::LanguagePass> names = {
      {"anf", kNormalForm},
      {"toanormalform", kNormalForm},
      {"dce", kDeadCode},
      {"deadcodeelimination", kDeadCode},
      {"partialeval", kPartialEvaluation},
      {"partialevaluate", kPartialEvaluation},
      {"pe", kPartialEvaluation},
      {"gradient", kGradient},
      {"partition", kPartition},
      {"partitionconversions", kPartition},
      {"partitionfullyintegral", kPartitionFullyIntegral},
      {"optimize", kOptimize}};
  for (const std::string_view name :
       absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    const auto found =
        names.find(absl::AsciiStrToLower(absl::StrReplaceAll(name, {{"_", ""}, {"-", ""}})));
    if (found == names.end())
      return InvalidError("'", name,
                          "' is not anf, dce, partial-eval, gradient, optimize, partition or "
                          "partition-fully-integral");
    passes.push_back(found->second);
  }
  return absl::OkStatus();
}

}  // namespace

CLI::App* AddOpt(CLI::App& root, api::TransformOptions& command) {
  CLI::App& app =
      *root.add_subcommand("opt", "Check a model, apply passes, and print it as Relay text");
  AddModel(app, command, std::string(kModelHelp));
  AddFlagWithValue(app, "--passes", "A,B",
                   "In order, any of anf, dce, partial-eval, gradient, optimize, partition and "
                   "partition-fully-integral",
                   [&command](const std::string& text) { return ReadPasses(text, command.passes); })
      ->take_all();
  AddFlagWithValue(app, "-o,--output", "FILE", "Save the text with its weights, as one model",
                   Text(command.output));
  AddSourceFlags(app, command);
  AddJsonFlag(app);
  app.get_option("--json")->needs("--output");
  app.footer(R"(Examples:
  hone opt loss.relay --passes gradient,partial-eval,dce -o train.relay
  hone opt graph.relay --params graph.params -o whole.relay)");
  return &app;
}

}  // namespace hone::cli
