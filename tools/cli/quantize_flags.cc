#include "tools/cli/quantize_flags.h"

#include <map>
#include <string>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "support/status.h"
#include "tools/cli/flags.h"

namespace hone::cli {
namespace {

absl::Status ReadMethod(const std::string& text, quantize::Calibration::Method& method) {
  using enum quantize::Calibration::Method;
  const std::map<std::string, quantize::Calibration::Method> methods = {{"minmax", kMinMax},
                                                                        {"min-max", kMinMax},
                                                                        {"percentile", kPercentile},
                                                                        {"entropy", kEntropy}};
  if (!methods.contains(text))
    return InvalidError("'", text, "' is not minmax, percentile or entropy");
  method = methods.at(text);
  return absl::OkStatus();
}

absl::Status ReadPartition(const std::string& text, quantize::PartitionMode& mode) {
  using enum quantize::PartitionMode;
  const std::map<std::string, quantize::PartitionMode> modes = {
      {"disabled", kDisabled}, {"enabled", kEnabled}, {"fully_integral", kFullyIntegral}};
  const auto found = modes.find(absl::StrReplaceAll(text, {{"-", "_"}}));
  if (found == modes.end())
    return InvalidError("'", text, "' is not enabled, fully_integral or disabled");
  mode = found->second;
  return absl::OkStatus();
}

}  // namespace

CLI::App* AddQuantize(CLI::App& root, api::QuantizeOptions& command) {
  CLI::App& app = *root.add_subcommand(
      "quantize", "Write a float model in int8, or its weights in int4 or int8");
  AddModel(app, command, std::string(kModelHelp));
  AddFlagWithValue(app, "--calibration", "DATA",
                   "An .npz of inputs with a leading sample axis, or a folder of them",
                   Text(command.samples));
  AddFlagWithValue(app, "-o,--output", "OUT",
                   "The model to write: QDQ ONNX if it ends in .onnx, else Relay text",
                   Text(command.output));
  AddFlagWithValue(
      app, "--method", "NAME", "Ranges by minmax, percentile or entropy (default: minmax)",
      [&command](const std::string& text) { return ReadMethod(text, command.calibration.method); });
  AddFlagWithValue(
      app, "--percentile", "P", "The share that each end of a range keeps (default: 99.999)",
      [&percentile = command.calibration.percentile](const std::string& text) {
        return absl::SimpleAtod(text, &percentile) && percentile > 50 && percentile <= 100
                   ? absl::OkStatus()
                   : InvalidError("'", text, "' is not a number above 50 and up to 100");
      });
  AddFlagWithValue(
      app, "--keep-float", "A,B", "Layers to leave in float32, by name; * is a wildcard",
      [&command](const std::string& text) {
        for (const std::string_view name : absl::StrSplit(text, ',', absl::SkipWhitespace()))
          command.keep_float.emplace_back(absl::StripAsciiWhitespace(name));
        return text.empty() ? InvalidError("it is empty") : absl::OkStatus();
      })
      ->take_all();
  AddFlagWithValue(app, "--save-profile", "FILE", "Save what calibration found",
                   Text(command.saved_profile));
  AddFlagWithValue(app, "--profile", "FILE",
                   "Take the ranges from such a file; samples are then only for the report",
                   Text(command.profile))
      ->excludes("--save-profile");
  AddFlagWithValue(
      app, "--partition", "[MODE]",
      "Split off the conversions: enabled, if it is left out, or fully_integral",
      [&command](const std::string& text) { return ReadPartition(text, command.partition); })
      ->expected(0, 1)
      ->default_str("enabled");
  AddSourceFlags(app, command);
  CLI::Option* weights = AddFlagWithValue(
      app, "--weights", "TYPE", "Only the weights of products, as int4 or int8; needs no samples",
      [&command](const std::string& text) {
        if (text != "int4" && text != "int8")
          return InvalidError("'", text, "' is not int4 or int8");
        command.weight_bits = text == "int4" ? 4 : 8;
        return absl::OkStatus();
      });
  for (CLI::Option* other : app.get_options()) {
    if (other != weights && other->nonpositional() && !other->check_lname("help") &&
        !other->check_lname("output") && !other->check_lname("keep-float"))
      weights->excludes(other);
  }
  AddJsonFlag(app);
  app.footer(R"(It reports each layer's error against float32, worst first.

Examples:
  hone quantize resnet50.onnx --calibration photos.npz -o resnet50.int8.onnx --save-profile ranges.json
  hone quantize resnet50.onnx --profile ranges.json --keep-float "/conv1/*" -o resnet50.int8.onnx
  hone quantize kws.onnx --calibration samples/ --partition fully_integral -o kws.relay
  hone quantize smollm2-fp32/ --weights int4 -o smollm2-int4/)");
  return &app;
}

absl::Status SettleQuantizeFlags(const CLI::App& app, api::QuantizeOptions& command) {
  if (command.samples.empty() && command.profile.empty() && command.weight_bits == 0) {
    return InvalidError("give samples with --calibration, or a saved --profile, or --weights");
  }
  if (command.output.empty() && command.saved_profile.empty()) {
    return InvalidError("name the model to write with -o");
  }
  if (app.count("--percentile") == 0) return absl::OkStatus();
  quantize::Calibration::Method& method = command.calibration.method;
  if (app.count("--method") > 0 && method != quantize::Calibration::Method::kPercentile) {
    return InvalidError("--percentile is for --method percentile");
  }
  method = quantize::Calibration::Method::kPercentile;
  return absl::OkStatus();
}

}  // namespace hone::cli
