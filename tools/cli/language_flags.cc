#include "tools/cli/language_flags.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "support/status.h"
#include "tools/cli/flags.h"

namespace hone {
namespace {

struct TvmFlag {
  const char* name;
  const char* value;  // The only one that hone has, if that matters.
};

constexpr auto kTvmFlags = std::to_array<TvmFlag>({
    {"--runtime", "crt"},
    {"--executor", "aot"},
    {"--executor-aot-interface-api", "c"},
    {"--executor-aot-unpacked-api", "1"},
    {"--pass-config", nullptr},
});

absl::Status ReadPasses(const std::string& text, std::vector<LanguagePass>& passes) {
  using enum LanguagePass;
  const std::map<std::string, LanguagePass> names = {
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

CLI::App* AddOpt(CLI::App& root, OptCommand& command) {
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
  app.footer(R"(Examples:
  hone opt loss.relay --passes gradient,partial-eval,dce -o train.relay
  hone opt graph.relay --params graph.params -o whole.relay)");
  return &app;
}

void AddEmbeddedFlags(CLI::App& app, CompileCommand& command) {
  AddFlagWithValue(app, "-f,--output-format", "FORMAT",
                   "mlf packs the C of --target c as a Model Library Format archive",
                   [&command](const std::string& text) {
                     command.packs_archive = text == "mlf";
                     return text == "mlf" || text == "so"
                                ? absl::OkStatus()
                                : InvalidError("'", text, "' is not so or mlf");
                   });
  AddFlagWithValue(
      app, "--module-name", "NAME", "For the symbols of --target c (default: default)",
      [&command](const std::string& text) {
        constexpr size_t kLongest = 60;  // So that the archive's paths fit a tar header.
        command.module_name = text;
        const bool is_word =
            std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
        return is_word && !text.empty() && text.size() <= kLongest
                   ? absl::OkStatus()
                   : InvalidError("a name is up to ", kLongest, " letters, digits and underscores");
      });
  for (const TvmFlag& flag : kTvmFlags) {
    AddFlagWithValue(app, flag.name, flag.value == nullptr ? "ANY" : flag.value,
                     "Accepted from tvmc's command lines, with --target c",
                     [flag](const std::string& text) {
                       return flag.value == nullptr || text == flag.value
                                  ? absl::OkStatus()
                                  : InvalidError("hone has only ", flag.name, "=", flag.value);
                     })
        ->take_all();
  }
}

absl::Status SettleEmbeddedFlags(const CLI::App& app, CompileCommand& command) {
  if (command.target.starts_with("c -"))
    command.target = "c";  // TVM's options choose its own kernels.
  const bool has_tvm_flag =
      std::ranges::any_of(kTvmFlags, [&](const TvmFlag& flag) { return app.count(flag.name) > 0; });
  if (command.target != "c" &&
      (command.packs_archive || has_tvm_flag || app.count("--module-name") > 0)) {
    return InvalidError("-f mlf, --module-name and tvmc's flags need --target c");
  }
  if (command.packs_archive && command.output.empty()) command.output = "module.tar";
  return absl::OkStatus();
}

}  // namespace hone
