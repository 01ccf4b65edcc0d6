#include "tools/cli/output_flags.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "compiler/driver/embedded/c_identifier.h"
#include "support/status.h"
#include "tools/cli/flags.h"

namespace hone::cli {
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

absl::Status ReadFormat(const std::string& text, api::OutputFormat& format) {
  using enum api::OutputFormat;
  const std::map<std::string, api::OutputFormat> formats = {
      {"so", kDefault}, {"bundle", kBundle}, {"mlf", kModelLibrary}};
  if (!formats.contains(text)) return InvalidError("'", text, "' is not so, bundle or mlf");
  format = formats.at(text);
  return absl::OkStatus();
}

}  // namespace

void AddOutputFlags(CLI::App& app, CompileCommand& command) {
  AddFlagWithValue(
      app, "-f,--output-format", "FORMAT",
      "so; bundle, an object file and header; or mlf, an archive of --target c",
      [&command](const std::string& text) { return ReadFormat(text, command.format); });
  app.add_flag("--cache", command.uses_cache,
               "In place of -o: keep the library in ~/.cache/hone/compiled, or find it there");
  AddFlagWithValue(app, "--cache-folder", "FOLDER", "The same in this folder",
                   Text(command.cache_folder));
  AddFlagWithValue(app, "--family", "NAME",
                   "Share the cache's kernels among models that differ only in weights",
                   Text(command.family))
      ->needs("--cache");
  AddFlagWithValue(app, "--repack-to", "FILE",
                   "Write the library here instead, if its family's kernels are kept",
                   Text(command.repacked_output))
      ->needs("--family");
  for (const char* flag : {"--cache", "--cache-folder"})
    app.get_option(flag)->excludes("--output")->excludes("--emit")->excludes("--output-format");
  AddFlagWithValue(
      app, "--module-name", "NAME",
      "For the names in C, Verilog or a bundle (default: default, or the bundle's name)",
      Text(command.module_name));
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

absl::Status SettleOutputFlags(const CLI::App& app, CompileCommand& command) {
  const bool packs_archive = command.format == api::OutputFormat::kModelLibrary;
  const bool is_bundle = command.format == api::OutputFormat::kBundle;
  if (is_bundle && app.count("--module-name") == 0) {
    std::set<std::string> taken;
    command.module_name = driver::CIdentifier(std::filesystem::path(command.output).stem(), taken);
  }
  HONE_RETURN_IF_ERROR(api::CheckOptions(command));
  const bool has_tvm_flag =
      std::ranges::any_of(kTvmFlags, [&](const TvmFlag& flag) { return app.count(flag.name) > 0; });
  if (!NamesC(command.target) &&
      (packs_archive || has_tvm_flag ||
       (app.count("--module-name") > 0 && !is_bundle && !NamesVerilog(command.target)))) {
    return InvalidError("-f mlf, --module-name and tvmc's flags need --target c");
  }
  if (packs_archive && command.output.empty()) command.output = "module.tar";
  if (!command.cache_folder.empty()) command.uses_cache = true;
  if (command.uses_cache)
    return NamesEmbedded(command.target) ? InvalidError("the cache holds no C or Verilog")
                                         : absl::OkStatus();
  if (command.output.empty() && command.emit == api::Emit::kNothing &&
      !NamesVerilog(command.target))
    return InvalidError("name the library to write with -o, or print a stage with --emit");
  return absl::OkStatus();
}

}  // namespace hone::cli
